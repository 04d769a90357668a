//! Leads each thing that happens in one Ractor to its threads' clocks and to the sources. The files beside this one
//! each handle one family of events. None of them names a source.

mod figures;
mod gvl;
mod mallocs;
mod safe_point;
mod scanning;
mod threads;
mod ticks;

use capture::{ProcessState, Ractor, StackReader};
use concurrency::Atomic;
use sources::Sources;

pub use self::figures::Figures;
use self::mallocs::Mallocs;
use crate::environment::{self, AGAINST_HANDLER, RACTORS};
use crate::parts::Parts;
use crate::scan::Scan;
use crate::triggers::{Callbacks, Triggers, fallback_note};

/// `dispatch!(sampler, |source| call)` makes the call for each source that is on. A panic switches that source off.
macro_rules! dispatch {
    ($sampler:expr, |$source:ident| $call:expr) => {{
        let (parts, on) = (&$sampler.parts, $sampler.parts.on());
        sources::each!($sampler.sources, |PLACE, $source| if on.has($crate::parts::Part(PLACE)) {
            parts.contain($crate::parts::Part(PLACE), || $call);
        });
    }};
}
pub(crate) use dispatch;

pub struct Sampler {
    pub parts: Parts,
    pub ractor: Ractor,
    pub sources: Sources,
    pub triggers: Triggers,
    pub mallocs: Mallocs,
    pub collects_endpoints: Atomic<bool>,
    scan: Scan,
}

impl Sampler {
    pub fn new(process: &'static ProcessState, callbacks: &'static Callbacks) -> Self {
        let (parts, sources, mallocs, collects_endpoints, scan) = Default::default();
        Self {
            parts,
            ractor: Ractor::new(process),
            sources,
            triggers: Triggers::new(callbacks),
            mallocs,
            collects_endpoints,
            scan,
        }
    }

    /// Retreats from whatever the application has made unsafe since the last look. Any thread may call it.
    pub fn recheck(&self) {
        let Self { ractor, triggers, .. } = self;
        if ractor.chosen_vm().is_some_and(|vm| environment::has_ractors() || !vm.has_single_ractor()) {
            environment::note_ractors();
            ractor.reader.set(StackReader::Public);
            ractor.process.notes.warn(&fallback_note(RACTORS));
            triggers.fall_back(ractor, RACTORS);
        }
        if environment::has_ractors() {
            ractor.process.has_unseen_threads.set(true);
        }
        AGAINST_HANDLER.get().inspect(|note| triggers.leave_handler(ractor, note));
        triggers.claim_signal(ractor);
    }

    /// The notes of this run, with those on any failures.
    pub fn notes(&self) -> Vec<String> {
        self.parts.report_failures(&self.ractor.process.notes);
        self.ractor.process.notes.all()
    }
}
