//! A scan visits each thread that is not running Ruby, so that its wait so far can be sampled. One is wanted at the
//! end of each period, and all the time on Ruby 3.1, which has no GVL events.
//!
//! Whoever can do it safely does: the holder of the GVL at its next tick, or one of our threads while the GVL is free.

use capture::{Registry, Thread};
use concurrency::{Atomic, Counter};
use vm::os::clock;

/// The longest that a scan holds up the application at once. One that takes longer goes on at the next chance.
const BUDGET_NS: u64 = 1_000_000;

/// Scans are numbered.
#[derive(Default)]
pub struct Scan {
    wanted: Counter,
    begun: Atomic<u64>,
    done: Atomic<u64>,
    /// The index of the thread at which the scan that has begun goes on.
    next_thread: Atomic<u16>,
}

impl Scan {
    #[inline]
    pub fn is_wanted(&self) -> bool {
        self.wanted.get() != self.done.get()
    }

    /// A scan that is under way begins again.
    pub fn request(&self) {
        self.wanted.add(1);
    }

    /// Goes on with the scan, if one is wanted. `visit` gets each thread but `running`, with the time, and returns
    /// false if that thread must be tried again.
    #[inline]
    pub fn advance(&self, threads: &Registry, running: Option<&Thread>, visit: impl Fn(&Thread, u64) -> bool) {
        if !self.is_wanted() {
            return;
        }
        let (number, deadline) = (self.wanted.get(), clock::monotonic() + BUDGET_NS);
        let first = if self.begun.replace(number) == number { self.next_thread.get() } else { 0 };
        for thread in threads.live_from(first).filter(|&thread| running.is_none_or(|own| !std::ptr::eq(own, thread))) {
            self.next_thread.set(thread.index());
            let now = clock::monotonic();
            if now > deadline || !visit(thread, now) {
                return;
            }
        }
        self.done.set(number);
    }
}
