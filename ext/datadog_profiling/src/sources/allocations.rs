//! Allocations, from Ruby's hook for new objects. `allocation_pace.rs` decides which ones are sampled.

use std::sync::OnceLock;

use profile::record::{Event, WEIGHT_UNIT};
use vm::events::{self, Allocation, Hook};
use vm::gc;
use vm::object::NewObject;
use vm::os::clock;
use vm::private::AllocationSwitch;
use vm::token::{Alive, Gvl, InHook, OnThread};

use super::allocation_pace::{Opening, Pace, Reading, Runner, Verdict};
use super::cpu;
use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::lab::{self, Switch};
use crate::listener::Events;
use crate::sampling::Walk;
use crate::shared::{Lock, Word};
use crate::threads::Slot;
use crate::{ledger, overhead};

/// While somebody else keeps the hook on between our windows, it looks again after this many objects.
const RECHECK_EVERY: u64 = 4096;

static SWITCH: OnceLock<AllocationSwitch> = OnceLock::new();

#[derive(Default)]
pub struct Allocations {
    /// Objects until the hook next does more than count, and what that number was set to.
    countdown: Word,
    step: Word,
    windowed: Word,
    /// The tick whose window the hook has yet to see: its time, weight, thread, and that thread's CPU time.
    opening: [Word; 4],
    /// What postponed jobs have taken since that tick, and the hook has yet to leave out of the window.
    jobs_ns: Word,
    ticked_ns: Word,
    muted: Word,
    /// Ruby's count of objects when it was last read. The recorder cannot read it itself.
    pub count: Word,
    pace: Lock<Pace>,
}

/// The profiler's own allocations are not sampled while this lives.
pub struct Muted<'a>(&'a Word);

impl Drop for Muted<'_> {
    fn drop(&mut self) {
        self.0.bump(u64::MAX);
    }
}

impl Allocations {
    pub fn mute(&self) -> Muted<'_> {
        self.muted.bump(1);
        Muted(&self.muted)
    }

    pub fn publish_count(&self, on_thread: &impl OnThread) -> u64 {
        self.count.set(gc::allocated_objects(on_thread));
        self.count.get()
    }

    fn reading(&self, on_thread: &impl OnThread) -> Reading {
        Reading { now: clock::monotonic(), ticked_ns: self.ticked_ns.get(), allocated: self.publish_count(on_thread) }
    }

    fn count_down_from(&self, step: u64) {
        self.step.set(step);
        self.countdown.set(step);
    }

    /// The pace is set by objects per busy time. Without that time it would sample ever more seldom.
    #[inline]
    pub fn count_as_busy(&self, time: u64) {
        self.ticked_ns.add(time);
    }

    pub fn note_job(&self, took_ns: u64) {
        self.jobs_ns.add(took_ns);
    }

    /// Opens a window. It runs in the signal handler or on the ticker thread.
    #[inline]
    pub fn on_tick(&self, engine: &Engine, alive: &impl Alive, slot: &Slot, weight: u64, now: u64) {
        self.count_as_busy(weight);
        if let Some(switch) = SWITCH.get().filter(|_| self.windowed.get() != 0 && engine.is(on::ALLOCATIONS)) {
            let [at, stands_for, thread, thread_cpu] = &self.opening;
            stands_for.set(weight);
            thread.set(slot.key());
            thread_cpu.set(clock::cpu_of(slot.cpu.running_on.get() as u32));
            self.jobs_ns.set(0);
            at.set(now);
            self.count_down_from(1);
            switch.turn_on(alive);
        }
    }

    fn take_opening(&self, engine: &Engine) -> Option<Opening> {
        let [at, weight, thread, thread_cpu] = &self.opening;
        let at = Some(at.take()).filter(|&at| at != 0)?;
        let thread = runner(engine.threads.with_key(thread.get())?);
        Some(Opening { at, weight: weight.get(), thread, thread_cpu: thread_cpu.get() })
    }
}

fn runner(slot: &Slot) -> Runner {
    Runner { key: slot.key(), native: slot.cpu.running_on.get() as u32 }
}

pub fn stop(engine: &Engine, gvl: &Gvl) {
    engine.switch(on::ALLOCATIONS | on::EXACT_ALLOCATIONS, false);
    engine.allocations.windowed.set(0);
    events::set::<Events>(gvl, Hook::Allocations, false);
}

pub fn start(engine: &Engine, gvl: &Gvl, exact: bool) {
    stop(engine, gvl);
    let allocations = &engine.allocations;
    let switch = if exact { None } else { find_switch(engine, gvl) };
    if switch.is_none() && !exact {
        engine.notes.add("the allocation hook is always on, which slows each allocation: it can be switched only with private VM access");
    }
    restore_fast_path(engine, gvl);
    let without_hook = (!exact).then(|| time_allocation(gvl));
    events::set::<Events>(gvl, Hook::Allocations, true);
    let cost = without_hook.map_or(0.0, |without_hook| (time_allocation(gvl) - without_hook).clamp(10.0, 300.0));
    let budget = switch.map(|_| overhead::SHARE_FOR_ALLOCATION_HOOK * engine.target_percentage() / 100.0);
    *allocations.pace.lock() = Pace::new(budget, cost, allocations.reading(gvl));
    allocations.opening[0].set(0);
    allocations.count_down_from(1);
    engine.switch(on::ALLOCATIONS | if exact { on::EXACT_ALLOCATIONS } else { 0 }, true);
}

