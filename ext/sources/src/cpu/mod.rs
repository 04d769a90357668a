//! CPU time. A tick of a thread's timer, or of the ticker, leaves time on the thread's clock, and the next walk of its
//! stack takes that.

mod absences;

use accounting::thread_clock::Running;
use capture::lab::{self, Switch};
use capture::{CanWalk, Runtime, SystemClocks, Thread, Walk};
use concurrency::{Atomic, Counter};
use profile::StackId;
use profile::dictionary::Marks;
use profile::names::{labels, placeholders, states};
use recording::Closing;
use recording::kind::{Kind, Measure, Value};
use recording::record::{Event, Origin, Record};
use vm::os::clock;
use vm::token::{Gvl, InHandler, InHook};
use vm::{gc, gvl_events};

use self::absences::{Absences, MISSED_BY_CHANCE, UNEXPLAINED, WAITING_FOR_CPU};
use crate::source::{Figure, SampledObject, Source, Tick};

const HAD_CPU: (&str, Value) = (labels::STATE, Value::Fixed(states::HAD_CPU));

static RUNNING: Kind = Kind { measure: Measure::SampledTime, labels: &[HAD_CPU], leaf: None };

/// A tick in a garbage collection that no source is timing. No stack can be read then.
static COLLECTING: Kind = Kind {
    measure: Measure::MeasuredTime,
    labels: &[HAD_CPU, (labels::EVENT, Value::Fixed(labels::EVENT_GC))],
    leaf: Some(placeholders::GARBAGE_COLLECTION),
};

#[derive(Default)]
pub struct Cpu {
    /// The time of threads that ended before the ticker saw them. It goes to the next young thread, which most likely
    /// runs the same code.
    orphaned_ns: Counter,
    /// Some thread has burned CPU time without the GVL since the last safe point.
    burned_without_gvl: Atomic<bool>,
    absences: Absences,
    samples: Counter,
    shared_walks: Counter,
}

impl Cpu {
    /// Gives the thread's pending time to a walk of its own stack. False if there was none.
    #[inline]
    fn take_pending(&self, runtime: &Runtime, thread: &Thread, walk: &mut Walk) -> bool {
        let Some(running) = thread.clock.take_cpu(&self.orphaned_ns, runtime.rules(thread), &SystemClocks) else {
            return false;
        };
        let Running { end, cpu, absence } = running;
        absence.inspect(|&absence| self.absences.add(runtime, thread, walk, absence, end.saturating_sub(cpu)));
        walk.emit_cpu(thread, true, Event::plain(&RUNNING), end, [cpu; 2]);
        self.samples.add(1);
        true
    }
}

impl Source for Cpu {
    const NAME: &'static str = "CPU profiling";
    const KINDS: &'static [&'static Kind] = &[&RUNNING, &WAITING_FOR_CPU, &MISSED_BY_CHANCE, &UNEXPLAINED, &COLLECTING];

    fn stop(&self) {
        self.absences.stop();
    }

    #[inline]
    fn timer_fired(&self, runtime: &Runtime, handler: &InHandler, thread: &Thread, tick: Tick) {
        assert!(!lab::is(Switch::PanicOnTick), "a planted fault");
        if !tick.has_gvl {
            thread.clock.add_cpu_without_gvl(tick.weight);
            self.burned_without_gvl.set(true);
        } else if gc::is_running(handler)
            && let Some(mut walk) = Walk::without_frames(runtime, thread, StackId::EMPTY, true)
        {
            thread.clock.count_sampled(tick.weight);
            walk.emit(Event::plain(&COLLECTING), tick.now, [tick.weight; 2]);
        } else {
            thread.clock.add_cpu(tick.weight);
        }
    }

    #[inline]
    fn can_walk(&self, runtime: &Runtime, token: &impl CanWalk, thread: &Thread) {
        if thread.clock.has_cpu_to_sample()
            && let Some(mut walk) = Walk::of(runtime, token, thread)
        {
            self.take_pending(runtime, thread, &mut walk);
        }
    }

    /// With GVL events, time without the GVL is sampled with the wait that it was burned in. Ruby 3.1 has none.
    fn safe_point(&self, runtime: &Runtime, gvl: &Gvl, _: &Thread) {
        if gvl_events::SUPPORTED || !self.burned_without_gvl.replace(false) {
            return;
        }
        for thread in runtime.threads.live().filter(|thread| thread.clock.has_cpu_without_gvl()) {
            if let Some(mut walk) = Walk::of(runtime, gvl, thread) {
                let cpu = thread.clock.take_cpu_without_gvl().cpu;
                walk.emit_cpu(thread, false, Event::plain(&RUNNING), clock::monotonic(), [cpu; 2]);
                self.samples.add(1);
            }
        }
    }

    fn thread_ending(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread) {
        self.orphaned_ns.add(thread.clock.take_orphaned_cpu(runtime.rules(thread), &SystemClocks));
        self.can_walk(runtime, gvl, thread);
        self.absences.explain(runtime);
    }

    fn follow_up(&self, runtime: &Runtime) {
        self.absences.explain(runtime);
    }

    fn flush(&self, runtime: &Runtime, _: &Gvl) {
        self.absences.explain(runtime);
    }

    /// One walk serves both samples. At safe points this is also how a C method that allocates gets its own time.
    fn object_sampled(&self, runtime: &Runtime, _: &InHook, thread: &Thread, walk: &mut Walk, _: &SampledObject) {
        if !lab::is(Switch::NoSharedWalk) && self.take_pending(runtime, thread, walk) {
            self.shared_walks.bump(1);
        }
    }

    /// A Ractor is not sampled in the fallback, nor until it first waits if it is older than the profiler. In the fallback
    /// under M:N scheduling, nor is time without the GVL. What the process has burned beyond the samples stands for them.
    fn period_ending(&self, runtime: &Runtime, closing: &mut Closing) {
        let (rest, end_ns) = (closing.unexplained_cpu_ns, closing.now);
        if runtime.process.has_unseen_threads.get() && rest > runtime.interval() {
            let origin = Origin { stack: StackId::UNATTRIBUTED, ..Origin::default() };
            closing.add_unsampled_time(Record { origin, event: Event::plain(&RUNNING), end_ns, values: [rest, 0] });
        }
    }

    fn mark_ids(&self, _: &Runtime, marks: &mut Marks) {
        self.absences.mark_ids(marks);
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::Stat("cpu_samples", self.samples.get()));
        add(Figure::Stat("shared_walks", self.shared_walks.get()));
    }
}
