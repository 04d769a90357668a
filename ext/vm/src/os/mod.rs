//! Clocks, timers, signals and threads. Only Linux has timers on a thread's CPU clock.

mod alarm;
pub mod clock;
#[cfg(known_machine)]
pub(crate) mod elf;
mod mapping;
pub mod resident;
pub mod scheduling;
mod snapshot;
pub mod sockets;
mod throttling;
#[cfg_attr(not(linux), path = "no_timer.rs")]
pub mod timer;

use std::ffi::CStr;

pub use alarm::Alarm;
pub use mapping::{Mapping, allow_huge_pages, clear, prefer_huge_pages};
pub use snapshot::Snapshot;
pub use throttling::CpuLimit;

/// One signal from a timer.
pub struct Tick {
    /// What the timer was created with.
    pub token: u16,
    /// The kernel's number for the timer.
    pub timer: i32,
    pub registers: Registers,
    /// The tick landed in another signal's handler, such as Ruby's for a stack overflow.
    pub nested: bool,
}

/// Where a signal has found its thread. They are zeroes on processors other than x86-64 and aarch64.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    pub frame: u64,
    /// On aarch64, where a function returns to until it has saved that address.
    pub link: u64,
}

/// Who has the timers' signal.
pub enum Claim {
    Kept,
    /// Nobody had it. A timer that fired meanwhile has stopped until it is armed again.
    Taken,
    Foreign,
}

/// Only Linux gives a thread a number by which others can read its CPU clock, time it and signal it.
pub const HAS_THREAD_IDS: bool = cfg!(linux);

/// The kernel's number for the calling thread, or 0 where there is none.
pub fn native_thread_id() -> u32 {
    #[cfg(linux)]
    // SAFETY: `gettid` takes no arguments and cannot fail.
    return unsafe { libc::syscall(libc::SYS_gettid) } as u32;
    #[cfg(not(linux))]
    0
}

/// How often the calling thread has blocked, where the system counts that. Being preempted does not count.
pub fn times_blocked() -> Option<u64> {
    own_usage().map(|usage| usage.ru_nvcsw as u64)
}

/// The same, and how often it has been preempted. gVisor counts neither.
pub fn switches() -> Option<[u64; 2]> {
    own_usage().map(|usage| [usage.ru_nvcsw as u64, usage.ru_nivcsw as u64]).filter(|&counts| counts != [0; 2])
}

fn own_usage() -> Option<libc::rusage> {
    #[cfg(linux)]
    // SAFETY: zeroes are a valid `rusage`, and the call only writes it.
    return unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)
    };
    #[cfg(not(linux))]
    None
}

/// Threads spawned by `work` start with every signal blocked, and so never take one that the application expects.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);

    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the set came from `pthread_sigmask`.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }

    // SAFETY: zeroes are a valid signal set, and the calls only read and write the two sets.
    let _restore = unsafe {
        let (mut all, mut previous) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut previous);
        Restore(previous)
    };
    work()
}

/// Runs the callbacks around every `fork` from now on.
pub fn at_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: Ruby never unloads an extension, so the functions outlive the process.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// One system call and no lock, so a fork cannot leave it stuck.
pub fn write_to_stderr(text: &str) {
    // SAFETY: the pointer and length are those of `text`.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}

/// The address of a function that Ruby exports but does not declare, so that its absence cannot fail the load.
pub(crate) fn exported(name: &CStr) -> Option<std::ptr::NonNull<libc::c_void>> {
    // SAFETY: the name is a C string.
    std::ptr::NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

/// # Safety
///
/// `F` must be the type of the function at that address.
pub(crate) unsafe fn function<F: Copy>(address: std::ptr::NonNull<libc::c_void>) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller vouches for the type.
    unsafe { std::mem::transmute_copy(&address) }
}
