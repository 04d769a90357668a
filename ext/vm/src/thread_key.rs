//! One word kept for each Ruby thread, which hooks can read. It is 0 until it is set.
//!
//! From 3.3 Ruby threads can change native threads, and Ruby has a slot for this. Before, a thread-local serves.

pub use implementation::*;

#[cfg(ruby_gte_3_3)]
mod implementation {
    use std::sync::OnceLock;

    use crate::Value;
    use crate::token::{Gvl, OnThread, current_thread};

    /// Whether [`set`] works for threads other than the calling one.
    pub const SETS_OTHER_THREADS: bool = true;

    static KEY: OnceLock<rb_sys::rb_internal_thread_specific_key_t> = OnceLock::new();

    /// Raises if other extensions have taken all of Ruby's eight keys, so call it under `protect`.
    pub fn prepare(_: &Gvl) {
        if KEY.get().is_none() {
            // SAFETY: we hold the GVL.
            let key = unsafe { rb_sys::rb_internal_thread_specific_key_create() };
            KEY.get_or_init(|| key);
        }
    }

    #[inline]
    fn get(thread: Value) -> usize {
        // SAFETY: the thread is alive, and the call is safe on any thread.
        KEY.get().map_or(0, |&key| unsafe { rb_sys::rb_internal_thread_specific_get(thread, key) } as usize)
    }

    #[inline]
    pub fn current(on_thread: &impl OnThread) -> usize {
        get(current_thread(on_thread))
    }

    pub fn set(_: &impl OnThread, thread: Value, word: usize) {
        if let Some(&key) = KEY.get() {
            // SAFETY: `thread` is a live Thread.
            unsafe { rb_sys::rb_internal_thread_specific_set(thread, key, word as *mut _) };
        }
    }

    /// Never needed here.
    pub fn set_own(_: usize) {}

    /// # Safety
    ///
    /// `data` must be that of the running event.
    #[inline]
    pub(crate) unsafe fn of_event(data: *const rb_sys::rb_internal_thread_event_data_t) -> usize {
        // SAFETY: the caller vouches for the pointer.
        get(unsafe { (*data).thread })
    }
}

#[cfg(ruby_lt_3_3)]
mod implementation {
    use std::cell::Cell;

    use crate::Value;
    use crate::token::{Gvl, OnThread, current_thread};

    /// Whether [`set`] works for threads other than the calling one.
    pub const SETS_OTHER_THREADS: bool = false;

    thread_local!(static WORD: Cell<usize> = const { Cell::new(0) });

    pub fn prepare(_: &Gvl) {}

    #[inline]
    pub fn current(_: &impl OnThread) -> usize {
        WORD.get()
    }

    pub fn set(on_thread: &impl OnThread, thread: Value, word: usize) {
        if thread == current_thread(on_thread) {
            set_own(word);
        }
    }

    /// Lets a thread that [`set`] could not reach set its own word.
    pub fn set_own(word: usize) {
        WORD.set(word);
    }

    /// # Safety
    ///
    /// None is needed: on 3.2 every event runs on its own thread.
    #[cfg(ruby_gte_3_2)]
    pub(crate) unsafe fn of_event(_: *const rb_sys::rb_internal_thread_event_data_t) -> usize {
        WORD.get()
    }
}
