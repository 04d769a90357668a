//! Samples objects while the hook sees all of them. They are cut into runs, and one of each run stands for it, so the
//! weights add up to the count and need no scaling.

use crate::Random;
use crate::stride::Stride;

const HEAD_START: u32 = 256;
/// The stride follows a fall in the rate of objects after this long.
const RECENT_NS: u64 = 30_000_000;

#[derive(Default)]
pub struct Strata {
    stride: Stride,
    /// The length of the run whose sample comes next, or 0 if no run has begun.
    length: u64,
    until_sample: u64,
    after_sample: u64,
    recent_since: u64,
    recent_objects: u64,
}

impl Strata {
    pub fn new(now: u64) -> Self {
        Self { stride: Stride::new(1, HEAD_START, now), recent_since: now, ..Self::default() }
    }

    pub fn until_sample(&self) -> u64 {
        self.until_sample.max(1)
    }

    /// Objects have gone by unseen, and those that come now may be far fewer.
    pub fn restart(&mut self) {
        self.stride.shorten_to(1.0);
        (self.length, self.until_sample) = (0, 0);
    }

    /// The weight of the last of these objects, if it is a sample.
    pub fn judge(&mut self, mut objects: u64, now: u64, ns_per_sample: f64, random: &mut Random) -> Option<u64> {
        self.stride.advance(now, ns_per_sample);
        self.recent_objects += objects;
        if now >= self.recent_since + RECENT_NS {
            let allowed = (now - std::mem::replace(&mut self.recent_since, now)) as f64 / ns_per_sample;
            self.stride.shorten_to(4.0 * std::mem::take(&mut self.recent_objects) as f64 / allowed);
        }
        // After a pause, the long run of a rush would give the rush's weight to a quiet line.
        if self.length == 0 || self.length > 2 * self.stride.length() {
            (self.after_sample, objects) = (0, 1);
            self.begin_run(random);
        }
        self.until_sample = self.until_sample.saturating_sub(objects);
        (self.until_sample == 0).then(|| {
            let weight = self.length;
            self.stride.note_sample();
            self.begin_run(random);
            weight
        })
    }

    fn begin_run(&mut self, random: &mut Random) {
        self.length = self.stride.length();
        let place = 1 + random.below(self.length);
        (self.until_sample, self.after_sample) = (self.after_sample + place, self.length - place);
    }
}
