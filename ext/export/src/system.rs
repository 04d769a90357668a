//! The few things that this crate asks of the operating system.

use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{io, thread};

use rustix::time::{ClockId, clock_gettime};

/// Given outright, because the standard library would otherwise look for it in the environment.
const STACK_BYTES: usize = 1 << 20;

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The thread is detached, and inherits the caller's blocked signals.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work).map(drop)
}

pub fn thread_cpu_ns() -> u64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Seeded afresh, so that forked workers do not share a sequence.
pub fn random() -> fastrand::Rng {
    let mut seed = [0; 8];
    fastrand::Rng::with_seed(match getrandom::getrandom(&mut seed) {
        Ok(()) => u64::from_ne_bytes(seed),
        Err(_) => u64::from(std::process::id()) << 32 ^ UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
    })
}

pub fn time(epoch_ns: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(epoch_ns.max(0) as u64)
}
