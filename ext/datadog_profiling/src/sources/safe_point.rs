//! What is done on a Ruby thread at a safe point: in a postponed job, and when Ruby asks for a profile.

use vm::gvl_events;
use vm::os::clock;
use vm::token::Gvl;

use super::{cpu, gc, sweep, waits};
use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::sampling::{Walk, naming};
use crate::threads::Slot;
use crate::{ledger, overhead};

pub fn job(gvl: &Gvl) {
    guard(on::RUNNING, |engine| {
        // A thread of another Ractor has no slot, and the next tick asks again.
        let slot = engine.threads.current(gvl)?;
        let started = clock::monotonic();
        if !engine.is(on::TIMERS) {
            engine.ticker.on_job(engine, gvl, slot, started);
        }
        take_all_pending(engine, gvl, slot);
        guard(on::WALL, |engine| sweep::advance(engine, gvl, Some(slot)));
        naming::catch_up(engine, gvl);
        engine.allocations.note_job(overhead::charge(&engine.counters.sampling_ns, started) - started);
        Some(())
    });
}

fn take_all_pending(engine: &Engine, gvl: &Gvl, slot: &Slot) {
    guard(on::WALL, |engine| waits::sample_owed(engine, gvl, slot));
    guard(on::CPU, |engine| cpu::sample_pending(engine, gvl, slot));
    if !gvl_events::SUPPORTED && engine.ticker.burned_without_gvl.take() != 0 {
        for slot in engine.threads.live().filter(|slot| slot.cpu.without_gvl.get() != 0) {
            if let Some(mut walk) = Walk::of(engine, gvl, slot) {
                sweep::sample_burned_without_gvl(engine, &mut walk, slot, clock::monotonic());
            }
        }
    }
}

/// Puts everything up to now in the queue or in the open periods.
pub fn settle(engine: &Engine, gvl: &Gvl) {
    let current = engine.threads.current(gvl);
    if let Some(slot) = current {
        take_all_pending(engine, gvl, slot);
    }
    engine.threads.live().for_each(|slot| gc::sample_rest(engine, gvl, slot));
    engine.rounds.request();
    while engine.rounds.is_wanted() {
        sweep::advance(engine, gvl, current);
        naming::catch_up(engine, gvl);
        ledger::relieve_queue(engine);
    }
    engine.allocations.publish_count(gvl);
    guard(on::HEAP, |engine| engine.heap.lock().measure_all(gvl));
}
