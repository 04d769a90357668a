//! The primitives that the model checker, loom, stands in for under `rake cargo:loom`.

#[cfg(not(loom))]
pub use std::{sync::atomic, thread::yield_now};

#[cfg(loom)]
pub use loom::{cell::UnsafeCell, sync::atomic, thread::yield_now};

/// The standard cell behind the interface of loom's, which sees each access.
#[cfg(not(loom))]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(loom))]
impl<T> UnsafeCell<T> {
    #[inline]
    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
