//! Leads each thing that happens in Ruby to the threads' clocks and to the sources. The files beside this one
//! each handle one family of events. None of them names a source.

mod figures;
mod gvl;
mod mallocs;
mod safe_point;
mod scanning;
mod stalls;
mod threads;
mod ticks;

use capture::{ProcessState, Runtime, StackReader};
use concurrency::Atomic;
use sources::Sources;

pub use self::figures::Figures;
use self::mallocs::Mallocs;
use crate::environment::{self, AGAINST_HANDLER};
use crate::errands::Errands;
use crate::fiber_watch::FiberWatch;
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
    pub runtime: Runtime,
    pub sources: Sources,
    pub triggers: Triggers,
    pub mallocs: Mallocs,
    pub fiber_watch: FiberWatch,
    pub collects_endpoints: Atomic<bool>,
    pub errands: Errands,
    scan: Scan,
}

impl Sampler {
    pub fn new(process: &'static ProcessState, callbacks: &'static Callbacks) -> Self {
        let (parts, sources, mallocs, fiber_watch, collects_endpoints, errands, scan) = Default::default();
        Self {
            parts,
            runtime: Runtime::new(process),
            sources,
            triggers: Triggers::new(callbacks),
            mallocs,
            fiber_watch,
            collects_endpoints,
            errands,
            scan,
        }
    }

    /// Retreats from whatever the application has made unsafe since the last look. Any thread may call it.
    pub fn recheck(&self) {
        let Self { runtime, triggers, .. } = self;
        AGAINST_HANDLER.get().inspect(|note| triggers.leave_handler(runtime, note));
        triggers.claim_signal(runtime);
        if runtime.chosen_vm().is_some_and(|vm| !vm.has_single_ractor()) {
            environment::note_ractors();
        }
        if !environment::has_ractors() {
            return;
        }
        runtime
            .follows_ractors
            .set(runtime.chosen_vm().is_some_and(|vm| vm.can_follow_ractors) && triggers.uses_timers());
        if runtime.follows_ractors.get() {
            return;
        }
        if runtime.chosen_vm().is_some() {
            runtime.reader.set(StackReader::Public);
            runtime.process.notes.warn(&fallback_note(&environment::against_ractors()));
            triggers.fall_back(runtime, &environment::against_ractors());
        }
        runtime
            .threads
            .live()
            .filter(|thread| !thread.is_in_main_ractor())
            .for_each(|thread| self.remove_thread(thread));
        runtime.process.has_unseen_threads.set(true);
    }

    /// The notes of this run, with those on any failures.
    pub fn notes(&self) -> Vec<String> {
        self.parts.report_failures(&self.runtime.process.notes);
        self.runtime.process.notes.all()
    }
}
