//! What the recorder thread does for the sampler: it drains the queue, keeps the dictionary roomy, watches for
//! changes in the application, and ends the Collector's periods.

use std::time::Duration;

use concurrency::{Atomic, Lock};
use export::fork_guard;
use profile::Profile;
use recording::RecordingId;
use sources::Source;
use vm::malloc::{self, Reach};
use vm::os::clock;

use crate::memory;
use crate::periods::{Next, Periods};
use crate::sampler::{Sampler, dispatch};

/// It looks for threads that get no ticks whenever the process has burned this much CPU time.
const WATCH_EVERY_CPU_NS: u64 = 400_000_000;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// A library that is loaded goes unwatched for up to this long.
const BETWEEN_LOOKS_FOR_LIBRARIES: Duration = Duration::from_millis(100);

pub struct RecorderTask {
    sampler: &'static Sampler,
    periods: &'static Lock<Periods>,
    /// The recording whose periods it ends, if the Collector is running.
    collector: Option<RecordingId>,
    pause_ns: Atomic<u64>,
    /// The recorder's own CPU clock when it last counted its cost.
    counted_at_cpu: Atomic<u64>,
    /// The process's, at the last poll and when it last watched the ticks.
    polled_at_cpu: Atomic<u64>,
    watched_at_cpu: Atomic<u64>,
}

fn share_of_overhead<S: Source>(_: &S) -> f64 {
    S::SHARE_OF_OVERHEAD
}

fn watches_libraries<S: Source>(_: &S) -> bool {
    S::WATCHES_LIBRARIES
}

impl RecorderTask {
    pub fn new(sampler: &'static Sampler, periods: &'static Lock<Periods>, collector: Option<RecordingId>) -> Self {
        let (counted_at_cpu, polled_at_cpu, watched_at_cpu) = Default::default();
        let pause_ns = Atomic::new(LONGEST_PAUSE.as_nanos() as u64 / 16);
        Self { sampler, periods, collector, pause_ns, counted_at_cpu, polled_at_cpu, watched_at_cpu }
    }

    fn watch_application(&self) {
        let (sampler, process_cpu) = (self.sampler, clock::process_cpu());
        sampler.parts.while_running(|_| sampler.recheck());
        sampler.parts.while_running(|_| sampler.remove_vanished_threads());
        // Ruby can say that a thread waits which then runs on, and so gives no event.
        if process_cpu - self.polled_at_cpu.replace(process_cpu) > sampler.runtime.interval() {
            sampler.triggers.ticker.rouse();
        }
        if process_cpu - self.watched_at_cpu.get() > WATCH_EVERY_CPU_NS {
            self.watched_at_cpu.set(process_cpu);
            sampler.parts.while_running(|_| sampler.triggers.watch_for_silence(&sampler.runtime));
        }
    }

    /// It aims to find the queue an eighth full, and lengthens its pause by steps.
    fn next_pause(&self, drained: usize) -> Duration {
        let factor = (self.sampler.runtime.queue.capacity() as f64 / 8.0 / drained.max(1) as f64).min(2.0);
        let pause = Duration::from_nanos(self.pause_ns.get()).mul_f64(factor).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.pause_ns.set(pause.as_nanos() as u64);
        pause
    }
}

impl export::Provider for RecorderTask {
    fn poll(&self, period_left: Duration) -> Duration {
        let Sampler { parts, runtime, .. } = self.sampler;
        if !memory::fit_reserve(0) {
            parts.run_out_of_memory();
        }
        parts.report_failures(&runtime.process.notes);
        self.watch_application();
        parts.while_running(|outside| self.sampler.errands.remind(outside));
        parts.while_running(|outside| dispatch!(self.sampler, |source| source.poll(runtime, outside, period_left)));
        self.sampler.mallocs.advance(runtime.interval());
        let mut is_watching = malloc::reach() == Reach::Everything;
        dispatch!(self.sampler, |source| is_watching |= watches_libraries(source));
        if is_watching {
            fork_guard::apart_from_forks(|| {
                malloc::catch_up();
                dispatch!(self.sampler, |source| source.look_for_libraries(runtime));
            });
        }

        let mut periods = self.periods.lock();
        periods.give_up_if_out_of_memory(self.sampler);
        let drained = periods.drain(runtime);
        if parts.is_running() {
            let mut share = 1.0;
            dispatch!(self.sampler, |source| share -= share_of_overhead(source));
            periods.govern(runtime, share);
        }
        runtime.tables.lock().iter_mut().for_each(|tables| tables.dictionary.make_room());

        let cpu = clock::thread_cpu();
        runtime.counters().recorder_ns.add(cpu - self.counted_at_cpu.replace(cpu));
        self.next_pause(drained).min(if is_watching { BETWEEN_LOOKS_FOR_LIBRARIES } else { LONGEST_PAUSE })
    }

    fn cut(&self) -> Option<Profile> {
        self.sampler.scan_from_outside();
        let ended = self.periods.lock().end(self.sampler, self.collector?, Next::AnotherPeriod);
        ended.map(Profile::from)
    }
}
