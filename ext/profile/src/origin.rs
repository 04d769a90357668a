//! What is known of a profile that was read from another profiler's file, and above all what that file lacks.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::StackId;

/// Something that a file does not say, or says only roughly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// Each sample has its last frame only.
    Stacks,
    /// Lines were counted for each method, and not for each stack.
    LinesOfStacks,
    /// CPU time is the samples times the interval that was asked for, which the kernel may not have kept.
    CpuClock,
    /// The interval is worked out from the times of the samples.
    Interval,
    /// The file does not say how many allocations a sample stands for.
    AllocationInterval,
    /// The times of several processes are in one list, so only the samples can be counted.
    TimesOfProcesses,
    /// C functions without a name count as their callers.
    NamesOfCFunctions,
    /// One that a later release has written.
    #[serde(other)]
    Other,
}

/// How far a frame's total cost is above its own, for a file that has totals in place of stacks.
#[derive(Clone, Debug, PartialEq)]
pub struct CalleeCost {
    /// Of that frame alone.
    pub stack: StackId,
    /// Whether it is that of one line, and not of the whole method.
    pub is_of_line: bool,
    /// One for each sample type.
    pub values: Vec<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub gaps: BTreeSet<Gap>,
    /// Ticks for which the profiler took no sample.
    pub missed_samples: u64,
    /// Garbage collection that was timed, and is in no sample.
    pub unsampled_gc_ns: u64,
    /// Only with [`Gap::Stacks`]. They are not stored, since pprof has no place for them.
    #[serde(skip)]
    pub callee_costs: Option<Vec<CalleeCost>>,
}

impl Origin {
    /// Takes over all but the costs, whose stacks are those of the other profile.
    pub fn add(&mut self, other: &Self) {
        self.gaps.extend(&other.gaps);
        self.missed_samples = self.missed_samples.saturating_add(other.missed_samples);
        self.unsampled_gc_ns = self.unsampled_gc_ns.saturating_add(other.unsampled_gc_ns);
    }
}
