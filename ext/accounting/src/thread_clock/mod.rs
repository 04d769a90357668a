//! Divides one thread's time among samples, so that every nanosecond of it is counted once.
//!
//! The thread itself, its signal handler and the profiler's own threads all use the clock, and none of them takes a
//! lock. A method that reads [`Clocks::own_cpu`] is for the thread itself, as its comment says.

mod absences;
mod cpu;
mod drift;
#[cfg(test)]
mod tests;
mod waits;

use concurrency::Counter;

use self::absences::Absences;
pub use self::absences::Causes;
use self::cpu::CpuClock;
pub use self::cpu::CpuMeter;
pub use self::drift::Drift;
use self::waits::WaitClock;
pub use self::waits::{Blocked, Wait, WaitDetection};
use crate::{Clocks, Random};

/// How time is measured at present. It can change while a thread lives.
#[derive(Clone, Copy)]
pub struct Rules {
    /// The nanoseconds between samples.
    pub interval: u64,
    pub cpu: CpuMeter,
    pub waits: WaitDetection,
    /// Whether waiting for the GVL is told apart from other waiting.
    pub splits_gvl_waits: bool,
}

/// Time in which the thread held the GVL, up to the moment `end`.
#[derive(Clone, Copy, Debug)]
pub struct Running {
    pub end: u64,
    pub cpu: u64,
    pub absence: Option<Absence>,
}

/// Wall time before that, in which the thread had the GVL and no tick has found it running.
#[derive(Clone, Copy, Debug)]
pub struct Absence {
    pub length: u64,
    /// Otherwise [`ThreadClock::explain`] must tell.
    pub is_surely_for_core: bool,
}

/// What a thread has learned on getting the GVL back.
pub struct Resumption {
    pub now: u64,
    /// How long it has waited for the GVL, whether or not that is sampled.
    pub gvl_wait: u64,
    /// What to sample, if this wait was long or has filled an interval.
    pub sample: Option<Wait>,
}

/// Running totals in nanoseconds, which are measured and not sampled. `cpu` includes `gc`.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub cpu: u64,
    pub gc: u64,
    pub gvl_wait: u64,
}

impl Totals {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            cpu: self.cpu.saturating_sub(earlier.cpu),
            gc: self.gc.saturating_sub(earlier.gc),
            gvl_wait: self.gvl_wait.saturating_sub(earlier.gvl_wait),
        }
    }
}

#[derive(Default)]
pub struct ThreadClock {
    /// The monotonic time up to which the thread's wall time has been counted.
    counted_until: Counter,
    cpu: CpuClock,
    waits: WaitClock,
    absences: Absences,
    gc_total: Counter,
    gvl_wait_total: Counter,
}

impl ThreadClock {
    /// Begins afresh for another thread. `is_caller` says that it is the calling thread, and otherwise it is waiting.
    pub fn start(&self, native_thread: u32, is_caller: bool, rules: Rules, random: &mut Random, clocks: &impl Clocks) {
        let now = clocks.monotonic();
        self.counted_until.set(now);
        self.cpu.start(native_thread, is_caller, rules.cpu, clocks);
        self.absences.start(rules.interval);
        self.waits.start((!is_caller).then_some(now), rules.waits, || random.below(rules.interval));
    }

    /// Leaves all its time so far out of the samples to come. Its totals go on.
    pub fn skip_to_now(&self, is_caller: bool, rules: Rules, clocks: &impl Clocks) {
        let now = clocks.monotonic();
        self.claim_wait(now, rules);
        self.counted_until.set(now);
        self.cpu.skip_to_now(is_caller, rules.cpu, clocks);
        self.absences.start(rules.interval);
    }

    /// The native thread that it last ran on.
    #[inline]
    pub fn native_thread(&self) -> u32 {
        self.cpu.native_thread()
    }

