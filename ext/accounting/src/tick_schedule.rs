//! When a timer is to fire: once in each interval of its clock, at a random point of that interval.
//!
//! So no rhythm of the application can keep step with the samples, and yet each weighs exactly one interval. Every
//! moment has the same chance, also in a thread that lives for less than an interval.

use concurrency::Atomic;

use crate::Random;

/// The handler of the timer's signal uses it, so it has no lock.
#[derive(Default)]
pub struct TickSchedule {
    origin: Atomic<u64>,
    interval: Atomic<u64>,
    seed: Atomic<u64>,
    /// How many points have been counted.
    counted: Atomic<u64>,
}

impl TickSchedule {
    /// Begins afresh when the clock reads `now`. Returns the first point.
    pub fn start(&self, now: u64, interval: u64, seed: u64) -> u64 {
        self.origin.set(now);
        self.interval.set(interval.max(1));
        self.seed.set(seed);
        self.counted.set(0);
        self.point(0)
    }

    #[inline]
    pub fn interval(&self) -> u64 {
        self.interval.get()
    }

    /// Returns the time that the points since the last call stand for, and the next point.
    #[inline]
    pub fn advance(&self, now: u64) -> (u64, u64) {
        let current = now.saturating_sub(self.origin.get()) / self.interval().max(1);
        let passed = current + u64::from(self.point(current) <= now);
        (passed.saturating_sub(self.counted.replace(passed)) * self.interval(), self.point(passed))
    }

    #[inline]
    fn point(&self, number: u64) -> u64 {
        let mut random = Random::seeded(self.seed.get() ^ number.wrapping_mul(0xd134_2543_de82_ef95));
        self.origin.get() + number * self.interval() + 1 + random.below(self.interval())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clocks::fake::KERNEL_TICK;

    /// What each kernel tick of a thread's life weighs, where the timer fires only once its point has passed.
    fn weights(seed: u64, interval: u64, ticks: u64) -> Vec<u64> {
        let schedule = TickSchedule::default();
        let mut next = schedule.start(0, interval, seed);
        let mut weigh = |now| {
            let weight;
            (weight, next) = if now < next { (0, next) } else { schedule.advance(now) };
            weight
        };
        (1..=ticks).map(|tick| weigh(tick * KERNEL_TICK)).collect()
    }

    #[test]
    fn keeps_step_with_no_round_and_loses_no_time() {
        for (seed, interval) in [1_000_000, 4_000_000, 10_000_000, 20_000_000].into_iter().enumerate() {
            let weights = weights(seed as u64, interval, 120_000);
            let total: u64 = weights.iter().sum();
            assert!(total.abs_diff(120_000 * KERNEL_TICK) <= interval);
            for (round, place) in (2..=10).flat_map(|round| (0..round).map(move |place| (round, place))) {
                let share = weights.iter().skip(place).step_by(round).sum::<u64>() as f64 / total as f64;
                assert!((share * round as f64 - 1.0).abs() < 0.06, "{share} at {place} of {round}");
            }
        }
    }

    #[test]
    fn weighs_the_first_ticks_of_a_thread_like_any_other() {
        let lives: Vec<_> = (0..40_000).map(|seed| weights(seed, 10_000_000, 8)).collect();
        for tick in 0..8 {
            let mean = lives.iter().map(|life| life[tick]).sum::<u64>() / lives.len() as u64;
            assert!(mean.abs_diff(KERNEL_TICK) < KERNEL_TICK / 30, "{mean} at {tick}");
        }
    }
}
