//! Interns byte strings in one arena. Only `make_room` and `sweep` allocate.

use concurrency::{SharedVec, View};

use super::table::{place, release};
use crate::hash_index::HashIndex;

/// Where a string starts and ends in the arena.
type Span = (u32, u32);

#[inline]
fn text<'a>(bytes: &'a [u8], spans: &[Span], id: u32) -> &'a [u8] {
    let (start, end) = spans[id as usize];
    &bytes[start as usize..end as usize]
}

/// The strings as they were at one moment, by ID.
pub struct StringsView {
    bytes: View<u8>,
    spans: View<Span>,
}

impl StringsView {
    pub fn get(&self, id: u32) -> &[u8] {
        text(&self.bytes, &self.spans, id)
    }
}

pub struct Strings {
    bytes: SharedVec<u8>,
    spans: SharedVec<Span>,
    index: HashIndex,
    free: Vec<u32>,
}

/// The bytes reserved for each string that there is room for.
pub const USUAL_LENGTH: usize = 64;

impl Strings {
    pub fn new() -> Self {
        Self { bytes: Vec::new().into(), spans: vec![(0, 0)].into(), index: HashIndex::default(), free: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// One more than the highest ID.
    pub fn ids(&self) -> usize {
        self.spans.len()
    }

    /// No ID will reach this before the next `make_room`.
    pub fn id_limit(&self) -> usize {
        self.spans.capacity()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, id: u32) -> &[u8] {
        text(&self.bytes, &self.spans, id)
    }

    pub fn view(&self) -> StringsView {
        StringsView { bytes: self.bytes.view(), spans: self.spans.view() }
    }

    pub fn intern(&mut self, wanted: &[u8]) -> Option<u32> {
        if wanted.is_empty() {
            return Some(0);
        }
        let Self { bytes, spans, index, free } = self;
        let vacancy = match index.find(wanted, |id| text(bytes, spans, id)) {
            Ok(id) => return Some(id),
            Err(vacancy) => vacancy,
        };
        if !index.has_room() || wanted.len() > bytes.room() {
            return None;
        }
        let id = place(spans, free, (bytes.len() as u32, (bytes.len() + wanted.len()) as u32))?;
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

    pub fn sweep(&mut self, used: &[bool]) {
        self.index.retain(|id| used[id as usize]);
        let mut kept = Vec::with_capacity(self.bytes.capacity());
        self.spans.make_mut(|spans| {
            for (span, &used) in spans.iter_mut().zip(used) {
                let start = kept.len() as u32;
                if used {
                    kept.extend_from_slice(&self.bytes[span.0 as usize..span.1 as usize]);
                }
                *span = (start, kept.len() as u32);
            }
            release(spans, &mut self.free, used);
        });
        self.bytes = kept.into();
    }
}
