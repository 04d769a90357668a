//! What a source of samples is: the events that it may act on, and what it is given with each.

use std::time::Duration;

use accounting::allocation_pace::Weight;
use accounting::thread_clock::Wait;
use capture::context::SharedContext;
use capture::{CanWalk, PendingStack, Runtime, SampledBlocks, Thread, Walk};
use profile::dictionary::Marks;
use profile::{StackId, StringId};
use recording::kind::SampleType;
use recording::record::RequestId;
use recording::{Closing, Kind, Options};
use vm::Value;
use vm::events::{Event, Events};
use vm::gc_hold::Hold;
use vm::malloc::Domain;
use vm::object::NewObject;
use vm::os::Registers;
use vm::private::Vm;
use vm::token::{Alive, Gvl, InHandler, InHook, Outside, Resumed, Suspending};

use crate::settings::Settings;

/// Every method has a default that does nothing, so a source writes only those that it needs. Unless a method says
/// otherwise, it is called only while the source is on. A panic in any of them switches that source off.
///
/// The tokens say where a method runs. One that takes an [`InHandler`] can run in the signal handler, as can one that
/// takes any [`CanWalk`] or [`Alive`], and must then neither allocate nor wait.
#[allow(unused_variables)]
pub trait Source: Default + Sync {
    /// What a message calls it, as in "heap profiling is off".
    const NAME: &'static str;
    /// Every kind of record that it makes. The application cannot use the keys of their labels.
    const KINDS: &'static [&'static Kind];
    /// The part of the overhead target that it keeps within by itself, and that the governor leaves to it.
    const SHARE_OF_OVERHEAD: f64 = 0.0;
    /// The recorder is to wake often, and call [`Self::look_for_libraries`].
    const WATCHES_LIBRARIES: bool = false;

    /// Follows the settings, and says whether the source is to be on. It is called whenever a recording comes or goes,
    /// whether the source is on or not.
    fn configure(&self, setup: &Setup) -> bool {
        true
    }

    /// Frees what it holds, as it is off. Any thread may call it, and more than once. Its hook is removed for it.
    fn stop(&self) {}

    /// Adds its sample types to a recording that is about to open with these settings.
    fn plan_recording(&self, settings: &Settings, options: &mut Options) {}

    /// Resets what it keeps for that index of a [`PerThread`](capture::PerThread) table. It is called while the source
    /// is off too.
    fn thread_added(&self, thread: &Thread) {}

    /// The calling thread is about to end, so this is the last chance to sample it.
    fn thread_ending(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread) {}

    /// True if the source is itself timing what the calling thread's tick has interrupted. That tick is left out.
    #[inline]
    fn is_timing(&self, handler: &InHandler, thread: &Thread) -> bool {
        false
    }

    /// The calling thread's CPU timer has fired.
    #[inline]
    fn timer_fired(&self, runtime: &Runtime, handler: &InHandler, thread: &Thread, tick: Tick) {}

    /// The calling thread can walk its own stack, in the handler of its tick or at the safe point that follows.
    #[inline]
    fn can_walk(&self, runtime: &Runtime, token: &impl CanWalk, thread: &Thread) {}

    /// The work of a tick is done, and `weight` nanoseconds of running Ruby have passed since the last one. The thread
    /// is absent where nothing says which one is running.
    #[inline]
    fn tick_ended(&self, alive: &impl Alive, thread: Option<&Thread>, weight: u64, now: u64) {}

    /// True while [`Self::tick_ended`] must not keep step with a loop of the application's, as the kernel's ticks can.
    /// It is asked in the signal handler, and takes effect only after [`Setup::prepare_uneven_ticks`].
    #[inline]
    fn needs_uneven_ticks(&self) -> bool {
        false
    }

    /// The calling thread is at a safe point, where it may allocate objects and walk other threads.
    fn safe_point(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread) {}

    /// The profiler has taken that many nanoseconds from the application at a safe point.
    fn safe_point_ended(&self, took: u64) {}

    /// The calling thread is giving up the GVL, most likely to sleep for a lock.
    fn lock_wait_began(&self, runtime: &Runtime, suspending: &Suspending, thread: &Thread) {}

    /// It has the GVL again. This follows `wait_ended`, if that comes.
    fn lock_wait_ended(&self, runtime: &Runtime, resumed: &Resumed, thread: &Thread, now: u64) {}

    /// Runs on one of our threads, soon after a signal handler has set [`Runtime::needs_watchdog`].
    fn follow_up(&self, runtime: &Runtime) {}

    /// A thread of ours has found a thread asleep with the GVL.
    fn thread_stalled(&self, runtime: &Runtime, stall: &Stall) {}

    /// The calling thread, which has a scheduler, has gone from the fiber with the first context to that with the second.
    fn fiber_switched(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread, contexts: &mut [Option<SharedContext>; 2]) {
    }

    /// A thread of the main Ractor no longer holds the GVL for that request: it has given the GVL up, or gone on to another request.
    /// It can run without the GVL, and must not wait.
    #[inline]
    fn gvl_released(&self, thread: &Thread, request: RequestId, now: u64) {}

    /// The calling thread has the GVL again, after a wait that its clock has chosen for a sample.
    fn wait_ended(&self, runtime: &Runtime, resumed: &Resumed, thread: &Thread, wait: Wait) {}

    /// The thread has been waiting, and so has had no ticks. It is said as a sampled wait ends or, on a Ruby that
    /// does not tell of that, as a scan finds one. It can run in the signal handler.
    #[inline]
    fn after_wait(&self, alive: &impl Alive, thread: &Thread) {}

    /// A scan has come to a thread that is not running Ruby at `now`. Without a token, no stack can be read. If the
    /// source says false, the scan comes back later.
    #[inline]
    fn thread_scanned(&self, runtime: &Runtime, token: Option<&impl CanWalk>, thread: &Thread, now: u64) -> bool {
        true
    }

    /// The scan for the end of a period at `until` has seen every thread, and has a token of the main Ractor. If the
    /// source has more to do at the deadline, it says false.
    #[inline]
    fn scan_ending(&self, runtime: &Runtime, token: &impl CanWalk, until: u64, deadline: u64) -> bool {
        true
    }

    /// True if its hook has nothing to do for this event. It is asked first, even while the source is off, so that a
    /// frequent event can be cheap. It must not panic.
    #[inline]
    fn skips_event(&self) -> bool {
        false
    }

    /// One of the events that it asked for with [`Setup::listen`] has happened.
    fn on_event(&self, runtime: &Runtime, hook: &InHook, event: &Event, host: &impl Host) {}

    /// Some source has sampled a new object, with a walk of the calling thread that others may use too.
    fn object_sampled(
        &self,
        runtime: &Runtime,
        hook: &InHook,
        thread: &Thread,
        walk: &mut Walk,
        object: &SampledObject,
    ) {
    }

    /// Calls of `malloc` have been sampled, because some source has asked with [`Setup::watch_malloc`]. It can run on
    /// any thread, without the GVL and inside any library, so it must wait for no lock but briefly.
    fn blocks_sampled(&self, runtime: &Runtime, thread: Option<&Thread>, walk: &mut Walk, blocks: SampledBlocks) {}

    /// A stack that it got from [`Walk::pending_stack`] now has an ID.
    fn stack_named(&self, pending: PendingStack, stack: StackId) {}

    /// The collector is marking. The function keeps an object alive and in place.
    fn mark_objects(&self, runtime: &Runtime, mark: &dyn Fn(Value)) {}

    /// The collector has compacted the heap. The function gives the new address of a live object.
    fn objects_moved(&self, runtime: &Runtime, hook: &InHook, new_address: &dyn Fn(Value) -> Value) {}

    /// The recorder has woken, which it does at least once a second. The Collector's period ends after that long.
    fn poll(&self, runtime: &Runtime, outside: &Outside, period_left: Duration) {}

    /// The loader may be asked now, as no fork can happen.
    fn look_for_libraries(&self, runtime: &Runtime) {}

    /// A period is about to end, and there is time to wait for slow work.
    fn begin_slow_work(&self, runtime: &Runtime, gvl: &Gvl) {}

    /// After that, any thread asks until every source says true.
    fn is_settled(&self, runtime: &Runtime) -> bool {
        true
    }

    /// Ruby is about to begin or end a period, so whatever has been gathered should be queued or measured now.
    fn flush(&self, runtime: &Runtime, gvl: &Gvl) {}

    /// A period of some recording is ending. It can run on the recorder's thread, so it must not touch the VM.
    fn period_ending(&self, runtime: &Runtime, closing: &mut Closing) {}

    /// Marks the IDs that it keeps, as the dictionary is about to free all others.
    fn mark_ids(&self, runtime: &Runtime, marks: &mut Marks) {}

    /// Gives its running totals. Any thread may ask, while the source is off too. It must not panic.
    fn report(&self, add: &mut dyn FnMut(Figure)) {}
}

