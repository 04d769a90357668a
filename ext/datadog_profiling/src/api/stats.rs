//! `Collector.stats` and `Collector.running?`.

use std::collections::BTreeMap;

use magnus::{Error, Ruby, Value};
use profile::dictionary;
use serde::Serialize;

use crate::plain_data::to_ruby;
use crate::profiler::Profiler;
use crate::sampler::Figures;

pub fn is_running() -> bool {
    Profiler::existing().is_some_and(|Profiler { sampler, control, .. }| {
        sampler.parts.is_running() && control.lock_briefly().is_some_and(|control| control.collector.is_some())
    })
}

#[derive(Default, Serialize)]
struct Stats {
    running: bool,
    mode: Option<&'static str>,
    interval_ms: f64,
    threads: usize,
    samples: u64,
    #[serde(flatten)]
    of_sources: BTreeMap<&'static str, u64>,
    frames_walked: u64,
    frames_reused: u64,
    overhead_ms: f64,
    dictionary: dictionary::Size,
    dropped: BTreeMap<&'static str, u64>,
    notes: Vec<String>,
    failures: Vec<String>,
    profiles: u64,
    handed_over: u64,
    destinations: BTreeMap<&'static str, export::DestinationStats>,
}

pub fn stats(ruby: &Ruby) -> Result<Value, Error> {
    let Some(Profiler { sampler, control, .. }) = Profiler::existing() else {
        let of_sources = Figures::of(&Default::default(), &Default::default(), |_| false).stats;
        return to_ruby(ruby, &Stats { of_sources, ..Stats::default() });
    };
    let (runtime, figures) = (&sampler.runtime, sampler.figures());
    let mut stats = Stats {
        running: is_running(),
        mode: sampler.parts.is_running().then(|| sampler.triggers.mode()),
        interval_ms: runtime.interval() as f64 / 1e6,
        threads: runtime.threads.live().count(),
        samples: runtime.counters().samples.get(),
        of_sources: figures.stats,
        overhead_ms: runtime.counters().overhead_ns() as f64 / 1e6,
        dropped: figures.dropped,
        notes: sampler.notes(),
        failures: sampler.parts.failures.all(),
        ..Stats::default()
    };
    if let Some(export) = control.lock().recorder.as_ref().map(|recorder| recorder.stats()) {
        (stats.profiles, stats.destinations) = (export.profiles, export.destinations.into_iter().collect());
        stats.handed_over = export.handed_over;
        stats.failures.extend(export.failure);
    }
    if let Some(tables) = runtime.tables.lock().as_ref() {
        stats.dictionary = tables.dictionary.size();
        (stats.frames_walked, stats.frames_reused) =
            tables.walker.as_ref().map_or((0, 0), |walker| (walker.frames_walked, walker.frames_reused));
    }
    to_ruby(ruby, &stats)
}
