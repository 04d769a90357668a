//! Measures what sampling costs, and stretches the interval to keep that within the target.

use vm::os::clock;

use crate::engine::{Engine, on};
use crate::shared::Word;

/// More than this for one sample means that the system ran something else meanwhile.
const LONGEST_SAMPLE_NS: u64 = 1_000_000;
/// The part of the target that is set aside for the allocation hook, which keeps within it by itself.
pub const SHARE_FOR_ALLOCATION_HOOK: f64 = 0.3;
const JUDGED_EVERY_NS: u64 = 500_000_000;
const LONGEST_INTERVAL_NS: u64 = 1_000_000_000;

/// Adds the time since `started` to a counter. Returns the time now.
#[inline]
pub fn charge(counter: &Word, started: u64) -> u64 {
    let now = clock::monotonic();
    counter.add(now.saturating_sub(started).min(LONGEST_SAMPLE_NS));
    now
}

#[derive(Default)]
pub struct Governor {
    judged_at: u64,
    cost_then: u64,
}

impl Governor {
    pub fn new(engine: &Engine) -> Self {
        Self { judged_at: clock::monotonic(), cost_then: engine.counters.sampling_ns.get() }
    }

    /// Each sample weighs the interval that it was taken at, so totals stay right.
    pub fn adjust(&mut self, engine: &Engine) {
        let (now, cost) = (clock::monotonic(), engine.counters.sampling_ns.get());
        if now - self.judged_at < JUDGED_EVERY_NS {
            return;
        }
        let share = if engine.is(on::ALLOCATIONS) { 1.0 - SHARE_FOR_ALLOCATION_HOOK } else { 1.0 };
        let allowed = (now - self.judged_at) as f64 * engine.target_percentage() / 100.0 * share;
        let excess = cost.saturating_sub(self.cost_then) as f64 / allowed;
        (self.judged_at, self.cost_then) = (now, cost);
        if !(0.7..=1.0).contains(&excess) {
            let interval = (engine.interval.get() as f64 * (excess / 0.85).max(0.5)) as u64;
            engine.interval.set(interval.min(LONGEST_INTERVAL_NS).max(engine.base_interval.get()));
        }
    }
}
