//! A copy of each thread's name, kept on its Thread object where Ruby code cannot see it.
//!
//! A thread is often named before it begins, and the hook that sees it begin cannot call `Thread#name`.

use std::sync::Arc;

use capture::NewThread;
use magnus::rb_sys::AsRawValue;
use magnus::value::{LazyId, ReprValue};
use magnus::{Object, RString, Thread};

/// Without an `@`, Ruby code can neither list nor read it.
static NAME: LazyId = LazyId::new("datadog_profiling_name");

pub fn get(thread: Thread) -> Option<Arc<[u8]>> {
    let name = thread.ivar_get::<_, Option<RString>>(*NAME).ok()??;
    // SAFETY: the bytes are copied before any Ruby code can run.
    Some(unsafe { name.as_slice() }.into())
}

/// A frozen thread keeps the name that it had.
pub fn set(thread: Thread, name: Option<RString>) {
    drop(thread.ivar_set(*NAME, name));
}

/// The thread, with its name, as the sampler takes it.
pub fn new_thread(thread: Thread, native_thread: u32) -> NewThread {
    NewThread { object: thread.as_value().as_raw(), native_thread, name: get(thread) }
}
