//! Tells Ruby threads apart without reading their objects, which only the holder of the GVL may do: compaction
//! protects pages of the heap, and Ruby answers a read of one by moving objects.
//!
//! From 3.3 Ruby threads can change native threads, and the key is the Thread's address. Before, GVL events do not say
//! whose they are, and the key is the native thread's.

use crate::Value;
use crate::token::{OnThread, Still, current_thread, is_ruby_thread};

/// It is never 0. Whoever keeps one must keep its Thread alive and in place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ThreadKey(usize);

impl ThreadKey {
    #[inline]
    pub fn current(on_thread: &impl OnThread) -> Self {
        if cfg!(ruby_gte_3_3) { Self(current_thread(on_thread) as usize) } else { Self::of_native_thread() }
    }

    /// For a thread that may lack the GVL, while the VM lives. `None` if it is not Ruby's.
    #[inline]
    #[cfg_attr(not(known_machine), allow(dead_code))]
    pub(crate) fn of_caller() -> Option<Self> {
        // SAFETY: on a Ruby thread the call reads the thread's own structures, and no object.
        let of_thread = || Self(unsafe { rb_sys::rb_thread_current() } as usize);
        is_ruby_thread().then(|| if cfg!(ruby_gte_3_3) { of_thread() } else { Self::of_native_thread() })
    }

    /// The Thread object, on the Rubies where the key is its address.
    pub fn object(self, _: &impl Still) -> Option<Value> {
        cfg!(ruby_gte_3_3).then_some(self.0 as Value)
    }

    /// `None` if only the thread itself can tell.
    pub fn of(on_thread: &impl OnThread, thread: Value) -> Option<Self> {
        if cfg!(ruby_gte_3_3) {
            Some(Self(thread as usize))
        } else {
            (thread == current_thread(on_thread)).then(Self::of_native_thread)
        }
    }

    #[cfg(ruby_gte_3_3)]
    #[inline]
    pub(crate) fn of_event(data: *const rb_sys::rb_internal_thread_event_data_t) -> Self {
        // SAFETY: Ruby passes a hook a structure on the machine stack.
        Self(unsafe { (*data).thread } as usize)
    }

    #[cfg(all(ruby_gte_3_2, ruby_lt_3_3))]
    #[inline]
    pub(crate) fn of_event(_: *const rb_sys::rb_internal_thread_event_data_t) -> Self {
        Self::of_native_thread()
    }

    /// Not a thread-local: the loader aborts the process if it has no memory for one.
    #[inline]
    fn of_native_thread() -> Self {
        // SAFETY: the call cannot fail.
        Self(unsafe { libc::pthread_self() } as usize)
    }

    /// The same for one key, and different for others. It is no address, so it cannot be followed by mistake.
    #[inline]
    pub fn number(self) -> u64 {
        (self.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}
