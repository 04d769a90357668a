//! Allocations, from Ruby's hook for new objects. In a busy program each tick turns the hook on for a short window,
//! and [`Pace`] decides which of the objects in it are sampled. The bytes are those of the objects' slots, and of
//! the buffers that Ruby takes from `malloc`.

use accounting::allocation_pace::{Opening, Pace, Progress, RunningThread, Verdict, Weight};
use capture::counters::charge;
use capture::{PerThread, Runtime, SampledBlocks, SystemClocks, Thread, ThreadHandle, Walk};
use concurrency::{Atomic, Counter, Lock, Reading};
use profile::names::{labels, types};
use rb_sys::RUBY_INTERNAL_EVENT_NEWOBJ as NEW_OBJECT;
use recording::Options;
use recording::kind::{Kind, Measure, SampleType, Value, amount};
use recording::record::Event;
use vm::malloc::Domain;
use vm::object::NewObject;
use vm::os::clock;
use vm::private::AllocationSwitch;
use vm::token::{Alive, Gvl, InHook, OnThread};
use vm::{buffers, events, gc};

use crate::settings::Settings;
use crate::source::{Figure, Host, MallocUse, SampledObject, Setup, Source};

/// While somebody else keeps the hook on between our windows, it looks again after this many objects.
const RECHECK_EVERY: u64 = 4096;

const ALWAYS_ON: &str =
    "the allocation hook is always on, which slows each allocation: it can be switched only with private VM access";

const TRANSIENT: &str = "allocated bytes lack the buffers of up to 32 kB that arrays, hashes and objects are born with, \
                         which Ruby takes from an arena of its own before 3.3";

const TYPES: &[SampleType] = &[types::ALLOC_SAMPLES, types::ALLOC_SIZE, types::ALLOC_SAMPLES_UNSCALED];
const LABELS: &[(&str, Value)] = &[(labels::ALLOCATION_CLASS, Value::Text(0)), (labels::VM_TYPE, Value::Text(1))];

static ESTIMATED: Kind = Kind { measure: Measure::EstimatedCount(TYPES), labels: LABELS, leaf: None };
static SAMPLED: Kind = Kind { measure: Measure::Count(TYPES), labels: LABELS, leaf: None };
static COUNTED: Kind = Kind { measure: Measure::ExactCount(TYPES), labels: LABELS, leaf: None };
static BUFFER: Kind = Kind {
    measure: Measure::Count(&[types::ALLOC_SIZE]),
    labels: &[(labels::ALLOCATION_CLASS, Value::Fixed(labels::BUFFER))],
    leaf: None,
};

/// Which objects become samples.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Selection {
    #[default]
    None,
    Some,
    All,
}

/// The tick whose window the hook has yet to see. The signal handler writes it, so it has no lock.
#[derive(Default)]
struct LastTick {
    at: Reading,
    weight: Atomic<u64>,
    thread: Atomic<Option<ThreadHandle>>,
    thread_cpu: Atomic<u64>,
}

#[derive(Default)]
pub struct Allocations {
    /// The objects until the hook next does more than count, and what that number was last set to.
    countdown: Counter,
    step: Atomic<u64>,
    selection: Atomic<Selection>,
    /// The means to turn the hook on and off, where the VM has it.
    switch: Atomic<Option<&'static AllocationSwitch>>,
    is_windowed: Atomic<bool>,
    last_tick: LastTick,
    /// The thread has waited, and the hook has been turned on for its next object.
    has_waited: PerThread<Atomic<bool>>,
    sees_buffers: Atomic<bool>,
    /// What safe points have taken since that tick, and the hook has yet to leave out of the window.
    safe_points_ns: Counter,
    /// The sum of the weights of all ticks. The pace is set by the objects for each such nanosecond.
    busy_ns: Counter,
    /// Ruby's count of objects when it was last read. The recorder cannot read that itself.
    allocated: Atomic<u64>,
    samples: Counter,
    pace: Lock<Pace>,
}

fn running_thread(thread: &Thread) -> RunningThread {
    RunningThread { key: thread.handle().map_or(0, ThreadHandle::number), native: thread.clock.native_thread() }
}

/// The nanoseconds for each object in the quickest of a few batches.
fn time_allocation(gvl: &Gvl) -> f64 {
    const OBJECTS: usize = 100;
    let time = |_| {
        let started = clock::monotonic();
        events::allocate_objects(gvl, OBJECTS);
        clock::monotonic() - started
    };
    (0..8).map(time).min().unwrap_or(0) as f64 / OBJECTS as f64
}

impl Allocations {
    fn progress(&self, on_thread: &impl OnThread) -> Progress {
        self.allocated.set(gc::allocated_objects(on_thread));
        Progress { now: clock::monotonic(), ticked_ns: self.busy_ns.get(), allocated: self.allocated.get() }
    }

    #[inline]
    fn count_down_from(&self, step: u64) {
        self.step.set(step);
        self.countdown.set(step);
    }

