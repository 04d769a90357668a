//! A request or a job. Its samples carry its number, and get its name only when their period ends, so that those
//! from before routing get it too.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use accounting::thread_clock::Totals;
use concurrency::{Atomic, Counter, Lock, Reading};
use profile::metadata::TimeSplit;
use recording::record::{RequestId, ThreadId};
use recording::{FinishedRequest, UnfinishedRequest};
use vm::os::clock;

use super::text::Text;

/// Requests that are never finished must not chain up for ever.
const MAX_NESTING: u8 = 8;

/// It goes on through forks, so that a request inherited from the parent keeps a number of its own.
static LAST_ID: AtomicU32 = AtomicU32::new(0);

pub struct Request {
    pub id: RequestId,
    /// The request that was under way in the fiber when this one began.
    pub outer: Option<Arc<Request>>,
    nesting: u8,
    thread: ThreadId,
    started_at: u64,
    finished_at: Reading,
    is_sampled: Atomic<bool>,
    /// What its threads have spent on it. The CPU time includes that of GC.
    cpu_ns: Counter,
    gc_ns: Counter,
    gvl_wait_ns: Counter,
    name: Lock<Text>,
    /// The application's own ID for it.
    given_id: Lock<Text>,
}

impl Request {
    #[inline]
    pub fn new(thread: ThreadId, outer: Option<&Arc<Request>>, name: Text, now: u64) -> Self {
        let outer = outer.filter(|outer| outer.nesting < MAX_NESTING).cloned();
        Self {
            id: LAST_ID.fetch_add(1, Relaxed).wrapping_add(1).max(1),
            nesting: outer.as_ref().map_or(0, |outer| outer.nesting + 1),
            outer,
            thread,
            started_at: now,
            finished_at: Reading::default(),
            is_sampled: Atomic::default(),
            cpu_ns: Counter::default(),
            gc_ns: Counter::default(),
            gvl_wait_ns: Counter::default(),
            name: Lock::new(name),
            given_id: Lock::default(),
        }
    }

    pub fn name(&self) -> Option<Arc<str>> {
        self.name.lock_briefly()?.shared()
    }

    /// By the monotonic clock.
    pub fn started_at(&self) -> u64 {
        self.started_at
    }

    #[inline]
    pub fn rename(&self, name: Text) {
        if let Some(mut current) = self.name.lock_briefly() {
            *current = name;
        }
    }

    /// The first ID stays.
    #[inline]
    pub fn identify(&self, id: Text) {
        if let Some(mut current) = self.given_id.lock_briefly().filter(|current| current.is_empty()) {
            *current = id;
        }
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.finished_at.is_set()
    }

    #[inline]
    pub fn finish(&self) {
        self.finished_at.set_if_absent(clock::monotonic());
    }

    /// Notes that a sample has its number, and returns that.
    #[inline]
    pub(crate) fn note_sampled(&self) -> RequestId {
        self.is_sampled.set(true);
        self.id
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.is_sampled.get()
    }

    pub(crate) fn charge(&self, spent: Totals) {
        self.cpu_ns.add(spent.cpu);
        self.gc_ns.add(spent.gc);
        self.gvl_wait_ns.add(spent.gvl_wait);
    }

    pub(crate) fn as_unfinished(&self) -> UnfinishedRequest {
        UnfinishedRequest { id: self.id, name: self.name(), start_ns: self.started_at }
    }

    /// `None` if it has not finished, or has no name.
    pub(crate) fn as_finished(&self) -> Option<FinishedRequest> {
        let (cpu, gc_ns) = (self.cpu_ns.get(), self.gc_ns.get());
        // A thread can burn CPU time while it waits for the GVL, and that must not make the request longer than it was.
        let waited = (self.finished_at.get()? - self.started_at).saturating_sub(cpu);
        let gvl_wait_ns = self.gvl_wait_ns.get().min(waited);
        let other_wait_ns = waited - gvl_wait_ns;
        let time = TimeSplit { cpu_ns: cpu.saturating_sub(gc_ns), gc_ns, gvl_wait_ns, other_wait_ns };
        let (name, given_id) = (self.name()?, self.given_id.lock_briefly().and_then(|id| id.shared()));
        Some(FinishedRequest { id: self.id, name, given_id, thread: self.thread, start_ns: self.started_at, time })
    }
}