    /// For the thread itself.
    pub fn totals(&self, clocks: &impl Clocks) -> Totals {
        Totals { cpu: self.cpu.read(clocks), gc: self.gc_total.get(), gvl_wait: self.gvl_wait_total.get() }
    }

    /// All its time in garbage collection, and in waiting for the GVL. It reads no clock.
    #[inline]
    pub fn delays(&self) -> (u64, u64) {
        (self.gc_total.get(), self.gvl_wait_total.get())
    }

    /// For when its timer starts. Earlier time, whose ticks may have been lost, is not charged to later code.
    pub fn restart_ticks(&self, clocks: &impl Clocks) {
        self.cpu.drift.restart(clocks.cpu_of(self.native_thread()));
    }

    /// The CPU time that a tick stands for, where `ticked` is what the timer counted. For the thread itself.
    #[inline]
    pub fn weigh_tick(&self, ticked: u64, clocks: &impl Clocks) -> u64 {
        self.cpu.drift.weigh(ticked, clocks.own_cpu())
    }

    /// Leaves CPU time for the next walk of the thread's stack.
    #[inline]
    pub fn add_cpu(&self, time: u64) {
        self.cpu.pending.add(time);
    }

    /// The stack cannot be walked without the GVL, but it stays as it is, so this time goes with the wait's sample.
    #[inline]
    pub fn add_cpu_without_gvl(&self, time: u64) {
        self.cpu.without_gvl.add(time);
    }

    /// Asks for a sample whose weight is how far the CPU clock has come since the last one.
    #[inline]
    pub fn request_cpu_sample(&self) {
        self.cpu.is_due.set(true);
    }

    #[inline]
    pub fn has_cpu_to_sample(&self) -> bool {
        self.cpu.pending.get() != 0 || self.cpu.is_due.get()
    }

    #[inline]
    pub fn has_cpu_without_gvl(&self) -> bool {
        self.cpu.without_gvl.get() != 0
    }

    /// What a requested CPU sample would weigh now. For the thread itself.
    pub fn unsampled_cpu(&self, clocks: &impl Clocks) -> u64 {
        self.cpu.unsampled(clocks)
    }

    /// Takes the time for one CPU sample. A thread's first requested sample also takes what is in `orphaned`. For the
    /// thread itself.
    #[inline]
    pub fn take_cpu(&self, orphaned: &Counter, rules: Rules, clocks: &impl Clocks) -> Option<Running> {
        let (own, inherited) = self.cpu.take(orphaned, clocks);
        let cpu = Some(own + inherited).filter(|&cpu| cpu != 0)?;
        let end = clocks.monotonic();
        self.waits.note_running(end);

        // Finding the cause takes system calls, so a small lag is left to grow.
        let counted_until = self.counted_until.add(own);
        let slack = rules.waits.slack_in_intervals().map(|intervals| intervals * rules.interval);
        let lag = slack.map_or(0, |slack| end.saturating_sub(counted_until + slack));
        self.absences.note_cpu(own, rules.interval);
        let absence = (lag >= rules.interval / 2 && lag > 0).then(|| {
            self.counted_until.add(lag);
            Absence { length: lag, is_surely_for_core: self.absences.is_surely_for_core(lag, clocks) }
        });
        Some(Running { end, cpu, absence })
    }

    /// Asks the system for the causes of that much absence. Any thread may, outside signal handlers.
    pub fn explain(&self, absent: u64, rules: Rules, clocks: &impl Clocks) -> Causes {
        self.absences.explain(absent, rules.interval, self.native_thread(), clocks)
    }

    /// The CPU time of a thread that is ending before any sample was requested of it. For the thread itself.
    pub fn take_orphaned_cpu(&self, rules: Rules, clocks: &impl Clocks) -> u64 {
        self.cpu.take_orphaned(rules.cpu, clocks)
    }

    /// Counts a step of garbage collection that was timed on the CPU clock, and leaves it out of CPU samples.
    pub fn count_gc(&self, time: u64) {
        self.gc_total.bump(time);
        self.counted_until.add(time);
        self.cpu.exclude(time);
    }

