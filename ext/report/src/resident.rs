//! How much of the resident memory the live samples explain.

use profile::metadata::Memory;
use profile::names::types;
use serde::Serialize;

use crate::merge::Merged;
use crate::text::{bytes, percent};

/// In bytes at the end of each process that recorded its memory, as a mean over those processes. A sum would count
/// the pages that they share several times.
#[derive(Clone, Debug, Serialize)]
pub struct Resident {
    pub processes: usize,
    pub rss: f64,
    /// Absent where the live heap was not recorded.
    pub heap: Option<f64>,
    /// Absent where native memory was not recorded.
    pub native: Option<f64>,
    /// Whether a filter left samples out. The RSS is that of the whole process all the same.
    #[serde(skip)]
    pub is_filtered: bool,
}

/// The mean of one part over the processes that could read it. In the others it counts as 0, being part of `other`.
pub fn mean(merged: &Merged, part: impl Fn(&Memory) -> Option<u64>) -> Option<f64> {
    let parts = merged.run.memory.values().filter_map(|last| part(&last.memory));
    parts.map(|bytes| bytes as f64).reduce(|sum, bytes| sum + bytes).map(|sum| sum / merged.run.memory.len() as f64)
}

impl Resident {
    pub fn of(merged: &Merged, is_filtered: bool) -> Option<Self> {
        let processes = merged.run.memory.len();
        let live = |(name, _): (&str, &str)| {
            let column = merged.tables.type_index(name)?;
            let lasts = merged.run.memory.keys().filter_map(|process| merged.series.get(process)?.snapshots().last());
            let values = lasts.flat_map(|last| &last.live).filter(|live| live.column as usize == column);
            Some(values.fold(0.0, |sum, live| sum + live.value as f64) / processes as f64)
        };
        let rss = mean(merged, |memory| Some(memory.rss)).filter(|&rss| rss > 0.0)?;
        let (heap, native) = (live(types::HEAP_LIVE_SIZE), live(types::NATIVE_LIVE_SIZE));
        Some(Self { processes, rss, heap, native, is_filtered })
    }

    pub fn explained(&self) -> f64 {
        self.heap.unwrap_or(0.0) + self.native.unwrap_or(0.0)
    }

    pub fn sentence(&self) -> String {
        let types = match (self.heap, self.native) {
            (Some(_), Some(_)) => "live heap and native memory explain",
            (Some(_), None) => "live heap explains",
            (None, Some(_)) => "live native memory explains",
            (None, None) => return "No live memory was recorded, so the profile explains none of the RSS.".into(),
        };
        let mean =
            if self.processes > 1 { format!(", as a mean over {} processes", self.processes) } else { "".into() };
        format!(
            "The {}{types} {} ({}) of an RSS of {}{mean}.",
            if self.is_filtered { "selected " } else { "" },
            bytes(self.explained()),
            percent(self.explained(), self.rss),
            bytes(self.rss),
        )
    }
}
