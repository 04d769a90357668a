//! Functions that Ruby exports for its own extensions without declaring them. All of them only read.

use std::ffi::{CStr, c_uint};

use crate::{Value, os};

type IseqField = unsafe extern "C" fn(usize) -> Value;

#[derive(Clone, Copy)]
pub struct Functions {
    pub line: unsafe extern "C" fn(usize, usize) -> c_uint,
    pub path: IseqField,
    pub label: IseqField,
    /// Nil outside a method.
    pub method_name: IseqField,
    pub first_line: IseqField,
    pub last_symbol_id: unsafe extern "C" fn() -> usize,
}

/// # Safety
///
/// `F` must be the type of the function with that name.
unsafe fn function<F>(name: &CStr) -> Option<F> {
    // SAFETY: a function pointer is an address.
    os::exported(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
}

impl Functions {
    pub fn find() -> Option<Self> {
        // SAFETY: these are the signatures in every version that the layout table knows.
        unsafe {
            Some(Self {
                line: function(c"rb_iseq_line_no")?,
                path: function(c"rb_iseq_path")?,
                label: function(c"rb_iseq_label")?,
                method_name: function(c"rb_iseq_method_name")?,
                first_line: function(c"rb_iseq_first_lineno")?,
                last_symbol_id: function(c"rb_sym_immortal_count")?,
            })
        }
    }
}
