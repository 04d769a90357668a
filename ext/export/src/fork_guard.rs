//! Keeps forks and name lookups apart.
//!
//! `getaddrinfo` takes locks that no fork handler releases, so a child forked in the middle of one would hang at its
//! own first lookup. So do the loader's lookups of libraries. The three functions that are named after forks run in
//! `pthread_atfork` handlers, and use only atomics and sleeps.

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

/// Runs a lookup once no fork is in progress, and holds forks off meanwhile.
pub fn apart_from_forks<T>(lookup: impl FnOnce() -> T) -> T {
    GUARD.apart_from_forks(lookup)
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

    /// Each side counts itself in before it looks at the other, so at least one of them sees the other.
    fn apart_from_forks<T>(&self, lookup: impl FnOnce() -> T) -> T {
        loop {
            self.waited_out.store(false, SeqCst);
            self.lookups.fetch_add(1, SeqCst);
            if self.forks.load(SeqCst) == 0 {
                break;
            }
            self.lookups.fetch_sub(1, SeqCst);
            sleep(PAUSE * 5);
        }
        let found = lookup();
        self.lookups.fetch_sub(1, SeqCst);
        found
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;
    use std::thread::scope;

    use super::*;

    #[test]
    fn lookups_and_forks_never_overlap() {
        let (guard, looking, done) = (Guard::new(), AtomicBool::new(false), AtomicBool::new(false));
        let (mut overlaps, lookups) = (0, AtomicUsize::new(0));
        scope(|threads| {
            threads.spawn(|| {
                while !done.load(SeqCst) {
                    guard.apart_from_forks(|| {
                        looking.store(true, SeqCst);
                        sleep(PAUSE);
                        looking.store(false, SeqCst);
                    });
                    lookups.fetch_add(1, SeqCst);
                }
            });
            while lookups.load(SeqCst) < 100 {
                guard.before_fork();
                let at_start = looking.load(SeqCst);
                sleep(PAUSE);
                overlaps += usize::from((at_start || looking.load(SeqCst)) && !guard.waited_out.load(SeqCst));
                guard.after_fork();
                sleep(PAUSE);
            }
            done.store(true, SeqCst);
        });
        assert_eq!(overlaps, 0);
    }

    #[test]
    fn a_fork_gives_up_on_a_lookup_that_hangs() {
        let guard = &Guard::new();
        let ((started, has_started), (release, released)) = (channel(), channel::<()>());
        scope(|threads| {
            threads.spawn(move || guard.apart_from_forks(|| (started.send(()), released.recv())));
            has_started.recv().unwrap();
            let start = Instant::now();
            guard.before_fork();
            assert!(start.elapsed() >= LONGEST_WAIT);
            assert!(guard.waited_out.load(SeqCst));
            drop(release);
        });
    }
}
