//! `Collector.stats` and `Collector.running?`.

use std::collections::BTreeMap;

use magnus::{Error, Ruby, Value};
use profile::dictionary;
use serde::Serialize;

use crate::engine::{Engine, on};
use crate::mode;
use crate::plain_data::to_ruby;

pub fn is_running() -> bool {
    let is_collecting = |engine: &Engine| engine.control.lock_briefly().is_some_and(|control| control.is_collecting());
    Engine::existing().is_some_and(|engine| engine.is(on::RUNNING) && is_collecting(engine))
}

#[derive(Default, Serialize)]
struct Stats {
    running: bool,
    mode: Option<&'static str>,
    interval_ms: f64,
    threads: usize,
    samples: u64,
    cpu_samples: u64,
    allocation_samples: u64,
    shared_walks: u64,
    frames_walked: u64,
    frames_reused: u64,
    tracked_objects: usize,
    overhead_ms: f64,
    dictionary: dictionary::Size,
    dropped: BTreeMap<String, u64>,
    notes: Vec<String>,
    failures: Vec<String>,
    profiles: u64,
    destinations: BTreeMap<&'static str, export::DestinationStats>,
}

pub fn stats(ruby: &Ruby) -> Result<Value, Error> {
    let Some(engine) = Engine::existing() else { return to_ruby(ruby, &Stats::default()) };
    let counters = &engine.counters;
    let mut stats = Stats {
        running: is_running(),
        mode: engine.is(on::RUNNING).then(|| mode::name(|switch| engine.is(switch))),
        interval_ms: engine.interval.get() as f64 / 1e6,
        threads: engine.threads.live().count(),
        samples: counters.samples.get(),
        cpu_samples: counters.cpu_samples.get(),
        allocation_samples: counters.allocation_samples.get(),
        shared_walks: counters.shared_walks.get(),
        overhead_ms: counters.overhead_ns() as f64 / 1e6,
        dropped: counters.losses().since(Default::default()),
        notes: engine.notes.current(),
        failures: engine.notes.failures(),
        ..Stats::default()
    };
    stats.tracked_objects = engine.heap.lock().tracked();
    if let Some(export) = engine.control.lock().recorder.as_ref().map(|recorder| recorder.stats()) {
        (stats.profiles, stats.destinations) = (export.profiles, export.destinations.into_iter().collect());
        stats.failures.extend(export.failure);
    }
    if let Some(tables) = engine.tables.lock().as_ref() {
        stats.dictionary = tables.dictionary.size();
        (stats.frames_walked, stats.frames_reused) =
            tables.walker.as_ref().map_or((0, 0), |w| (w.frames_walked, w.frames_reused));
    }
    to_ruby(ruby, &stats)
}
