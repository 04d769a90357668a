//! When the heap is searched for what holds the tracked objects and buffers, and what is kept of each search.

use std::sync::Arc;
use std::time::Duration;

use capture::Runtime;
use capture::counters::charge;
use concurrency::{Atomic, Counter, Lock};
use foldhash::HashSet;
use profile::names::labels;
use vm::os::clock;
use vm::retainers::{Finding, Search};
use vm::token::Gvl;

/// A search begins twice its last length before a period ends, and this much more, as the recorder looks each second.
const MARGIN_NS: u64 = 1_500_000_000;
/// Searches take at most one part in this many of the time.
const SPACING: u64 = 10;
const OWNER_UNKNOWN: &str = "(owner unknown)";

#[derive(Clone, Default)]
pub enum Retention {
    #[default]
    Unsearched,
    Garbage,
    Unowned,
    Held {
        holder: Arc<str>,
        path: Arc<str>,
        class: Arc<str>,
    },
}

/// What the searches know of one object or buffer.
#[derive(Default)]
pub struct Trace {
    pub retention: Retention,
    /// Its place among the addresses of the search that is under way.
    place: Option<u32>,
}

impl Retention {
    /// A search knows better than the collector, which has yet to judge the young and seldom judges the old.
    pub fn is_alive(&self, has_survived: bool) -> bool {
        match self {
            Self::Garbage => false,
            Self::Held { .. } => true,
            Self::Unsearched | Self::Unowned => has_survived,
        }
    }

    pub fn labels(&self) -> Vec<(&'static str, Arc<str>)> {
        match self {
            Self::Held { holder, path, .. } => {
                vec![(labels::RETAINER, holder.clone()), (labels::RETAINER_PATH, path.clone())]
            }
            Self::Unowned => vec![(labels::RETAINER, OWNER_UNKNOWN.into())],
            Self::Unsearched | Self::Garbage => Vec::new(),
        }
    }
}

/// Calls the function for each tracked object and buffer, with its address.
pub type EachTrace<'a> = &'a dyn Fn(&mut dyn FnMut(usize, &mut Trace));

#[derive(Default)]
pub struct Retainers {
    pub is_on: Atomic<bool>,
    /// A search is to begin at the next safe point.
    pub is_due: Atomic<bool>,
    search: Lock<Option<Search>>,
    began_at: Atomic<u64>,
    took_ns: Atomic<u64>,
    pub failures: Counter,
    /// How long the last search stopped the application.
    pub pause_ns: Counter,
}

impl Retainers {
    pub fn switch_on(&self, runtime: &Runtime) {
        self.is_on.set(Search::IS_SUPPORTED);
        if !Search::IS_SUPPORTED {
            runtime.process.notes.warn("the search for what holds the heap is off, because that needs Linux");
        }
    }

    pub fn stop(&self) {
        self.is_on.set(false);
        self.is_due.set(false);
        *self.search.lock() = None;
    }

    pub fn plan(&self, period_left: Duration) {
        let (took, since) = (self.took_ns.get(), clock::monotonic() - self.began_at.get());
        let lead = 2 * took + MARGIN_NS;
        if period_left.as_nanos() <= lead.into() && since >= lead.max(SPACING * took) && self.search.lock().is_none() {
            self.is_on.get().then(vm::jobs::clean_stack_for_next);
            self.is_due.set(self.is_on.get());
        }
    }

    /// It gives up a search that is under way.
    pub fn begin(&self, runtime: &Runtime, gvl: &Gvl, each: EachTrace) {
        self.is_due.set(false);
        *self.search.lock() = None;
        self.began_at.set(clock::monotonic());
        vm::gc::while_disabled(gvl, || {
            let (mut search, mut addresses) = (self.search.lock(), Vec::new());
            each(&mut |address, trace| {
                trace.place = Some(addresses.len() as u32);
                addresses.push(address);
            });
            let _ours = runtime.begin_own_allocations();
            // SAFETY: the collector is off, a second Ractor switches the heap off, and no hook samples our own objects.
            match (!addresses.is_empty()).then(|| unsafe { Search::start(gvl, &addresses) }).transpose() {
                Ok(started) => *search = started,
                Err(error) => self.fail(runtime, &format!("it could not begin: {error}")),
            }
        });
        self.pause_ns.set(charge(&runtime.counters().hooks_ns, self.began_at.get()) - self.began_at.get());
    }

    /// Takes in what a search has found, if it has ended. Returns true while one is under way.
    pub fn collect(&self, runtime: &Runtime, each: EachTrace) -> bool {
        let mut search = self.search.lock();
        let Some(ended) = search.take_if(Search::has_ended) else { return search.is_some() };
        self.took_ns.set(ended.duration().unwrap_or_else(|| clock::monotonic() - self.began_at.get()));
        let Some(findings) = ended.findings() else {
            self.fail(runtime, "its process was killed, ran out of time or crashed");
            return false;
        };
        let mut texts = HashSet::<Arc<str>>::default();
        let mut shared = |text: &str| {
            let shared = texts.get(text).cloned().unwrap_or_else(|| text.into());
            texts.insert(shared.clone());
            shared
        };
        let keep = |finding| match finding {
            Finding::Held { holder, path, class } => {
                Retention::Held { holder: shared(holder), path: shared(path), class: shared(class) }
            }
            Finding::Garbage => Retention::Garbage,
            Finding::Unowned => Retention::Unowned,
        };
        let found: Vec<_> = findings.map(keep).collect();
        each(&mut |_, trace| {
            if let Some(retention) = trace.place.take().and_then(|place| found.get(place as usize)) {
                trace.retention = retention.clone();
            }
        });
        false
    }

    fn fail(&self, runtime: &Runtime, why: &str) {
        self.failures.add(1);
        runtime.process.notes.warn(&format!("a search for what holds the heap failed, because {why}"));
    }
}
