//! Atomics that the model checker can stand in for.

#[cfg(loom)]
pub use loom::{sync::atomic, thread::yield_now};
#[cfg(not(loom))]
pub use std::{sync::atomic, thread::yield_now};

/// Their pages are not touched until they are used, which a process that soon exits never does.
pub fn zeroed_words(count: usize) -> Box<[atomic::AtomicU64]> {
    #[cfg(loom)]
    return (0..count).map(|_| atomic::AtomicU64::new(0)).collect();
    #[cfg(not(loom))]
    bytemuck::zeroed_slice_box(count)
}
