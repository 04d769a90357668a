//! Times a thread's waits from the events of the GVL, and chooses which of them are sampled.
//!
//! A wait as long as the interval is always sampled. Shorter ones add up, and the one that fills an interval is
//! sampled for them all.

use concurrency::{Atomic, Counter, Reading};

use crate::Clocks;

/// A thread that gives up the GVL this often in one kernel tick has the waits of the next timed by the coarse clock.
const RAPID_WAITS: u64 = 32;
const LONGEST_KERNEL_TICK_NS: u64 = 10_500_000;

/// How a thread's waits come to be known. Only this file tells the choices apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitDetection {
    /// Ruby reports both ends of each wait, and nobody claims a wait while its thread resumes.
    Events,
    /// Ruby reports both ends, but nothing keeps the recorder from claiming a wait at that very moment.
    UnguardedEvents,
    /// Another thread looks at the waiting ones from time to time.
    Polls,
    /// Nobody can look at a waiting thread, so it infers on waking that it has waited.
    Inferred,
}

impl WaitDetection {
    #[inline]
    pub fn has_events(self) -> bool {
        matches!(self, Self::Events | Self::UnguardedEvents)
    }

    /// By how many intervals the counted time may lag behind the wall clock for no reason but that ticks come in
    /// steps and polls see waits late. `None` if a lag of any size may be a wait that is yet to be noticed.
    #[inline]
    pub(super) fn slack_in_intervals(self) -> Option<u64> {
        match self {
            Self::Events | Self::UnguardedEvents => Some(2),
            Self::Polls => Some(8),
            Self::Inferred => None,
        }
    }
}

/// In nanoseconds. `cpu` was burned without the GVL, and its wall time is part of `blocked`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    pub cpu: u64,
    pub blocked: u64,
    pub for_gvl: u64,
}

impl Wait {
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The part of `blocked` in which the thread was burning CPU time.
    #[inline]
    pub fn working(self) -> u64 {
        self.cpu.min(self.blocked)
    }
}

/// The parts of a wait's `blocked`, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocked {
    pub working: u64,
    pub for_core: u64,
    pub idle: u64,
}

impl Blocked {
    /// As far as the wait itself tells.
    #[inline]
    pub fn of(wait: Wait) -> Self {
        Self { working: wait.working(), for_core: 0, idle: wait.blocked - wait.working() }
    }
}

#[derive(Default)]
pub struct WaitClock {
    /// The start of the part of the wait that is not yet counted. It is absent while the thread runs.
    suspended_at: Reading,
    ready_at: Reading,
    /// The kernel tick in which the thread last gave up the GVL, and how often it has done so in that tick.
    kernel_tick: Atomic<u64>,
    waits_in_tick: Counter,
    uses_coarse_clock: Atomic<bool>,
    /// Short waits that are not yet in a sample. Each starts from a random phase, so that short threads count too.
    unsampled_blocked: Counter,
    unsampled_for_gvl: Counter,
}

impl WaitClock {
    pub fn start(&self, waiting_since: Option<u64>, detection: WaitDetection, mut phase: impl FnMut() -> u64) {
        match waiting_since.filter(|_| detection.has_events()) {
            Some(since) => self.suspended_at.set(since),
            None => self.suspended_at.clear(),
        }
        self.ready_at.clear();
        self.uses_coarse_clock.set(false);
        self.unsampled_blocked.set(phase());
        self.unsampled_for_gvl.set(phase());
    }

    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.suspended_at.is_set()
    }

    #[inline]
    pub fn is_ready(&self) -> bool {
        self.ready_at.is_set()
    }

    pub fn ready_since(&self) -> Option<u64> {
        self.ready_at.get()
    }

    /// Ruby says that a thread is suspended before it knows, and does not take it back if the thread runs on.
    #[inline]
    pub fn note_running(&self, now: u64) {
        if self.is_waiting() {
            self.suspended_at.set(now);
        }
    }

    /// When waits are rapid, the precise clock would be most of the cost of the hooks. The coarse one makes most of
    /// them last no time and a few a whole kernel tick, which is right on average.
    #[inline]
    pub fn suspend(&self, clocks: &impl Clocks) -> u64 {
        let (tick, last_tick) = (clocks.coarse(), self.kernel_tick.get());
        if tick != last_tick {
            self.kernel_tick.set(tick);
            let follows = tick.saturating_sub(last_tick) <= LONGEST_KERNEL_TICK_NS;
            self.uses_coarse_clock.set(self.waits_in_tick.take() >= RAPID_WAITS && follows);
        }
        self.waits_in_tick.bump(1);
        let now = if self.uses_coarse_clock.get() { tick } else { clocks.monotonic() };
        self.suspended_at.set(now);
        now
    }

    /// The time by the clock that the wait began with.
    #[inline]
    fn now(&self, clocks: &impl Clocks) -> u64 {
        if self.uses_coarse_clock.get() { clocks.coarse() } else { clocks.monotonic() }
    }

    #[inline]
    pub fn make_ready(&self, clocks: &impl Clocks) {
        self.ready_at.set(self.now(clocks));
    }

    /// Ends the wait. Returns the time, and the part of the wait that nobody has claimed.
    #[inline]
    pub fn resume(&self, detection: WaitDetection, splits_gvl_waits: bool, clocks: &impl Clocks) -> (u64, Wait) {
        let now = self.now(clocks);
        // An atomic exchange costs more than the rest of this function, so it is made only where it can matter.
        let since = match detection {
            WaitDetection::UnguardedEvents => self.suspended_at.take(),
            _ => self.suspended_at.get(),
        };
        self.suspended_at.clear();
        let wait = since.map_or(Wait::default(), |since| self.split(since, now, splits_gvl_waits));
        self.ready_at.clear();
        (now, wait)
    }

    pub fn claim(&self, now: u64, splits_gvl_waits: bool) -> Option<Wait> {
        let since = self.suspended_at.get()?;
        self.suspended_at.replace_if(since, now).then(|| self.split(since, now, splits_gvl_waits))
    }

    #[inline]
    fn split(&self, since: u64, now: u64, splits_gvl_waits: bool) -> Wait {
        let length = now.saturating_sub(since);
        let ready_at = self.ready_at.get().filter(|_| splits_gvl_waits);
        let for_gvl = ready_at.map_or(0, |ready_at| now.saturating_sub(ready_at).min(length));
        Wait { cpu: 0, blocked: length - for_gvl, for_gvl }
    }

    /// What the wait's sample stands for, which is nothing for most short waits.
    #[inline]
    pub fn weigh(&self, wait: Wait, interval: u64) -> Wait {
        let blocked = wait.working() + fill(&self.unsampled_blocked, wait.blocked - wait.working(), interval);
        Wait { cpu: wait.cpu, blocked, for_gvl: fill(&self.unsampled_for_gvl, wait.for_gvl, interval) }
    }
}

#[inline]
fn fill(unsampled: &Counter, length: u64, interval: u64) -> u64 {
    if length >= interval {
        length
    } else if unsampled.bump(length) >= interval {
        unsampled.set(unsampled.get() - interval);
        interval
    } else {
        0
    }
}
