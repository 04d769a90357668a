//! A small value, such as a flag, an enum or a key, that any thread or signal handler may read and replace.

use crossbeam_utils::atomic::AtomicCell;

/// `T` must fit one machine word, which the compiler checks: anything larger would need a lock.
pub struct Atomic<T>(AtomicCell<T>);

impl<T: Copy> Atomic<T> {
    pub const fn new(value: T) -> Self {
        const { assert!(AtomicCell::<T>::is_lock_free()) };
        Self(AtomicCell::new(value))
    }

    #[inline]
    pub fn get(&self) -> T {
        self.0.load()
    }

    #[inline]
    pub fn set(&self, value: T) {
        self.0.store(value);
    }

    /// Returns the value that was there.
    #[inline]
    pub fn replace(&self, value: T) -> T {
        self.0.swap(value)
    }
}

impl<T: Copy + Eq> Atomic<T> {
    /// Returns true if it held `expected`, and so was replaced.
    #[inline]
    pub fn replace_if(&self, expected: T, value: T) -> bool {
        self.0.compare_exchange(expected, value).is_ok()
    }
}

impl<T: Copy + Default> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}
