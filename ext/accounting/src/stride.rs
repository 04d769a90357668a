//! The distance between samples, in objects or in bytes, which grows and shrinks to keep them to a rate.
//!
//! It depends only on what has already happened, so a sample that is weighed by it is never biased.

/// The distance changes by this factor whenever samples have run this many ahead of their rate, or behind it.
const FACTOR: f64 = 1.5;
const SAMPLES_PER_STEP: f64 = 32.0;

#[derive(Clone, Debug, Default)]
pub struct Stride {
    length: f64,
    shortest: f64,
    /// How many more samples can be taken before the distance grows.
    credit: f64,
    earned_at: u64,
}

impl Stride {
    /// The first `head_start` samples are taken at the shortest distance, so that a short program is seen in detail.
    pub fn new(shortest: u64, head_start: u32, now: u64) -> Self {
        Self { length: shortest as f64, shortest: shortest as f64, credit: head_start.into(), earned_at: now }
    }

    pub fn length(&self) -> u64 {
        self.length as u64
    }

    pub fn note_sample(&mut self) {
        self.credit -= 1.0;
        if self.credit < 0.0 {
            (self.credit, self.length) = (self.credit + SAMPLES_PER_STEP, self.length * FACTOR);
        }
    }

    pub fn shorten_to(&mut self, length: f64) {
        self.length = length.clamp(self.shortest, self.length);
    }

    /// The time since the last call has earned one sample for each `ns_per_sample`.
    pub fn advance(&mut self, now: u64, ns_per_sample: f64) {
        let most = self.credit.max(2.0 * SAMPLES_PER_STEP);
        self.credit += now.saturating_sub(self.earned_at) as f64 / ns_per_sample;
        self.earned_at = self.earned_at.max(now);
        while self.credit > most && self.length > self.shortest {
            (self.credit, self.length) = (self.credit - SAMPLES_PER_STEP, self.shortest.max(self.length / FACTOR));
        }
        self.credit = self.credit.min(most);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_samples_to_their_rate_and_shrinks_again_in_a_pause() {
        const NS_PER_ITEM: u64 = 100;
        let (mut stride, mut now, mut samples) = (Stride::new(1, 256, 0), 0, 0);
        while now < 60_000_000_000 {
            now += NS_PER_ITEM * stride.length();
            stride.advance(now, 5e6);
            stride.note_sample();
            samples += 1;
        }
        assert!((12_000..13_500).contains(&samples), "{samples}");
        stride.advance(now + 5_000_000_000, 5e6);
        assert_eq!(stride.length(), 1);
    }
}
