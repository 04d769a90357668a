//! Wall time from GVL events, with no ticks: a thread's stack when it resumes is its stack throughout the wait.
//!
//! A wait as long as the interval is always sampled. Shorter ones add up, and the one that fills an interval is
//! sampled for them all.

use profile::StackId;
use profile::record::Event;
use vm::os::clock;
use vm::thread_key::ThreadKey;
use vm::token::{Gvl, Resumed};
use vm::{gvl_events, jobs};

use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::lab::{self, Switch};
use crate::overhead;
use crate::sampling::Walk;
use crate::shared::Word;
use crate::threads::Slot;

/// A job that comes later than this after the wait no longer finds the stack that waited.
const STALE_NS: u64 = 10_000_000;

/// A thread that gives up the GVL this often in one kernel tick has the waits of the next timed by the coarse clock.
const RAPID_WAITS: u64 = 32;
const LONGEST_TICK_NS: u64 = 10_500_000;

#[derive(Default)]
pub struct ThreadState {
    /// The kernel tick in which it last gave up the GVL, and how often it has done so in that tick.
    tick: Word,
    waits_in_tick: Word,
    is_rapid: Word,

    /// The start of the part of the wait that is not yet counted, or 0 while the thread runs.
    suspended_at: Word,
    ready_at: Word,
    /// Short waits not yet in a sample: blocked, and for the GVL.
    unsampled: [Word; 2],
    /// In the fallback, what the next job must sample, and when that was decided.
    owed: [Word; 3],
    owed_at: Word,
    pub gvl_total: Word,
}

/// In nanoseconds. `cpu` was burned without the GVL, and its wall time is part of `blocked`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Wait {
    pub cpu: u64,
    pub blocked: u64,
    pub for_gvl: u64,
}

impl ThreadState {
    pub fn reset(&self, suspended_at: u64, mut phase: impl FnMut() -> u64) {
        self.suspended_at.set(if gvl_events::SUPPORTED { suspended_at } else { 0 });
        self.unsampled.iter().for_each(|unsampled| unsampled.set(phase()));
        self.owed.iter().chain([&self.ready_at, &self.owed_at, &self.is_rapid]).for_each(|word| word.set(0));
    }

    /// The time at the start of a wait. The coarse clock makes most short waits 0 and a few a whole tick, which is
    /// right on average, and the precise one would be most of the cost of the hooks.
    #[inline]
    fn begin(&self) -> u64 {
        let tick = clock::coarse();
        if self.tick.get() != tick {
            let follows = tick.saturating_sub(self.tick.swap(tick)) <= LONGEST_TICK_NS;
            self.is_rapid.set((self.waits_in_tick.swap(0) >= RAPID_WAITS && follows).into());
        }
        self.waits_in_tick.bump(1);
        if self.is_rapid.get() != 0 { tick } else { clock::monotonic() }
    }

    /// The time by the clock that the wait began with.
    #[inline]
    fn now(&self) -> u64 {
        if self.is_rapid.get() != 0 { clock::coarse() } else { clock::monotonic() }
    }

    #[inline]
    pub fn is_ready(&self) -> bool {
        self.ready_at.get() != 0
    }

    pub fn is_waiting(&self) -> bool {
        self.suspended_at.get() != 0
    }

    /// Ruby says that a thread is suspended before it knows, and does not take it back.
    #[inline]
    pub fn note_running(&self, now: u64) {
        if self.is_waiting() {
            self.suspended_at.set(now);
        }
    }
}

/// Counts the wait from `since` to `now` as done.
#[inline]
fn split(engine: &Engine, slot: &Slot, since: u64, now: u64) -> Wait {
    let length = now.saturating_sub(since);
    let ready_at = slot.waits.ready_at.get();
    let for_gvl = if ready_at != 0 && engine.is(on::GVL) { now.saturating_sub(ready_at).min(length) } else { 0 };
    slot.accounted.bump(length);
    slot.waits.gvl_total.bump(for_gvl);
    engine.counters.gvl_wait_ns.bump(for_gvl);
    Wait { cpu: 0, blocked: length - for_gvl, for_gvl }
}

/// Takes what another thread has waited so far, if it is waiting.
pub fn claim(engine: &Engine, slot: &Slot, now: u64) -> Option<Wait> {
    let since = slot.waits.suspended_at.get();
    let claimed = since != 0 && slot.waits.suspended_at.replace_if(since, now);
    claimed.then(|| Wait { cpu: slot.cpu.without_gvl.take(), ..split(engine, slot, since, now) })
}

pub fn emit(engine: &Engine, walk: &mut Walk, wait: Wait, now: u64) {
    let (ready_at, working) = (now.saturating_sub(wait.for_gvl), wait.cpu.min(wait.blocked));
    if wait.cpu > 0 {
        walk.emit(Event::Cpu, ready_at.saturating_sub(wait.blocked - working), [wait.cpu, working]);
        engine.counters.cpu_samples.add(1);
    }
    if wait.blocked > working {
        walk.emit(Event::Wait, ready_at, [0, wait.blocked - working]);
    }
    if wait.for_gvl > 0 {
        engine.holds.emit_wait(engine, walk, wait.for_gvl, now);
    }
}

