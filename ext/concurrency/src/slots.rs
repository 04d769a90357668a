//! A [`SharedVec`] whose entries can be freed and reused, while other threads keep views of it.
//!
//! A view cannot read an entry while that is free, so the owner may fill it at any time. An entry becomes free only
//! when no view exists.

use std::ops::{Deref, Index};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::shared_vec::{SharedVec, View};

/// One bit for each entry.
type Free = Arc<[AtomicU64]>;

pub struct SlotsView<T> {
    entries: View<T>,
    free: Free,
}

impl<T> SlotsView<T> {
    /// One more than the highest index.
    pub fn limit(&self) -> usize {
        self.entries.raw().len()
    }
}

impl<T> Index<usize> for SlotsView<T> {
    type Output = T;

    #[inline]
    fn index(&self, at: usize) -> &T {
        let is_free = self.free.get(at / 64).is_some_and(|word| word.load(Acquire) >> (at % 64) & 1 == 1);
        assert!(at < self.limit() && !is_free, "no such entry");
        // SAFETY: the entry is initialized, and is not free, so it is not written while this view lasts.
        unsafe { &*self.entries.raw().cast::<T>().add(at) }
    }
}

/// [`Self::place`] never allocates, so a signal handler may use it.
pub struct Slots<T> {
    entries: SharedVec<T>,
    free: Free,
    /// No word of `free` before this one has a bit.
    first_word: usize,
    /// Those that become free once no view exists.
    released: Vec<u64>,
    /// How many entries are free or released.
    unused: usize,
}

impl<T> Deref for Slots<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.entries
    }
}

impl<T: Copy> Slots<T> {
    pub fn new(first: T) -> Self {
        Self { entries: vec![first].into(), free: Arc::new([]), first_word: 0, released: Vec::new(), unused: 0 }
    }

    pub fn view(&self) -> SlotsView<T> {
        SlotsView { entries: self.entries.view(), free: self.free.clone() }
    }

    pub fn used(&self) -> usize {
        self.len() - self.unused
    }

    pub fn capacity(&self) -> usize {
        self.entries.capacity()
    }

    /// Puts an entry at the lowest free index or at the end. `None` if there is no room.
    #[inline]
    pub fn place(&mut self, entry: T) -> Option<u32> {
        while let Some(word) = self.free.get(self.first_word) {
            let bits = word.load(Relaxed);
            if bits != 0 {
                let at = 64 * self.first_word + bits.trailing_zeros() as usize;
                // SAFETY: every view of this buffer has these bits, and so does not read the entry before the store.
                unsafe { self.entries.overwrite(at, entry) };
                word.store(bits & (bits - 1), Release);
                self.unused -= 1;
                return Some(at as u32);
            }
            self.first_word += 1;
        }
        (self.entries.room() > 0).then(|| self.entries.append(&[entry]))?;
        Some(self.len() as u32 - 1)
    }

    /// `unused` has a bit for each entry that is no longer needed. They are reused after a later [`Self::reserve`].
    pub fn release(&mut self, mut unused: Vec<u64>) {
        let free = || self.free.iter().map(|word| word.load(Relaxed));
        unused.iter_mut().zip(free()).for_each(|(word, free)| *word &= !free);
        self.unused = unused.iter().copied().chain(free()).map(|word| word.count_ones() as usize).sum();
        self.released = unused;
    }

    /// Makes room for that many more entries.
    pub fn reserve(&mut self, more: usize) {
        if !self.released.is_empty() && !self.entries.has_views() {
            let mut all = std::mem::take(&mut self.released);
            all.resize(all.len().max(self.free.len()), 0);
            all.iter_mut().zip(&*self.free).for_each(|(word, free)| *word |= free.load(Relaxed));
            (self.free, self.first_word) = (all.into_iter().map(AtomicU64::new).collect(), 0);
        }
        self.entries.reserve(more);
    }

    /// Changes entries in place. They are copied first if a view exists.
    pub fn rewrite(&mut self, change: impl FnOnce(&mut [T])) {
        self.entries.make_mut(|entries| change(entries));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn reuses_beside_a_view_only_what_was_free_before_it() {
        let mut slots = Slots::new('a');
        slots.reserve(8);
        assert_eq!(['b', 'c', 'd'].map(|entry| slots.place(entry)), [1, 2, 3].map(Some));
        slots.release(vec![0b0010]);
        slots.reserve(0);
        let view = slots.view();
        assert!(std::panic::catch_unwind(|| view[1]).is_err());

        slots.release(vec![0b0110]);
        slots.reserve(0);
        assert_eq!((slots.used(), slots.place('e'), slots.place('f'), view[2]), (2, Some(1), Some(4), 'c'));
        drop(view);
        slots.reserve(0);
        assert_eq!((slots.place('g'), &*slots, slots.used()), (Some(2), &['a', 'e', 'g', 'd', 'f'][..], 5));
    }
}
