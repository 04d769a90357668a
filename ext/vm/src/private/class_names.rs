//! Reads a class's name on any thread.
//!
//! From 4.0 `rb_mod_name` asks which box the running frame is in, which crashes a thread that has no frames and a
//! handler that finds one half built. So there the name is read from the class itself, where every box has it.

use crate::Value;
use crate::token::{Gvl, Still};

/// A class is no larger than this.
const CLASS_WORDS: usize = 20;

#[derive(Clone, Copy)]
pub struct ClassNames {
    /// Which word of a class has the name, or `None` where `rb_mod_name` needs no thread.
    word: Option<usize>,
}

impl ClassNames {
    pub fn find(_: &Gvl, memory: &super::memory::Checked) -> Option<Self> {
        if cfg!(ruby_lte_3_4) {
            return Some(Self { word: None });
        }
        // SAFETY: we hold the GVL, and these classes and modules are never freed or moved.
        let known = unsafe {
            [rb_sys::rb_cObject, rb_sys::rb_cString, rb_sys::rb_mKernel]
                .map(|class| (class, rb_sys::rb_mod_name(class)))
        };
        let holds_names =
            |word: &usize| known.iter().all(|&(class, name)| memory.read(class as usize + 8 * word) == Some(name as _));
        Some(Self { word: Some((0..CLASS_WORDS).find(holds_names)?) })
    }

    /// A string, or a special constant if the class has no name.
    ///
    /// # Safety
    ///
    /// `module` must be a live class or module.
    pub unsafe fn of(self, _: &impl Still, module: Value) -> Value {
        // SAFETY: the caller vouches for the class, and `find` for the word.
        unsafe { self.word.map_or_else(|| rb_sys::rb_mod_name(module), |word| *(module as *const Value).add(word)) }
    }
}