#[inline]
fn slot_of(engine: &Engine, key: ThreadKey) -> Option<&Slot> {
    if lab::is(Switch::EmptyHandler) { None } else { engine.threads.find(key) }
}

#[inline]
pub fn suspended(key: ThreadKey) {
    guard(on::WALL, |engine| slot_of(engine, key).map(|slot| suspend(engine, slot, slot.waits.begin())));
}

#[inline]
fn suspend(engine: &Engine, slot: &Slot, now: u64) {
    slot.waits.suspended_at.set(now);
    engine.holds.note_end(slot, now);
    if !engine.is(on::TIMERS) {
        engine.ticker.holder.replace_if(slot.key(), 0);
        slot.cpu.suspend();
    }
}

#[inline]
pub fn ready(key: ThreadKey) {
    guard(on::WALL, |engine| {
        let slot = slot_of(engine, key)?;
        if !slot.waits.is_waiting() {
            suspend(engine, slot, slot.waits.begin());
        }
        slot.waits.ready_at.set(slot.waits.now());
        Some(())
    });
}

#[inline]
pub fn resumed(resumed: &Resumed, key: ThreadKey) {
    // Ruby took a lock to call this hook, which is the fence that the gate asks for.
    Engine::existing().inspect(|engine| engine.gate.pass());
    guard(on::WALL, |engine| {
        let slot = slot_of(engine, key)?;
        let now = slot.waits.now();
        if gvl_events::REPORTS_PREEMPTION_LATE {
            let preempted = engine.threads.with_key(engine.ticker.holder.get()).filter(|last| !last.waits.is_waiting());
            preempted.inspect(|last| engine.holds.note_end(last, now));
        }
        engine.ticker.holder.set(slot.key());
        if !engine.is(on::TIMERS) {
            slot.cpu.resume(engine.is(on::MANY_TO_N));
        }
        // Only in the fallback can the recorder claim a wait while its thread resumes.
        let since = slot.waits.suspended_at.get();
        let since = if engine.is(on::PRIVATE_WALKER) { since } else { slot.waits.suspended_at.swap(0) };
        slot.waits.suspended_at.set(0);
        let wait = if since == 0 || since == now { Wait::default() } else { split(engine, slot, since, now) };
        slot.waits.ready_at.set(0);
        if wait == Wait::default() && slot.cpu.without_gvl.get() == 0 {
            return None;
        }

        let interval = engine.interval.get();
        let burned = slot.cpu.without_gvl.get();
        let cpu = if burned >= interval || engine.is(on::TIMERS) { slot.cpu.without_gvl.take() } else { 0 };
        let working = cpu.min(wait.blocked);
        let [blocked, for_gvl] = &slot.waits.unsampled;
        let blocked = working + weigh(blocked, wait.blocked - working, interval);
        let wait = Wait { cpu, blocked, for_gvl: weigh(for_gvl, wait.for_gvl, interval) };
        (wait != Wait::default()).then(|| sample(engine, resumed, slot, wait))
    });
}

#[inline]
fn weigh(unsampled: &Word, length: u64, interval: u64) -> u64 {
    if length >= interval {
        length
    } else if unsampled.bump(length) >= interval {
        unsampled.set(unsampled.get() - interval);
        interval
    } else {
        0
    }
}

#[inline(never)]
fn sample(engine: &Engine, resumed: &Resumed, slot: &Slot, wait: Wait) {
    let now = clock::monotonic();
    let Some(hook) = engine.private_vm().and_then(|vm| vm.still_on_resuming(resumed)) else {
        // Another Ractor may be collecting. The job runs before the method that waited returns.
        slot.waits.owed.iter().zip([wait.cpu, wait.blocked, wait.for_gvl]).for_each(|(owed, time)| _ = owed.add(time));
        slot.waits.owed_at.replace_if(0, now);
        return jobs::request(resumed);
    };
    if let Some(mut walk) = Walk::of(engine, &hook, slot) {
        emit(engine, &mut walk, wait, now);
        overhead::charge(&engine.counters.sampling_ns, now);
    }
}

/// Samples the wait that the slot's own thread has just come back from.
pub fn sample_owed(engine: &Engine, gvl: &Gvl, slot: &Slot) {
    let ended = slot.waits.owed_at.take();
    if ended == 0 {
        return;
    }
    let [cpu, blocked, for_gvl] = slot.waits.owed.each_ref().map(Word::take);
    let walk = if clock::monotonic() - ended < STALE_NS {
        Walk::of(engine, gvl, slot)
    } else {
        Walk::without_frames(engine, slot, StackId::UNATTRIBUTED, false)
    };
    if let Some(mut walk) = walk {
        emit(engine, &mut walk, Wait { cpu, blocked, for_gvl }, ended);
    }
}
