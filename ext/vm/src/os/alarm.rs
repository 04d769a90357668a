//! Wakes one of our threads at a time that any thread or signal handler can put off, without waking it for that.
//!
//! It is a timer on the wall clock, which needs no descriptor. Its signal goes to that thread alone, which has every
//! signal blocked and takes this one by waiting for it.

use std::io;
use std::time::Duration;

use super::timer::Timer;

#[derive(Clone, Copy)]
pub struct Alarm(pub Timer);

impl Alarm {
    pub fn for_calling_thread() -> io::Result<Self> {
        Timer::create(super::native_thread_id(), 0, true).map(Self)
    }

    /// `time` is by the monotonic clock. It takes the place of any earlier one.
    pub fn ring_at(self, time: u64) {
        self.0.arm(time.max(1), 0);
    }

    pub fn cancel(self) {
        self.0.arm(0, 0);
    }

    /// For its thread: sleeps until it rings, or for that long.
    pub fn wait(self, at_most: Option<Duration>) {
        #[cfg(linux)]
        // SAFETY: zeroes are a valid signal set, and the calls only read it and the time.
        unsafe {
            let time =
                at_most.map(|time| libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos() as _ });
            let mut signals = std::mem::zeroed();
            libc::sigaddset(&mut signals, libc::SIGURG);
            libc::sigtimedwait(&signals, std::ptr::null_mut(), time.as_ref().map_or(std::ptr::null(), |time| time));
        }
        #[cfg(not(linux))]
        std::thread::sleep(at_most.unwrap_or_default());
    }
}
