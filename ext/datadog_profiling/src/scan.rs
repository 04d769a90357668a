//! A scan visits each thread that is not running Ruby, so that its wait so far can be sampled. One is wanted at the
//! end of each period, and all the time on Ruby 3.1, which has no GVL events.
//!
//! Whoever can do it safely does: the holder of a GVL at its next tick, or one of our threads while that GVL is free.

use capture::{Registry, Thread};
use concurrency::{Atomic, Counter, Reading};
use vm::os::clock;

/// The longest that a scan holds up the application at once. One that takes longer goes on at the next chance.
const BUDGET_NS: u64 = 1_000_000;

/// Scans are numbered.
#[derive(Default)]
pub struct Scan {
    wanted: Counter,
    done: Atomic<u64>,
    /// The end of the period that the scan is for, if it is for one.
    period_end: Reading,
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

    pub fn request_for_end_of_period(&self) {
        self.period_end.set(clock::monotonic());
        self.request();
    }

    /// Goes on with the scan, if one is wanted. `visit` gets each thread with the time. `finish` comes last, with the
    /// end of the period and the deadline. Each returns false if it must be tried again.
    ///
    /// Returns true if it has run out of time, and so can go on at once.
    #[inline]
    pub fn advance(
        &self,
        threads: &Registry,
        visit: impl Fn(&Thread, u64) -> bool,
        finish: impl FnOnce(u64, u64) -> bool,
    ) -> bool {
        if !self.is_wanted() {
            return false;
        }
        let (number, deadline, mut is_whole) = (self.wanted.get(), clock::monotonic() + BUDGET_NS, true);
        for thread in threads.live().filter(|thread| thread.scanned.get() != number) {
            let now = clock::monotonic();
            if now > deadline {
                return true;
            }
            if visit(thread, now) { thread.scanned.set(number) } else { is_whole = false }
        }
        let period_end = self.period_end.get();
        if !is_whole || period_end.is_some_and(|end| !finish(end, deadline)) {
            return is_whole && clock::monotonic() > deadline;
        }
        period_end.inspect(|&end| _ = self.period_end.replace_if(end, 0));
        self.done.set(number);
        false
    }
}
