//! State that threads, hooks and the signal handler share.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use vm::os::clock;

/// A number that orders no other memory.
#[derive(Default)]
pub struct Word(AtomicU64);

impl Word {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// Returns the sum.
    #[inline]
    pub fn add(&self, amount: u64) -> u64 {
        self.0.fetch_add(amount, Relaxed).wrapping_add(amount)
    }

    /// Cheaper than `add`, for a word that one thread at a time writes. Returns the sum.
    #[inline]
    pub fn bump(&self, amount: u64) -> u64 {
        let sum = self.get().wrapping_add(amount);
        self.set(sum);
        sum
    }

    #[inline]
    pub fn swap(&self, value: u64) -> u64 {
        self.0.swap(value, Relaxed)
    }

    #[inline]
    pub fn take(&self) -> u64 {
        if self.get() == 0 { 0 } else { self.swap(0) }
    }

    #[inline]
    pub fn replace_if(&self, expected: u64, value: u64) -> bool {
        self.0.compare_exchange(expected, value, Relaxed, Relaxed).is_ok()
    }
}

/// The longest that an application thread waits for one of our locks, in nanoseconds.
const PATIENCE: u64 = 20_000_000;

/// A mutex that a panic does not poison: the part that panicked is switched off instead.
#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// For our own threads, and for locks that are only ever held briefly.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Never waits, so a signal handler may use it.
    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// For application threads.
    #[inline]
    pub fn lock_briefly(&self) -> Option<MutexGuard<'_, T>> {
        self.try_lock().or_else(|| {
            let deadline = clock::monotonic() + PATIENCE;
            std::iter::repeat_with(std::thread::yield_now)
                .take_while(|()| clock::monotonic() < deadline)
                .find_map(|()| self.try_lock())
        })
    }
}
