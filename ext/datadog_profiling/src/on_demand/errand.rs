//! Waits, on a thread of ours, for work that needs the GVL.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use vm::token::Gvl;

use crate::errands::ErrandId;
use crate::lifecycle::Session;
use crate::listener;
use crate::profiler::Profiler;

const BETWEEN_REMINDERS: Duration = Duration::from_millis(5);

pub struct Errand<T> {
    profiler: &'static Profiler,
    id: ErrandId,
    outcome: Receiver<T>,
}

impl<T: Send + 'static> Errand<T> {
    pub fn post(profiler: &'static Profiler, work: impl FnOnce(&Gvl) -> T + Send + 'static) -> Self {
        let (sender, outcome) = mpsc::channel();
        Self { profiler, id: profiler.sampler.errands.post(move |gvl| drop(sender.send(work(gvl)))), outcome }
    }

    /// `None` if no thread has got to it in that time, and then it stays posted.
    pub fn wait(&self, patience: Duration) -> Option<T> {
        let (sampler, started) = (&self.profiler.sampler, Instant::now());
        while started.elapsed() < patience {
            sampler.parts.while_running(|outside| sampler.errands.remind(outside));
            match self.outcome.recv_timeout(BETWEEN_REMINDERS) {
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return outcome.ok(),
            }
        }
        None
    }

    /// It is not done unless it has begun, and then this waits for its end.
    pub fn withdraw(self) -> Option<T> {
        if self.profiler.sampler.errands.withdraw(self.id) { None } else { self.outcome.recv().ok() }
    }

    /// `None` if it was not begun in that time, and so never will be.
    pub fn within(self, patience: Duration) -> Option<T> {
        self.wait(patience).or_else(|| self.withdraw())
    }
}

pub fn in_session<T>(profiler: &'static Profiler, gvl: &Gvl, work: impl FnOnce(&mut Session) -> T) -> T {
    work(&mut Session { profiler, ruby: &listener::ruby(gvl), gvl, control: &mut profiler.control.lock() })
}