    /// Counts wall time that has been sampled on the spot, and so was never pending.
    pub fn count_sampled(&self, time: u64) {
        self.counted_until.add(time);
    }

    /// Asks the system how much of a wait that has just ended was work without the GVL, with a core and without one. For
    /// the thread itself.
    pub fn divide(&self, wait: Wait, rules: Rules, clocks: &impl Clocks) -> Blocked {
        let (plain, native) = (Blocked::of(wait), self.native_thread());
        if wait.blocked == 0 || rules.cpu == rules.cpu.shared() {
            return plain;
        }
        if let Some(share) = self.absences.share_without_blocking(native, clocks) {
            let for_core = (wait.blocked as f64 * share) as u64;
            return Blocked { working: wait.blocked - for_core, for_core, idle: 0 };
        }
        if wait.cpu == 0 || plain.idle < rules.interval / 4 {
            return plain;
        }
        let for_core = self.absences.share_of_work([plain.idle, wait.cpu], rules.interval, native, clocks);
        Blocked { for_core, idle: plain.idle - for_core, ..plain }
    }

    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.waits.is_waiting()
    }

    /// True while the thread has asked for the GVL and has not got it.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.waits.is_ready()
    }

    pub fn ready_since(&self) -> Option<u64> {
        self.waits.ready_since()
    }

    /// The thread gives up the GVL. Returns the time. For the thread itself.
    #[inline]
    pub fn suspend(&self, rules: Rules, clocks: &impl Clocks) -> u64 {
        let now = self.waits.suspend(clocks);
        self.cpu.suspend(rules.cpu, clocks);
        now
    }

    /// The thread, which must be waiting, asks for the GVL.
    #[inline]
    pub fn make_ready(&self, clocks: &impl Clocks) {
        self.waits.make_ready(clocks);
    }

    /// The thread has the GVL again. For the thread itself.
    #[inline]
    pub fn resume(&self, rules: Rules, clocks: &impl Clocks) -> Resumption {
        // A tick on the native thread that it has left must know of the move before it finds the thread running.
        self.cpu.resume(rules.cpu, clocks);
        std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
        let (now, wait) = self.waits.resume(rules.waits, rules.splits_gvl_waits, clocks);
        if wait.is_empty() && !self.has_cpu_without_gvl() {
            return Resumption { now, gvl_wait: 0, sample: None };
        }
        self.count_wait(wait);
        let cpu = self.cpu.take_without_gvl(rules.cpu, rules.interval);
        let sample = self.waits.weigh(Wait { cpu, ..wait }, rules.interval);
        Resumption { now, gvl_wait: wait.for_gvl, sample: (!sample.is_empty()).then_some(sample) }
    }

    /// Takes the part of a wait that has passed by `now`, if the thread is in one. Another thread calls it.
    pub fn claim_wait(&self, now: u64, rules: Rules) -> Option<Wait> {
        let wait = self.waits.claim(now, rules.splits_gvl_waits)?;
        self.count_wait(wait);
        Some(Wait { cpu: self.cpu.without_gvl.take(), ..wait })
    }

    /// Where no event times waits: takes the CPU time that the thread has burned without the GVL.
    pub fn take_cpu_without_gvl(&self) -> Wait {
        let cpu = self.cpu.without_gvl.take();
        self.counted_until.add(cpu);
        Wait { cpu, blocked: cpu, for_gvl: 0 }
    }

    /// Where no event times waits: takes all the time up to `now` that no sample has counted, for a thread that has
    /// been seen waiting.
    pub fn take_uncounted(&self, now: u64) -> u64 {
        let waited = now.saturating_sub(self.counted_until.get());
        self.counted_until.add(waited);
        waited
    }

    #[inline]
    fn count_wait(&self, wait: Wait) {
        self.counted_until.bump(wait.blocked + wait.for_gvl);
        self.gvl_wait_total.bump(wait.for_gvl);
    }
}
