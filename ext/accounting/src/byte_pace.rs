//! Decides which calls of `malloc` are sampled, and how many bytes each stands for.
//!
//! A block of at least the stride is always taken, at its own size. The bytes of the smaller ones are laid end to end,
//! and a block is taken, for one stride, if a mark falls in it. Marks lie half a stride to one and a half apart: evenly
//! enough that totals scatter little, and unevenly enough that no loop keeps step with them.

use concurrency::{Counter, Lock};

use crate::Random;
use crate::stride::Stride;

const SHORTEST_STRIDE: u64 = 16 << 10;
const HEAD_START: u32 = 2048;
/// A longer stride would hide a leak of large blocks among the garbage, so from here on more samples are allowed.
const LONG_STRIDE: u64 = 512 << 10;
const SAMPLES_PER_INTERVAL: f64 = 1.0;
const MOST_SAMPLES_PER_INTERVAL: f64 = 5.0;

/// Threads that allocate in parallel mostly count in different lanes, and so do not fight over a cache line.
const LANES: usize = 16;

/// The bytes up to the next mark. Two threads can lose an update, which moves the mark a little.
#[derive(Default)]
#[repr(align(128))]
struct Lane(Counter);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selection {
    #[default]
    None,
    Some,
    All,
}

#[derive(Default)]
struct State {
    selection: Selection,
    stride: Stride,
    random: Random,
}

#[derive(Default)]
pub struct BytePace {
    lanes: [Lane; LANES],
    /// The length of the stride, for those who take no lock.
    stride: Counter,
    state: Lock<State>,
}

impl BytePace {
    /// Starts afresh, with the shortest stride.
    pub fn restart(&self, selection: Selection, now: u64) {
        let mut state = self.state.lock();
        *state =
            State { selection, stride: Stride::new(SHORTEST_STRIDE, HEAD_START, now), random: Random::seeded(now) };
        self.stride.set(match selection {
            Selection::None => u64::MAX,
            Selection::Some => SHORTEST_STRIDE,
            Selection::All => 0,
        });
        for Lane(left) in &self.lanes {
            left.set(if selection == Selection::None { u64::MAX } else { 1 + state.random.below(SHORTEST_STRIDE) });
        }
    }

    /// The mean bytes between samples. It is 0 while every call is taken, and `None` while none is.
    pub fn stride(&self) -> Option<u64> {
        let state = self.state.lock_briefly()?;
        (state.selection != Selection::None).then(|| self.stride.get())
    }

    /// False at the shortest stride, as at the start, where a longer interval would not make samples fewer.
    pub fn follows_interval(&self) -> bool {
        self.stride.get() > SHORTEST_STRIDE
    }

    /// Counts the bytes and returns true, unless [`Self::weigh`] must see them. `lane` is any number that mostly
    /// differs between threads.
    #[inline]
    pub fn skips(&self, lane: usize, bytes: u64) -> bool {
        let Lane(left) = &self.lanes[lane % LANES];
        let before = left.get();
        (bytes < before && bytes < self.stride.get()).then(|| left.set(before - bytes)).is_some()
    }

    /// The bytes that a block stands for, if it is sampled.
    pub fn weigh(&self, lane: usize, bytes: u64, now: u64, interval: u64) -> Option<u64> {
        let mut state = self.state.lock_briefly().filter(|state| state.selection != Selection::None && bytes > 0)?;
        let (Lane(left), stride) = (&self.lanes[lane % LANES], self.stride.get());
        let mut weight = bytes;
        if bytes < stride {
            let mut mark = left.get();
            weight = 0;
            while mark <= bytes {
                (mark, weight) = (mark + stride / 2 + state.random.below(stride + 1), weight + stride);
            }
            left.set(mark - bytes);
        }
        if weight > 0 {
            state.stride.note_sample();
        }
        self.follow(&mut state, now, interval);
        Some(weight).filter(|&weight| weight > 0)
    }

    /// Lets the stride shrink in a program that has become too quiet to be sampled.
    pub fn advance(&self, now: u64, interval: u64) {
        self.follow(&mut self.state.lock(), now, interval);
    }

    fn follow(&self, state: &mut State, now: u64, interval: u64) {
        if state.selection != Selection::Some {
            return;
        }
        let before = self.stride.get();
        let samples = if before < LONG_STRIDE { SAMPLES_PER_INTERVAL } else { MOST_SAMPLES_PER_INTERVAL };
        state.stride.advance(now, interval as f64 / samples);
        let after = state.stride.length();
        if after != before {
            self.stride.set(after);
            for Lane(left) in &self.lanes {
                left.set(1 + (left.get() as f64 * after as f64 / before as f64) as u64);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: u64 = 10_000_000;

    /// Allocates the sizes in turn, at a gigabyte a second. Gives the relative error for each, and the samples.
    fn run(selection: Selection, seed: u64, sizes: &[u64], rounds: u64) -> (Vec<f64>, u64) {
        let (pace, mut now, mut samples) = (BytePace::default(), seed, 0);
        pace.restart(selection, now);
        let mut seen = vec![0; sizes.len()];
        for (place, &bytes) in (0..rounds).flat_map(|_| sizes.iter().enumerate()) {
            now += bytes;
            if let Some(weight) = (!pace.skips(0, bytes)).then(|| pace.weigh(0, bytes, now, INTERVAL)).flatten() {
                (seen[place], samples) = (seen[place] + weight, samples + 1);
            }
        }
        (seen.iter().zip(sizes).map(|(&seen, size)| seen as f64 / (size * rounds) as f64 - 1.0).collect(), samples)
    }

    #[test]
    fn weighs_sizes_without_bias_even_in_a_loop_that_divides_the_stride() {
        for (seed, sizes) in [(1, [4096, 4096, 8192]), (2, [1_000, 3_000, 9_000]), (3, [40_000, 300_000, 3_000_000])] {
            let rounds = 100_000_000_000 / sizes.iter().sum::<u64>();
            let (errors, samples) = run(Selection::Some, seed, &sizes, rounds);
            assert!(errors.iter().all(|error| error.abs() < 0.06), "{sizes:?}: {errors:?}");
            assert!(samples < 54_000, "{sizes:?}: {samples} in 100 s");
        }
    }

    #[test]
    fn takes_every_byte_or_none_if_asked() {
        assert_eq!(run(Selection::All, 1, &[1, 70_000], 5_000), (vec![0.0; 2], 10_000));
        assert_eq!(run(Selection::None, 1, &[1, 70_000], 5_000), (vec![-1.0; 2], 0));
    }
}
