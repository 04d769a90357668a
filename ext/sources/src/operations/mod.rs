//! Operations, such as queries and views. Ruby tells of each one's beginning and end, and none is left to chance: each
//! makes a record with its time and its stack.

mod call_sites;
mod names;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use capture::context::{Context, Elapsed, OpenOperation, OperationName};
use capture::counters::Loss;
use capture::{PendingStack, PerThread, Runtime, Thread, Walk};
use concurrency::{Atomic, Counter, Lock};
use foldhash::fast::FixedState;
use profile::StackId;
use profile::dictionary::Marks;
pub use recording::kind::Timing;
use recording::kind::{Kind, Measure};
use recording::record::Event;
use recording::{Closing, Options};
pub use sql::Dialect;
use vm::gvl_events;
use vm::os::clock;
use vm::token::{Alive, Gvl};

use self::call_sites::CallSites;
pub use self::names::Description;
use self::names::Names;
use crate::settings::Settings;
use crate::source::{Figure, Setup, Source};

const SETTING: &str = "operations_enabled";

static PLAIN: Kind = Kind { measure: Measure::Operation(Timing::Plain), labels: &[], leaf: None };
static NESTED: Kind = Kind { measure: Measure::Operation(Timing::Nested), ..PLAIN };
static AWAITED: Kind = Kind { measure: Measure::Operation(Timing::Awaited), ..PLAIN };

/// It goes on through forks, so that a child can tell what its parent had begun.
static LAST_RUN: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct OfThread {
    /// The self time and delay of the operations that it has ended, in any fiber.
    covered: [Counter; 2],
    ticked: Counter,
}

/// An operation that labels no samples, and so needs no context. Its caller keeps this until it ends.
#[derive(Clone, Copy)]
pub struct Unlabelled {
    run: u64,
    began: Elapsed,
    covered: Elapsed,
}

/// An operation that has ended.
pub struct Measured {
    pub count: u32,
    /// With those inside it.
    pub time: u64,
    pub own: Elapsed,
    /// By the monotonic clock.
    pub end_ns: u64,
    pub timing: Timing,
}

#[derive(Default)]
pub struct Operations {
    run: Atomic<u64>,
    names: Lock<Names>,
    /// Its lock comes after that of the tables.
    sites: Lock<CallSites>,
    threads: PerThread<OfThread>,
    /// The time for which any thread has run Ruby, by ticks.
    ticked: Counter,
    ended: Counter,
    nameless: Counter,
    lost: Counter,
}

#[inline]
fn kind_number(kind: &[u8]) -> u64 {
    FixedState::default().hash_one(kind)
}

impl Operations {
    #[inline]
    fn clocks(&self, runtime: &Runtime, thread: &Thread) -> Elapsed {
        self.clocks_at(clock::monotonic(), runtime, thread)
    }

    /// Where waits for the GVL are not timed, all that other threads have run stands for them. That can only be too much.
    #[inline]
    fn clocks_at(&self, time: u64, runtime: &Runtime, thread: &Thread) -> Elapsed {
        let (gc, gvl_wait) = thread.clock.delays();
        let others =
            || self.ticked.get().saturating_sub(self.threads.get(thread.index()).map_or(0, |it| it.ticked.get()));
        let waited = if gvl_events::SUPPORTED && runtime.splits_gvl_waits.get() { gvl_wait } else { others() };
        Elapsed { time, delay: gc + waited }
    }

    fn covered(&self, thread: &Thread) -> Elapsed {
        let [time, delay] = self.threads.get_or_create(thread.index()).covered.each_ref().map(Counter::get);
        Elapsed { time, delay }
    }

    /// The text is copied, and nothing in here calls Ruby.
    #[inline]
    pub fn name(&self, description: Description) -> Option<Arc<OperationName>> {
        let found = self.names.lock_briefly().map(|mut names| names.find(description));
        self.nameless.bump(found.as_ref().is_none_or(|(_, is_past_limit)| *is_past_limit).into());
        Some(found?.0)
    }

    #[inline]
    pub fn begin(&self, runtime: &Runtime, thread: &Thread, context: &mut Context, description: Description) {
        let started = clock::monotonic();
        let (request, kind) = (context.request().map_or(0, |request| request.id), kind_number(description.kind));
        let (Some(name), open) = (self.name(description), context.operations()) else { return };
        open.continue_run(self.run.get());
        let began = self.clocks_at(runtime.counters().charge_call(started), runtime, thread);
        let operation = OpenOperation { name, kind, began, covered: open.covered, request };
        self.lost.bump(open.begin(operation) as u64);
    }

    /// Ends the running fiber's innermost operation of that kind, which counts `count` times.
    #[inline]
    pub fn end(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread, kind: &[u8], count: u32) -> Option<()> {
        let now = self.clocks(runtime, thread);
        let (name, measured) = thread.with_context(|context| {
            let open = context.operations();
            open.continue_run(self.run.get());
            let (ended, is_nested) = open.end(kind_number(kind))?;
            let all = now.minus(ended.began);
            let own = all.minus(open.covered.minus(ended.covered));
            open.covered = open.covered.plus(own);
            let timing = if is_nested { Timing::Nested } else { Timing::Plain };
            Some((ended.name, Measured { count, time: all.time, own, end_ns: now.time, timing }))
        })??;
        self.cover(thread, measured.own);
        self.record(runtime, gvl, thread, &name, measured);
        runtime.counters().charge_call(now.time);
        Some(())
    }

