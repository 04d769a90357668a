//! What a source may ask of a period that is ending, and add to it.

use std::ops::RangeInclusive;

use profile::metadata::Memory;

use crate::ended::{Calibration, Estimate};
use crate::filter::{Filter, Scope};
use crate::kind::SampleType;
use crate::period::Period;
use crate::record::{Record, RequestId, ThreadId};

pub struct Closing<'a> {
    /// The recording goes on period after period, so what is learned from this one can be kept for the next.
    pub is_continuous: bool,
    /// By the monotonic clock.
    pub now: u64,
    /// The CPU time that the process has burned in this period beyond that of all records and of the profiler.
    pub unexplained_cpu_ns: u64,
    /// Where the resident memory is, if a source knows.
    pub memory: Option<Memory>,
    /// When what is alive must have been allocated, to be the recording's.
    pub(crate) births: RangeInclusive<u64>,
    pub(crate) filter: &'a Filter,
    pub(crate) calibrations: &'a [Calibration],
    pub(crate) period: &'a mut Period,
    pub(crate) estimates: Vec<Estimate>,
}

impl Closing<'_> {
    pub fn has(&self, sample_type: SampleType) -> bool {
        self.filter.position(sample_type).is_some()
    }

    /// Whether the recording is about what that thread did for that request at that time, which may be before this
    /// period.
    pub fn covers(&self, thread: ThreadId, request: RequestId, at: u64) -> bool {
        self.filter.scope.has(thread, request) && self.births.contains(&at)
    }

    /// What this period's estimated counts of that type are multiplied by.
    pub fn scale_of(&self, sample_type: SampleType) -> f64 {
        self.filter.position(sample_type).map_or(1.0, |position| self.calibrations[position].scale)
    }

    pub fn add_estimate(&mut self, estimate: Estimate) {
        self.estimates.push(estimate);
    }

    /// Adds time that belongs to no thread. The audit has been made by now, so it does not count this as sampled.
    pub fn add_unsampled_time(&mut self, record: Record) {
        if self.filter.scope == Scope::Process {
            self.period.add(record);
        }
    }
}
