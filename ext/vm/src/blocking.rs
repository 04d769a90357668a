//! Lets other Ruby threads run while this one waits or computes.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::token::Gvl;

/// Runs `work` without the GVL. `work` must not use Ruby, and nothing interrupts it, so it needs its own deadline.
///
/// Call it from a method that Ruby called. If an interrupt is pending, `work` runs with the GVL instead.
pub fn without_gvl<T, F: FnOnce() -> T + Send>(gvl: &Gvl, work: F) -> T {
    try_without_gvl(gvl, work).unwrap_or_else(|work| work())
}

/// Gives `work` back if an interrupt is pending.
pub(crate) fn try_without_gvl<T, F: FnOnce() -> T + Send>(_: &Gvl, work: F) -> Result<T, F> {
    struct Call<T, F> {
        work: Option<F>,
        result: Option<std::thread::Result<T>>,
    }

    unsafe extern "C" fn run<T, F: FnOnce() -> T>(call: *mut c_void) -> *mut c_void {
        // SAFETY: `call` is the `Call` below, whose owner does not touch it until this returns.
        let call = unsafe { &mut *call.cast::<Call<T, F>>() };
        call.result = call.work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
        std::ptr::null_mut()
    }

    let mut call = Call { work: Some(work), result: None };
    // SAFETY: the caller holds the GVL. This variant never raises, so no Rust frame is skipped.
    unsafe {
        rb_sys::rb_thread_call_without_gvl2(Some(run::<T, F>), (&raw mut call).cast(), None, std::ptr::null_mut());
    }
    match (call.result, call.work) {
        (Some(result), _) => Ok(result.unwrap_or_else(|panic| resume_unwind(panic))),
        (None, work) => Err(work.expect("work that has no result has not run")),
    }
}
