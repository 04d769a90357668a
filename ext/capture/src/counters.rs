//! What the profiler has done, cost and dropped since the process began.

use concurrency::Counter;
use vm::os::clock;

/// If one sample seems to take longer than this, the system ran something else meanwhile.
const LONGEST_SAMPLE_NS: u64 = 1_000_000;

/// What leads to our code cannot be timed: the kernel's delivery of a signal, or the Ruby code of an integration. Nor can
/// the application's refilling of the caches that we have displaced. On Rails these come to about twice what our own
/// code takes, and are counted as that, up to these limits.
const UNSEEN_FACTOR: u64 = 2;
const MOST_UNSEEN_IN_TICK_NS: u64 = 100_000;
const MOST_UNSEEN_IN_CALL_NS: u64 = 6_000;
/// The three events of one turn with the GVL take less time than reading the clock for them would.
const GVL_TURN_NS: u64 = 250;

/// Why a sample was lost, or lost its stack. A source reports reasons of its own by itself.
#[derive(Clone, Copy)]
pub enum Loss {
    QueueFull,
    DictionaryFull,
    PeriodFull,
    TornStack,
    LockBusy,
    MachineStackFull,
    NamingBacklogFull,
    UntrackedThread,
    UntrackedRequest,
    OutOfMemory,
}

const LOSSES: [&str; 10] = [
    "queue_full",
    "dictionary_full",
    "period_full",
    "torn_stack",
    "lock_busy",
    "machine_stack_full",
    "naming_backlog_full",
    "untracked_thread",
    "untracked_request",
    "out_of_memory",
];

#[derive(Default)]
pub struct Counters {
    /// The records that have been queued.
    pub samples: Counter,
    /// The time spent on samples, which a longer interval makes fewer.
    pub sampling_ns: Counter,
    /// The time spent in hooks, whatever the interval.
    pub hooks_ns: Counter,
    /// The time spent by the recorder, and by threads that drain the queue in its place.
    pub recorder_ns: Counter,
    pub gvl_wait_ns: Counter,
    losses: [Counter; LOSSES.len()],
}

impl Counters {
    pub fn lose(&self, loss: Loss, count: u64) {
        self.losses[loss as usize].add(count);
    }

    /// Each reason's name and count.
    pub fn losses(&self) -> impl Iterator<Item = (&'static str, u64)> {
        LOSSES.into_iter().zip(self.losses.iter().map(Counter::get))
    }

    pub fn overhead_ns(&self) -> u64 {
        self.sampling_ns.get() + self.hooks_ns.get() + self.recorder_ns.get()
    }

    /// `turns` is how many the calling thread has had. Counting each would take the counter from core to core.
    #[inline]
    pub fn charge_gvl_turn(&self, turns: u64) {
        turns.is_multiple_of(64).then(|| self.hooks_ns.add(64 * GVL_TURN_NS));
    }

    /// Counts the cost of a signal whose handler began at `started`. Returns the time now.
    #[inline]
    pub fn charge_tick(&self, started: u64) -> u64 {
        let now = charge(&self.sampling_ns, started);
        self.hooks_ns.add((UNSEEN_FACTOR * now.saturating_sub(started)).min(MOST_UNSEEN_IN_TICK_NS));
        now
    }

    /// The same for a call by an integration.
    #[inline]
    pub fn charge_call(&self, started: u64) -> u64 {
        let now = clock::monotonic();
        let took = now.saturating_sub(started).min(LONGEST_SAMPLE_NS);
        self.hooks_ns.add(took + (UNSEEN_FACTOR * took).min(MOST_UNSEEN_IN_CALL_NS));
        now
    }
}

/// Adds the time since `started` to one of the counters of cost. Returns the time now.
#[inline]
pub fn charge(counter: &Counter, started: u64) -> u64 {
    let now = clock::monotonic();
    counter.add((UNSEEN_FACTOR * now.saturating_sub(started)).min(LONGEST_SAMPLE_NS));
    now
}
