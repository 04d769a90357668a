//! Keeps a collection from freeing or moving anything while a thread that it has not stopped reads objects.
//!
//! Every collection marks our root before it frees or moves an object, and waits there until no hold is left.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

use concurrency::fence_after_exchange;

use crate::token::Alive;
use crate::{compaction, gc};

static HOLDS: AtomicU32 = AtomicU32::new(0);

/// What is alive when it is taken stays so, and in place, while it lives. It can be taken in a signal handler. Its
/// holder must be brief, and wait for nothing that a collection waits for.
pub struct Hold(());

impl Hold {
    /// `None` if it is too late, because a step of a collection is under way.
    #[inline]
    pub fn between_collections(alive: &impl Alive) -> Option<Self> {
        Some(Self::against_next_marking())
            .filter(|_| !gc::is_running(alive) && !compaction::is_under_way(alive))
            .inspect(|_| fence(Acquire))
    }

    /// It is enough for an object that a collection under way would neither free nor move.
    #[inline]
    pub fn against_next_marking() -> Self {
        HOLDS.fetch_add(1, SeqCst);
        fence_after_exchange();
        Self(())
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, SeqCst);
    }
}

/// A token, with the hold that makes it true while other Ractors run.
pub struct Held<T>(pub(crate) T, pub(crate) Option<Hold>);

impl<T> Deref for Held<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        let Self(token, _hold) = self;
        token
    }
}

pub(crate) fn wait_for_all() {
    // Ruby says with a plain store that it is collecting. Either a new holder sees that, or this sees the hold.
    fence(SeqCst);
    while HOLDS.load(SeqCst) != 0 {
        std::thread::yield_now();
    }
}

/// A child lacks the threads that had holds.
pub fn after_fork_in_child() {
    HOLDS.store(0, SeqCst);
}
