//! The live heap: the sampled objects and buffers that are still alive when a period ends, and what holds them. It
//! takes no samples of its own, but follows those that are taken as memory is allocated.

mod census;
mod entry;
mod retainers;
mod table;

use std::time::Duration;

use capture::counters::charge;
use capture::{Birth, LiveBlocks, PendingStack, Runtime, SampledBlocks, Thread, Walk};
use concurrency::{Atomic, Counter, Lock};
use profile::StackId;
use profile::dictionary::Marks;
use profile::names::types;
use rb_sys::{RUBY_INTERNAL_EVENT_GC_END_MARK as MARKING_ENDED, RUBY_INTERNAL_EVENT_GC_END_SWEEP as SWEEP_ENDED};
use recording::{Closing, Kind, Options};
use vm::gc::{self, HeapInspector};
use vm::malloc::Domain;
use vm::os::clock;
use vm::token::{Alive, Gvl, InHook, Outside};
use vm::{events, jobs};

use self::census::Buffer;
use self::entry::{Entry, Sizing};
use self::retainers::{Retainers, Trace};
use self::table::Table;
use crate::settings::Settings;
use crate::source::{Figure, Host, MallocUse, SampledObject, Setup, Source};

/// Locks are taken in the order of the retainers', `table` and `buffers`.
#[derive(Default)]
pub struct Heap {
    /// It is absent while the source is off.
    table: Lock<Option<Table>>,
    /// They are absent unless sizes are found by them.
    buffers: Lock<Option<LiveBlocks<Buffer>>>,
    /// The counts of collections when marking, and sweeping, were last seen to end.
    marked: Atomic<u64>,
    swept: Atomic<u64>,
    /// The objects that were forgotten because a collection went by unseen.
    forgotten: Counter,
    retainers: Retainers,
}

impl Heap {
    fn with_table<T>(&self, work: impl FnOnce(&mut Table) -> T) -> Option<T> {
        self.table.lock().as_mut().map(work)
    }

    fn each_trace(&self, visit: &mut dyn FnMut(usize, &mut Trace)) {
        self.with_table(|table| table.entries_mut().for_each(|entry| visit(entry.address as usize, &mut entry.trace)));
        for piece in self.buffers.lock().iter_mut().flat_map(LiveBlocks::pieces) {
            piece.block().inspect(|block| visit(block.address(), &mut piece.extra.trace));
        }
    }

    fn collect_search(&self, runtime: &Runtime) -> bool {
        self.retainers.collect(runtime, &|visit| self.each_trace(visit))
    }

    fn start(&self, setup: &Setup, settings: &Settings, sees_buffers: bool) -> Option<()> {
        let (inspector, Setup { runtime, gvl, .. }) = (HeapInspector::find(setup.gvl)?, setup);
        let sizing = match (settings.flag("heap_size_enabled"), sees_buffers) {
            (false, _) => Sizing::None,
            (true, false) => Sizing::ByObjects,
            (true, true) => {
                *self.buffers.lock() = Some(LiveBlocks::new(clock::monotonic()));
                Sizing::ByBuffers { blocks: &runtime.process.blocks, counts_transient: runtime.private_vm().is_some() }
            }
        };
        self.marked.set(gc::count(*gvl));
        self.swept.set(0);
        *self.table.lock() = Some(Table::new(gvl, inspector, sizing, settings.number("heap_sample_rate")));
        Some(())
    }
}