    /// Adds the hook afresh, and measures what it costs if it is to be paced.
    fn start(&self, setup: &Setup, selection: Selection) {
        let &Setup { runtime, gvl, overhead_target, listen, prepare_uneven_ticks, .. } = setup;
        self.stop();
        listen(0);
        let (vm, is_paced) = (runtime.private_vm(), selection == Selection::Some);
        self.switch.set(vm.filter(|_| is_paced).and_then(|vm| vm.allocation_switch(gvl)));
        if is_paced && self.switch.get().is_none() {
            runtime.process.notes.add(ALWAYS_ON);
        }
        vm.inspect(|vm| vm.keep_allocation_fast(gvl));
        let without_hook = is_paced.then(|| time_allocation(gvl));
        listen(NEW_OBJECT);
        let cost = without_hook.map_or(0.0, |without_hook| (time_allocation(gvl) - without_hook).clamp(10.0, 300.0));
        let budget = self.switch.get().map(|_| Self::SHARE_OF_OVERHEAD * overhead_target);
        *self.pace.lock() = Pace::new(budget, cost, self.progress(gvl), runtime.interval());
        self.last_tick.at.clear();
        self.count_down_from(1);
        self.selection.set(selection);
        self.switch.get().inspect(|_| prepare_uneven_ticks());
    }

    fn take_opening(&self, runtime: &Runtime) -> Option<Opening> {
        let LastTick { at, weight, thread, thread_cpu } = &self.last_tick;
        let (at, thread) = (at.take()?, running_thread(runtime.threads.get(thread.get()?)?));
        Some(Opening { at, weight: weight.get(), thread, thread_cpu: thread_cpu.get() })
    }

    /// Lets the pace judge an object, and turns the hook off if its window has closed. `sample` takes a sample of that
    /// weight, and returns how long that took.
    fn judge(
        &self,
        runtime: &Runtime,
        hook: &InHook,
        thread: &Thread,
        sample: impl FnOnce(Weight) -> u64,
    ) -> Option<()> {
        let mut pace = self.pace.try_lock()?;
        let opening = self.take_opening(runtime);
        let follows_wait = self.has_waited.get(thread.index()).is_some_and(|flag| flag.get() && flag.replace(false));
        if opening.is_some() || follows_wait {
            pace.look(self.progress(hook), running_thread(thread), follows_wait);
        }
        match opening {
            Some(opening) => pace.open(opening, self.safe_points_ns.take(), &SystemClocks),
            None => pace.note_lost_time(self.safe_points_ns.take()),
        }
        let objects = self.step.get();
        runtime.counters().hooks_ns.bump(pace.cost_of(objects));
        let verdict = pace.judge(objects, running_thread(thread), &SystemClocks);
        if let Verdict::Sample(weight) = verdict {
            pace.note_sample(sample(weight));
        }
        if !matches!(verdict, Verdict::Pass) {
            pace.adapt(self.progress(hook), runtime.interval());
        }
        self.is_windowed.set(pace.is_windowed());
        let is_idle = matches!(verdict, Verdict::Closed) && pace.is_windowed();
        let kept_on_by_others = is_idle && !self.switch.get()?.turn_off(hook);
        self.count_down_from(if kept_on_by_others { RECHECK_EVERY } else { pace.next_step() });
        Some(())
    }

    /// `weight` is `None` when every object is counted.
    fn emit(
        &self,
        walk: &mut Walk,
        hook: &InHook,
        object: NewObject,
        weight: Option<Weight>,
        now: u64,
    ) -> SampledObject {
        let names = walk.tables().and_then(|tables| {
            tables.dictionary.make_room();
            let class = tables.intern_name(|name| object.class_name(hook, name))?;
            Some((class, tables.dictionary.string(object.vm_type().as_bytes())?))
        });
        let ((class, vm_type), is_exact) = (names.unwrap_or_default(), weight.is_none());
        let weight = weight.unwrap_or(Weight { objects: 1.0, needs_scaling: false });
        let kind = match weight {
            Weight { needs_scaling: true, .. } => &ESTIMATED,
            Weight { objects: 1.0, .. } => &COUNTED,
            _ => &SAMPLED,
        };
        let sampled = SampledObject { object, class, weight, is_exact, at: now };
        let event = Event { kind, details: [class.0, vm_type.0] };
        walk.emit(event, now, [amount(weight.objects), amount(sampled.bytes(hook))]);
        self.samples.bump(1);
        sampled
    }

    fn watch_buffers(&self, setup: &Setup, is_exact: bool) {
        let notes = &setup.runtime.process.notes;
        let outcome = (setup.watch_malloc)(Domain::Ruby, MallocUse { is_exact, follows_blocks: false });
        self.sees_buffers.set(outcome.is_ok());
        match outcome {
            Err(why) => notes.warn(&format!(
                "allocated bytes are off, and the live heap misses rare large objects and growing ones, because {why}"
            )),
            Ok(()) if buffers::HAS_TRANSIENT_HEAP => _ = notes.add(TRANSIENT),
            Ok(()) => {}
        }
    }
}

