//! Ruby classes for Rust values. Magnus would look such a class up by name, and ours are under a private constant.

use std::sync::OnceLock;

use magnus::value::Opaque;
use magnus::{Class, Error, Module, RClass, RModule, Ruby};

pub type KeptClass = OnceLock<Opaque<RClass>>;

/// Declares the static `$class`, which [`define_class`] must fill. The type must hold no Ruby object.
macro_rules! wrap {
    ($type:ty, $class:ident, $name:literal) => {
        static $class: $crate::wrapped::KeptClass = $crate::wrapped::KeptClass::new();

        impl magnus::DataTypeFunctions for $type {}

        // SAFETY: the class is used for this type alone, has no allocator, and is kept alive and in place.
        unsafe impl magnus::TypedData for $type {
            fn class(ruby: &magnus::Ruby) -> magnus::RClass {
                ruby.get_inner(*$class.get().expect("the class is defined when the extension loads"))
            }

            fn data_type() -> &'static magnus::DataType {
                static TYPE: magnus::DataType =
                    magnus::typed_data::DataTypeBuilder::<$type>::new($name).free_immediately().wb_protected().build();
                &TYPE
            }
        }
    };
}
pub(crate) use wrap;

pub fn define_class(ruby: &Ruby, native: RModule, name: &str, kept: &KeptClass) -> Result<RClass, Error> {
    let class = native.define_class(name, ruby.class_object())?;
    class.undef_default_alloc_func();
    ruby.gc_register_mark_object(class);
    kept.get_or_init(|| class.into());
    Ok(class)
}
