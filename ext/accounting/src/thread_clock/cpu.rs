//! The CPU time of a thread that is not yet in a sample.

use concurrency::{Atomic, Counter, Reading};

use super::drift::Drift;
use crate::Clocks;

/// What says how much CPU time a thread has used. Only this file tells the choices apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CpuMeter {
    /// The thread has a timer, which also ticks while it runs without the GVL.
    Timer,
    /// Ruby threads share native threads, and each of those has a timer. A clock is read only for the thread's totals.
    SharedTimer,
    /// Its CPU clock is read for each sample, and at both ends of each wait.
    Clock,
    /// The same, but Ruby threads share native threads, so the clock says nothing about the time between those ends.
    SharedClock,
}

impl CpuMeter {
    #[inline]
    fn has_timer(self) -> bool {
        matches!(self, Self::Timer | Self::SharedTimer)
    }

    /// For a thread that has no native thread of its own.
    #[inline]
    pub fn shared(self) -> Self {
        if self.has_timer() { Self::SharedTimer } else { Self::SharedClock }
    }
}

#[derive(Default)]
pub struct CpuClock {
    /// Time that was burned with the GVL, and without it.
    pub pending: Counter,
    pub without_gvl: Counter,
    /// A sample has been requested, whose weight is how far the clock has come since `sampled_until`.
    pub is_due: Atomic<bool>,
    sampled_until: Reading,
    was_sampled: Atomic<bool>,
    pub drift: Drift,
    at_suspension: Reading,
    /// What turns the clock of a shared native thread into that of the Ruby thread.
    offset: Counter,
    native_thread: Atomic<u32>,
}

impl CpuClock {
    pub fn start(&self, native_thread: u32, is_caller: bool, meter: CpuMeter, clocks: &impl Clocks) {
        self.offset.set(0);
        self.at_suspension.clear();
        self.native_thread.set(native_thread);
        self.skip_to_now(is_caller, meter, clocks);
    }

    pub fn skip_to_now(&self, is_caller: bool, meter: CpuMeter, clocks: &impl Clocks) {
        [&self.pending, &self.without_gvl].iter().for_each(|counter| counter.set(0));
        self.is_due.set(false);
        self.was_sampled.set(false);
        self.sampled_until.clear();
        if is_caller && !meter.has_timer() {
            self.advance(clocks);
        }
    }

    #[inline]
    pub fn native_thread(&self) -> u32 {
        self.native_thread.get()
    }

    #[inline]
    pub fn read(&self, clocks: &impl Clocks) -> u64 {
        clocks.own_cpu().wrapping_add(self.offset.get())
    }

    /// Leaves time that another kind of sample has counted out of the weights of those to come.
    pub fn exclude(&self, time: u64) {
        self.drift.exclude(time);
        if let Some(sampled_until) = self.sampled_until.get() {
            self.sampled_until.set(sampled_until + time);
        }
    }

    /// Returns the thread's own time, and what it has taken from `orphaned`.
    #[inline]
    pub fn take(&self, orphaned: &Counter, clocks: &impl Clocks) -> (u64, u64) {
        let pending = self.pending.take();
        if !(self.is_due.get() && self.is_due.replace(false)) {
            return (pending, 0);
        }
        (pending + self.advance(clocks), if self.was_sampled.replace(true) { 0 } else { orphaned.take() })
    }

    pub fn take_orphaned(&self, meter: CpuMeter, clocks: &impl Clocks) -> u64 {
        let is_unseen = !meter.has_timer() && !self.was_sampled.get() && !self.is_due.get();
        if is_unseen { self.advance(clocks) } else { 0 }
    }

    /// A clock gives a little time for every wait, which adds up until it is worth a sample. A tick always is.
    #[inline]
    pub fn take_without_gvl(&self, meter: CpuMeter, interval: u64) -> u64 {
        if meter.has_timer() || self.without_gvl.get() >= interval { self.without_gvl.take() } else { 0 }
    }

    #[inline]
    pub fn suspend(&self, meter: CpuMeter, clocks: &impl Clocks) {
        if meter != CpuMeter::Timer {
            self.at_suspension.set(self.read(clocks));
        }
    }

    #[inline]
    pub fn resume(&self, meter: CpuMeter, clocks: &impl Clocks) {
        match meter {
            CpuMeter::Timer => {}
            CpuMeter::SharedTimer => {
                self.native_thread.set(clocks.own_native_thread());
                self.at_suspension
                    .take()
                    .inspect(|before| _ = self.offset.bump(before.wrapping_sub(self.read(clocks))));
            }
            CpuMeter::Clock => {
                if let Some((before, now)) = self.ends_of_wait(clocks) {
                    self.without_gvl.add(now.saturating_sub(before));
                    self.exclude(now.saturating_sub(before));
                }
            }
            CpuMeter::SharedClock => {
                self.native_thread.set(clocks.own_native_thread());
                if let Some((before, now)) = self.ends_of_wait(clocks) {
                    self.offset.bump(before.wrapping_sub(now));
                }
            }
        }
    }

    /// The CPU clock at both ends of the wait that is ending. If its start was not seen, counting begins now.
    fn ends_of_wait(&self, clocks: &impl Clocks) -> Option<(u64, u64)> {
        let (before, now) = (self.at_suspension.take().filter(|_| self.sampled_until.is_set()), self.read(clocks));
        if before.is_none() {
            self.sampled_until.set(now);
        }
        Some((before?, now))
    }

    pub fn unsampled(&self, clocks: &impl Clocks) -> u64 {
        self.sampled_until.get().map_or(0, |sampled_until| self.read(clocks).saturating_sub(sampled_until))
    }

    /// Counts the time since the last call as sampled, and returns it.
    fn advance(&self, clocks: &impl Clocks) -> u64 {
        let now = self.read(clocks);
        let before = self.sampled_until.get().unwrap_or(now);
        self.sampled_until.set(before.max(now));
        now.saturating_sub(before)
    }
}
