//! Finds the entries of a table by a number, without a lock. The entries hold the links, and are reused but never
//! freed.

use crate::model_checked::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::model_checked::atomic::{AtomicU32, AtomicU64};

#[derive(Default)]
pub struct Link {
    /// 0 while the entry is in no chain.
    number: AtomicU64,
    /// One more than the index of the next entry, or 0.
    next: AtomicU32,
}

impl Link {
    /// True if a search for that number would find this entry.
    #[inline]
    pub fn has(&self, number: u64) -> bool {
        self.number.load(Acquire) == number
    }

    /// For the writer.
    pub fn is_in_chain(&self) -> bool {
        self.number.load(Relaxed) != 0
    }
}

/// Any number of readers, and one writer at a time. Each method takes the way from an index to that entry's link.
pub struct Chains<const COUNT: usize> {
    heads: [AtomicU32; COUNT],
    removals: AtomicU32,
}

impl<const COUNT: usize> Default for Chains<COUNT> {
    fn default() -> Self {
        Self { heads: std::array::from_fn(|_| AtomicU32::new(0)), removals: AtomicU32::new(0) }
    }
}

impl<const COUNT: usize> Chains<COUNT> {
    /// Numbers must differ in their upper half.
    #[inline]
    fn head(&self, number: u64) -> &AtomicU32 {
        &self.heads[(number >> 32) as usize % COUNT]
    }

    /// It never waits. An entry that is reused under a reader leads it into another chain, and then it looks again.
    #[inline]
    pub fn find<'a>(&self, number: u64, link: impl Fn(u32) -> &'a Link) -> Option<u32> {
        loop {
            let removals = self.removals.load(Acquire);
            let mut next = self.head(number).load(Acquire);
            while let Some(index) = next.checked_sub(1) {
                let link = link(index);
                if link.number.load(Acquire) == number {
                    return Some(index);
                }
                next = link.next.load(Acquire);
            }
            if self.removals.load(Acquire) == removals {
                return None;
            }
        }
    }

    /// The entry must be in no chain, and the number must not be 0.
    pub fn insert(&self, number: u64, index: u32, link: &Link) {
        let head = self.head(number);
        link.next.store(head.load(Relaxed), Release);
        link.number.store(number, Release);
        head.store(index + 1, Release);
    }

    /// False if the entry was in no chain.
    pub fn remove<'a>(&'a self, index: u32, link: impl Fn(u32) -> &'a Link) -> bool {
        let number = link(index).number.swap(0, Release);
        if number == 0 {
            return false;
        }
        let mut place = self.head(number);
        while place.load(Relaxed) != index + 1 {
            place = &link(place.load(Relaxed) - 1).next;
        }
        place.store(link(index).next.load(Relaxed), Release);
        self.removals.fetch_add(1, Release);
        true
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_list_through_random_changes() {
        let (chains, links) = (Chains::<4>::default(), [(); 32].map(|()| Link::default()));
        let link = |index: u32| &links[index as usize];
        let (mut numbers, mut random) = ([0; 32], fastrand::Rng::with_seed(1));
        for step in 1..5000 {
            let index = random.usize(..32);
            let gone = std::mem::take(&mut numbers[index]);
            assert_eq!(chains.remove(index as u32, link), gone != 0);
            if gone == 0 {
                numbers[index] = random.u64(..4) << 32 | step;
                chains.insert(numbers[index], index as u32, &links[index]);
            } else {
                assert_eq!(chains.find(gone, link), None);
            }
            for (index, &number) in numbers.iter().enumerate().filter(|&(_, &number)| number != 0) {
                assert_eq!(chains.find(number, link), Some(index as u32));
            }
        }
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::sync::Arc;

    use super::*;

    #[test]
    fn an_entry_is_found_while_the_one_before_it_goes_to_another_chain() {
        loom::model(|| {
            let shared = Arc::new((Chains::<2>::default(), [Link::default(), Link::default()]));
            shared.0.insert(1, 0, &shared.1[0]);
            shared.0.insert(2, 1, &shared.1[1]);
            let writer = shared.clone();
            let writer = loom::thread::spawn(move || {
                let (chains, links) = &*writer;
                chains.remove(1, |index| &links[index as usize]);
                chains.insert(1 << 32, 1, &links[1]);
            });
            assert_eq!(shared.0.find(1, |index| &shared.1[index as usize]), Some(0));
            writer.join().unwrap();
        });
    }
}
