//! Samples the threads that are waiting: at the end of each period, and all the time on 3.1, which has no GVL events.
//!
//! Whoever can do it safely does: the holder of the GVL at its next tick, or one of our threads while the GVL is free.

use std::time::Duration;

use profile::StackId;
use profile::record::Event;
use vm::os::clock;
use vm::token::Outside;
use vm::{gvl_events, jobs};

use super::waits;
use crate::engine::{Engine, on};
use crate::sampling::{Vantage, Walk};
use crate::shared::Word;
use crate::threads::{self, Slot};

/// The longest that one go holds up the application. A round that takes longer goes on in the next.
const BUDGET_NS: u64 = 1_000_000;
/// How long the end of a period waits for a round, in steps.
const STEP: Duration = Duration::from_millis(5);
const STEPS: u32 = 50;

#[derive(Default)]
pub struct Rounds {
    wanted: Word,
    done: Word,
}

impl Rounds {
    #[inline]
    pub fn is_wanted(&self) -> bool {
        self.wanted.get() != self.done.get()
    }

    pub fn request(&self) {
        self.wanted.add(1);
    }
}

/// Goes on with the round, if one is wanted. `current` is the thread that is running.
#[inline]
pub fn advance<V: Vantage>(engine: &Engine, vantage: &V, current: Option<&Slot>) {
    if !engine.rounds.is_wanted() {
        return;
    }
    let round = engine.rounds.wanted.get();
    let deadline = clock::monotonic() + BUDGET_NS;
    for slot in engine.threads.live().filter(|slot| slot.swept.get() != round && !slot.is(current)) {
        let now = clock::monotonic();
        if now > deadline || (engine.is(on::WALL) && sample(engine, vantage, slot, now).is_none()) {
            return;
        }
        slot.swept.set(round);
    }
    engine.rounds.done.set(round);
}

/// `None` if it must be tried again.
fn sample<V: Vantage>(engine: &Engine, vantage: &V, slot: &Slot, now: u64) -> Option<()> {
    // Before 3.3 no event says that a thread was killed or raised.
    // SAFETY: the slot keeps its thread alive.
    if !V::IN_SIGNAL && engine.private_vm().is_some_and(|vm| !unsafe { vm.has_stack(vantage, slot.pointer()) }) {
        threads::retire(engine, slot);
    } else if !gvl_events::SUPPORTED {
        poll(engine, &mut Walk::of(engine, vantage, slot)?, slot, now);
    } else if slot.waits.is_waiting() {
        settle(engine, &mut Walk::of(engine, vantage, slot)?, slot, now);
    }
    Some(())
}

fn settle(engine: &Engine, walk: &mut Walk, slot: &Slot, now: u64) {
    if let Some(wait) = waits::claim(engine, slot, now) {
        waits::emit(engine, walk, wait, now);
    }
}

/// Without events, all of a thread's time that no CPU sample has counted goes to the next wait that it is seen in.
pub fn poll(engine: &Engine, walk: &mut Walk, slot: &Slot, now: u64) {
    sample_burned_without_gvl(engine, walk, slot, now);
    let waited = now.saturating_sub(slot.accounted.get());
    if waited > 0 {
        slot.accounted.add(waited);
        walk.emit(Event::PolledWait, now, [0, waited]);
    }
}

pub fn sample_burned_without_gvl(engine: &Engine, walk: &mut Walk, slot: &Slot, now: u64) {
    let cpu = slot.cpu.without_gvl.take();
    slot.accounted.add(cpu);
    waits::emit(engine, walk, waits::Wait { cpu, blocked: cpu, for_gvl: 0 }, now);
}

/// Does what it can of the round from one of our own threads.
pub fn advance_if_idle(engine: &Engine) {
    let attempt = |outside: &Outside| {
        engine.private_vm()?.while_idle(outside, &engine.gate, |paused| advance(engine, paused, None))
    };
    while engine.rounds.is_wanted() && engine.while_running(attempt).flatten().is_some() {
        std::thread::yield_now();
    }
}

/// Counts the waits so far, for a period that the recorder is about to end.
pub fn complete_from_outside(engine: &Engine) {
    engine.rounds.request();
    let private = engine.private_vm().is_some();
    if !private {
        engine.while_running(jobs::request);
    }
    for _ in 0..STEPS {
        advance_if_idle(engine);
        if !engine.rounds.is_wanted() || !engine.is(on::RUNNING) {
            return;
        }
        std::thread::sleep(STEP);
        if !private && engine.ticker.holder.get() == 0 {
            break;
        }
    }
    // With public calls alone, no stack can be read while every thread sleeps. With the private walker, a C method
    // is blocking with the GVL, and the waits are left to the next period.
    for slot in engine.threads.live().filter(|_| !private && engine.is(on::WALL)) {
        if let Some(mut walk) = Walk::without_frames(engine, slot, StackId::UNATTRIBUTED, false) {
            (if gvl_events::SUPPORTED { settle } else { poll })(engine, &mut walk, slot, clock::monotonic());
        }
    }
}
