//! A running total, of events or of nanoseconds.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// It wraps on overflow, and orders no other memory.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// Returns the new total.
    #[inline]
    pub fn add(&self, amount: u64) -> u64 {
        self.0.fetch_add(amount, Relaxed).wrapping_add(amount)
    }

    /// A cheaper [`Self::add`], for a counter that only one thread writes at a time.
    #[inline]
    pub fn bump(&self, amount: u64) -> u64 {
        let total = self.get().wrapping_add(amount);
        self.set(total);
        total
    }

    #[inline]
    pub fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Relaxed);
    }

    /// Returns the total, and starts again from zero.
    #[inline]
    pub fn take(&self) -> u64 {
        if self.get() == 0 { 0 } else { self.0.swap(0, Relaxed) }
    }
}
