//! A reading of a clock that may be absent, such as the start of a wait that may not be under way.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// It orders no other memory. A clock that fails reads zero, so zero is stored as no reading.
#[derive(Default)]
pub struct Reading(AtomicU64);

#[inline]
fn present(value: u64) -> Option<u64> {
    (value != 0).then_some(value)
}

impl Reading {
    #[inline]
    pub fn get(&self) -> Option<u64> {
        present(self.0.load(Relaxed))
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        self.get().is_some()
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    pub fn clear(&self) {
        self.set(0);
    }

    /// Of several threads that take it at once, only one gets the reading.
    #[inline]
    pub fn take(&self) -> Option<u64> {
        self.get().and_then(|_| present(self.0.swap(0, Relaxed)))
    }

    /// Keeps the earlier reading if there is one.
    #[inline]
    pub fn set_if_absent(&self, value: u64) {
        self.replace_if(0, value);
    }

    /// Returns true if it held `expected`, and so was replaced.
    #[inline]
    pub fn replace_if(&self, expected: u64, value: u64) -> bool {
        self.0.compare_exchange(expected, value, Relaxed, Relaxed).is_ok()
    }
}
