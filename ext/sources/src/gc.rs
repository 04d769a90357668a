//! Garbage collection, timed step by step on the CPU clock of the thread that does it.
//!
//! Steps can be far shorter than a walk is worth, so they add up. The one that passes a threshold is sampled for them
//! all, with the stack that set it off.

use capture::counters::charge;
use capture::{PerThread, Runtime, Thread, Walk};
use concurrency::{Atomic, Counter, Reading};
use profile::StackId;
use profile::names::{labels, placeholders, states};
use rb_sys::{RUBY_INTERNAL_EVENT_GC_ENTER as STEP_BEGINS, RUBY_INTERNAL_EVENT_GC_EXIT as STEP_ENDS};
use recording::kind::{Details, Kind, Measure, Value};
use recording::record::Event;
use vm::events;
use vm::gc::{self, GC_CAUSES, GC_REASONS};
use vm::os::clock;
use vm::private::AllocationSwitch;
use vm::token::{Gvl, InHandler, InHook, OnThread};

use crate::source::{Host, Setup, Source};

/// Its details are indices into [`GC_CAUSES`] and [`GC_REASONS`].
static COLLECTING: Kind = Kind {
    measure: Measure::MeasuredTime,
    labels: &[
        (labels::STATE, Value::Fixed(states::HAD_CPU)),
        (labels::EVENT, Value::Fixed(labels::EVENT_GC)),
        (labels::GC_TYPE, Value::Derived(collection_type)),
        (labels::GC_CAUSE, Value::Derived(|[cause, _]| GC_CAUSES[cause as usize].1)),
        (labels::GC_REASON, Value::Derived(|[_, reason]| GC_REASONS[reason as usize].1)),
    ],
    leaf: Some(placeholders::GARBAGE_COLLECTION),
};

fn collection_type([_, reason]: Details) -> &'static str {
    if reason == u32::from(gc::MINOR) { "minor" } else { "major" }
}

/// The steps of one thread.
#[derive(Default)]
struct Steps {
    /// The CPU clock, and the count of collections, at the start of the step that is under way.
    began_at: Reading,
    collections_before: Atomic<u64>,
    unsampled_ns: Counter,
}

impl Steps {
    fn emit(&self, on_thread: &impl OnThread, walk: &mut Walk, now: u64) {
        let collection = gc::latest(on_thread);
        let event = Event { kind: &COLLECTING, details: [collection.cause.into(), collection.reason.into()] };
        walk.emit(event, now, [self.unsampled_ns.take(); 2]);
    }

    fn end(&self, runtime: &Runtime, hook: &InHook, thread: &Thread) {
        let step = self.began_at.take().map_or(0, |began_at| clock::thread_cpu().saturating_sub(began_at));
        runtime.private_vm().inspect(|vm| vm.keep_allocation_fast(hook));
        thread.clock.count_gc(step);
        let began_major = || gc::count(hook) != self.collections_before.get() && gc::is_major(hook);
        if self.unsampled_ns.bump(step) >= runtime.interval() / 2 || (step > 0 && began_major()) {
            let now = clock::monotonic();
            Walk::of(runtime, hook, thread).iter_mut().for_each(|walk| self.emit(hook, walk, now));
            charge(&runtime.counters().sampling_ns, now);
        }
    }
}

#[derive(Default)]
pub struct Gc {
    steps: PerThread<Steps>,
}

impl Gc {
    /// Samples the steps that have not reached the threshold. What set them off is no longer known.
    fn sample_rest(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread) {
        if let Some(steps) = self.steps.get(thread.index()).filter(|steps| steps.unsampled_ns.get() > 0)
            && let Some(mut walk) = Walk::without_frames(runtime, thread, StackId::EMPTY, false)
        {
            steps.emit(gvl, &mut walk, clock::monotonic());
        }
    }
}

impl Source for Gc {
    const NAME: &'static str = "GC profiling";
    const KINDS: &'static [&'static Kind] = &[&COLLECTING];

    /// Every recording gets these samples or none does, because the ticks in a timed collection are left out for all.
    fn configure(&self, setup: &Setup) -> bool {
        if !(setup.first.flag("gc_enabled") && setup.allows::<Self>(setup.against_gc_hooks)) {
            return false;
        }
        if AllocationSwitch::GC_HOOKS_SLOW_ALLOCATION && !setup.is_on {
            setup.runtime.private_vm().and_then(|vm| vm.allocation_switch(setup.gvl));
        }
        (setup.listen)(STEP_BEGINS | STEP_ENDS);
        true
    }

    fn thread_added(&self, thread: &Thread) {
        let steps = self.steps.get_or_create(thread.index());
        steps.began_at.clear();
        steps.unsampled_ns.set(0);
    }

    fn thread_ending(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread) {
        self.sample_rest(runtime, gvl, thread);
    }

    /// Ticks in a collection are left out, and so are those in the hooks themselves: the CPU clock has the step by
    /// then, and the thread's clock may not have been told of it.
    #[inline]
    fn is_timing(&self, handler: &InHandler, thread: &Thread) -> bool {
        gc::is_running(handler) || self.steps.get(thread.index()).is_some_and(|steps| steps.began_at.is_set())
    }

    fn on_event(&self, runtime: &Runtime, hook: &InHook, event: &events::Event, _: &impl Host) {
        let Some(thread) = runtime.threads.current(hook) else { return };
        let Some(steps) = self.steps.get(thread.index()) else { return };
        if event.flag() == STEP_BEGINS {
            steps.collections_before.set(gc::count(hook));
            steps.began_at.set(clock::thread_cpu());
        } else {
            steps.end(runtime, hook, thread);
        }
    }

    fn flush(&self, runtime: &Runtime, gvl: &Gvl) {
        runtime.threads.live().for_each(|thread| self.sample_rest(runtime, gvl, thread));
    }
}
