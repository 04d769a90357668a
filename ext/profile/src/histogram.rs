//! How durations are spread. Histograms add up, so percentiles can be taken over periods and processes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Bucket `n` holds the nanoseconds that are nearest to this to the power of `n`. It is part of the stored format.
const GROWTH: f64 = 1.01;

/// The count of each bucket that has any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<u16, u64>);

impl Histogram {
    pub fn add(&mut self, ns: u64) {
        *self.0.entry((ns.max(1) as f64).log(GROWTH).round() as u16).or_default() += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        for (&bucket, &count) in &other.0 {
            let sum = self.0.entry(bucket).or_default();
            *sum = sum.saturating_add(count);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.0.values().fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// Each duration in nanoseconds with its count, the shortest first.
    pub fn buckets(&self) -> impl DoubleEndedIterator<Item = (f64, u64)> {
        self.0.iter().map(|(&bucket, &count)| (GROWTH.powi(bucket.into()).min(u64::MAX as f64), count))
    }

    /// The shortest duration that this many in a hundred do not exceed, within 0.5%.
    pub fn percentile(&self, percent: u64) -> Option<f64> {
        let mut left = (u128::from(self.count()) * u128::from(percent)).div_ceil(100);
        let is_reached = |&(_, count): &(f64, u64)| {
            left = left.saturating_sub(count.into());
            left == 0
        };
        self.buckets().find(is_reached).map(|(ns, _)| ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_parts_give_the_percentiles_of_the_sorted_whole() {
        let mut durations: Vec<u64> = (1..=3_001_u64).map(|n| (n * 7_919 % 3_001 + 1).pow(3)).collect();
        let mut whole = Histogram::default();
        for chunk in durations.chunks(700) {
            let mut part = Histogram::default();
            chunk.iter().for_each(|&ns| part.add(ns));
            whole.merge(&serde_json::from_str(&serde_json::to_string(&part).unwrap()).unwrap());
        }
        durations.sort_unstable();
        for (percent, rank) in [(50, 1_501), (95, 2_851), (99, 2_971), (100, 3_001)] {
            let ratio = whole.percentile(percent).unwrap() / durations[rank - 1] as f64;
            assert!((ratio - 1.0).abs() <= 0.005, "p{percent} is off by {ratio}");
        }
        assert_eq!(Histogram::default().percentile(50), None);
    }
}
