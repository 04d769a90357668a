//! Proofs of where code runs. Each is made only by the callback that enters its context, and none can leave its thread.

use std::marker::PhantomData;

/// No other thread of the main Ractor runs Ruby, and no object is being moved or freed.
pub trait Still {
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
    /// On a thread that Ruby does not know, while the GVL is free and nobody can take it.
    Paused
);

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

/// True if a hook would risk overflowing the machine stack, which makes Ruby jump over our frames.
pub fn stack_is_nearly_full(_: &impl OnThread) -> bool {
    // SAFETY: the first call is safe on any thread. On 3.2 a new thread resumes before it has the context that the
    // second one reads.
    unsafe { rb_sys::ruby_native_thread_p() != 0 && rb_sys::ruby_stack_check() != 0 }
}
