//! The bounded queue from application threads to the recorder. Pushing never allocates, waits or wakes anybody, so it
//! is safe in a signal handler, even one that interrupted another push.

use std::mem::MaybeUninit;

use crate::model_checked::UnsafeCell;
use crate::model_checked::atomic::AtomicU64;
use crate::model_checked::atomic::Ordering::{Acquire, Relaxed, Release};

struct Cell<T> {
    /// Twice the lap for which the cell is free, plus one once it has been filled.
    turn: AtomicU64,
    entry: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: zero is a valid turn, and an entry that is not initialized may hold any bytes.
#[cfg(not(loom))]
unsafe impl<T> bytemuck::Zeroable for Cell<T> {}

// SAFETY: `turn` and the queue's two positions give a cell's entry to one thread at a time.
unsafe impl<T: Send> Sync for Cell<T> {}

/// The pages are not touched until they are used, which a process that soon exits never does.
fn free_cells<T>(count: usize) -> Box<[Cell<T>]> {
    #[cfg(loom)]
    return (0..count)
        .map(|_| Cell { turn: AtomicU64::new(0), entry: UnsafeCell::new(MaybeUninit::uninit()) })
        .collect();
    #[cfg(not(loom))]
    bytemuck::zeroed_slice_box(count)
}

/// Any number of threads may push and pop.
pub struct Queue<T> {
    cells: Box<[Cell<T>]>,
    head: AtomicU64,
    tail: AtomicU64,
}

impl<T: Copy> Queue<T> {
    pub fn new(capacity: usize) -> Self {
        assert!(capacity.is_power_of_two());
        Self { cells: free_cells(capacity), head: AtomicU64::new(0), tail: AtomicU64::new(0) }
    }

    pub fn capacity(&self) -> usize {
        self.cells.len()
    }

    /// About how many entries wait.
    pub fn backlog(&self) -> usize {
        self.tail.load(Relaxed).saturating_sub(self.head.load(Relaxed)) as usize
    }

    /// The cell for a position, and its `turn` when it is free for that position.
    #[inline]
    fn cell(&self, position: u64) -> (&Cell<T>, u64) {
        let capacity = self.capacity();
        (&self.cells[position as usize & (capacity - 1)], 2 * (position >> capacity.trailing_zeros()))
    }

    /// False if the queue is full.
    #[inline]
    #[must_use]
    pub fn push(&self, entry: T) -> bool {
        let mut position = self.tail.load(Relaxed);
        loop {
            let (cell, free) = self.cell(position);
            if cell.turn.load(Acquire) < free {
                return false;
            }
            match self.tail.compare_exchange(position, position + 1, Relaxed, Relaxed) {
                Err(newer) => position = newer,
                Ok(_) => {
                    // SAFETY: the cell is free for this position, which no other producer has won.
                    cell.entry.with_mut(|place| unsafe { place.write(MaybeUninit::new(entry)) });
                    cell.turn.store(free + 1, Release);
                    return true;
                }
            }
        }
    }

    /// `None` if the queue is empty, its oldest entry is still being written, or another consumer has just taken that.
    pub fn pop(&self) -> Option<T> {
        let position = self.head.load(Relaxed);
        let (cell, free) = self.cell(position);
        if cell.turn.load(Acquire) != free + 1 {
            return None;
        }
        self.head.compare_exchange(position, position + 1, Relaxed, Relaxed).ok()?;
        // SAFETY: the cell has been filled for this position, which no other consumer has won.
        let entry = cell.entry.with_mut(|place| unsafe { place.read().assume_init() });
        cell.turn.store(free + 2, Release);
        Some(entry)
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
