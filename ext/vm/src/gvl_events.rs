//! The events of a thread giving up, asking for and getting the GVL. Ruby has them from 3.2.
//!
//! They run under the scheduler's mutex, for the threads of every Ractor.

use crate::thread_key::ThreadKey;
use crate::token::{Gvl, Resumed, Suspending};

pub const SUPPORTED: bool = cfg!(ruby_gte_3_2);
/// A thread that is preempted says so only after the next one has resumed.
pub const REPORTS_PREEMPTION_LATE: bool = cfg!(ruby_lt_3_3);

/// None may unwind.
pub trait Listener {
    /// It can come twice in a row, and also when the thread keeps the GVL after all.
    fn suspended(suspending: &Suspending, thread: ThreadKey);
    /// It runs without the GVL, and from 3.3 it can run on another thread. On 3.2, a thread that is preempted reports only this.
    fn ready(thread: ThreadKey);
    fn resumed(resumed: &Resumed, thread: ThreadKey);
    /// It is a thread's last event, and comes without the GVL.
    fn exited(thread: ThreadKey);
}

#[cfg(ruby_lt_3_2)]
pub fn set<L: Listener>(_: &Gvl, _: bool) {}

#[cfg(ruby_gte_3_2)]
pub fn set<L: Listener>(_: &Gvl, on: bool) {
    use std::ffi::c_void;
    use std::sync::atomic::Ordering::{Relaxed, Release};
    use std::sync::atomic::{AtomicPtr, AtomicU32, fence};

    use rb_sys::{
        RUBY_INTERNAL_THREAD_EVENT_EXITED as EXITED, RUBY_INTERNAL_THREAD_EVENT_READY as READY,
        RUBY_INTERNAL_THREAD_EVENT_RESUMED as RESUMED, RUBY_INTERNAL_THREAD_EVENT_SUSPENDED as SUSPENDED,
    };

    static HOOK: AtomicPtr<rb_sys::rb_internal_thread_event_hook_t> = AtomicPtr::new(std::ptr::null_mut());
    static ADDED_BY: AtomicU32 = AtomicU32::new(0);

    unsafe extern "C" fn dispatch<L: Listener>(
        event: u32,
        data: *const rb_sys::rb_internal_thread_event_data_t,
        _: *mut c_void,
    ) {
        let key = ThreadKey::of_event(data);
        match event {
            SUSPENDED => {
                // SAFETY: that is the event.
                L::suspended(&unsafe { Suspending::assume() }, key);
                // Ruby frees the GVL with a plain store. Whoever sees that must find the thread's frames written.
                fence(Release);
            }
            READY => L::ready(key),
            EXITED => L::exited(key),
            // SAFETY: the thread has just taken the GVL.
            _ => L::resumed(&unsafe { Resumed::assume() }, key),
        }
    }

    let hook = HOOK.load(Relaxed);
    if on && hook.is_null() {
        // SAFETY: we hold the GVL, and the callback takes no data.
        let hook = unsafe {
            rb_sys::rb_internal_thread_add_event_hook(
                Some(dispatch::<L>),
                SUSPENDED | READY | RESUMED | EXITED,
                std::ptr::null_mut(),
            )
        };
        HOOK.store(hook, Relaxed);
        ADDED_BY.store(std::process::id(), Relaxed);
    // A fork can leave the lock of the hook list held by a thread that the child lacks, so a child keeps the hook.
    } else if !on && !hook.is_null() && ADDED_BY.load(Relaxed) == std::process::id() {
        // SAFETY: the hook was added above, and this is not one of its callbacks.
        unsafe { rb_sys::rb_internal_thread_remove_event_hook(hook) };
        HOOK.store(std::ptr::null_mut(), Relaxed);
    }
}
