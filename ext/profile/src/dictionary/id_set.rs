//! Sets of the IDs of one table.

use concurrency::SharedVec;

#[derive(Clone, Default)]
pub struct IdSet(Vec<u64>);

impl IdSet {
    pub fn with_room_for(ids: usize) -> Self {
        Self(vec![0; ids.div_ceil(64)])
    }

    /// True if it is new. An ID for which there is no room is left out.
    #[inline]
    pub fn insert(&mut self, id: u32) -> bool {
        let bit = 1 << (id % 64);
        self.0.get_mut(id as usize / 64).is_some_and(|word| std::mem::replace(word, *word | bit) & bit == 0)
    }

    #[inline]
    pub fn has(&self, id: u32) -> bool {
        self.0.get(id as usize / 64).is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    pub fn has_no_room(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Those that `other` lacks, in order.
    pub fn without<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = u32> + 'a {
        self.0.iter().zip(0..).flat_map(move |(word, at): (_, u32)| {
            let mut word = word & !other.0.get(at as usize).unwrap_or(&0);
            std::iter::from_fn(move || {
                let lowest = (word != 0).then(|| word.trailing_zeros())?;
                word &= word - 1;
                Some(64 * at + lowest)
            })
        })
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }
}

/// The IDs whose entries may be overwritten.
#[derive(Default)]
pub struct FreeIds {
    ids: IdSet,
    count: usize,
    /// No word before this one has any.
    first_word: usize,
}

impl FreeIds {
    /// Those below `limit` that are not used, but for 0.
    pub fn new(mut used: IdSet, limit: usize) -> Self {
        (limit..64 * used.0.len()).chain([0]).for_each(|id| _ = used.insert(id as u32));
        used.0.iter_mut().for_each(|word| *word = !*word);
        Self { count: used.len(), ids: used, first_word: 0 }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    fn remove(&mut self, id: usize) {
        self.ids.0[id / 64] &= !(1 << (id % 64));
        self.count -= 1;
    }

    /// Puts an entry under the lowest free ID, or gives `None` if there is no room. While a snapshot exists, free IDs
    /// are left alone, since it may still read them.
    pub fn place<T: Copy>(&mut self, entries: &mut SharedVec<T>, entry: T) -> Option<u32> {
        if self.count > 0
            && let Some(entries) = entries.get_mut()
        {
            self.first_word += self.ids.0[self.first_word..].iter().position(|&word| word != 0)?;
            let id = 64 * self.first_word + self.ids.0[self.first_word].trailing_zeros() as usize;
            entries[id] = entry;
            self.remove(id);
            return Some(id as u32);
        }
        (entries.room() > 0).then(|| entries.append(&[entry]))?;
        Some(entries.len() as u32 - 1)
    }

    /// Cuts some of the free entries off the end, unless a snapshot exists. Otherwise those that were added beside
    /// snapshots would lengthen the table for ever.
    pub fn trim<T: Copy>(&mut self, entries: &mut SharedVec<T>) {
        const AT_ONCE: usize = 1 << 15;
        if self.ids.has(entries.len() as u32 - 1) && entries.get_mut().is_some() {
            let count = (0..entries.len()).rev().take(AT_ONCE).take_while(|&id| self.ids.has(id as u32)).count();
            let kept = entries.len() - count;
            (kept..entries.len()).for_each(|id| self.remove(id));
            entries.make_mut(|entries| entries.truncate(kept));
        }
    }
}