impl Source for Heap {
    const NAME: &'static str = "heap profiling";
    const KINDS: &'static [&'static Kind] = &[&census::LIVE];

    /// Ruby's settings turn the heap on only together with allocations, and the user is told once if those cannot be,
    /// or cannot see `malloc`.
    fn configure(&self, setup: &Setup) -> bool {
        let wanting = setup.wanting("heap_enabled").filter(|_| setup.against_allocation_hook.is_none());
        let Some(settings) = wanting else { return false };
        let watch = || (setup.watch_malloc)(Domain::Ruby, MallocUse { follows_blocks: true, is_exact: false });
        let sees_buffers = settings.flag("heap_size_enabled") && watch().is_ok();
        if self.table.lock().is_none() && self.start(setup, settings, sees_buffers).is_none() {
            return setup.allows::<Self>(Some("this Ruby does not say which objects are marked"));
        }
        match setup.wanting("retainers") {
            Some(_) => self.retainers.switch_on(setup.runtime),
            None => self.retainers.stop(),
        }
        (setup.listen)(MARKING_ENDED | SWEEP_ENDED);
        true
    }

    fn stop(&self) {
        self.retainers.stop();
        *self.table.lock() = None;
        *self.buffers.lock() = None;
    }

    fn plan_recording(&self, settings: &Settings, options: &mut Options) {
        if settings.flag("heap_enabled") {
            options.filter.types.push(types::HEAP_LIVE_SAMPLES);
            options.filter.types.extend(settings.flag("heap_size_enabled").then_some(types::HEAP_LIVE_SIZE));
        }
    }

    fn object_sampled(&self, _: &Runtime, hook: &InHook, thread: &Thread, walk: &mut Walk, sampled: &SampledObject) {
        if !sampled.object.is_internal() {
            let birth = Birth::new(walk, Some(thread), sampled.at);
            let entry = Entry::new(sampled, birth, sampled.object.slot_size(hook), gc::count(hook));
            self.with_table(|table| table.add(entry));
        }
    }

    fn blocks_sampled(&self, _: &Runtime, thread: Option<&Thread>, walk: &mut Walk, sampled: SampledBlocks) {
        if sampled.domain == Domain::Ruby
            && let Some(Some(buffers)) = self.buffers.lock_briefly().as_deref_mut()
        {
            let buffer = || Buffer { born: self.marked.get(), trace: Trace::default() };
            sampled.all.iter().for_each(|block| buffers.add(block, || (Birth::new(walk, thread, block.at), buffer())));
        }
    }

    fn stack_named(&self, pending: PendingStack, stack: StackId) {
        self.with_table(|table| table.name_stack(pending, stack));
        self.buffers.lock().iter_mut().for_each(|buffers| buffers.name_stack(pending, stack));
    }

    fn on_event(&self, runtime: &Runtime, hook: &InHook, event: &events::Event, _: &impl Host) {
        if event.flag() == SWEEP_ENDED {
            return self.swept.set(self.marked.get());
        }
        let started = clock::monotonic();
        self.marked.set(gc::count(hook));
        self.with_table(|table| self.forgotten.add(table.drop_unmarked(hook)));
        charge(&runtime.counters().hooks_ns, started);
    }

    fn objects_moved(&self, _: &Runtime, hook: &InHook, new_address: &dyn Fn(vm::Value) -> vm::Value) {
        self.with_table(|table| self.forgotten.add(table.follow_objects(hook, new_address)));
    }

    fn poll(&self, runtime: &Runtime, outside: &Outside, period_left: Duration) {
        self.collect_search(runtime);
        self.retainers.plan(period_left);
        self.tick_ended(outside, None, 0, 0);
    }

    /// A tick knows better than the recorder which thread will come to a safe point.
    #[inline]
    fn tick_ended(&self, alive: &impl Alive, _: Option<&Thread>, _: u64, _: u64) {
        if self.retainers.is_due.get() {
            jobs::request(alive);
        }
    }

    /// A search must first finish the collection that is under way, which takes long only while that is marking.
    fn safe_point(&self, runtime: &Runtime, gvl: &Gvl, _: &Thread) {
        if self.retainers.is_due.get() && !gc::is_marking(gvl) {
            self.begin_slow_work(runtime, gvl);
        }
    }

    fn begin_slow_work(&self, runtime: &Runtime, gvl: &Gvl) {
        if self.retainers.is_on.get() {
            self.retainers.begin(runtime, gvl, &|visit| self.each_trace(visit));
        }
    }

    fn is_settled(&self, runtime: &Runtime) -> bool {
        !self.collect_search(runtime)
    }

    fn flush(&self, _: &Runtime, gvl: &Gvl) {
        self.with_table(|table| table.measure_all(gvl));
    }

    fn period_ending(&self, runtime: &Runtime, closing: &mut Closing) {
        if closing.has(types::HEAP_LIVE_SAMPLES) {
            self.collect_search(runtime);
            self.with_table(|table| {
                let mut buffers = self.buffers.lock();
                let pieces = buffers.as_mut().filter(|_| closing.has(types::HEAP_LIVE_SIZE)).map(LiveBlocks::pieces);
                census::take(closing, table, pieces.unwrap_or_default(), self.swept.get());
            });
        }
    }

    fn mark_ids(&self, _: &Runtime, marks: &mut Marks) {
        for entry in self.table.lock().iter().flat_map(Table::entries) {
            marks.stack(entry.birth.stack);
            marks.string(entry.class);
        }
        self.buffers.lock().iter().for_each(|buffers| buffers.mark_ids(marks));
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::Stat("tracked_objects", self.with_table(|table| table.len() as u64).unwrap_or(0)));
        add(Figure::Stat("retainer_pause_us", self.retainers.pause_ns.get() / 1_000));
        add(Figure::Dropped("heap_untracked", self.forgotten.get()));
        add(Figure::Dropped("retainer_search", self.retainers.failures.get()));
    }
}