pub fn find_switch(engine: &Engine, gvl: &Gvl) -> Option<&'static AllocationSwitch> {
    let vm = engine.private_vm()?;
    SWITCH.get().or_else(|| AllocationSwitch::find(gvl, vm).map(|found| SWITCH.get_or_init(|| found)))
}

/// Keeps the GC hooks from slowing allocation, on the Rubies where they would.
#[inline]
pub fn restore_fast_path(engine: &Engine, on_thread: &impl OnThread) {
    if AllocationSwitch::GC_HOOKS_SLOW_ALLOCATION && engine.private_vm().is_some() {
        SWITCH.get().inspect(|switch| switch.restore_fast_path(on_thread));
    }
}

/// Nanoseconds for each object in the quickest of a few batches.
fn time_allocation(gvl: &Gvl) -> f64 {
    const OBJECTS: usize = 100;
    let time = |_| {
        let started = clock::monotonic();
        events::allocate_objects(gvl, OBJECTS);
        clock::monotonic() - started
    };
    (0..8).map(time).min().unwrap_or(0) as f64 / OBJECTS as f64
}

#[inline]
pub fn allocating(hook: &InHook, allocation: Allocation) {
    let Some(engine) = Engine::existing() else { return };
    match engine.allocations.countdown.get() {
        0 | 1 => drop(guard(on::ALLOCATIONS, |engine| judge(engine, hook, allocation))),
        left => engine.allocations.countdown.set(left - 1),
    }
}

#[inline(never)]
fn judge(engine: &Engine, hook: &InHook, allocation: Allocation) -> Option<()> {
    let allocations = &engine.allocations;
    let slot = engine.threads.current(hook).filter(|_| allocations.muted.get() == 0)?;
    if engine.is(on::EXACT_ALLOCATIONS) {
        sample(engine, hook, slot, allocation.object(), None);
        ledger::relieve_queue(engine);
        return Some(());
    }
    let mut pace = allocations.pace.try_lock()?;
    match allocations.take_opening(engine) {
        Some(opening) => pace.open(opening, allocations.jobs_ns.take()),
        None => pace.note_sampling(allocations.jobs_ns.take()),
    }
    let objects = allocations.step.get();
    engine.counters.hooks_ns.bump(pace.cost_of(objects));
    let verdict = pace.judge(objects, runner(slot));
    if let Verdict::Sample(weight) = verdict {
        let took = sample(engine, hook, slot, allocation.object(), Some(weight));
        pace.note_sampling(took);
    }
    if !matches!(verdict, Verdict::Pass) {
        pace.adapt(allocations.reading(hook), engine.interval.get());
        allocations.windowed.set(pace.is_windowed().into());
    }
    let is_idle = matches!(verdict, Verdict::Closed) && pace.is_windowed();
    let kept_on_by_others = is_idle && !SWITCH.get()?.turn_off(hook);
    allocations.count_down_from(if kept_on_by_others { RECHECK_EVERY } else { pace.next_step() });
    Some(())
}

/// `weight` is `None` when every object is counted. Returns how long it took.
fn sample(engine: &Engine, hook: &InHook, slot: &Slot, object: NewObject, weight: Option<f64>) -> u64 {
    let started = clock::monotonic();
    if let Some(mut walk) = Walk::of(engine, hook, slot) {
        let names = walk.tables().and_then(|tables| {
            tables.dictionary.make_room();
            object.class_name(hook, tables.scratch.clear());
            let class = tables.dictionary.string(tables.scratch.as_bytes())?;
            Some((class, tables.dictionary.string(object.vm_type().as_bytes())?))
        });
        let (class, vm_type) = names.unwrap_or_default();
        let (exact, weight) = (weight.is_none(), weight.unwrap_or(1.0));
        walk.emit(Event::Allocation { class, vm_type, exact }, started, [(weight * WEIGHT_UNIT as f64) as u64, 0]);
        engine.counters.allocation_samples.bump(1);
        if engine.is(on::HEAP) && !object.is_internal() {
            super::heap::track(engine, hook, &mut walk, slot, (object.address, class), weight);
        }
        if engine.is(on::CPU) && !lab::is(Switch::NoSharedWalk) && cpu::take_pending(engine, &mut walk, slot) {
            engine.counters.shared_walks.bump(1);
        }
    }
    overhead::charge(if weight.is_some() { &engine.counters.sampling_ns } else { &engine.counters.hooks_ns }, started)
        - started
}
