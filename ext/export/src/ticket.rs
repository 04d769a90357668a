//! Lets the thread that flushed a profile wait for what becomes of it.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

#[must_use]
pub struct Ticket {
    answers: Receiver<bool>,
    awaited: usize,
    all_took_it: bool,
    on_timeout: Option<Box<dyn FnOnce() + Send>>,
}

/// Each destination answers once, with whether it took the profile.
pub type Reply = Sender<bool>;

impl Ticket {
    pub(crate) fn new(awaited: usize) -> (Self, Reply) {
        let (reply, answers) = channel();
        (Self { answers, awaited, all_took_it: true, on_timeout: None }, reply)
    }

    pub(crate) fn on_timeout(self, action: impl FnOnce() + Send + 'static) -> Self {
        Self { on_timeout: Some(Box::new(action)), ..self }
    }

    /// True if every destination took the profile in time.
    ///
    /// It returns as soon as each has taken it or failed once, so a backend that is down costs no waiting.
    pub fn wait(mut self, limit: Duration) -> bool {
        let settled = self.settles_within(limit);
        if let Some(action) = self.on_timeout.filter(|_| !settled) {
            action();
        }
        settled && self.all_took_it
    }

    /// Waits a while, for a caller that has interrupts to attend to. True once [`Self::wait`] would not block.
    pub fn settles_within(&mut self, limit: Duration) -> bool {
        let start = Instant::now();
        while self.awaited > 0 {
            match self.answers.recv_timeout(limit.saturating_sub(start.elapsed())) {
                Err(RecvTimeoutError::Timeout) => return false,
                answer => self.all_took_it &= answer == Ok(true),
            }
            self.awaited -= 1;
        }
        true
    }
}
