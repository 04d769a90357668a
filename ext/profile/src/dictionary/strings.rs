//! Interns byte strings in one arena. Interning never allocates.

use concurrency::{SharedVec, Slots, SlotsView, View};

use super::id_set::IdSet;
use crate::hash_index::HashIndex;

/// Where a string starts and ends in the arena.
type Span = (u32, u32);

#[inline]
fn text(bytes: &[u8], (start, end): Span) -> &[u8] {
    &bytes[start as usize..end as usize]
}

/// The strings as they were at one moment, by ID.
pub struct StringsView {
    bytes: View<u8>,
    spans: SlotsView<Span>,
}

impl StringsView {
    /// One more than the highest ID.
    pub fn ids(&self) -> usize {
        self.spans.limit()
    }

    pub fn get(&self, id: u32) -> &[u8] {
        text(&self.bytes, self.spans[id as usize])
    }
}

pub struct Strings {
    bytes: SharedVec<u8>,
    spans: Slots<Span>,
    index: HashIndex,
    /// The IDs that have been given out since a sweep began.
    seen: IdSet,
}

/// The bytes reserved for each string that there is room for.
pub const USUAL_LENGTH: usize = 64;

impl Strings {
    pub fn new() -> Self {
        let (index, seen) = Default::default();
        Self { bytes: Vec::new().into(), spans: Slots::new((0, 0)), index, seen }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// No ID will reach this before the next `make_room`.
    pub fn id_limit(&self) -> usize {
        self.spans.capacity()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, id: u32) -> &[u8] {
        text(&self.bytes, self.spans[id as usize])
    }

    pub fn view(&self) -> StringsView {
        StringsView { bytes: self.bytes.view(), spans: self.spans.view() }
    }

    pub fn intern(&mut self, wanted: &[u8]) -> Option<u32> {
        self.find_or_add(wanted).inspect(|&id| _ = self.seen.insert(id))
    }

    fn find_or_add(&mut self, wanted: &[u8]) -> Option<u32> {
        if wanted.is_empty() {
            return Some(0);
        }
        let Self { bytes, spans, index, .. } = self;
        let vacancy = match index.find(wanted, |id| text(bytes, spans[id as usize])) {
            Ok(id) => return Some(id),
            Err(vacancy) => vacancy,
        };
        if !index.has_room() || wanted.len() > bytes.room() {
            return None;
        }
        let id = spans.place((bytes.len() as u32, (bytes.len() + wanted.len()) as u32))?;
        bytes.append(wanted);
        Some(index.insert(vacancy, id))
    }

    pub fn make_room(&mut self, wanted: usize, limit: usize) {
        if self.len() + wanted <= limit && self.bytes.len() <= (limit - wanted) * USUAL_LENGTH {
            self.index.reserve(wanted);
            self.spans.reserve(wanted);
            self.bytes.reserve(wanted * USUAL_LENGTH);
        }
    }

    /// Returns an empty set for the IDs that are used.
    pub fn begin_sweep(&mut self) -> IdSet {
        self.seen = IdSet::with_room_for(self.spans.len());
        self.seen.clone()
    }

    /// Strings are few beside stacks, so all of their sweep is done here.
    pub fn finish_sweep(&mut self, used: &IdSet, ids_before: usize) {
        let mut kept_ids = IdSet::with_room_for(self.spans.len());
        [used, &std::mem::take(&mut self.seen)].into_iter().for_each(|ids| kept_ids.add_all(ids));
        (ids_before..self.spans.len()).for_each(|id| _ = kept_ids.insert(id as u32));
        self.index.retain(|id| kept_ids.has(id));
        let mut kept = Vec::with_capacity(self.bytes.capacity());
        self.spans.rewrite(|spans| {
            for (span, id) in spans.iter_mut().zip(0..) {
                let start = kept.len() as u32;
                if kept_ids.has(id) {
                    kept.extend_from_slice(&self.bytes[span.0 as usize..span.1 as usize]);
                }
                *span = (start, kept.len() as u32);
            }
        });
        self.spans.release(kept_ids.complement(self.spans.len()));
        self.bytes = kept.into();
    }
}
