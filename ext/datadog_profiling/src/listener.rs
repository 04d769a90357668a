//! Leads each of the VM's events to the source that wants it.

use std::sync::Arc;

use magnus::value::LazyId;
use magnus::{Object, RString, Thread};
use vm::events::{self, Allocation};
use vm::thread_key::ThreadKey;
use vm::token::{Gvl, InHook, Resumed, current_thread};
use vm::{anchor, gvl_events, os};

use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::sampling::naming;
use crate::sources::{allocations, cpu, gc, heap, waits};
use crate::{context, exit, threads};

/// A thread is often named before it begins, and a hook cannot call `Thread#name`. Ruby code cannot see this copy.
pub static THREAD_NAME: LazyId = LazyId::new("datadog_profiling_name");

pub fn thread_name(thread: Thread) -> Option<Arc<[u8]>> {
    let name = thread.ivar_get::<_, Option<RString>>(*THREAD_NAME).ok()??;
    // SAFETY: the bytes are copied before any Ruby code can run.
    Some(unsafe { name.as_slice() }.into())
}

pub struct Events;

impl events::Listener for Events {
    fn thread_began(gvl: &Gvl) {
        guard(on::RUNNING, |engine| {
            // It is that of an earlier thread on this native thread, or one made when the profiler started.
            if let Some(stale) = engine.threads.current(gvl) {
                threads::retire(engine, stale);
            }
            let name = thread_name(context::ruby(gvl).thread_current());
            threads::register(engine, gvl, current_thread(gvl), os::native_thread_id(), name).map(drop)
        });
    }

    fn thread_ending(gvl: &Gvl) {
        guard(on::RUNNING, |engine| {
            let slot = engine.threads.current(gvl)?;
            waits::sample_owed(engine, gvl, slot);
            cpu::end(engine, gvl, slot);
            gc::sample_rest(engine, gvl, slot);
            naming::catch_up(engine, gvl);
            engine.ticker.holder.set(0);
            threads::retire(engine, slot);
            Some(())
        });
    }

    fn fiber_switched(gvl: &Gvl) {
        context::switched(gvl);
    }

    fn gc_entered(hook: &InHook) {
        gc::entered(hook);
    }

    fn gc_marked(hook: &InHook) {
        heap::marked(hook);
    }

    fn gc_exited(hook: &InHook) {
        gc::exited(hook);
    }

    #[inline]
    fn allocating(hook: &InHook, allocation: Allocation) {
        allocations::allocating(hook, allocation);
    }
}

impl gvl_events::Listener for Events {
    #[inline]
    fn suspended(thread: ThreadKey) {
        waits::suspended(thread);
    }

    #[inline]
    fn ready(thread: ThreadKey) {
        waits::ready(thread);
    }

    #[inline]
    fn resumed(resumed: &Resumed, thread: ThreadKey) {
        waits::resumed(resumed, thread);
    }
}

pub const ANCHOR: anchor::Callbacks = anchor::Callbacks {
    mark: |mark| {
        if let Some(engine) = Engine::existing() {
            engine.threads.live().map(|slot| slot.object()).filter(|&thread| thread != 0).for_each(mark);
            // No thread allocates a Ruby object while it has this lock, so only the recorder can have it, briefly.
            engine.unnamed.lock().mark_objects(mark);
        }
    },
    compacted: |hook, new_address| {
        Engine::existing().inspect(|engine| engine.unnamed.lock().follow_objects(new_address));
        heap::compacted(hook, new_address);
    },
    vm_ending: || {
        drop(std::panic::catch_unwind(exit::without_ruby));
        if let Some(engine) = Engine::existing() {
            engine.threads.live().for_each(|slot| slot.cpu.delete_timer());
        }
    },
};
