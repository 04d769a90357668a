//! A mutex with one way to take it for each kind of caller.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

/// The longest that a thread of the application waits for one of our locks.
const PATIENCE: Duration = Duration::from_millis(20);

/// A panic does not poison it. So it must guard nothing that a panic could leave half-changed, unless the part of the
/// profiler that panicked is then switched off.
#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// Waits for as long as it takes. It is for our own threads, and for locks that are only ever held briefly.
    #[inline]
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

    /// Waits for a short while and then gives up. It is for the application's threads.
    #[inline]
    pub fn lock_briefly(&self) -> Option<MutexGuard<'_, T>> {
        self.try_lock().or_else(|| self.wait_briefly())
    }

    #[cold]
    fn wait_briefly(&self) -> Option<MutexGuard<'_, T>> {
        let started = Instant::now();
        std::iter::repeat_with(std::thread::yield_now)
            .take_while(|()| started.elapsed() < PATIENCE)
            .find_map(|()| self.try_lock())
    }
}
