//! The live heap: the sampled objects that are still alive when a period ends. It takes no samples of its own, but
//! follows the objects that are sampled as they are allocated.

mod table;

use capture::counters::charge;
use capture::{PendingStack, Ractor, Thread, Walk};
use concurrency::{Counter, Lock};
use profile::StackId;
use profile::dictionary::Marks;
use profile::names::{labels, types};
use rb_sys::RUBY_INTERNAL_EVENT_GC_END_MARK as MARKING_ENDED;
use recording::kind::{Kind, Measure, Value};
use recording::record::Event;
use recording::{Closing, Estimate, Options};
use vm::events;
use vm::gc::{self, HeapInspector};
use vm::os::clock;
use vm::token::{Gvl, InHook};

use self::table::{Entry, Table};
use crate::settings::Settings;
use crate::source::{Figure, Host, SampledObject, Setup, Source};

/// Its details are the name of the object's class, and its age in collections.
static LIVE: Kind = Kind {
    measure: Measure::Count(&[types::HEAP_LIVE_SAMPLES, types::HEAP_LIVE_SIZE]),
    labels: &[(labels::ALLOCATION_CLASS, Value::Text(0)), (labels::GC_GEN_AGE, Value::Number(1))],
    leaf: None,
};

#[derive(Default)]
pub struct Heap {
    /// It is absent while the source is off.
    table: Lock<Option<Table>>,
    /// The objects that were forgotten because a collection went by unseen.
    forgotten: Counter,
}

impl Heap {
    fn with_table<T>(&self, work: impl FnOnce(&mut Table) -> T) -> Option<T> {
        self.table.lock().as_mut().map(work)
    }
}

impl Source for Heap {
    const NAME: &'static str = "heap profiling";
    const KINDS: &'static [&'static Kind] = &[&LIVE];

    /// Ruby's settings turn the heap on only together with allocations, and the user is told once if those cannot be.
    fn configure(&self, setup: &Setup) -> bool {
        let wanting = setup.wanting("heap_enabled").filter(|_| setup.against_allocation_hook.is_none());
        let Some(settings) = wanting else { return false };
        if self.table.lock().is_none() {
            let Some(inspector) = HeapInspector::find(setup.gvl) else {
                return setup.allows::<Self>(Some("this Ruby does not say which objects are marked"));
            };
            let (measures_sizes, sample_rate) =
                (settings.flag("heap_size_enabled"), settings.number("heap_sample_rate"));
            *self.table.lock() = Some(Table::new(setup.gvl, inspector, measures_sizes, sample_rate));
        }
        (setup.listen)(MARKING_ENDED);
        true
    }

    fn stop(&self) {
        *self.table.lock() = None;
    }

    fn plan_recording(&self, settings: &Settings, options: &mut Options) {
        if settings.flag("heap_enabled") {
            options.filter.types.push(types::HEAP_LIVE_SAMPLES);
            options.filter.types.extend(settings.flag("heap_size_enabled").then_some(types::HEAP_LIVE_SIZE));
        }
    }

    fn object_sampled(&self, _: &Ractor, hook: &InHook, thread: &Thread, walk: &mut Walk, sampled: &SampledObject) {
        if !sampled.object.is_internal() {
            let entry = Entry::new(sampled, walk, thread.request(), gc::count(hook));
            self.with_table(|table| table.add(entry));
        }
    }

    fn stack_named(&self, pending: PendingStack, stack: StackId) {
        self.with_table(|table| table.set_stack(pending, stack));
    }

    fn on_event(&self, ractor: &Ractor, hook: &InHook, _: &events::Event, _: &impl Host) {
        let started = clock::monotonic();
        self.with_table(|table| self.forgotten.add(table.drop_unmarked(hook)));
        charge(&ractor.counters().hooks_ns, started);
    }

    fn objects_moved(&self, hook: &InHook, new_address: &dyn Fn(vm::Value) -> vm::Value) {
        self.with_table(|table| self.forgotten.add(table.follow_objects(hook, new_address)));
    }

    fn flush(&self, _: &Ractor, gvl: &Gvl) {
        self.with_table(|table| table.measure_all(gvl));
    }

    /// The objects that were allocated in this period get the scale of its allocations. They keep it for good if the
    /// recording goes on.
    fn period_ending(&self, _: &Ractor, closing: &mut Closing) {
        let mut table = self.table.lock();
        let Some(table) = table.as_mut().filter(|_| closing.has(types::HEAP_LIVE_SAMPLES)) else { return };
        let (scale, collections) = (closing.scale_of(types::ALLOC_SAMPLES), table.collections());
        for entry in table.entries() {
            let weight = entry.weight * if entry.is_scaled { 1.0 } else { scale };
            if closing.is_continuous {
                (entry.weight, entry.is_scaled) = (weight, true);
            }
            let request = entry.request.as_ref();
            if entry.has_survived && closing.covers(entry.thread, request.map_or(0, |request| request.id)) {
                let age = collections.saturating_sub(entry.born).max(1) as u32;
                closing.add_estimate(Estimate {
                    stack: entry.stack,
                    event: Event { kind: &LIVE, details: [entry.class.0, age] },
                    endpoint: request.and_then(|request| request.name()),
                    values: [weight, weight * entry.bytes as f64],
                });
            }
        }
    }

    fn mark_ids(&self, marks: &mut Marks) {
        for entry in self.table.lock().iter_mut().flat_map(Table::entries) {
            marks.stack(entry.stack);
            marks.string(entry.class);
        }
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::Stat("tracked_objects", self.with_table(|table| table.len() as u64).unwrap_or(0)));
        add(Figure::Dropped("heap_untracked", self.forgotten.get()));
    }
}
