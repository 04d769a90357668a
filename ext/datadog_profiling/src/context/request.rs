//! A request or a job. Its samples carry its number, and get its name when their period ends: so those from before
//! routing get it too.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use profile::metadata::TimeSplit;
use profile::period::FinishedRequest;
use profile::record::{RequestId, ThreadId};
use vm::os::clock;

use crate::counters::Loss;
use crate::engine::Engine;
use crate::shared::{Lock, Word};

/// The requests that can be under way, or waiting for the recorder, at once.
const MAX_OPEN: usize = 65_536;
/// Requests that are never finished must not chain up for ever.
const MAX_NESTING: u8 = 8;

/// It goes on through forks, so that a request inherited from the parent keeps a number of its own.
static LAST_ID: AtomicU32 = AtomicU32::new(0);

pub struct Request {
    pub id: RequestId,
    pub outer: Option<Arc<Request>>,
    nesting: u8,
    thread: ThreadId,
    pub started: u64,
    finished: Word,
    sampled: Word,
    /// CPU time with GC, GC time, and waiting for the GVL.
    spent: [Word; 3],
    name: Lock<Option<Arc<str>>>,
}

impl Request {
    pub fn new(thread: ThreadId, outer: Option<&Arc<Request>>) -> Self {
        let outer = outer.filter(|outer| outer.nesting < MAX_NESTING).cloned();
        Self {
            id: LAST_ID.fetch_add(1, Relaxed).wrapping_add(1).max(1),
            nesting: outer.as_ref().map_or(0, |outer| outer.nesting + 1),
            outer,
            thread,
            started: clock::monotonic(),
            finished: Word::default(),
            sampled: Word::default(),
            spent: Default::default(),
            name: Lock::default(),
        }
    }

    pub fn name(&self) -> Option<Arc<str>> {
        self.name.lock_briefly()?.clone()
    }

    pub fn rename(&self, name: Option<Arc<str>>) {
        if let Some(mut current) = self.name.lock_briefly() {
            *current = name;
        }
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.finished.get() != 0
    }

    pub fn finish(&self) {
        self.finished.replace_if(0, clock::monotonic());
    }

    #[inline]
    pub fn note_sampled(&self) -> RequestId {
        self.sampled.set(1);
        self.id
    }

    pub fn charge(&self, spent: [u64; 3]) {
        self.spent.iter().zip(spent).for_each(|(total, time)| _ = total.add(time));
    }

    fn summary(&self) -> Option<FinishedRequest> {
        let [cpu, gc_ns, gvl_wait_ns] = self.spent.each_ref().map(Word::get);
        let other_wait_ns = (self.finished.get() - self.started).saturating_sub(cpu + gvl_wait_ns);
        let time = TimeSplit { cpu_ns: cpu.saturating_sub(gc_ns), gc_ns, gvl_wait_ns, other_wait_ns };
        Some(FinishedRequest { id: self.id, name: self.name()?, thread: self.thread, start_ns: self.started, time })
    }
}

/// Requests that have begun since the recorder last looked.
#[derive(Default)]
pub struct Requests(Lock<Vec<Arc<Request>>>);

impl Requests {
    pub fn announce(&self, engine: &Engine, request: &Arc<Request>) {
        match self.0.lock_briefly().filter(|begun| begun.len() < MAX_OPEN) {
            Some(mut begun) => begun.push(request.clone()),
            None => engine.counters.lose(Loss::UntrackedRequest, 1),
        }
    }
}

/// The requests that the recorder knows to be under way.
#[derive(Default)]
pub struct InFlight(HashMap<RequestId, Arc<Request>>);

impl InFlight {
    pub fn get(&self, id: RequestId) -> Option<&Arc<Request>> {
        self.0.get(&id)
    }

    pub fn names(&self) -> impl Iterator<Item = (RequestId, Arc<str>)> {
        self.0.iter().filter_map(|(&id, request)| Some((id, request.name()?)))
    }

    /// Hands over each named request that has finished, and whether any sample has its number.
    pub fn update(&mut self, engine: &Engine, mut finished: impl FnMut(&FinishedRequest, bool)) {
        let mut is_open = |request: &Arc<Request>| {
            if !request.is_finished() {
                // If nobody else has it, nobody will finish it.
                return Arc::strong_count(request) > 1;
            }
            request.summary().inspect(|summary| finished(summary, request.sampled.get() != 0));
            false
        };
        self.0.retain(|_, request| is_open(request));
        let begun = std::mem::take(&mut *engine.requests.0.lock());
        for request in begun.into_iter().filter(is_open) {
            if self.0.len() < MAX_OPEN {
                self.0.insert(request.id, request);
            } else {
                engine.counters.lose(Loss::UntrackedRequest, 1);
            }
        }
    }
}