impl Source for Allocations {
    const NAME: &'static str = "allocation profiling";
    const KINDS: &'static [&'static Kind] = &[&ESTIMATED, &SAMPLED, &COUNTED, &BUFFER];
    const SHARE_OF_OVERHEAD: f64 = 0.3;

    fn configure(&self, setup: &Setup) -> bool {
        let is_on =
            setup.wanting("allocation_enabled").is_some() && setup.allows::<Self>(setup.against_allocation_hook);
        let selection = if setup.wanting("allocation_exact").is_some() { Selection::All } else { Selection::Some };
        if is_on && selection != self.selection.get() {
            self.start(setup, selection);
        }
        if is_on {
            self.watch_buffers(setup, selection == Selection::All);
        }
        is_on
    }

    fn stop(&self) {
        self.selection.set(Selection::None);
        self.is_windowed.set(false);
    }

    fn plan_recording(&self, settings: &Settings, options: &mut Options) {
        if settings.flag("allocation_enabled") {
            options.filter.types.extend([types::ALLOC_SAMPLES, types::ALLOC_SAMPLES_UNSCALED]);
            options.filter.types.extend(self.sees_buffers.get().then_some(types::ALLOC_SIZE));
            options.calibrated_types.extend((!settings.flag("allocation_exact")).then_some(types::ALLOC_SAMPLES));
        }
    }

    fn thread_added(&self, thread: &Thread) {
        self.has_waited.get_or_create(thread.index()).set(true);
    }

    /// Opens a window.
    #[inline]
    fn tick_ended(&self, alive: &impl Alive, thread: Option<&Thread>, weight: u64, now: u64) {
        self.busy_ns.add(weight);
        if let (true, Some(switch), Some(thread)) = (self.is_windowed.get(), self.switch.get(), thread) {
            self.last_tick.weight.set(weight);
            self.last_tick.thread.set(thread.handle());
            self.last_tick.thread_cpu.set(clock::cpu_of(thread.clock.native_thread()));
            self.safe_points_ns.set(0);
            self.last_tick.at.set(now);
            self.count_down_from(1);
            switch.turn_on(alive);
        }
    }

    #[inline]
    fn needs_uneven_ticks(&self) -> bool {
        self.is_windowed.get()
    }

    /// Has the pace judge the next object, so that it can leave the hook on, or shorten a stride that is left from a
    /// rush.
    #[inline]
    fn after_wait(&self, alive: &impl Alive, thread: &Thread) {
        if self.selection.get() == Selection::Some {
            self.has_waited.get(thread.index()).inspect(|flag| flag.set(true));
            self.step.set(self.step.get().saturating_sub(self.countdown.get()) + 1);
            self.countdown.set(1);
            self.switch.get().inspect(|switch| switch.turn_on(alive));
        }
    }

    fn safe_point_ended(&self, took: u64) {
        self.safe_points_ns.add(took);
    }

    #[inline]
    fn skips_event(&self) -> bool {
        let left = self.countdown.get();
        (left > 1).then(|| self.countdown.set(left - 1)).is_some()
    }

    fn on_event(&self, runtime: &Runtime, hook: &InHook, event: &events::Event, host: &impl Host) {
        let own_thread = || runtime.threads.current(hook).filter(|_| !runtime.is_allocating_its_own());
        let sample = |thread, weight, cost: &Counter| {
            let started = clock::monotonic();
            if let (Some(object), Some(mut walk)) = (event.new_object(), Walk::of(runtime, hook, thread)) {
                let sampled = self.emit(&mut walk, hook, object, weight, started);
                host.share(hook, thread, &mut walk, &sampled);
            }
            charge(cost, started) - started
        };
        match self.selection.get() {
            Selection::None => {}
            Selection::Some => {
                let Some(thread) = own_thread() else { return };
                self.judge(runtime, hook, thread, |weight| {
                    sample(thread, Some(weight), &runtime.counters().sampling_ns)
                });
            }
            Selection::All => {
                let Some(thread) = own_thread() else { return };
                sample(thread, None, &runtime.counters().hooks_ns);
                host.relieve_queue();
            }
        }
    }

    fn blocks_sampled(&self, _: &Runtime, _: Option<&Thread>, walk: &mut Walk, sampled: SampledBlocks) {
        if sampled.domain == Domain::Ruby {
            sampled.emit(walk, &BUFFER);
        }
    }

    fn flush(&self, _: &Runtime, gvl: &Gvl) {
        self.allocated.set(gc::allocated_objects(gvl));
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::Stat("allocation_samples", self.samples.get()));
        add(Figure::TrueTotal(types::ALLOC_SAMPLES, self.allocated.get()));
    }
}
