//! Sees the calls that Ruby and other libraries make to `malloc` and its kin, by changing the addresses that they
//! import. The allocator itself is left alone, so any that the loader has bound will do.
//!
//! A hook always calls the real function exactly once, with the same arguments, and hands on its result and `errno`.
//! It can run on any thread, at any time, also after the profiler has stopped: libraries keep pointers to `free`.

mod call;
#[cfg_attr(not(known_machine), path = "no_hooks.rs")]
mod hooks;
#[cfg(known_machine)]
mod imports;
mod usage;

pub use call::{Call, Domain, Listener, Reach};
pub use hooks::{catch_up, reach, set};
pub use usage::{Usage, usage};
