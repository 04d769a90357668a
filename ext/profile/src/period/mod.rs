//! Gathers the records and requests of one period, and turns them into a [`Profile`].

mod assembly;
mod endpoints;
mod labelling;
mod sums;
mod wait_state;

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

pub use self::endpoints::{Endpoints, FinishedRequest};
use self::sums::Sums;
use crate::dictionary::{Marks, Snapshot};
use crate::metadata::Metadata;
use crate::names::types;
use crate::record::{Event, Origin, Record, RequestId, WEIGHT_UNIT};
use crate::{Profile, StackId, StringId, ValueType};

/// Past this many, records lose their timestamps and are summed.
const MAX_TIMED: usize = 200_000;
/// Past this many sums, records lose their origin too.
const MAX_SUMS: usize = 200_000;
/// The distinct values that a profile keeps of each label, and of endpoints.
pub const MAX_LABEL_VALUES: usize = 1_000;

/// Which sample types a profile has beside those of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    pub allocations: bool,
    pub heap: bool,
    pub heap_size: bool,
}

/// A sampled object that is still alive, standing for `weight` objects.
pub struct LiveObject {
    pub stack: StackId,
    pub class: StringId,
    pub endpoint: Option<Arc<str>>,
    pub age: u64,
    pub weight: f64,
    pub bytes: u64,
}

/// A period with what is known only at its end. It borrows nothing, so any thread can turn it into a [`Profile`].
pub struct Ended {
    pub period: Period,
    pub dictionary: Snapshot,
    pub endpoint_of: Box<dyn Fn(RequestId) -> Option<Arc<str>> + Send>,
    /// By the monotonic clock.
    pub time: Range<u64>,
    /// Add this to a monotonic time to get the time since the Unix epoch.
    pub epoch_offset_ns: i64,
    /// The objects that Ruby counted, to which the sampled allocations are scaled.
    pub allocated: u64,
    pub live_objects: Vec<LiveObject>,
    pub metadata: Metadata,
}

impl From<Ended> for Profile {
    fn from(ended: Ended) -> Self {
        let samples = assembly::assemble(&ended);
        Self {
            start_ns: ended.time.start as i64 + ended.epoch_offset_ns,
            duration_ns: (ended.time.end - ended.time.start) as i64,
            period: Some((ValueType::new(types::CPU_TIME), ended.metadata.audit.interval_ns as i64)),
            metadata: Some(ended.metadata),
            ..samples
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    values: [u64; 2],
    records: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub cpu_ns: u64,
    pub gc_ns: u64,
    pub cpu_samples: u64,
    /// In parts of [`WEIGHT_UNIT`].
    pub sampled_weight: u64,
    pub exact_objects: u64,
    /// Records whose stack was lost because the period was full.
    pub overflowed: u64,
}

impl Totals {
    /// What the allocation samples add up to before they are scaled.
    pub fn objects_seen(&self) -> u64 {
        self.exact_objects + self.sampled_weight / WEIGHT_UNIT
    }
}

#[derive(Clone, Default)]
pub struct Period {
    pub contents: Contents,
    pub endpoints: Endpoints,
    pub totals: Totals,
    timed: Vec<Record>,
    sums: Sums<(Origin, Event), Sum>,
    /// For each thread, where in `timed` its last polled wait is.
    open_waits: HashMap<u32, usize>,
}

impl Period {
    pub fn new(contents: Contents) -> Self {
        Self { contents, ..Self::default() }
    }

    pub fn add(&mut self, record: Record) {
        match record.event {
            Event::Allocation { .. } if !self.contents.allocations => return,
            Event::Allocation { exact: true, .. } => self.totals.exact_objects += record.values[0] / WEIGHT_UNIT,
            Event::Allocation { .. } => self.totals.sampled_weight += record.values[0],
            Event::Gc(_) => self.totals.gc_ns += record.values[0],
            Event::Cpu => {
                self.totals.cpu_ns += record.values[0];
                self.totals.cpu_samples += 1;
            }
            _ => {}
        }
        if matches!(record.event, Event::Allocation { .. }) || self.timed.len() >= MAX_TIMED {
            self.add_to_sums(record);
        } else if !self.extend_open_wait(&record) {
            self.timed.push(record);
        }
    }

    fn extend_open_wait(&mut self, record: &Record) -> bool {
        let thread = record.origin.thread.serial;
        if record.event != Event::PolledWait {
            self.open_waits.remove(&thread);
            return false;
        }
        match self.open_waits.get(&thread).map(|&index| &mut self.timed[index]) {
            Some(open) if open.origin == record.origin => {
                open.end_ns = record.end_ns;
                open.values[1] += record.values[1];
                true
            }
            _ => {
                self.open_waits.insert(thread, self.timed.len());
                false
            }
        }
    }

    fn add_to_sums(&mut self, Record { origin, event, values, .. }: Record) {
        let add = |sum: &mut Sum| {
            sum.values = [sum.values[0] + values[0], sum.values[1] + values[1]];
            sum.records += 1;
        };
        if self.sums.sum_within((origin.stack, (origin, event)), MAX_SUMS).map(add).is_none() {
            self.totals.overflowed += 1;
            let origin = Origin { stack: StackId::SKIPPED, ..Origin::default() };
            let event = match event {
                Event::GvlWait { .. } => Event::GvlWait { holder: 0, holder_name: StringId::EMPTY },
                other => other,
            };
            add(self.sums.sum((origin.stack, (origin, event))));
        }
    }

    /// Takes out the time samples of the requests for which `postpone` is true.
    pub fn withdraw(&mut self, postpone: impl Fn(RequestId) -> bool) -> Vec<Record> {
        self.open_waits.clear();
        let withdrawn: Vec<_> = self.timed.extract_if(.., |record| postpone(record.origin.request)).collect();
        for record in &withdrawn {
            match record.event {
                Event::Gc(_) => self.totals.gc_ns -= record.values[0],
                Event::Cpu => {
                    self.totals.cpu_ns -= record.values[0];
                    self.totals.cpu_samples -= 1;
                }
                _ => {}
            }
        }
        withdrawn
    }

    /// What sampled weights are multiplied by, so that they and the exact ones add up to `allocated`.
    pub fn allocation_scale(&self, allocated: u64) -> f64 {
        let sampled = self.totals.sampled_weight as f64 / WEIGHT_UNIT as f64;
        if sampled > 0.0 { allocated.saturating_sub(self.totals.exact_objects) as f64 / sampled } else { 1.0 }
    }

    pub fn mark(&self, marks: &mut Marks) {
        self.timed.iter().for_each(|record| marks.sample(&record.origin, &record.event));
        self.sums.entries.iter().for_each(|((_, (origin, event)), _)| marks.sample(origin, event));
    }

    pub fn empty_profile() -> Profile {
        crate::ProfileBuilder::new(assembly::sample_types(Contents::default())).finish()
    }
}

#[cfg(test)]
mod tests;
