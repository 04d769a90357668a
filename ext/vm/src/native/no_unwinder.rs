//! Stands in for `unwinder.rs` on systems other than Linux on x86-64 and aarch64.

use super::stack::NativeStack;
use crate::os::Registers;

#[derive(Default)]
pub struct Catalogue;

impl Catalogue {
    pub const IS_SUPPORTED: bool = false;

    pub fn catch_up(&mut self) -> bool {
        false
    }
}

pub struct Unwinder(NativeStack);

impl Unwinder {
    pub fn new(_: &Catalogue, _: usize) -> Self {
        Self(NativeStack::default())
    }

    pub fn unwind(&mut self, _: Registers) -> &NativeStack {
        &self.0
    }
}
