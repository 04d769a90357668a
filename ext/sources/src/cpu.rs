//! CPU time. A tick of a thread's timer, or of the ticker, leaves time on the thread's clock, and the next walk of its
//! stack takes that.

use capture::lab::{self, Switch};
use capture::{CanWalk, Ractor, SystemClocks, Thread, Walk};
use concurrency::{Atomic, Counter};
use profile::StackId;
use profile::names::{labels, placeholders, states};
use recording::Closing;
use recording::kind::{Kind, Measure, Value};
use recording::record::{Event, Origin, Record};
use vm::os::clock;
use vm::token::{Gvl, InHandler, InHook};
use vm::{gc, gvl_events};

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
    samples: Counter,
    shared_walks: Counter,
}

impl Cpu {
    /// Gives the thread's pending time to a walk of its own stack. False if there was none.
    #[inline]
    fn take_pending(&self, ractor: &Ractor, thread: &Thread, walk: &mut Walk) -> bool {
        let Some(running) = thread.clock.take_cpu(&self.orphaned_ns, ractor.rules(), &SystemClocks) else {
            return false;
        };
        walk.emit(Event::plain(&RUNNING), running.end, [running.cpu, running.wall]);
        self.samples.add(1);
        true
    }
}

impl Source for Cpu {
    const NAME: &'static str = "CPU profiling";
    const KINDS: &'static [&'static Kind] = &[&RUNNING, &COLLECTING];

    #[inline]
    fn timer_fired(&self, ractor: &Ractor, handler: &InHandler, thread: &Thread, tick: Tick) {
        if !tick.has_gvl {
            thread.clock.add_cpu_without_gvl(tick.weight);
            self.burned_without_gvl.set(true);
        } else if gc::is_running(handler)
            && let Some(mut walk) = Walk::without_frames(ractor, thread, StackId::EMPTY, true)
        {
            thread.clock.count_sampled_tick(tick.weight);
            walk.emit(Event::plain(&COLLECTING), tick.now, [tick.weight; 2]);
        } else {
            thread.clock.add_cpu(tick.weight);
        }
    }

    #[inline]
    fn can_walk(&self, ractor: &Ractor, token: &impl CanWalk, thread: &Thread) {
        if thread.clock.has_cpu_to_sample()
            && let Some(mut walk) = Walk::of(ractor, token, thread)
        {
            self.take_pending(ractor, thread, &mut walk);
        }
    }

    /// With GVL events, time without the GVL is sampled with the wait that it was burned in. Ruby 3.1 has none.
    fn safe_point(&self, ractor: &Ractor, gvl: &Gvl, _: &Thread) {
        if gvl_events::SUPPORTED || !self.burned_without_gvl.replace(false) {
            return;
        }
        for thread in ractor.threads.live().filter(|thread| thread.clock.has_cpu_without_gvl()) {
            if let Some(mut walk) = Walk::of(ractor, gvl, thread) {
                walk.emit(Event::plain(&RUNNING), clock::monotonic(), [thread.clock.take_cpu_without_gvl().cpu; 2]);
                self.samples.add(1);
            }
        }
    }

    fn thread_ending(&self, ractor: &Ractor, gvl: &Gvl, thread: &Thread) {
        self.orphaned_ns.add(thread.clock.take_orphaned_cpu(ractor.rules(), &SystemClocks));
        self.can_walk(ractor, gvl, thread);
    }

    /// One walk serves both samples. At safe points this is also how a C method that allocates gets its own time.
    fn object_sampled(&self, ractor: &Ractor, _: &InHook, thread: &Thread, walk: &mut Walk, _: &SampledObject) {
        if !lab::is(Switch::NoSharedWalk) && self.take_pending(ractor, thread, walk) {
            self.shared_walks.bump(1);
        }
    }

    /// The threads of other Ractors are not sampled, and under M:N scheduling nor is time without the GVL. What the
    /// process has burned beyond the samples stands for them.
    fn period_ending(&self, ractor: &Ractor, closing: &mut Closing) {
        let (rest, end_ns) = (closing.unexplained_cpu_ns, closing.now);
        if ractor.process.has_unseen_threads.get() && rest > ractor.interval() {
            let origin = Origin { stack: StackId::UNATTRIBUTED, ..Origin::default() };
            closing.add_unsampled_time(Record { origin, event: Event::plain(&RUNNING), end_ns, values: [rest, 0] });
        }
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::Stat("cpu_samples", self.samples.get()));
        add(Figure::Stat("shared_walks", self.shared_walks.get()));
    }
}
