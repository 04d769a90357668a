//! Garbage collection, timed step by step on the CPU clock of the thread that does it.
//!
//! Steps can be far shorter than a walk is worth, so they add up, and the one that passes a threshold is sampled for
//! them all, with the stack that set it off.

use profile::StackId;
use profile::record::Event;
use vm::gc;
use vm::os::clock;
use vm::token::{InHook, OnThread};

use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::overhead;
use crate::sampling::Walk;
use crate::shared::Word;
use crate::threads::Slot;

#[derive(Default)]
pub struct ThreadState {
    /// The CPU clock at the start of the step that is under way, or 0.
    entered: Word,
    count_on_entry: Word,
    unsampled: Word,
    pub total: Word,
}

impl ThreadState {
    pub fn reset(&self) {
        self.entered.set(0);
        self.unsampled.set(0);
    }

    #[inline]
    pub fn is_measuring(&self) -> bool {
        self.entered.get() != 0
    }
}

pub fn entered(hook: &InHook) {
    guard(on::GC, |engine| {
        let slot = engine.threads.current(hook)?;
        slot.gc.count_on_entry.set(gc::count(hook));
        slot.gc.entered.set(clock::thread_cpu());
        Some(())
    });
}

pub fn exited(hook: &InHook) {
    let Some(slot) = Engine::existing().and_then(|engine| engine.threads.current(hook)) else { return };
    let entered = slot.gc.entered.take();
    guard(on::GC, |engine| {
        let step = if entered == 0 { 0 } else { clock::thread_cpu().saturating_sub(entered) };
        super::allocations::restore_fast_path(engine, hook);
        slot.gc.total.bump(step);
        slot.accounted.add(step);
        slot.cpu.exclude(step);
        let began_major = || gc::count(hook) != slot.gc.count_on_entry.get() && gc::is_major(hook);
        if slot.gc.unsampled.bump(step) >= engine.interval.get() / 2 || (step > 0 && began_major()) {
            let now = clock::monotonic();
            Walk::of(engine, hook, slot)?.emit(Event::Gc(gc::latest(hook)), now, [slot.gc.unsampled.take(); 2]);
            overhead::charge(&engine.counters.sampling_ns, now);
        }
        Some(())
    });
}

/// Samples the steps that have not reached the threshold. What set them off is no longer known.
pub fn sample_rest(engine: &Engine, on_thread: &impl OnThread, slot: &Slot) {
    let rest = slot.gc.unsampled.take();
    if rest > 0
        && let Some(mut walk) = Walk::without_frames(engine, slot, StackId::EMPTY, false)
    {
        walk.emit(Event::Gc(gc::latest(on_thread)), clock::monotonic(), [rest; 2]);
    }
}