/// What a source is configured with.
pub struct Setup<'a> {
    pub runtime: &'a Runtime,
    pub gvl: &'a Gvl,
    /// The source is on already, so what it does once as it starts need not be done again.
    pub is_on: bool,
    /// The settings that the sampler was started with.
    pub first: &'a Settings,
    /// The settings of each recording that there is now, oldest first.
    pub all: &'a [&'a Settings],
    /// The share of CPU time that the whole profiler may take.
    pub overhead_target: f64,
    pub has_timers: bool,
    pub has_ractors: bool,
    /// Why no hook may watch the collector, and why none may watch allocations, if so.
    pub against_gc_hooks: Option<&'a str>,
    pub against_allocation_hook: Option<&'a str>,
    /// Makes the source's own hook fire for those events and no others.
    pub listen: &'a dyn Fn(Events),
    /// Has calls of `malloc` sampled until the sources are next configured. The error says why they cannot be.
    pub watch_malloc: &'a dyn Fn(Domain, MallocUse) -> Result<(), &'static str>,
    /// Starts the thread that [`Source::needs_uneven_ticks`] depends on.
    pub prepare_uneven_ticks: &'a dyn Fn(),
}

impl Setup<'_> {
    /// The settings of the oldest recording that has that flag on.
    pub fn wanting(&self, flag: &str) -> Option<&Settings> {
        self.all.iter().copied().find(|settings| settings.flag(flag))
    }

    /// True if there is no obstacle. Otherwise the user is told that the source is off, and why.
    pub fn allows<S: Source>(&self, obstacle: Option<&str>) -> bool {
        obstacle.inspect(|why| self.runtime.process.notes.warn(&format!("{} is off, because {why}", S::NAME))).is_none()
    }
}

