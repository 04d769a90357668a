//! Keeps a value that threads often write on a cache line of its own, so that its neighbours stay quick to read.

use std::ops::Deref;

#[derive(Default)]
#[repr(align(64))]
pub struct Apart<T>(T);

impl<T> Deref for Apart<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}
