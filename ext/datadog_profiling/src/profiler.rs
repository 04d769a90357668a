//! All the state of the profiler in one process, and the one global that leads to it.
//!
//! It is never freed, so a late signal or hook finds it valid. A forked child abandons its parent's, whose locks may
//! be held by threads that the child lacks, and makes its own.

use std::sync::MutexGuard;

use concurrency::{Atomic, Lock};
use vm::os::clock;

use crate::control::{Control, Ending};
use crate::parts::Part;
use crate::periods::{Next, Periods};
use crate::sampler::Sampler;
use crate::triggers::Callbacks;

static PROFILER: Atomic<Option<&'static Profiler>> = Atomic::new(None);

/// Locks are taken in the order of these fields. No Ruby object is allocated under any of them but `control`.
pub struct Profiler {
    /// Only one dump at a time may copy the process.
    pub dumping: Lock<()>,
    pub control: Lock<Control>,
    pub periods: Lock<Periods>,
    pub sampler: Sampler,
}

impl Profiler {
    #[inline]
    pub fn existing() -> Option<&'static Self> {
        PROFILER.get()
    }

    pub fn get_or_create(callbacks: &'static Callbacks) -> &'static Self {
        Self::existing().unwrap_or_else(|| {
            let sampler = Sampler::new(Box::leak(Box::default()), callbacks);
            let (dumping, control, periods) = Default::default();
            let profiler = Box::leak(Box::new(Self { dumping, control, periods, sampler }));
            PROFILER.set(Some(profiler));
            profiler
        })
    }

    /// For a child that has just been forked.
    pub fn abandon() {
        PROFILER.set(None);
    }

    /// Runs one entry into a part of the profiler, if profiling and that part are on. A panic switches the part off.
    #[inline(always)]
    pub fn enter<T>(part: Part, work: impl FnOnce(&'static Self) -> T) -> Option<T> {
        let profiler = Self::existing()?;
        let on = profiler.sampler.parts.on();
        (on.has(Part::PROFILING) && on.has(part)).then(|| profiler.sampler.parts.contain(part, || work(profiler)))?
    }

    /// For producers that can outrun the recorder. It must be called with none of the sampler's locks held.
    #[inline]
    pub fn relieve_queue(&self) {
        self.relieve_queue_with(|| Some(self.periods.lock()));
    }

    /// The same, for a caller that cannot know which locks its thread holds.
    pub fn relieve_queue_if_free(&self) {
        self.relieve_queue_with(|| self.periods.try_lock());
    }

    #[inline]
    fn relieve_queue_with<'a>(&'a self, lock: impl FnOnce() -> Option<MutexGuard<'a, Periods>>) {
        let runtime = &self.sampler.runtime;
        if runtime.queue.backlog() > runtime.queue.capacity() / 2 {
            let started = clock::thread_cpu();
            lock().iter_mut().for_each(|periods| _ = periods.drain(runtime));
            runtime.counters().recorder_ns.add(clock::thread_cpu() - started);
        }
    }

    /// Ends profiling where Ruby cannot be used: the VM is ending with the Collector still on, or another Ractor calls
    /// `exit!`. The last profile has the samples that were already in the queue.
    pub fn finish_without_ruby(&self) {
        self.sampler.parts.leave_vm();
        if let Some(mut control) = self.control.lock_briefly() {
            if let Some(id) = control.collector.take() {
                let last = self.periods.lock().end(&self.sampler, id, Next::Nothing);
                drop(control.deliver_last(last, Ending::Orderly));
            }
            control.wait_for_deliveries();
        }
    }
}
