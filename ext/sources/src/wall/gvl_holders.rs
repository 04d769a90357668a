//! Remembers who has lately held the GVL, so that a wait for it can name the cause.

use std::ops::Range;

use accounting::Random;
use concurrency::{Apart, Atomic, Counter};
use recording::record::RequestId;

const REMEMBERED: u64 = 256;
/// A long wait is cut into at most this many parts, each with its own holder.
const MAX_PARTS: u64 = 8;

/// The index of a thread, and the request that it was working for.
pub type Holder = (u16, RequestId);

#[derive(Default)]
struct Release {
    at: Atomic<u64>,
    thread: Atomic<u16>,
    request: Atomic<RequestId>,
}

/// A ring of the latest releases of the GVL.
pub struct GvlHolders {
    count: Apart<Counter>,
    ring: [Release; REMEMBERED as usize],
}

impl Default for GvlHolders {
    fn default() -> Self {
        Self { count: Apart::default(), ring: std::array::from_fn(|_| Release::default()) }
    }
}

impl GvlHolders {
    #[inline]
    pub fn note_release(&self, (thread, request): Holder, now: u64) {
        let release = &self.ring[(self.count.bump(1) % REMEMBERED) as usize];
        release.at.set(now);
        release.thread.set(thread);
        release.request.set(request);
    }

    /// `None` if nobody has released the GVL since. Where the ring no longer reaches back so far, its oldest entry
    /// stands in.
    fn holder_at(&self, instant: u64) -> Option<Holder> {
        let count = self.count.get();
        let newest_first = (0..count.min(REMEMBERED)).map(|age| &self.ring[((count - age) % REMEMBERED) as usize]);
        let release = newest_first.take_while(|release| release.at.get() >= instant).last()?;
        Some((release.thread.get(), release.request.get()))
    }

    /// Cuts a wait of `length` that ends `now` into parts, and gives each to the holder at a random instant of it.
    /// `current` holds the GVL now. Parts that follow one another with the same holder are joined.
    pub fn blame(
        &self,
        length: u64,
        now: u64,
        interval: u64,
        current: Option<Holder>,
        mut give: impl FnMut(Option<Holder>, Range<u64>),
    ) {
        let parts = (length / interval.max(1)).clamp(1, MAX_PARTS);
        let edge = |part: u64| now.saturating_sub(length - length * part / parts);
        let mut random = Random::seeded(now);
        let mut holder_in = |part| {
            // A wait of exactly one interval stands for many short ones, and has the holder of the last.
            let last_release = self.ring[(self.count.get() % REMEMBERED) as usize].at.get();
            let instant = if length == interval { last_release } else { edge(part) + random.below(length / parts) };
            self.holder_at(instant).or(current)
        };
        let (mut first, mut holder) = (0, holder_in(0));
        for part in 1..=parts {
            let next = if part < parts { holder_in(part) } else { None };
            if part == parts || next != holder {
                give(holder, edge(first)..edge(part));
                (first, holder) = (part, next);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_each_holder_its_share_of_the_waits_and_loses_no_time() {
        let (holders, mut random, mut now) = (GvlHolders::default(), Random::seeded(4), 1_000);
        let (mut held, mut blamed) = ([0; 3], [0; 3]);
        for _ in 0..50_000 {
            let began = now;
            for _ in 0..=random.below(12) {
                let thread = random.below(3) as usize;
                let time = 1 + random.below([3_000, 10_000, 40_000][thread]);
                (held[thread], now) = (held[thread] + time, now + time);
                holders.note_release((thread as u16, 0), now);
            }
            holders.blame(now - began, now, 10_000, None, |holder, part| {
                blamed[usize::from(holder.unwrap().0)] += part.end - part.start;
            });
        }
        assert_eq!(blamed.iter().sum::<u64>(), held.iter().sum::<u64>());
        assert!(
            blamed.iter().zip(held).all(|(blamed, held)| blamed.abs_diff(held) < held / 30),
            "{blamed:?} of {held:?}"
        );
    }
}
