//! Lets the thread that flushed a profile wait for what becomes of it.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

#[must_use]
pub struct Ticket {
    answers: Receiver<bool>,
    expected: usize,
}

/// Each destination answers once, with whether it took the profile.
pub type Reply = Sender<bool>;

impl Ticket {
    pub(crate) fn new(expected: usize) -> (Self, Reply) {
        let (reply, answers) = channel();
        (Self { answers, expected }, reply)
    }

    /// True if every destination took the profile in time.
    ///
    /// It returns as soon as each has taken it or failed once, so a backend that is down costs no waiting.
    pub fn wait(self, limit: Duration) -> bool {
        let start = Instant::now();
        let answers = (0..self.expected).map(|_| self.answers.recv_timeout(limit.saturating_sub(start.elapsed())));
        answers.filter(|answer| *answer == Ok(true)).count() == self.expected
    }
}
