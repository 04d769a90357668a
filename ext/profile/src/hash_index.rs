//! Finds the entries of a table by their content, without keeping a second copy of each.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Says where an entry that was not found belongs.
#[derive(Clone, Copy)]
pub struct Vacancy(u32);

#[derive(Clone, Default)]
pub struct HashIndex {
    /// Each ID with part of its hash, so that growing reads no entry.
    ids: HashTable<(u32, Vacancy)>,
    hasher: RandomState,
}

fn spread(Vacancy(hash): Vacancy) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl HashIndex {
    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    /// False if `insert` would allocate.
    pub fn has_room(&self) -> bool {
        self.ids.len() < self.ids.capacity()
    }

    pub fn find<'a, K: Eq + Hash + ?Sized + 'a>(&self, key: &K, entry: impl Fn(u32) -> &'a K) -> Result<u32, Vacancy> {
        let wanted = Vacancy(self.hasher.hash_one(key) as u32);
        let found = self.ids.find(spread(wanted), |&(id, place)| place.0 == wanted.0 && entry(id) == key);
        found.map(|&(id, _)| id).ok_or(wanted)
    }

    pub fn insert(&mut self, place: Vacancy, id: u32) -> u32 {
        self.ids.insert_unique(spread(place), (id, place), |&(_, place)| spread(place));
        id
    }

    pub fn reserve(&mut self, more: usize) {
        self.ids.reserve(more, |&(_, place)| spread(place));
    }

    pub fn retain(&mut self, keep: impl Fn(u32) -> bool) {
        self.ids.retain(|(id, _)| keep(*id));
    }
}
