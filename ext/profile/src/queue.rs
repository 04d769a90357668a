//! The bounded queue from application threads to the recorder. Pushing never allocates, waits or wakes anybody, so it
//! is safe in a signal handler, even one that interrupted another push.

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::zeroed_words;

struct Cell<'a> {
    /// Twice the lap for which the cell is free, plus one once it has been filled.
    turn: &'a AtomicU64,
    words: &'a [AtomicU64],
}

/// Any number of producers, and one consumer at a time.
pub struct Queue<const WORDS: usize> {
    cells: Box<[AtomicU64]>,
    capacity: usize,
    head: AtomicU64,
    tail: AtomicU64,
}

impl<const WORDS: usize> Queue<WORDS> {
    pub fn new(capacity: usize) -> Self {
        assert!(capacity.is_power_of_two());
        Self { cells: zeroed_words(capacity * (1 + WORDS)), capacity, head: AtomicU64::new(0), tail: AtomicU64::new(0) }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// About how many entries wait.
    pub fn backlog(&self) -> usize {
        self.tail.load(Relaxed).saturating_sub(self.head.load(Relaxed)) as usize
    }

    /// The cell for a position, and its `turn` when it is free for that position.
    #[inline]
    fn cell(&self, position: u64) -> (Cell<'_>, u64) {
        let cell = &self.cells[(position as usize & (self.capacity - 1)) * (1 + WORDS)..][..1 + WORDS];
        (Cell { turn: &cell[0], words: &cell[1..] }, 2 * (position >> self.capacity.trailing_zeros()))
    }

    /// False if the queue is full.
    #[inline]
    #[must_use]
    pub fn push(&self, words: [u64; WORDS]) -> bool {
        let mut position = self.tail.load(Relaxed);
        loop {
            let (cell, free) = self.cell(position);
            if cell.turn.load(Acquire) < free {
                return false;
            }
            match self.tail.compare_exchange(position, position + 1, Relaxed, Relaxed) {
                Err(newer) => position = newer,
                Ok(_) => {
                    cell.words.iter().zip(words).for_each(|(slot, word)| slot.store(word, Relaxed));
                    cell.turn.store(free + 1, Release);
                    return true;
                }
            }
        }
    }

    /// `None` if the queue is empty or its oldest entry is still being written.
    pub fn pop(&self) -> Option<[u64; WORDS]> {
        let position = self.head.load(Relaxed);
        let (cell, free) = self.cell(position);
        if cell.turn.load(Acquire) != free + 1 {
            return None;
        }
        let words = std::array::from_fn(|index| cell.words[index].load(Relaxed));
        cell.turn.store(free + 2, Release);
        self.head.store(position + 1, Relaxed);
        Some(words)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn keeps_order_over_many_laps_and_refuses_when_full() {
        let queue = Queue::new(4);
        for lap in 0..10 {
            assert!((0..4).all(|index| queue.push([lap, index])));
            assert!(!queue.push([0, 0]));
            assert_eq!(queue.backlog(), 4);
            let drained: Vec<_> = std::iter::from_fn(|| queue.pop()).collect();
            assert_eq!(drained, [[lap, 0], [lap, 1], [lap, 2], [lap, 3]]);
        }
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::sync::Arc;

    use super::*;

    #[test]
    fn every_accepted_entry_arrives_once_and_whole() {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(|| {
            let queue = Arc::new(Queue::new(2));
            let producers = [vec![1, 2], vec![3]].map(|numbers| {
                let queue = queue.clone();
                loom::thread::spawn(move || numbers.into_iter().filter(|&n| queue.push([n, n])).collect::<Vec<_>>())
            });
            let mut arrived: Vec<_> = queue.pop().into_iter().collect();
            let accepted: Vec<_> = producers.into_iter().flat_map(|producer| producer.join().unwrap()).collect();
            arrived.extend(std::iter::from_fn(|| queue.pop()));
            arrived.sort();
            assert!(accepted.len() >= 2);
            assert_eq!(arrived, accepted.iter().map(|&n| [n, n]).collect::<Vec<_>>());
        });
    }
}