    pub fn begin_unlabelled(&self, runtime: &Runtime, thread: &Thread) -> Unlabelled {
        Unlabelled { run: self.run.get(), began: self.clocks(runtime, thread), covered: self.covered(thread) }
    }

    /// `None` if the profiler has been restarted since it began.
    pub fn end_unlabelled(&self, runtime: &Runtime, thread: &Thread, begun: Unlabelled) -> Option<Measured> {
        (begun.run == self.run.get()).then_some(())?;
        let now = self.clocks(runtime, thread);
        let all = now.minus(begun.began);
        let own = all.minus(self.covered(thread).minus(begun.covered));
        self.cover(thread, own);
        thread.with_context(|context| context.operations().covered = context.operations().covered.plus(own));
        Some(Measured { count: 1, time: all.time, own, end_ns: now.time, timing: Timing::Plain })
    }

    #[inline]
    fn cover(&self, thread: &Thread, own: Elapsed) {
        if let Some(OfThread { covered: [time, delay], .. }) = self.threads.get(thread.index()) {
            time.bump(own.time);
            delay.bump(own.delay);
        }
    }

    /// Makes the record of an operation, with the stack that the calling thread has now.
    #[inline]
    pub fn record(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread, name: &OperationName, measured: Measured) {
        let Measured { count, time, own, end_ns, timing } = measured;
        self.ended.bump(count.into());
        let Some(mut walk) = self.walk(runtime, gvl, thread) else {
            self.lost.bump(1);
            return;
        };
        if walk.label_as_operation(thread, name).is_none() {
            return runtime.counters().lose(Loss::DictionaryFull, 1);
        }
        let delay_us = u32::try_from(own.delay.min(own.time) / 1_000).unwrap_or(u32::MAX);
        let kind = match timing {
            Timing::Plain => &PLAIN,
            Timing::Nested => &NESTED,
            Timing::Awaited => &AWAITED,
        };
        walk.emit(Event { kind, details: [count, delay_us] }, end_ns, [time, own.time]);
    }

    #[inline]
    fn walk<'a>(&self, runtime: &'a Runtime, gvl: &Gvl, thread: &Thread) -> Option<Walk<'a>> {
        let fingerprint = runtime.fingerprint(gvl, thread);
        let mut walk = Walk::of_tables(runtime, false)?;
        if let Some(stack) = fingerprint.and_then(|fingerprint| self.sites.try_lock()?.find(fingerprint)) {
            walk.origin.stack = stack;
            return Some(walk);
        }
        drop(walk);
        // A name that Ractors keep from being read at once must not cost the count.
        let mut walk = Walk::of(runtime, gvl, thread).or_else(|| Walk::of_tables(runtime, false))?;
        // Operations can use up the room that samples in the signal handler depend on.
        walk.tables()?.dictionary.make_room();
        let stack = walk.origin.stack;
        match (fingerprint.zip(self.sites.try_lock()), walk.pending_stack()) {
            (Some((fingerprint, mut sites)), Some(pending)) => sites.expect(fingerprint, pending),
            (Some((fingerprint, mut sites)), None) if ![StackId::SKIPPED, StackId::UNATTRIBUTED].contains(&stack) => {
                sites.add(fingerprint, stack, runtime.has_lasting_fingerprint(gvl, thread));
            }
            _ => {}
        }
        Some(walk)
    }
}

impl Source for Operations {
    const NAME: &'static str = "the counting of operations";
    const KINDS: &'static [&'static Kind] = &[&PLAIN, &NESTED, &AWAITED];

    fn configure(&self, setup: &Setup) -> bool {
        if !setup.is_on {
            self.stop();
            self.run.set(LAST_RUN.fetch_add(1, Relaxed) + 1);
        }
        setup.wanting(SETTING).is_some()
    }

    fn stop(&self) {
        *self.names.lock() = Names::default();
        *self.sites.lock() = CallSites::default();
    }

    fn plan_recording(&self, settings: &Settings, options: &mut Options) {
        options.filter.has_operations = settings.flag(SETTING);
    }

    fn thread_added(&self, thread: &Thread) {
        self.threads.get_or_create(thread.index());
    }

    #[inline]
    fn tick_ended(&self, _: &impl Alive, thread: Option<&Thread>, weight: u64, _: u64) {
        if let Some(own) = thread.and_then(|thread| self.threads.get(thread.index())) {
            own.ticked.add(weight);
            self.ticked.add(weight);
        }
    }

    fn stack_named(&self, pending: PendingStack, stack: StackId) {
        self.sites.lock().named(pending, stack);
    }

    /// Each period has the limit on names to itself.
    fn period_ending(&self, _: &Runtime, _: &mut Closing) {
        let used = std::mem::take(&mut *self.names.lock());
        drop(used);
    }

    fn mark_ids(&self, _: &Runtime, _: &mut Marks) {
        *self.sites.lock() = CallSites::default();
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::Stat("operations", self.ended.get()));
        add(Figure::Dropped("operation_name", self.nameless.get()));
        add(Figure::Dropped("operation", self.lost.get()));
    }
}
