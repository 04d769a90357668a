//! A period that has ended, and has yet to be made into a profile.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use profile::StackId;
use profile::dictionary::{Marks, Snapshot};
use profile::metadata::Metadata;

use crate::filter::Filter;
use crate::period::Period;
use crate::record::{Event, RequestId};

pub type RequestNames = HashMap<RequestId, Arc<str>>;

/// An amount that is known only when a period ends, such as the objects that are still alive then.
pub struct Estimate {
    pub stack: StackId,
    /// Its kind must be one that counts.
    pub event: Event,
    pub endpoint: Option<Arc<str>>,
    /// Further labels, by their keys. Past the limit on distinct values, those of the earlier estimates are kept.
    pub texts: Vec<(&'static str, Arc<str>)>,
    pub values: [f64; 2],
}

/// How the estimated counts of one sample type are made to add up to the true total.
#[derive(Clone, Copy)]
pub struct Calibration {
    pub scale: f64,
    /// What the true total has beyond the exact counts and the scaled ones.
    pub unseen: u64,
}

/// It borrows nothing, so any thread can turn it into a `Profile` while sampling goes on.
pub struct Ended {
    pub(crate) filter: Filter,
    pub(crate) period: Period,
    pub(crate) estimates: Vec<Estimate>,
    /// One for each of the filter's types.
    pub(crate) calibrations: Vec<Calibration>,
    pub(crate) dictionary: Snapshot,
    /// Of the requests that finished in this period, in the one before, and not at all.
    pub(crate) request_names: [Arc<RequestNames>; 3],
    /// By the monotonic clock.
    pub(crate) time: Range<u64>,
    pub(crate) epoch_offset_ns: i64,
    pub(crate) metadata: Metadata,
}

impl Ended {
    pub(crate) fn endpoint_of(&self, request: RequestId) -> Option<&Arc<str>> {
        self.request_names.iter().find_map(|names| names.get(&request))
    }

    /// How many records have lost their stack because the period was full.
    pub fn overflowed(&self) -> u64 {
        self.period.overflowed
    }

    /// Keeps the dictionary's entries that the period has used, as the next one is likely to use them again.
    pub fn mark(&self, marks: &mut Marks) {
        self.period.mark(marks);
    }
}
