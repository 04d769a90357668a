//! Interns small values under IDs that last until they are swept. Only `make_room` and `sweep` allocate.

use std::hash::Hash;

use foldhash::HashMap;

pub struct Table<T> {
    pub entries: Vec<T>,
    index: HashMap<T, u32>,
    free: Vec<u32>,
}

impl<T: Copy + Default + Eq + Hash> Table<T> {
    pub fn new() -> Self {
        Self { entries: vec![T::default()], index: HashMap::default(), free: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    fn room(&self) -> usize {
        (self.index.capacity() - self.index.len()).min(self.entries.capacity() - self.entries.len() + self.free.len())
    }

    #[inline]
    pub fn intern(&mut self, entry: T) -> Option<u32> {
        self.index.get(&entry).copied().or_else(|| self.insert(entry))
    }

    fn insert(&mut self, entry: T) -> Option<u32> {
        if self.room() == 0 {
            return None;
        }
        let id = place(&mut self.entries, &mut self.free, entry);
        self.index.insert(entry, id);
        Some(id)
    }

    pub fn make_room(&mut self, wanted: usize, limit: usize) {
        if self.room() < wanted && self.len() + wanted <= limit {
            self.index.reserve(wanted);
            self.entries.reserve(wanted.saturating_sub(self.free.len()));
        }
    }

    pub fn sweep(&mut self, used: &[bool]) {
        self.index.retain(|_, id| used[*id as usize]);
        release(&mut self.entries, &mut self.free, used);
    }
}

/// Puts an entry under the lowest free ID. The caller has checked that there is room.
pub fn place<T>(entries: &mut Vec<T>, free: &mut Vec<u32>, entry: T) -> u32 {
    if let Some(id) = free.pop() {
        entries[id as usize] = entry;
        return id;
    }
    entries.push(entry);
    entries.len() as u32 - 1
}

/// Frees the IDs that are not used. Entry 0 always stays.
pub fn release<T>(entries: &mut Vec<T>, free: &mut Vec<u32>, used: &[bool]) {
    entries.truncate(used.iter().rposition(|&used| used).unwrap_or(0) + 1);
    free.clear();
    free.extend((1..entries.len() as u32).rev().filter(|&id| !used[id as usize]));
}