/// What a source needs of the samples of `malloc`.
#[derive(Clone, Copy, Default)]
pub struct MallocUse {
    /// Every call is to be one.
    pub is_exact: bool,
    /// It is to be seen when their blocks are freed.
    pub follows_blocks: bool,
}

/// What the profiler does for a source in its hook.
pub trait Host {
    /// Offers the object and its walk to every source.
    fn share(&self, hook: &InHook, thread: &Thread, walk: &mut Walk, object: &SampledObject);
    /// Drains the queue if it is filling up. It is for a source that can outrun the recorder, and holds no lock.
    fn relieve_queue(&self);
}

#[derive(Clone, Copy)]
pub struct Tick {
    /// The CPU time that it stands for.
    pub weight: u64,
    pub has_gvl: bool,
    /// By the monotonic clock.
    pub now: u64,
    pub registers: Registers,
}

/// A thread that is asleep in the kernel with its Ractor's GVL, and that may wake at any moment.
pub struct Stall<'a> {
    pub vm: &'a Vm,
    pub hold: &'a Hold,
    pub thread: &'a Thread,
    /// Says whether it still has not woken.
    pub has_not_run: &'a dyn Fn() -> bool,
    /// By the monotonic clock.
    pub end: u64,
    /// The wall time that this sight of it stands for.
    pub length: u64,
}

pub struct SampledObject {
    pub object: NewObject,
    pub class: StringId,
    pub weight: Weight,
    /// Every object is being counted.
    pub is_exact: bool,
    /// By the monotonic clock.
    pub at: u64,
}

impl SampledObject {
    /// The slots of the objects that it stands for.
    pub fn bytes(&self, hook: &InHook) -> f64 {
        self.weight.objects * self.object.slot_size(hook) as f64
    }
}

/// A running total since the process began, or a size at present.
pub enum Figure {
    /// A key of `Collector.stats`. What several sources give for one key is added up.
    Stat(&'static str, u64),
    /// How many samples were lost for that reason.
    Dropped(&'static str, u64),
    /// How much of a sample type there has truly been, to which estimates are scaled.
    TrueTotal(SampleType, u64),
}
