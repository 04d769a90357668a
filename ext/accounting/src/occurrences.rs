//! Chooses which of a stream of cheap events are sampled, so that the samples keep to a rate.

use crate::Random;
use crate::stride::Stride;

/// So many are all sampled at first, which counts a short program exactly.
const HEAD_START: u32 = 1_000;

#[derive(Default)]
pub struct Occurrences {
    stride: Stride,
    random: Random,
    /// How many more there will be up to the next sample, and what that will stand for.
    countdown: u64,
    weight: u64,
}

impl Occurrences {
    pub fn new(now: u64) -> Self {
        Self { stride: Stride::new(1, HEAD_START, now), random: Random::seeded(now), countdown: 1, weight: 1 }
    }

    /// Counts one. If it is to be sampled, returns how many it stands for.
    #[inline]
    pub fn count(&mut self) -> Option<u64> {
        self.countdown = self.countdown.saturating_sub(1);
        (self.countdown == 0).then(|| {
            let weight = self.weight;
            self.stride.note_sample();
            self.draw();
            weight
        })
    }

    /// The time since the last call has earned one sample for each `ns_per_sample`.
    pub fn advance(&mut self, now: u64, ns_per_sample: u64) {
        self.stride.advance(now, ns_per_sample as f64);
        if self.stride.length() != self.weight {
            self.draw();
        }
    }

    /// Each has the same chance whatever came before, so the draw can be repeated at any time.
    fn draw(&mut self) {
        self.weight = self.stride.length().max(1);
        self.countdown = self.random.tries(self.weight as f64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_a_few_exactly_and_a_flood_without_bias() {
        let mut occurrences = Occurrences::new(1);
        assert!((0..HEAD_START).all(|_| occurrences.count() == Some(1)));

        let (mut seen, mut samples) = ([0; 4], 0);
        for turn in 0..30_000_000 {
            if let Some(weight) = occurrences.count() {
                occurrences.advance(turn * 1_000, 5_000_000);
                (seen[turn as usize % 4], samples) = (seen[turn as usize % 4] + weight, samples + 1);
            }
        }
        assert!(seen.iter().all(|seen| seen.abs_diff(7_500_000) < 600_000), "{seen:?}");
        assert!((5_000..7_500).contains(&samples), "{samples}");
    }
}
