//! Atomics that the model checker can stand in for.

#[cfg(loom)]
pub use loom::{sync::atomic, thread::yield_now};
#[cfg(not(loom))]
pub use std::{sync::atomic, thread::yield_now};
