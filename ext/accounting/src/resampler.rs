//! Turns a thread's frequent samples into fewer and heavier ones, for a recording with a longer interval than the
//! sampler's.

use crate::Random;

/// Gathers samples until they weigh an interval, and lets one of them stand for all. That one is drawn in proportion
/// to its weight, so no stack is favoured, and it gets the sums of the values, so no time is lost.
#[derive(Clone)]
pub struct Resampler<T> {
    chosen: Option<T>,
    weight: u64,
    values: [u64; 2],
}

impl<T> Default for Resampler<T> {
    fn default() -> Self {
        Self { chosen: None, weight: 0, values: [0; 2] }
    }
}

impl<T> Resampler<T> {
    /// Returns a sample and its values when there is one to keep. One that weighs an interval alone is kept as it is.
    pub fn add(&mut self, sample: T, values: [u64; 2], interval: u64, random: &mut Random) -> Option<(T, [u64; 2])> {
        if values.iter().any(|&value| value >= interval) {
            return Some((sample, values));
        }
        let weight = if values[0] > 0 { values[0] } else { values[1] };
        self.weight += weight;
        self.values = [self.values[0] + values[0], self.values[1] + values[1]];
        if self.chosen.is_none() || random.below(self.weight) < weight {
            self.chosen = Some(sample);
        }
        if self.weight >= interval { self.take() } else { None }
    }

    /// The samples that have been gathered so far, as one.
    pub fn take(&mut self) -> Option<(T, [u64; 2])> {
        let Self { chosen, values, .. } = std::mem::take(self);
        Some((chosen?, values))
    }

    pub fn chosen(&self) -> Option<&T> {
        self.chosen.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The stacks take turns in step with the interval, which is the worst case for keeping every nth sample.
    #[test]
    fn conserves_time_and_favours_no_stack() {
        const INTERVAL: u64 = 10_000;
        for seed in 0..10 {
            let (mut random, mut resampler) = (Random::seeded(seed), Resampler::default());
            let weights = [500, 1_000 + random.below(2_000), 6_500, 2 * INTERVAL];
            let (mut truth, mut seen, mut count) = ([0; 4], [0; 4], 0);
            let mut keep = |kept: Option<(usize, [u64; 2])>| {
                for (stack, [cpu, wall]) in kept.into_iter() {
                    assert_eq!(cpu, wall);
                    (seen[stack], count) = (seen[stack] + cpu, count + 1);
                }
            };
            for stack in (0..400_000).map(|turn| turn % 4) {
                truth[stack] += weights[stack];
                keep(resampler.add(stack, [weights[stack]; 2], INTERVAL, &mut random));
            }
            keep(resampler.take());

            let total: u64 = truth.iter().sum();
            assert_eq!(seen.iter().sum::<u64>(), total);
            assert!(count <= total / INTERVAL + 1);
            assert_eq!(seen[3], truth[3]);
            for (seen, truth) in seen.into_iter().zip(truth) {
                assert!((seen as f64 / truth as f64 - 1.0).abs() < 0.05, "{seen} for {truth}");
            }
        }
    }
}
