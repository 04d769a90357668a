//! The entries into the profiler that Ruby and the system make by themselves. Each finds the profiler, and hands over
//! to the sampler. None may unwind.

use std::time::Duration;

use export::fork_guard;
use magnus::Ruby;
use sources::Source;
use vm::events::{self, ThreadListener};
use vm::thread_key::ThreadKey;
use vm::token::{self, Gvl, InHandler, Resumed, Suspending};
use vm::{Version, gc_hold, gc_root, gvl_events, jobs, os, polls};

use crate::parts::Part;
use crate::profiler::Profiler;
use crate::sampler::{Sampler, dispatch};
use crate::triggers::{self, TickerThread, WatchdogThread};
use crate::{fibers, helpers, memory, thread_names};

pub static TRIGGERS: triggers::Callbacks = triggers::Callbacks { on_signal, run_ticker, run_watchdog };

/// Runs `work` on the sampler, if profiling is on.
#[inline(always)]
pub fn in_sampler<T>(work: impl FnOnce(&Sampler) -> T) -> Option<T> {
    Profiler::enter(Part::PROFILING, |profiler| work(&profiler.sampler))
}

/// `Ruby::get` keeps a thread-local, and the loader aborts the process if it has no memory for one.
pub fn ruby(_: &Gvl) -> Ruby {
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

pub fn watch_fibers(gvl: &Gvl, on: bool) {
    events::watch_fibers::<Events>(gvl, on);
}

/// Has the hook for fibers stay on until the profiler stops.
pub fn keep_watching_fibers(gvl: &Gvl, sampler: &Sampler) {
    sampler.fiber_watch.keep();
    watch_fibers(gvl, true);
}

/// False if the hooks on Ruby's waits for descriptors cannot be changed.
pub fn watch_polls(on: bool) -> bool {
    polls::watch::<Events>(on)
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

fn run_watchdog(mut thread: WatchdogThread) {
    while let Some(pause) = in_sampler(|sampler| sampler.watchdog_woke(&mut thread)).flatten() {
        thread.sleep(pause);
    }
}

pub fn job(gvl: &Gvl) {
    Profiler::enter(Part::PROFILING, |profiler| {
        let sampler @ Sampler { runtime, errands, .. } = &profiler.sampler;
        if !sampler.triggers.is_resting() {
            sampler.job(gvl);
            profiler.relieve_queue();
        }
        let is_in_main_ractor = || runtime.threads.current(gvl).is_some_and(|thread| thread.is_in_main_ractor());
        if errands.are_waiting() && is_in_main_ractor() && !token::stack_is_nearly_full(gvl) {
            errands.run(gvl);
        }
    });
}

/// Goes on with the fiber that the calling thread is running.
pub fn enter_fiber(gvl: &Gvl) -> Option<()> {
    Profiler::enter(Part::LABELS, |profiler @ Profiler { sampler, .. }| {
        let (runtime, thread) = (&sampler.runtime, sampler.runtime.threads.current(gvl)?);
        thread.has_scheduler.set(events::fiber_scheduler(gvl).is_some());
        let mut contexts = sampler.changing_request(thread, || fibers::switched(&ruby(gvl), gvl, runtime, thread));
        if thread.has_scheduler.get() {
            sampler.fiber_watch.keep();
            dispatch!(sampler, |source| source.fiber_switched(runtime, gvl, thread, &mut contexts));
            profiler.relieve_queue();
        }
        sampler.fiber_watch.switched(runtime, gvl);
        (!sampler.fiber_watch.is_wanted(runtime)).then(|| watch_fibers(gvl, false))
    })?
}

struct Events;

impl ThreadListener for Events {
    fn thread_began(gvl: &Gvl) {
        in_sampler(|sampler| {
            // An entry is left over from an earlier thread on this native thread, or from the start of the profiler.
            sampler.runtime.threads.current(gvl).inspect(|stale| sampler.remove_thread(stale));
            sampler.triggers.is_resting().then(|| sampler.remove_ended_threads(gvl));
            let new = thread_names::new_thread(ruby(gvl).thread_current(), os::native_thread_id());
            // SAFETY: it is the calling thread.
            let thread = unsafe { sampler.add_thread(gvl, new) }?;
            let request = helpers::get(ruby(gvl).thread_current())?;
            fibers::attach(&ruby(gvl), &sampler.runtime, thread);
            thread.help(request);
            Some(())
        });
    }

    fn thread_ending(gvl: &Gvl) {
        Profiler::enter(Part::PROFILING, |profiler| {
            profiler.sampler.runtime.threads.current(gvl).inspect(|thread| profiler.sampler.end_thread(gvl, thread));
            profiler.relieve_queue();
        });
    }

    fn fiber_switched(gvl: &Gvl) {
        enter_fiber(gvl);
    }
}

impl gvl_events::Listener for Events {
    #[inline]
    fn suspended(suspending: &Suspending, key: ThreadKey) {
        in_sampler(|sampler| sampler.thread_of(key).map(|thread| sampler.suspended(suspending, thread)));
    }

    #[inline]
    fn ready(key: ThreadKey) {
        in_sampler(|sampler| sampler.thread_of(key).map(|thread| sampler.ready(thread)));
    }

    #[inline]
    fn resumed(resumed: &Resumed, key: ThreadKey) {
        // Ruby took a lock to call this hook, as the gate asks.
        Profiler::existing().inspect(|profiler| profiler.sampler.runtime.gate.pass());
        in_sampler(|sampler| match sampler.thread_of(key) {
            Some(thread) => sampler.resumed(resumed, thread),
            None => _ = sampler.add_stranger(resumed, key),
        });
    }

    fn exited(key: ThreadKey) {
        in_sampler(|sampler| {
            sampler
                .thread_of(key)
                .filter(|thread| !thread.is_in_main_ractor())
                .map(|thread| sampler.remove_thread(thread))
        });
    }
}

impl polls::Listener for Events {
    #[inline]
    fn polling(thread: impl FnOnce() -> Option<ThreadKey>, descriptors: polls::Polled) {
        in_sampler(|sampler| sampler.thread_of(thread()?).map(|thread| thread.polled.set(descriptors)));
    }
}

const GC_ROOT: gc_root::Callbacks = gc_root::Callbacks {
    mark: |mark| {
        let Some(Profiler { sampler: sampler @ Sampler { runtime, .. }, .. }) = Profiler::existing() else { return };
        runtime.threads.live().map(|thread| thread.object()).filter(|&object| object != 0).for_each(mark);
        // No thread allocates a Ruby object while it has this lock, so only the recorder can have it, briefly.
        runtime.unnamed.lock().mark_objects(mark);
        if sampler.parts.is_running() {
            dispatch!(sampler, |source| source.mark_objects(runtime, mark));
        }
    },
    compacted: |hook, new_address| {
        let Some(Profiler { sampler, .. }) = Profiler::existing() else { return };
        sampler.runtime.unnamed.lock().follow_objects(new_address);
        if sampler.parts.is_running() {
            dispatch!(sampler, |source| source.objects_moved(&sampler.runtime, hook, new_address));
        }
    },
    vm_ending: || {
        let Some(profiler) = Profiler::existing() else { return };
        drop(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| profiler.finish_without_ruby())));
        let Sampler { runtime, triggers, .. } = &profiler.sampler;
        triggers.timers.delete_all(&runtime.threads);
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
    channel::after_fork_in_child();
    gc_hold::after_fork_in_child();
    fork_guard::after_fork_in_child();
}
