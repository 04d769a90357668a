//! Interns small values under IDs that last until they are swept. Only `make_room`, `cover` and `sweep` allocate.

use std::hash::Hash;

use concurrency::SharedVec;
use foldhash::HashMap;

/// An entry that is built on another, and is often the only one that is: a name's function, or a stack's callee.
pub trait Entry: Copy + Default + Eq + Hash {
    fn base(&self) -> usize;
}

pub struct Table<T> {
    pub entries: SharedVec<T>,
    /// For each base, its first entry or 0. Entries that are made together lie together here, where a hash table
    /// would miss the cache for each.
    first: Vec<u32>,
    others: HashMap<T, u32>,
    free: Vec<u32>,
}

impl<T: Entry> Table<T> {
    pub fn new() -> Self {
        Self { entries: vec![T::default()].into(), first: Vec::new(), others: HashMap::default(), free: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.entries.len() - 1 - self.free.len()
    }

    /// No ID will reach this before the next `make_room`.
    pub fn id_limit(&self) -> usize {
        self.entries.capacity()
    }

    #[inline]
    pub fn intern(&mut self, entry: T) -> Option<u32> {
        match self.first.get(entry.base()) {
            None | Some(0) => self.insert(entry),
            Some(&id) if self.entries[id as usize] == entry => Some(id),
            Some(_) => self.others.get(&entry).copied().or_else(|| self.insert(entry)),
        }
    }

    fn insert(&mut self, entry: T) -> Option<u32> {
        if self.others.len() == self.others.capacity() || entry.base() >= self.first.capacity() {
            return None;
        }
        let id = place(&mut self.entries, &mut self.free, entry)?;
        self.link(id);
        Some(id)
    }

    fn link(&mut self, id: u32) {
        let entry = self.entries[id as usize];
        self.first.resize(self.first.len().max(entry.base() + 1), 0);
        match &mut self.first[entry.base()] {
            first @ 0 => *first = id,
            _ => drop(self.others.insert(entry, id)),
        }
    }

    pub fn make_room(&mut self, wanted: usize, limit: usize) {
        if self.len() + wanted <= limit {
            self.others.reserve(wanted);
            self.entries.reserve(wanted);
        }
    }

    /// Makes room for entries on every base below the limit.
    pub fn cover(&mut self, base_limit: usize) {
        self.first.reserve_exact(base_limit.saturating_sub(self.first.len()));
    }

    pub fn sweep(&mut self, used: &[bool]) {
        self.entries.make_mut(|entries| release(entries, &mut self.free, used));
        self.first.clear();
        self.others.clear();
        (1..self.entries.len() as u32).filter(|&id| used[id as usize]).for_each(|id| self.link(id));
    }
}

/// Puts an entry under the lowest free ID, or gives `None` if there is no room. While a snapshot exists, free IDs are
/// left alone, since it may still read them.
pub fn place<T: Copy>(entries: &mut SharedVec<T>, free: &mut Vec<u32>, entry: T) -> Option<u32> {
    if let Some(&id) = free.last()
        && let Some(entries) = entries.get_mut()
    {
        entries[id as usize] = entry;
        return free.pop();
    }
    (entries.room() > 0).then(|| entries.append(&[entry]))?;
    Some(entries.len() as u32 - 1)
}

/// Frees the IDs that are not used. Entry 0 always stays.
pub fn release<T>(entries: &mut Vec<T>, free: &mut Vec<u32>, used: &[bool]) {
    entries.truncate(used.iter().rposition(|&used| used).unwrap_or(0) + 1);
    free.clear();
    free.extend((1..entries.len() as u32).rev().filter(|&id| !used[id as usize]));
}
