//! Lines for the stacks of a dump that has counted them only for each method.

use super::dump::Method;

pub struct Lines {
    /// The line of its calls, if it made them all from one. Otherwise 0.
    pub of_calls: i64,
    /// Each line that samples ended in, with the count of those in it and in the lines before.
    ends: Vec<(i64, u64)>,
    samples: u64,
    position: u64,
    stride: u64,
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Lines {
    pub fn of(method: &Method) -> Self {
        let mut calling = method.lines().filter(|(_, counts)| counts.total > counts.own).map(|(line, _)| line);
        let of_calls = calling.next().filter(|_| calling.next().is_none()).unwrap_or(0);
        let ends = method.lines().filter(|(_, counts)| counts.own > 0).scan(0_u64, |sum, (line, counts)| {
            *sum = sum.saturating_add(counts.own);
            Some((line, *sum))
        });
        let samples = method.samples.clamp(1, u32::MAX.into());
        // A stride that shares no factor with the count meets every position once. This ratio spreads them evenly.
        let stride = ((samples as f64 * 0.618) as u64..).find(|&stride| greatest_common_divisor(stride, samples) == 1);
        Self { of_calls, ends: ends.collect(), samples, position: 0, stride: stride.unwrap_or(1) }
    }

    /// Deals out the line of the next sample that ends in the method. In the end each line has had its exact count.
    pub fn next_own(&mut self) -> i64 {
        self.position = (self.position + self.stride) % self.samples;
        self.ends.get(self.ends.partition_point(|&(_, end)| end <= self.position)).map_or(0, |&(line, _)| line)
    }
}
