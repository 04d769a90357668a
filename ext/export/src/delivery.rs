//! Lets threads wait for what becomes of a profile.

use std::sync::{Arc, Condvar, PoisonError};
use std::time::Duration;

use concurrency::Lock;

/// One profile on its way to the destinations.
#[must_use]
#[derive(Clone)]
pub struct Delivery(Arc<(Lock<Outcome>, Condvar)>);

struct Outcome {
    awaited: usize,
    all_took_it: bool,
    on_timeout: Option<Box<dyn FnOnce() + Send>>,
}

/// Each destination answers once, with whether it took the profile. Dropping the last copy refuses for the rest.
pub type Reply = Arc<Replier>;

pub struct Replier(Delivery);

impl Replier {
    pub fn send(&self, taken: bool) {
        self.0.note(1, taken);
    }
}

impl Drop for Replier {
    fn drop(&mut self) {
        self.0.note(usize::MAX, false);
    }
}

impl Delivery {
    pub(crate) fn new(awaited: usize) -> (Self, Reply) {
        let delivery =
            Self(Arc::new((Lock::new(Outcome { awaited, all_took_it: true, on_timeout: None }), Condvar::new())));
        (delivery.clone(), Arc::new(Replier(delivery)))
    }

    /// It runs for the first waiter that gives up.
    pub(crate) fn on_timeout(self, action: impl FnOnce() + Send + 'static) -> Self {
        self.0.0.lock().on_timeout = Some(Box::new(action));
        self
    }

    fn note(&self, answers: usize, taken: bool) {
        let mut outcome = self.0.0.lock();
        outcome.all_took_it &= taken || outcome.awaited == 0;
        outcome.awaited = outcome.awaited.saturating_sub(answers);
        self.0.1.notify_all();
    }

    /// True if every destination took the profile in time.
    ///
    /// It returns as soon as each has taken it or failed once, so a backend that is down costs no waiting.
    pub fn wait(&self, limit: Duration) -> bool {
        let settled = self.settles_within(limit);
        let mut outcome = self.0.0.lock();
        let (action, all_took_it) = (outcome.on_timeout.take(), outcome.all_took_it);
        drop(outcome);
        action.filter(|_| !settled).into_iter().for_each(|action| action());
        settled && all_took_it
    }

    /// Waits a while, for a caller that has interrupts to attend to. True once [`Self::wait`] would not block.
    pub fn settles_within(&self, limit: Duration) -> bool {
        let waited = self.0.1.wait_timeout_while(self.0.0.lock(), limit, |outcome| outcome.awaited > 0);
        waited.unwrap_or_else(PoisonError::into_inner).0.awaited == 0
    }
}
