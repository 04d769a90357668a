//! Keeps forks and name lookups apart.
//!
//! `getaddrinfo` takes locks that no fork handler releases, so a child forked in the middle of one would hang at its
//! own first lookup. The three public functions run in `pthread_atfork` handlers, and use only atomics and sleeps.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// A lookup that lasts longer than this is waiting for the network, which it does without those locks.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
const PAUSE: Duration = Duration::from_micros(200);

static GUARD: Guard = Guard::new();

pub fn before_fork() {
    GUARD.before_fork();
}

pub fn after_fork_in_parent() {
    GUARD.after_fork();
}

pub fn after_fork_in_child() {
    GUARD.forks.store(0, SeqCst);
    GUARD.lookups.store(0, SeqCst);
}

struct Guard {
    forks: AtomicUsize,
    lookups: AtomicUsize,
    /// A fork has already waited in vain for the lookups in progress, so that others need not.
    waited_out: AtomicBool,
}

impl Guard {
    const fn new() -> Self {
        Self { forks: AtomicUsize::new(0), lookups: AtomicUsize::new(0), waited_out: AtomicBool::new(false) }
    }

    fn before_fork(&self) {
        self.forks.fetch_add(1, SeqCst);
        let start = Instant::now();
        while self.lookups.load(SeqCst) > 0 && !self.waited_out.load(SeqCst) {
            if start.elapsed() > LONGEST_WAIT {
                self.waited_out.store(true, SeqCst);
            }
            sleep(PAUSE);
        }
    }

    fn after_fork(&self) {
        let _ = self.forks.fetch_update(SeqCst, SeqCst, |forks| forks.checked_sub(1));
    }
}
