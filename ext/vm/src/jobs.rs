//! Asks Ruby to call us at its next safe point.
//!
//! Under YJIT each job drops the running method into the interpreter until it returns, so the fast path asks for none.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::gc_hold::{self, Hold};
use crate::os::clock;
use crate::token::{self, Alive, Gvl};

static JOB: OnceLock<fn(&Gvl)> = OnceLock::new();
/// Until this time our own threads only note that they want a job.
static HELD_UNTIL: AtomicU64 = AtomicU64::new(0);
static WANTED: AtomicBool = AtomicBool::new(false);

/// Time for a thread to fall asleep, even on a busy machine. Without a limit, other threads would go unsampled.
const HOLD_NS: u64 = 50_000_000;

/// Safe in a signal handler. From a thread of ours, Ruby sets the flag in the fiber that ran last.
#[inline]
pub fn request<A: Alive>(_: &A) {
    if A::ON_RUBY_THREAD {
        return trigger();
    }
    // A collection must not free that fiber under a thread that was preempted as it asked.
    let _hold = Hold::against_next_marking();
    match HELD_UNTIL.load(SeqCst) {
        until if until != 0 && clock::monotonic() < until => WANTED.store(true, SeqCst),
        _ => trigger(),
    }
}

/// For a thread of the main Ractor that is about to wait for another Ractor. Before 3.3, a job that is pending as it
/// falls asleep makes Ruby forget a hand-over that has just happened. Earlier jobs run when the calling method returns.
pub fn hold(_: &Gvl) {
    HELD_UNTIL.store(clock::monotonic() + HOLD_NS, SeqCst);
    gc_hold::wait_for_all();
}

/// Ends the hold, and asks for the job that was wanted meanwhile.
pub fn release(_: &Gvl) {
    HELD_UNTIL.store(0, SeqCst);
    if WANTED.swap(false, SeqCst) {
        trigger();
    }
}

unsafe extern "C" fn run(_: *mut c_void) {
    if let Some(job) = JOB.get() {
        // SAFETY: Ruby runs jobs with the GVL.
        let gvl = unsafe { Gvl::assume() };
        if WANTS_CLEAN_STACK.swap(false, SeqCst) && !token::stack_is_nearly_full(&gvl) {
            wipe_stack();
        }
        job(&gvl);
    }
}

static WANTS_CLEAN_STACK: AtomicBool = AtomicBool::new(false);

/// For a job that will look at the collector's roots. Ruby takes any word on the machine stack for a local variable, and
/// the unused parts of our frames still hold what the application left there.
pub fn clean_stack_for_next() {
    WANTS_CLEAN_STACK.store(true, SeqCst);
}

#[inline(never)]
fn wipe_stack() {
    std::hint::black_box(&mut [0_u8; 12 << 10]);
}

#[cfg(ruby_gte_3_3)]
static HANDLE: OnceLock<rb_sys::rb_postponed_job_handle_t> = OnceLock::new();

/// False if Ruby's table of jobs is full. `job` must not unwind.
#[cfg(ruby_gte_3_3)]
pub fn prepare(_: &Gvl, job: fn(&Gvl)) -> bool {
    JOB.get_or_init(|| job);
    // SAFETY: we hold the GVL. Registering a function again returns its handle.
    let handle = unsafe { rb_sys::rb_postponed_job_preregister(0, Some(run), std::ptr::null_mut()) };
    handle != u32::MAX && *HANDLE.get_or_init(|| handle) == handle
}

#[cfg(ruby_gte_3_3)]
fn trigger() {
    if let Some(&handle) = HANDLE.get() {
        // SAFETY: the handle is registered, and the call only sets flags.
        unsafe { rb_sys::rb_postponed_job_trigger(handle) };
    }
}

/// Before 3.3 the queue of jobs races, so that Ruby's finalizer job can be called with our argument
/// (<https://bugs.ruby-lang.org/issues/19991>). That job swaps a "busy" flag in the structure that it is given and
/// returns if the flag was set, as every flag in this one is.
#[cfg(ruby_lt_3_3)]
static DECOY: [std::sync::atomic::AtomicU32; 1024] = [const { std::sync::atomic::AtomicU32::new(1) }; 1024];

/// `job` must not unwind.
#[cfg(ruby_lt_3_3)]
pub fn prepare(_: &Gvl, job: fn(&Gvl)) -> bool {
    if JOB.set(job).is_ok() {
        // In the same race an entry can be run before it is written, so the first ones are made to hold a function.
        for _ in 0..16 {
            // SAFETY: we hold the GVL, and `run` ignores its argument.
            unsafe { rb_sys::rb_postponed_job_register(0, Some(run), DECOY.as_ptr().cast_mut().cast()) };
        }
    }
    true
}

#[cfg(ruby_lt_3_3)]
fn trigger() {
    // SAFETY: the call takes no lock, and `run` ignores its argument.
    unsafe { rb_sys::rb_postponed_job_register_one(0, Some(run), DECOY.as_ptr().cast_mut().cast()) };
}
