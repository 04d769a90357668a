//! Work that one of our threads wants done with the GVL. The profiler has no Ruby thread, so it waits for whichever of the
//! application's comes to a safe point first.

use std::collections::VecDeque;

use concurrency::{Atomic, Counter, Lock};
use vm::jobs;
use vm::token::{Alive, Gvl};

type Work = Box<dyn FnOnce(&Gvl) + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ErrandId(u64);

#[derive(Default)]
pub struct Errands {
    waiting: Lock<VecDeque<(ErrandId, Work)>>,
    has_waiting: Atomic<bool>,
    posted: Counter,
}

impl Errands {
    /// It is done only after a [`Self::remind`].
    pub fn post(&self, work: impl FnOnce(&Gvl) + Send + 'static) -> ErrandId {
        let (mut waiting, id) = (self.waiting.lock(), ErrandId(self.posted.add(1)));
        waiting.push_back((id, Box::new(work)));
        self.has_waiting.set(true);
        id
    }

    /// False if it has begun already.
    pub fn withdraw(&self, id: ErrandId) -> bool {
        let mut waiting = self.waiting.lock();
        let withdrawn = waiting.iter().position(|(other, _)| *other == id).and_then(|place| waiting.remove(place));
        self.has_waiting.set(!waiting.is_empty());
        withdrawn.is_some()
    }

    /// Ruby tells only the thread that ran last, which may never run again. So whoever waits must remind it often.
    #[inline]
    pub fn remind(&self, alive: &impl Alive) {
        if self.has_waiting.get() {
            jobs::request(alive);
        }
    }

    #[inline]
    pub fn are_waiting(&self) -> bool {
        self.has_waiting.get()
    }

    pub fn run(&self, gvl: &Gvl) {
        let next = || {
            let mut waiting = self.waiting.lock();
            self.has_waiting.set(waiting.len() > 1);
            waiting.pop_front()
        };
        std::iter::from_fn(next).for_each(|(_, work)| work(gvl));
    }
}
