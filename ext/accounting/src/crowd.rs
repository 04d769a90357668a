//! Chooses which waits are sampled, where thousands of fibers can wait at once.

use crate::Random;

/// In the long run there are as many samples as this many threads would give, so their cost does not grow with the load.
const FIBERS_AT_FULL_RATE: u64 = 20;
/// So many more can come in a rush, which keeps a short run exact.
const RUSH: f64 = 20_000.0;
/// How many waits one scan samples at most, on average.
const IN_ONE_SCAN: f64 = 2_000.0;

#[derive(Default)]
pub struct Crowd {
    random: Random,
    /// How many samples have been taken beyond the rate.
    debt: f64,
    paid_at: u64,
}

impl Crowd {
    /// What a wait that ends `now` stands for, if it is sampled. `waiting` is how many others are under way.
    pub fn weigh(&mut self, wait: u64, waiting: usize, now: u64, interval: u64) -> Option<u64> {
        let paid = now.saturating_sub(std::mem::replace(&mut self.paid_at, now)) as f64 / interval as f64;
        self.debt = (self.debt - paid * FIBERS_AT_FULL_RATE as f64).max(0.0);
        let sharing = if self.debt < RUSH { 0 } else { waiting as u64 };
        let least = interval * sharing.max(FIBERS_AT_FULL_RATE) / FIBERS_AT_FULL_RATE;
        self.random.thin(wait as f64, least as f64).inspect(|_| self.debt += 1.0).map(|weight| weight as u64)
    }

    /// The same, for one of that many waits that a scan finds.
    pub fn weigh_in_scan(&mut self, wait: u64, waiting: usize) -> Option<u64> {
        let chance = (IN_ONE_SCAN / waiting as f64).min(1.0);
        self.random.chance(chance).then(|| (wait as f64 / chance) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_exact_in_a_rush_and_then_keeps_to_its_rate_without_bias() {
        const MS: u64 = 1_000_000;
        let (mut crowd, mut now, mut seen, mut samples) = (Crowd::default(), 0, [0; 2], 0);
        // 5,000 fibers, each of which waits for 20 ms and 180 ms in turn, for a minute.
        for turn in 0..3_000_000 {
            let (which, wait) = if turn % 2 == 0 { (0, 20 * MS) } else { (1, 180 * MS) };
            now += 20_000;
            let weight = crowd.weigh(wait, 5_000, now, 10 * MS);
            assert!(turn >= 20_000 || weight == Some(wait));
            (seen[which], samples) = (seen[which] + weight.unwrap_or(0), samples + u32::from(weight.is_some()));
        }
        assert!((135_000..145_000).contains(&samples), "{samples}");
        for (seen, truth) in seen.into_iter().zip([20, 180].map(|wait| wait * MS * 1_500_000)) {
            assert!(seen.abs_diff(truth) < truth / 30, "{seen} of {truth}");
        }
    }
}
