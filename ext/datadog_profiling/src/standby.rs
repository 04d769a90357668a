//! On standby the profiler keeps track of threads and their requests, and takes no samples: it has no timers, no sources
//! and no thread that wakes. It leaves that state for as long as it has users.

use std::collections::HashSet;

use capture::SystemClocks;
use vm::token::Gvl;

use crate::control::Control;
use crate::hooks;
use crate::parts::Part;
use crate::periods::Periods;
use crate::profiler::Profiler;
use crate::sampler::Sampler;
use crate::sampling::Sampling;

/// Stops all that samples or wakes. Any thread may call it.
pub fn rest(sampler: &Sampler, control: &mut Control) {
    sampler.triggers.rest(&sampler.runtime);
    (0..sources::NAMES.len()).for_each(|place| _ = sampler.parts.switch(Part(place), false));
    control.recorder = None;
}

/// Removes the sources' hooks, and forgets all that the last users have left.
pub fn clear(Profiler { sampler, periods, .. }: &Profiler, gvl: &Gvl) {
    let runtime = &sampler.runtime;
    runtime.has_native_frames.set(false);
    hooks::stop_sources(gvl, sampler);
    let mut periods = periods.lock();
    periods.drain(runtime);
    *periods = Periods::default();
    runtime.tables.lock().iter_mut().for_each(|tables| tables.clear());
    *runtime.unnamed.lock() = Default::default();
}

/// Begins to sample. The time that has passed on standby goes to no sample.
pub fn wake(profiler: &'static Profiler, gvl: &Gvl, sampling: &Sampling) {
    let sampler @ Sampler { runtime, triggers, .. } = &profiler.sampler;
    clear(profiler, gvl);
    sampler.remove_ended_threads(gvl);
    *profiler.periods.lock() = Periods::new(runtime, sampling.interval(), sampling.overhead_target_percentage);
    triggers.wake();
    sampler.recheck();
    let (caller, mut announced) = (runtime.threads.current(gvl), HashSet::new());
    for thread in runtime.threads.live() {
        let is_caller = caller.is_some_and(|caller| std::ptr::eq(caller, thread));
        thread.clock.skip_to_now(is_caller, runtime.rules(thread), &SystemClocks);
        sampler.prepare_sources(thread);
        triggers.thread_added(runtime, thread, is_caller);
        let requests = thread.with_context(|context| context.requests().cloned().collect::<Vec<_>>());
        for request in requests.iter().flatten().filter(|request| announced.insert(request.id)) {
            runtime.process.new_requests.add(request, runtime.counters());
        }
    }
    triggers.start(runtime);
}
