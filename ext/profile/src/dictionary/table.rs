//! Interns small values under IDs that last until they are swept. Interning never allocates.

use std::hash::Hash;

use concurrency::{Slots, SlotsView};
use foldhash::HashMap;

use super::id_set::IdSet;

/// An entry that is built on another, and is often the only one that is: a name's function, or a stack's callee.
pub trait Entry: Copy + Default + Eq + Hash {
    fn base(&self) -> usize;
}

#[derive(Default)]
struct Index<T> {
    /// For each base, its first entry or 0. Entries that are made together lie together here, where a hash table
    /// would miss the cache for each.
    first: Vec<u32>,
    others: HashMap<T, u32>,
}

impl<T: Entry> Index<T> {
    fn link(&mut self, entry: T, id: u32) {
        self.first.resize(self.first.len().max(entry.base() + 1), 0);
        match &mut self.first[entry.base()] {
            first @ 0 => *first = id,
            _ => drop(self.others.insert(entry, id)),
        }
    }
}

pub struct Table<T> {
    pub entries: Slots<T>,
    index: Index<T>,
    /// The IDs that have been given out since a sweep began. It has no room at other times.
    seen: IdSet,
}

/// A sweep of one table, most of which is done apart from it.
pub struct Sweep<T> {
    pub used: IdSet,
    /// The table's limit of IDs, count of entries, and room in its index when the sweep began.
    ids: usize,
    len: usize,
    room: [usize; 2],
    index: Option<Index<T>>,
}

impl<T: Entry> Sweep<T> {
    /// Makes the index of the used entries, unless nearly all are. An unused one that stays may refer to IDs that are
    /// freed, but is found only by a caller that has those IDs, for whom it is then right.
    pub fn prepare(&mut self, entries: &SlotsView<T>) {
        if self.used.len() <= self.len - self.len / 8 {
            let index = self.index.insert(Index::default());
            index.first.reserve_exact(self.room[0]);
            index.others.reserve(self.room[1]);
            self.used
                .without(&IdSet::default())
                .filter(|&id| id != 0)
                .for_each(|id| index.link(entries[id as usize], id));
        }
    }
}

impl<T: Entry> Table<T> {
    pub fn new() -> Self {
        Self { entries: Slots::new(T::default()), index: Index::default(), seen: IdSet::default() }
    }

    pub fn len(&self) -> usize {
        self.entries.used() - 1
    }

    /// No ID will reach this before the next `make_room`.
    pub fn id_limit(&self) -> usize {
        self.entries.capacity()
    }

    #[inline]
    pub fn intern(&mut self, entry: T) -> Option<u32> {
        let id = match self.index.first.get(entry.base()) {
            None | Some(0) => self.insert(entry),
            Some(&id) if self.entries[id as usize] == entry => Some(id),
            Some(_) => self.index.others.get(&entry).copied().or_else(|| self.insert(entry)),
        };
        id.inspect(|&id| _ = self.seen.insert(id))
    }

    fn insert(&mut self, entry: T) -> Option<u32> {
        let Index { first, others } = &self.index;
        if others.len() == others.capacity() || entry.base() >= first.capacity() {
            return None;
        }
        self.entries.place(entry).inspect(|&id| self.index.link(entry, id))
    }

    pub fn make_room(&mut self, wanted: usize, limit: usize) {
        if self.len() + wanted <= limit {
            self.index.others.reserve(wanted);
            self.entries.reserve(wanted);
        }
    }

    /// Makes room for entries on every base below the limit.
    pub fn cover(&mut self, base_limit: usize) {
        self.index.first.reserve_exact(base_limit.saturating_sub(self.index.first.len()));
    }

    pub fn begin_sweep(&mut self) -> Sweep<T> {
        let (ids, room) = (self.entries.len(), [self.index.first.capacity(), self.index.others.capacity()]);
        self.seen = IdSet::with_room_for(ids);
        Sweep { used: self.seen.clone(), ids, len: self.len(), room, index: None }
    }

    /// Leaves the old index in the sweep, to be freed with that.
    pub fn finish_sweep(&mut self, sweep: &mut Sweep<T>) {
        let (seen, ids) = (std::mem::take(&mut self.seen), sweep.ids as u32);
        let Some(index) = &mut sweep.index else { return };
        let late = seen.without(&sweep.used).filter(|&id| id < ids).chain(ids..self.entries.len() as u32);
        late.for_each(|id| index.link(self.entries[id as usize], id));
        std::mem::swap(&mut self.index, index);
        sweep.used.add_all(&seen);
        self.entries.release(std::mem::take(&mut sweep.used).complement(sweep.ids));
    }
}
