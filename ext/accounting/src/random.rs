//! Random numbers for sampling decisions. They take no lock and no system call.

/// SplitMix64.
#[derive(Clone, Debug, Default)]
pub struct Random(u64);

impl Random {
    pub fn seeded(seed: u64) -> Self {
        Self(seed)
    }

    /// Uniform in `0..bound`, and 0 if that is empty.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(mixed ^ (mixed >> 31)) * u128::from(bound)) >> 64) as u64
    }

    /// Uniform above 0 and up to 1.
    fn fraction(&mut self) -> f64 {
        (self.below(1 << 53) + 1) as f64 / (1u64 << 53) as f64
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.fraction() <= probability
    }

    /// How many tries it takes to succeed, if each does once in `mean` times.
    pub fn tries(&mut self, mean: f64) -> u64 {
        if mean <= 1.0 { 1 } else { 1 + (self.fraction().ln() / (1.0 - 1.0 / mean).ln()) as u64 }
    }

    /// Keeps an item that weighs less than `least` only by chance, and then with that weight, so that the expected
    /// weight stays as it was. Returns the weight of an item that is kept.
    pub fn thin(&mut self, weight: f64, least: f64) -> Option<f64> {
        (weight >= least || self.chance(weight / least)).then_some(weight.max(least))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DRAWS: u32 = 200_000;

    #[test]
    fn tries_have_the_mean_that_was_asked_for() {
        for (seed, mean) in [1.0, 1.5, 7.0, 3_000.0].into_iter().enumerate() {
            let mut random = Random::seeded(seed as u64);
            let drawn = (0..DRAWS).map(|_| random.tries(mean) as f64).sum::<f64>() / f64::from(DRAWS);
            assert!((drawn / mean - 1.0).abs() < 0.01, "{drawn} for {mean}");
        }
    }

    #[test]
    fn thinning_keeps_the_expected_weight() {
        for (seed, weight) in [0.5, 3.0, 10.0, 25.0].into_iter().enumerate() {
            let mut random = Random::seeded(seed as u64);
            let kept = (0..DRAWS).filter_map(|_| random.thin(weight, 10.0)).sum::<f64>() / f64::from(DRAWS);
            assert!((kept / weight - 1.0).abs() < 0.03, "{kept} for {weight}");
        }
    }
}
