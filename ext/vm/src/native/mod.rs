//! The C functions that a tick has interrupted, from the leaf down to the interpreter or to compiled Ruby code.

#[cfg(known_machine)]
mod libraries;
#[cfg(known_machine)]
#[cfg_attr(target_arch = "aarch64", path = "rules_aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "rules_x86_64.rs")]
mod rules;
mod stack;
#[cfg_attr(not(known_machine), path = "no_unwinder.rs")]
mod unwinder;

pub use stack::{Library, NativeFrame, NativeStack};
pub use unwinder::{Catalogue, Unwinder};
