//! Sets of the IDs of one table.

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

    /// A bit for each ID below `limit` that it lacks, but for 0.
    pub fn complement(mut self, limit: usize) -> Vec<u64> {
        (limit..64 * self.0.len()).chain([0]).for_each(|id| _ = self.insert(id as u32));
        self.0.into_iter().map(|word| !word).collect()
    }
}
