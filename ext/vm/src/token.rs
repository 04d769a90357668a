//! Proofs of where code runs. Each is made only by the callback that enters its context, and none can leave its thread.
//!
//! | Token | May |
//! |-|-|
//! | [`Outside`], [`InHandler`], [`InMalloc`] | Read and set the VM's flags: [`Alive`] |
//! | [`Paused`], [`InSignal`] | Also read objects, through calls that need no current thread: [`Still`] |
//! | [`InHook`] | Also make calls that need one: [`OnThread`] |
//! | [`Gvl`] | Also allocate |
//!
//! So a thread of ours cannot ask for the current thread or its frames,
//!
//! ```compile_fail,E0277
//! fn ask(paused: &vm::token::Paused) { vm::public_frames::capture(paused, 0, 10); }
//! ```
//!
//! nor read an object while Ruby runs,
//!
//! ```compile_fail,E0277
//! unsafe fn read(outside: &vm::token::Outside, object: vm::Value) { vm::object::is_old(outside, object); }
//! ```
//!
//! and no token can be taken to where the GVL is not held.
//!
//! ```compile_fail,E0277
//! fn keep(gvl: &vm::token::Gvl) { vm::blocking::without_gvl(gvl, || vm::gc::count(gvl)); }
//! ```

use std::marker::PhantomData;

/// The VM has not ended. Ruby may be running or collecting, so no object may be read.
pub trait Alive {
    const ON_RUBY_THREAD: bool = true;
}

/// No other thread of one Ractor runs Ruby, and no live object is being moved or freed. The token is of the caller's own
/// Ractor, or for [`Paused`], of those that are idle.
pub trait Still: Alive {
    /// Nothing may allocate or wait.
    const IN_SIGNAL: bool = false;
}

/// The code runs on a Ruby thread, outside signal handlers.
pub trait OnThread: Still {}

macro_rules! token {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name(PhantomData<*const ()>);

        impl $name {
            /// # Safety
            ///
            /// What the type says must hold for as long as the token lives.
            pub unsafe fn assume() -> Self {
                Self(PhantomData)
            }
        }
    };
}

token!(
    /// In a method or a postponed job, with the GVL. Ruby objects may be allocated.
    Gvl
);
token!(
    /// In an event hook, with the GVL. Ruby objects may be read, but none allocated.
    InHook
);
token!(
    /// In the signal handler, having interrupted the owner of the GVL outside garbage collection.
    InSignal
);
token!(
    /// On a thread that Ruby does not know, while some GVL is free, nobody can take it, and no page is protected.
    Paused
);
token!(
    /// On a thread that has just taken its Ractor's GVL. Another Ractor may be collecting.
    Resumed
);
token!(
    /// On a thread that is about to give up its Ractor's GVL, or has just done so.
    Suspending
);
token!(
    /// In the signal handler of a Ruby thread, which may be doing anything.
    InHandler
);
token!(
    /// In a call of `malloc` by a Ruby thread, which may lack the GVL and may be doing anything.
    InMalloc
);
token!(
    /// On a thread that Ruby does not know, while the VM cannot end.
    Outside
);

impl Alive for Gvl {}
impl Alive for InHook {}
impl Alive for InSignal {}
impl Alive for InHandler {}
impl Alive for Resumed {}
impl Alive for Suspending {}
impl Alive for InMalloc {
    const ON_RUBY_THREAD: bool = false;
}
impl Alive for Paused {
    const ON_RUBY_THREAD: bool = false;
}
impl Alive for Outside {
    const ON_RUBY_THREAD: bool = false;
}

impl Still for Gvl {}
impl Still for InHook {}
impl Still for Paused {}
impl Still for InSignal {
    const IN_SIGNAL: bool = true;
}

impl OnThread for Gvl {}
impl OnThread for InHook {}

/// The calling Ruby thread.
pub fn current_thread(_: &impl OnThread) -> crate::Value {
    // SAFETY: the token says that this is a Ruby thread.
    unsafe { rb_sys::rb_thread_current() }
}

/// Any thread may ask.
pub fn is_ruby_thread() -> bool {
    // SAFETY: the call reads a thread-local of Ruby's.
    unsafe { rb_sys::ruby_native_thread_p() != 0 }
}

/// True if a hook would risk overflowing the machine stack, which makes Ruby jump over our frames.
pub fn stack_is_nearly_full(_: &impl OnThread) -> bool {
    // SAFETY: the thread has the context that the call reads. On 3.2 a new one resumes before it has.
    is_ruby_thread() && unsafe { rb_sys::ruby_stack_check() != 0 }
}
