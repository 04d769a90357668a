//! Exceptions, where they are raised and by their class. Nothing else of one is read.

use accounting::Occurrences;
use capture::counters::charge;
use capture::{PerThread, Runtime, Thread, Walk};
use concurrency::{Counter, Lock};
use profile::names::{labels, types};
use rb_sys::RUBY_EVENT_RAISE as RAISE;
use recording::Options;
use recording::kind::{Kind, Measure, SampleType, Value, amount};
use recording::record::Event;
use vm::events::{self, Raised};
use vm::os::clock;
use vm::token::{InHook, Outside};

use crate::settings::Settings;
use crate::source::{Figure, Host, Setup, Source};

const SAMPLES_PER_INTERVAL: u64 = 4;

const TYPES: &[SampleType] = &[types::EXCEPTION_SAMPLES];
const LABELS: &[(&str, Value)] = &[(labels::EXCEPTION_TYPE, Value::Text(0))];

static COUNTED: Kind = Kind { measure: Measure::ExactCount(TYPES), labels: LABELS, leaf: None };
static ESTIMATED: Kind = Kind { measure: Measure::EstimatedCount(TYPES), labels: LABELS, leaf: None };

/// The addresses of the last exceptions that a thread has raised, the newest first. They keep nothing alive.
type Recent = [vm::Value; 4];

#[derive(Default)]
pub struct Exceptions {
    occurrences: Lock<Occurrences>,
    raised: Counter,
    recent: PerThread<Lock<Recent>>,
}

impl Exceptions {
    /// Ruby tells of an exception again whenever a `rescue` passes it on. One that is kept and raised from elsewhere
    /// counts each time, but that can be told only with private access.
    fn is_passed_on(&self, runtime: &Runtime, hook: &InHook, thread: &Thread, exception: Raised) -> bool {
        let Some(mut recent) = self.recent.get(thread.index()).and_then(Lock::try_lock) else { return false };
        let was_seen = recent.contains(&exception.address());
        if !was_seen {
            recent.rotate_right(1);
            recent[0] = exception.address();
        }
        // SAFETY: it is the calling thread.
        was_seen
            && runtime
                .private_vm()
                .is_none_or(|vm| unsafe { vm.is_rescuing(hook, vm.running_fiber(hook, thread.pointer())) })
    }

    fn sample(&self, runtime: &Runtime, hook: &InHook, thread: &Thread, exception: Raised, weight: u64) {
        let started = clock::monotonic();
        if let Some(mut walk) = Walk::of(runtime, hook, thread) {
            let class = walk.tables().and_then(|tables| tables.intern_name(|name| exception.class_name(hook, name)));
            let kind = if weight == 1 { &COUNTED } else { &ESTIMATED };
            walk.emit(Event { kind, details: [class.unwrap_or_default().0, 0] }, started, [amount(weight as f64), 0]);
        }
        self.advance(runtime, charge(&runtime.counters().sampling_ns, started));
    }

    fn advance(&self, runtime: &Runtime, now: u64) {
        if let Some(mut occurrences) = self.occurrences.try_lock() {
            occurrences.advance(now, runtime.interval() / SAMPLES_PER_INTERVAL);
        }
    }
}

impl Source for Exceptions {
    const NAME: &'static str = "exception profiling";
    const KINDS: &'static [&'static Kind] = &[&COUNTED, &ESTIMATED];

    fn configure(&self, setup: &Setup) -> bool {
        let is_on = setup.wanting("exception_enabled").is_some();
        if is_on && !setup.is_on {
            *self.occurrences.lock() = Occurrences::new(clock::monotonic());
            (setup.listen)(RAISE);
        }
        if is_on && setup.has_ractors {
            setup
                .runtime
                .process
                .notes
                .add("exceptions are counted only in the main Ractor, which alone runs the hook");
        }
        is_on
    }

    fn plan_recording(&self, settings: &Settings, options: &mut Options) {
        if settings.flag("exception_enabled") {
            options.filter.types.push(types::EXCEPTION_SAMPLES);
            options.calibrated_types.push(types::EXCEPTION_SAMPLES);
        }
    }

    fn thread_added(&self, thread: &Thread) {
        *self.recent.get_or_create(thread.index()).lock() = Recent::default();
    }

    fn on_event(&self, runtime: &Runtime, hook: &InHook, event: &events::Event, host: &impl Host) {
        let (Some(thread), Some(exception)) = (runtime.threads.current(hook), event.raised()) else { return };
        if self.is_passed_on(runtime, hook, thread, exception) {
            return;
        }
        self.raised.bump(1);
        if let Some(weight) = self.occurrences.try_lock().and_then(|mut occurrences| occurrences.count()) {
            self.sample(runtime, hook, thread, exception, weight);
            host.relieve_queue();
        }
    }

    /// A later exception can get the address of one that this collection frees.
    fn mark_objects(&self, runtime: &Runtime, _: &dyn Fn(vm::Value)) {
        let all = runtime.threads.live().filter_map(|thread| self.recent.get(thread.index())?.try_lock());
        all.for_each(|mut recent| *recent = Recent::default());
    }

    fn poll(&self, runtime: &Runtime, _: &Outside, _: std::time::Duration) {
        self.advance(runtime, clock::monotonic());
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::TrueTotal(types::EXCEPTION_SAMPLES, self.raised.get()));
    }
}
