//! Everything that differs between Ruby versions and operating systems.
//!
//! `private` reads the VM's own structures and is used only once the self-check has passed. The other modules make
//! public calls. A function that needs the VM in a certain state asks for one of the tokens in [`token`].

pub mod blocking;
pub mod buffers;
mod compaction;
pub mod events;
pub mod gc;
pub mod gc_hold;
pub mod gc_root;
pub mod gvl_events;
mod hash;
pub mod jobs;
pub mod malloc;
pub mod names;
pub mod native;
pub mod object;
pub mod os;
pub mod polls;
pub mod private;
pub mod public_frames;
pub mod retainers;
pub mod thread_key;
pub mod token;
mod truncation;
mod version;

pub use version::Version;

/// A reference to a Ruby object.
pub type Value = rb_sys::VALUE;

/// Whether the methods defined from now on may be called in any Ractor. It is for an extension's `Init` function.
pub fn set_ractor_safe(safe: bool) {
    // SAFETY: it only sets a flag of the current thread.
    unsafe { rb_sys::rb_ext_ractor_safe(safe) };
}
