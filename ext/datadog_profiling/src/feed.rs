//! What the recorder thread does for the sampler: it drains the queue, keeps the dictionary roomy and ends periods.

use std::time::Duration;

use profile::Profile;
use vm::os::clock;

use crate::engine::Engine;
use crate::shared::Word;
use crate::sources::sweep;
use crate::{failure, memory, mode, threads};

const WATCH_EVERY_CPU_NS: u64 = 400_000_000;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

pub struct Feed {
    engine: &'static Engine,
    /// Of the period that the recorder ends.
    owner: u64,
    pause_ns: Word,
    cpu_ns: Word,
    watched_at_cpu: Word,
}

impl Feed {
    pub fn new(engine: &'static Engine, owner: u64) -> Self {
        Self { engine, owner, pause_ns: Word::default(), cpu_ns: Word::default(), watched_at_cpu: Word::default() }
    }
}

impl export::Source for Feed {
    fn poll(&self) -> Duration {
        let engine = self.engine;
        if !memory::fit_reserve(0) {
            failure::run_out_of_memory();
        }
        engine.notes.report_panics();
        engine.while_running(|_| mode::recheck(engine));
        engine.while_running(|_| threads::retire_vanished(engine));
        let process_cpu = clock::process_cpu();
        if process_cpu - self.watched_at_cpu.get() > WATCH_EVERY_CPU_NS {
            self.watched_at_cpu.set(process_cpu);
            engine.while_running(|_| mode::watch_for_silence(engine));
        }
        let mut ledger = engine.ledger.lock();
        ledger.give_up(engine);
        let drained = ledger.drain(engine);
        ledger.governor.adjust(engine);
        engine.tables.lock().iter_mut().for_each(|tables| tables.dictionary.make_room());

        // It aims to find the queue an eighth full, and lengthens its pause by steps.
        let last =
            Some(self.pause_ns.get()).filter(|&pause| pause != 0).map_or(LONGEST_PAUSE / 16, Duration::from_nanos);
        let pause = last.mul_f64((engine.queue.capacity() as f64 / 8.0 / drained.max(1) as f64).min(2.0));
        let pause = pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.pause_ns.set(pause.as_nanos() as u64);
        let cpu = clock::thread_cpu();
        engine.counters.recorder_ns.add(cpu - self.cpu_ns.swap(cpu));
        pause
    }

    fn cut(&self) -> Option<Profile> {
        sweep::complete_from_outside(self.engine);
        let ended = self.engine.ledger.lock().cut(self.engine, self.owner, true);
        ended.map(Profile::from)
    }
}
