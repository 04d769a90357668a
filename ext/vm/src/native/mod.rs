//! The C functions that a tick has interrupted, from the leaf down to the interpreter or to compiled Ruby code.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod libraries;
mod stack;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "no_unwinder.rs")]
mod unwinder;

pub use stack::{Library, NativeFrame, NativeStack};
pub use unwinder::{Catalogue, Unwinder};
