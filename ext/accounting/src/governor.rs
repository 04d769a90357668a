//! Stretches the interval between samples until sampling costs no more than the overhead target.
//!
//! Each sample weighs the interval that it was taken at, so totals stay right while the interval changes.

const JUDGED_EVERY_NS: u64 = 500_000_000;
const LONGEST_INTERVAL_NS: u64 = 1_000_000_000;
/// While the cost is within this part of what is allowed, the interval is left alone.
const TOLERATED: std::ops::RangeInclusive<f64> = 0.7..=1.0;
const AIMED_AT: f64 = 0.85;

#[derive(Default)]
pub struct Governor {
    requested: u64,
    interval: u64,
    judged_at: u64,
    cost_then: u64,
}

impl Governor {
    /// `cost` is the running total of the nanoseconds that samples have taken.
    pub fn new(requested_interval: u64, now: u64, cost: u64) -> Self {
        Self { requested: requested_interval, interval: requested_interval, judged_at: now, cost_then: cost }
    }

    /// The interval to sample at, which is never shorter than the requested one.
    pub fn interval(&self) -> u64 {
        self.interval
    }

    pub fn requested_interval(&self) -> u64 {
        self.requested
    }

    /// Changes the requested interval. A stretch stays in force, or else short recordings could keep undoing it.
    pub fn request(&mut self, interval: u64) {
        self.interval = if self.interval > self.requested { self.interval.max(interval) } else { interval };
        self.requested = interval;
    }

    /// Compares the cost since the last judgement with `allowed_share` of the time since then.
    pub fn adjust(&mut self, now: u64, cost: u64, allowed_share: f64) {
        if now - self.judged_at < JUDGED_EVERY_NS {
            return;
        }
        let used = cost.saturating_sub(self.cost_then) as f64 / ((now - self.judged_at) as f64 * allowed_share);
        (self.judged_at, self.cost_then) = (now, cost);
        if !TOLERATED.contains(&used) {
            let interval = (self.interval as f64 * (used / AIMED_AT).max(0.5)) as u64;
            self.interval = interval.min(LONGEST_INTERVAL_NS).max(self.requested);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    const MS: u64 = 1_000_000;

    /// A busy process whose samples each cost the same.
    struct Process {
        governor: Governor,
        now: u64,
        cost: u64,
    }

    impl Process {
        fn new(interval: u64) -> Self {
            Self { governor: Governor::new(interval, 0, 0), now: 0, cost: 0 }
        }

        /// Runs for some seconds, and returns the share of them that sampling took.
        fn run(&mut self, seconds: u64, cost_of_sample: u64, allowed_share: f64) -> f64 {
            let before = self.cost;
            for _ in 0..10 * seconds {
                self.now += 100 * MS;
                self.cost += 100 * MS * cost_of_sample / self.governor.interval();
                self.governor.adjust(self.now, self.cost, allowed_share);
            }
            (self.cost - before) as f64 / (seconds * 1_000 * MS) as f64
        }
    }

    #[test]
    fn settles_within_the_target_and_samples_as_often_as_that_allows() {
        let mut random = Random::seeded(1);
        for _ in 0..500 {
            let (interval, allowed) = (MS + random.below(50 * MS), 0.002 + random.below(100) as f64 / 1e3);
            let mut process = Process::new(interval);
            for _ in 0..3 {
                let cost_of_sample = 1 << (10 + random.below(11));
                process.run(6, cost_of_sample, allowed);
                let used = process.run(2, cost_of_sample, allowed) / allowed;
                assert!(used <= 1.0 && process.governor.interval() >= interval, "{used}");
                assert!(used >= 0.7 || process.governor.interval() == interval, "{used}");
            }
        }
    }

    #[test]
    fn never_stretches_beyond_a_second() {
        let mut process = Process::new(10 * MS);
        process.run(5, MS, 1e-6);
        assert_eq!(process.governor.interval(), 1_000 * MS);
    }

    #[test]
    fn a_new_request_applies_at_once_unless_it_would_undo_a_stretch() {
        let mut process = Process::new(10 * MS);
        process.governor.request(4 * MS);
        assert_eq!(process.governor.interval(), 4 * MS);
        process.governor.request(10 * MS);
        assert_eq!(process.governor.interval(), 10 * MS);

        process.run(2, MS, 0.02);
        let stretched = process.governor.interval();
        process.governor.request(4 * MS);
        assert!(stretched > 50 * MS && process.governor.interval() == stretched);
    }
}
