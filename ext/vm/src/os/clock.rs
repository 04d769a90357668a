//! Clocks, in nanoseconds. All can be read in a signal handler, and one that fails reads 0.

#[inline]
fn nanoseconds(time: libc::timespec) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[inline]
fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    nanoseconds(time)
}

#[inline]
pub fn monotonic() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// The monotonic clock as of the kernel's last tick, which is several times cheaper to read.
#[inline]
pub fn coarse() -> u64 {
    #[cfg(linux)]
    return read(libc::CLOCK_MONOTONIC_COARSE);
    #[cfg(not(linux))]
    monotonic()
}

/// What to add to a monotonic time to get the time since the Unix epoch.
pub fn epoch_offset() -> i64 {
    read(libc::CLOCK_REALTIME) as i64 - monotonic() as i64
}

pub fn thread_cpu() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub fn process_cpu() -> u64 {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Linux encodes a thread in a clock's number: its complement, a bit for "one thread", and the kind of time.
fn clock_of(native_thread: u32, kind: u32) -> libc::clockid_t {
    (!native_thread << 3 | 4 | kind) as libc::clockid_t
}

/// The CPU time of another thread. Other systems than Linux read 0.
pub fn cpu_of(native_thread: u32) -> u64 {
    if cfg!(linux) { read(clock_of(native_thread, 2)) } else { 0 }
}

/// The time of a thread by the clock of its timer. Other systems than Linux read 0.
pub fn ticked_of(native_thread: u32) -> u64 {
    if cfg!(linux) { read(ticked_clock_of(native_thread)) } else { 0 }
}

/// The clock that moves by one kernel tick whenever such a tick finds the thread running.
pub(super) fn ticked_clock_of(native_thread: u32) -> libc::clockid_t {
    clock_of(native_thread, 0)
}
