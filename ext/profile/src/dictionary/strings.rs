//! Interns byte strings in one arena. Only `make_room` and `sweep` allocate.

use super::table::{place, release};
use crate::hash_index::HashIndex;

/// The strings by ID, without the means to look one up.
#[derive(Clone)]
pub struct Arena {
    bytes: Vec<u8>,
    spans: Vec<(u32, u32)>,
}

impl Arena {
    pub fn get(&self, id: u32) -> &[u8] {
        let (start, end) = self.spans[id as usize];
        &self.bytes[start as usize..end as usize]
    }

    /// One more than the highest ID.
    pub fn ids(&self) -> usize {
        self.spans.len()
    }
}

pub struct Strings {
    pub arena: Arena,
    index: HashIndex,
    free: Vec<u32>,
}

/// The bytes reserved for each string that there is room for.
pub const USUAL_LENGTH: usize = 64;

impl Strings {
    pub fn new() -> Self {
        let arena = Arena { bytes: Vec::new(), spans: vec![(0, 0)] };
        Self { arena, index: HashIndex::default(), free: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// No ID will reach this before the next `make_room`.
    pub fn id_limit(&self) -> usize {
        self.arena.spans.capacity()
    }

    pub fn bytes(&self) -> usize {
        self.arena.bytes.len()
    }

    pub fn intern(&mut self, text: &[u8]) -> Option<u32> {
        if text.is_empty() {
            return Some(0);
        }
        let Self { arena, index, free } = self;
        let vacancy = match index.find(text, |id| arena.get(id)) {
            Ok(id) => return Some(id),
            Err(vacancy) => vacancy,
        };
        if !index.has_room()
            || (free.is_empty() && arena.spans.len() == arena.spans.capacity())
            || arena.bytes.len() + text.len() > arena.bytes.capacity()
        {
            return None;
        }
        let start = arena.bytes.len() as u32;
        arena.bytes.extend_from_slice(text);
        let id = place(&mut arena.spans, free, (start, arena.bytes.len() as u32));
        Some(index.insert(vacancy, id))
    }

    pub fn make_room(&mut self, wanted: usize, limit: usize) {
        let Self { arena, index, free } = self;
        if index.len() + wanted <= limit && arena.bytes.len() <= (limit - wanted) * USUAL_LENGTH {
            index.reserve(wanted);
            arena.spans.reserve(wanted.saturating_sub(free.len()));
            arena.bytes.reserve(wanted * USUAL_LENGTH);
        }
    }

    pub fn sweep(&mut self, used: &[bool]) {
        self.index.retain(|id| used[id as usize]);
        let mut kept = Vec::with_capacity(self.arena.bytes.capacity());
        for (span, &used) in self.arena.spans.iter_mut().zip(used) {
            let start = kept.len() as u32;
            if used {
                kept.extend_from_slice(&self.arena.bytes[span.0 as usize..span.1 as usize]);
            }
            *span = (start, kept.len() as u32);
        }
        self.arena.bytes = kept;
        release(&mut self.arena.spans, &mut self.free, used);
    }
}
