//! The entries into the profiler that Ruby and the system make by themselves. Each finds the profiler, and hands over
//! to the sampler. None may unwind.

use std::time::Duration;

use export::fork_guard;
use magnus::Ruby;
use sources::Source;
use vm::events::{self, ThreadListener};
use vm::thread_key::ThreadKey;
use vm::token::{Gvl, InHandler, Resumed};
use vm::{Version, gc_root, gvl_events, jobs, os};

use crate::parts::Part;
use crate::profiler::Profiler;
use crate::sampler::{Sampler, dispatch};
use crate::triggers::{self, TickerThread};
use crate::{fibers, memory, thread_names};

pub static TRIGGERS: triggers::Callbacks = triggers::Callbacks { on_signal, run_ticker };

/// Runs `work` on the sampler, if profiling is on.
#[inline(always)]
pub fn in_sampler<T>(work: impl FnOnce(&Sampler) -> T) -> Option<T> {
    Profiler::enter(Part::PROFILING, |profiler| work(&profiler.sampler))
}

/// `Ruby::get` keeps a thread-local, and the loader aborts the process if it has no memory for one.
fn ruby(_: &Gvl) -> Ruby {
    // SAFETY: the token says that this thread holds the GVL.
    unsafe { Ruby::get_unchecked() }
}

/// Sets up what outlives stops and forks. The error is the reason why the profiler cannot start.
pub fn prepare_process(gvl: &Gvl) -> Result<(), String> {
    static AT_FORK: std::sync::Once = std::sync::Once::new();
    AT_FORK.call_once(|| os::at_fork(before_fork, after_fork_in_parent, after_fork_in_child));
    gc_root::install(gvl, GC_ROOT);
    jobs::prepare(gvl, job).then_some(()).ok_or("Ruby's table of postponed jobs is full".into())
}

/// Adds or removes the hooks for threads and for the GVL.
pub fn watch_threads(gvl: &Gvl, on: bool) {
    events::watch_threads::<Events>(gvl, on);
    gvl_events::set::<Events>(gvl, on);
}

/// This hook is added only once some fiber has a context, so other programs do not pay for it.
pub fn watch_fibers(gvl: &Gvl, on: bool) {
    events::watch_fibers::<Events>(gvl, on);
}

/// The allocator calls it, so it must not allocate.
pub fn out_of_memory() {
    Profiler::existing().inspect(|profiler| profiler.sampler.parts.run_out_of_memory());
}

fn on_signal(tick: os::Tick) {
    // SAFETY: this is the handler, and the VM ends only once profiling is off.
    in_sampler(|sampler| sampler.timer_fired(&unsafe { InHandler::assume() }, tick));
}

fn run_ticker(mut thread: TickerThread) {
    while let Some(pause) = in_sampler(|sampler| sampler.ticker_woke(&mut thread)).flatten() {
        std::thread::park_timeout(pause);
    }
}

pub fn job(gvl: &Gvl) {
    Profiler::enter(Part::PROFILING, |profiler| {
        profiler.sampler.job(gvl);
        profiler.relieve_queue();
    });
}

struct Events;

impl ThreadListener for Events {
    fn thread_began(gvl: &Gvl) {
        in_sampler(|sampler| {
            // An entry is left over from an earlier thread on this native thread, or from the start of the profiler.
            sampler.ractor.threads.current(gvl).inspect(|stale| sampler.remove_thread(stale));
            let new = thread_names::new_thread(ruby(gvl).thread_current(), os::native_thread_id());
            // SAFETY: it is the calling thread.
            unsafe { sampler.add_thread(gvl, new) }.map(drop)
        });
    }

    fn thread_ending(gvl: &Gvl) {
        Profiler::enter(Part::PROFILING, |profiler| {
            profiler.sampler.ractor.threads.current(gvl).inspect(|thread| profiler.sampler.end_thread(gvl, thread));
            profiler.relieve_queue();
        });
    }

    fn fiber_switched(gvl: &Gvl) {
        Profiler::enter(Part::LABELS, |Profiler { sampler, .. }| {
            if let Some(thread) = sampler.ractor.threads.current(gvl) {
                sampler.changing_request(thread, || fibers::switched(&ruby(gvl), gvl, &sampler.ractor, thread));
            }
        });
    }
}

impl gvl_events::Listener for Events {
    #[inline]
    fn suspended(key: ThreadKey) {
        in_sampler(|sampler| sampler.thread_of(key).map(|thread| sampler.suspended(thread)));
    }

    #[inline]
    fn ready(key: ThreadKey) {
        in_sampler(|sampler| sampler.thread_of(key).map(|thread| sampler.ready(thread)));
    }

    #[inline]
    fn resumed(resumed: &Resumed, key: ThreadKey) {
        // Ruby took a lock to call this hook, which is the fence that the gate asks for.
        Profiler::existing().inspect(|profiler| profiler.sampler.ractor.gate.pass());
        in_sampler(|sampler| sampler.thread_of(key).map(|thread| sampler.resumed(resumed, thread)));
    }
}

const GC_ROOT: gc_root::Callbacks = gc_root::Callbacks {
    mark: |mark| {
        let Some(ractor) = Profiler::existing().map(|profiler| &profiler.sampler.ractor) else { return };
        ractor.threads.live().map(|thread| thread.object()).filter(|&object| object != 0).for_each(mark);
        // No thread allocates a Ruby object while it has this lock, so only the recorder can have it, briefly.
        ractor.unnamed.lock().mark_objects(mark);
    },
    compacted: |hook, new_address| {
        let Some(Profiler { sampler, .. }) = Profiler::existing() else { return };
        sampler.ractor.unnamed.lock().follow_objects(new_address);
        if sampler.parts.is_running() {
            dispatch!(sampler, |source| source.objects_moved(hook, new_address));
        }
    },
    vm_ending: || {
        let Some(profiler) = Profiler::existing() else { return };
        drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| profiler.finish_without_ruby())));
        let Sampler { ractor, triggers, .. } = &profiler.sampler;
        ractor.threads.live().for_each(|thread| triggers.timers.delete(thread));
    },
};

extern "C" fn before_fork() {
    fork_guard::before_fork();
    // Our threads make Ruby's race more likely. The pause lets a sleeper reach its wait, which frees the lock.
    if Version::running().forks_can_inherit_a_sleepers_lock() {
        std::thread::sleep(Duration::from_millis(1));
    }
    memory::before_fork();
}

extern "C" fn after_fork_in_parent() {
    memory::after_fork_in_parent();
    fork_guard::after_fork_in_parent();
}

extern "C" fn after_fork_in_child() {
    memory::after_fork_in_child();
    Profiler::abandon();
    jobs::after_fork_in_child();
    fork_guard::after_fork_in_child();
}
