//! Remembers who has lately held the GVL, so that a wait for it can name the cause.

use profile::record::{Event, RequestId};
use profile::{Random, StackId, StringId};

use crate::engine::Engine;
use crate::sampling::Walk;
use crate::shared::Word;
use crate::threads::Slot;

const REMEMBERED: u64 = 256;
/// A long wait is cut into at most this many parts, each with its own holder.
const MAX_PARTS: u64 = 8;

/// A ring of holds: when each ended, and its request above its thread's slot.
pub struct Holds {
    count: Word,
    ring: [[Word; 2]; REMEMBERED as usize],
}

impl Default for Holds {
    fn default() -> Self {
        Self { count: Word::default(), ring: std::array::from_fn(|_| Default::default()) }
    }
}

fn holder(slot: &Slot) -> u64 {
    slot.request.get() << 16 | u64::from(slot.index())
}

impl Holds {
    /// The thread gives up the GVL, or goes on to another request.
    #[inline]
    pub fn note_end(&self, slot: &Slot, now: u64) {
        let [ended, who] = &self.ring[(self.count.bump(1) % REMEMBERED) as usize];
        ended.set(now);
        who.set(holder(slot));
    }

    /// Where the ring no longer reaches back so far, its oldest hold stands in.
    fn holder_at(&self, engine: &Engine, instant: u64) -> Option<u64> {
        let count = self.count.get();
        let newest_first = (0..count.min(REMEMBERED)).map(|age| &self.ring[((count - age) % REMEMBERED) as usize]);
        let ended = newest_first.take_while(|[ended, _]| ended.get() >= instant).last().map(|[_, who]| who.get());
        ended.or_else(|| engine.threads.with_key(engine.ticker.holder.get()).map(holder))
    }

    /// Samples a wait of `length` that ends now, with the holder at a random instant of each part.
    pub fn emit_wait(&self, engine: &Engine, walk: &mut Walk, length: u64, now: u64) {
        let parts = (length / engine.interval.get().max(1)).clamp(1, MAX_PARTS);
        let edge = |part: u64| now.saturating_sub(length - length * part / parts);
        let mut random = Random::seeded(now);
        // A wait that stands for many short ones has the holder of the last.
        let mut holder_in = |part| match length == engine.interval.get() {
            true => self.holder_at(engine, self.ring[(self.count.get() % REMEMBERED) as usize][0].get()),
            false => self.holder_at(engine, edge(part) + random.below(length / parts)),
        };
        let (mut first, mut who) = (0, holder_in(0));
        for part in 1..=parts {
            let next = if part < parts { holder_in(part) } else { None };
            if part == parts || next != who {
                let holder_name = who.and_then(|who| thread_name(engine, walk, who as u16)).unwrap_or_default();
                let holder = (who.unwrap_or(0) >> 16) as RequestId;
                walk.emit(Event::GvlWait { holder, holder_name }, edge(part), [0, edge(part) - edge(first)]);
                (first, who) = (part, next);
            }
        }
    }
}

fn thread_name(engine: &Engine, walk: &mut Walk, index: u16) -> Option<StringId> {
    walk.tables()?.thread_name(&mut *engine.threads.at(index)?.data.try_lock()?, StackId::EMPTY)
}
