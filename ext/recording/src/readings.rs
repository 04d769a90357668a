//! The clocks and running totals that are read at both ends of a period.

use std::collections::BTreeMap;

use crate::kind::SampleType;

/// All times are in nanoseconds.
#[derive(Clone, Default)]
pub struct Readings {
    /// By the monotonic clock.
    pub now: u64,
    pub process_cpu: u64,
    /// What the profiler has cost.
    pub overhead: u64,
    /// All waiting for the GVL. It is absent where that is not measured.
    pub gvl_wait: Option<u64>,
    /// For how long the container's CPU limit has stopped it. It is absent where there is none.
    pub throttled: Option<u64>,
    /// The records that have been queued.
    pub samples: u64,
    /// The samples that were lost or lost their stack, by reason.
    pub dropped: BTreeMap<&'static str, u64>,
    /// True totals, such as Ruby's own count of objects, to which estimated counts of that type are scaled.
    pub true_totals: Vec<(SampleType, u64)>,
}

impl Readings {
    /// `None` unless the total was known at both ends.
    pub(crate) fn true_total_since(&self, start: &Self, wanted: SampleType) -> Option<u64> {
        let of = |readings: &Self| readings.true_totals.iter().find(|total| total.0 == wanted).map(|total| total.1);
        Some(of(self)?.saturating_sub(of(start)?))
    }

    pub(crate) fn dropped_since(&self, start: &Self) -> BTreeMap<String, u64> {
        let since = |(&reason, count): (&&str, &u64)| (reason.into(), count - start.dropped.get(reason).unwrap_or(&0));
        self.dropped.iter().map(since).collect()
    }
}
