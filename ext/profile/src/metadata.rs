//! What a profile says beyond its samples. It is stored as JSON in one pprof comment.
//!
//! Stored profiles must stay readable: add fields, and never rename or reuse one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::histogram::Histogram;
use crate::origin::Origin;

/// The version of the stored format.
pub const FORMAT: u32 = 1;

/// `go tool pprof` leaves comments that start with `#` out of its reports.
const COMMENT_PREFIX: &str = "#datadog-profiling ";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub format: u32,
    pub process: Process,
    pub audit: Audit,
    /// Requests and jobs that ended during the profile, by endpoint.
    pub endpoints: Vec<Endpoint>,
    /// The slowest of them, slowest first.
    pub slowest_requests: Vec<Request>,
    /// The slowest few of each endpoint, as far as they are not among those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slowest_of_endpoints: Vec<Request>,
    /// The numbers of the oldest requests that were still under way, one of which may be a later profile's slowest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfinished_requests: Vec<u64>,
    /// Whether operations were counted. If there were none, the profile lacks their sample types all the same.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub counts_operations: bool,
    /// Absent where the system does not tell, and in profiles of the first release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// The [`crate::source_digest`] of the application's files, by the paths that their frames have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub source_digests: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    /// A UUID that differs for every process.
    pub runtime_id: String,
    pub host: String,
    pub service: String,
    pub ruby_version: String,
    pub profiler_version: String,
    /// Files under this folder are the application's own, unless they belong to a library.
    pub app_root: String,
    pub libraries: Arc<Vec<Library>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Library {
    /// `library` or `standard library`.
    pub kind: String,
    pub name: String,
    pub version: String,
    pub paths: Vec<String>,
}

/// How far the profile can be trusted, and what it cost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Audit {
    /// `signal`, `safe-point` or `fallback`.
    pub mode: String,
    /// The CPU time between samples that was asked for.
    pub interval_ns: u64,
    /// CPU samples for each second of sampled CPU time.
    pub achieved_hz: f64,
    pub sampled_cpu_ns: u64,
    /// By the clock of the whole process, so with the profiler and with threads that Ruby does not know.
    pub actual_cpu_ns: u64,
    pub overhead_ns: u64,
    pub overhead_target_percentage: f64,
    /// All waiting for the main Ractor's GVL, measured and not sampled. Absent where GVL profiling is off.
    pub gvl_wait_ns: Option<u64>,
    /// For how long a container's CPU limit has stopped its processes. Absent where there is no such limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_ns: Option<u64>,
    /// The mean bytes between two samples of `malloc`, or 0 if every call was counted. Absent where none was watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_per_sample: Option<u64>,
    /// Samples that were lost or lost their stack, by reason.
    pub dropped: BTreeMap<String, u64>,
    /// Sentences that say which parts are off, and why.
    pub notes: Vec<String>,
    /// Only where the samples are another profiler's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Box<Origin>>,
}

/// The resident memory of the process at the end of the profile, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub rss: u64,
    pub peak_rss: Option<u64>,
    /// From here to `other`, the parts add up to `rss`. One that could not be read is absent, and counts as `other`.
    pub ruby_heap_live: Option<u64>,
    pub ruby_heap_free: Option<u64>,
    pub malloc_in_use: Option<u64>,
    pub malloc_free: Option<u64>,
    pub jit_code: Option<u64>,
    /// Ruby's own code, libraries and other mapped files.
    pub files: Option<u64>,
    pub other: u64,
    /// How much of all parts but `files` a forked process still shares with its parent. Absent in other processes.
    pub shared_with_parent: Option<u64>,
}

/// Measured by clocks, not sampled. `cpu_ns` excludes `gc_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeSplit {
    pub cpu_ns: u64,
    pub gc_ns: u64,
    pub gvl_wait_ns: u64,
    pub other_wait_ns: u64,
}

impl TimeSplit {
    /// In the order of the fields.
    pub fn parts(&self) -> [u64; 4] {
        [self.cpu_ns, self.gc_ns, self.gvl_wait_ns, self.other_wait_ns]
    }

    pub fn wall_ns(&self) -> u64 {
        self.parts().into_iter().fold(0, u64::saturating_add)
    }
}

impl std::ops::AddAssign for TimeSplit {
    fn add_assign(&mut self, other: Self) {
        self.cpu_ns = self.cpu_ns.saturating_add(other.cpu_ns);
        self.gc_ns = self.gc_ns.saturating_add(other.gc_ns);
        self.gvl_wait_ns = self.gvl_wait_ns.saturating_add(other.gvl_wait_ns);
        self.other_wait_ns = self.other_wait_ns.saturating_add(other.other_wait_ns);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    pub name: String,
    pub count: u64,
    pub time: TimeSplit,
    /// The sum over requests of the square of CPU and GC time, in milliseconds. It gives their variance.
    pub cpu_ms_squared: f64,
    /// Of their wall time. It is empty in profiles of the first release.
    #[serde(skip_serializing_if = "Histogram::is_empty")]
    pub histogram: Histogram,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The `request id` label of its time samples. Unique within the process.
    pub id: u64,
    /// The application's own ID for it, as its log has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    pub endpoint: String,
    pub thread_id: String,
    /// Nanoseconds since the Unix epoch.
    pub start_ns: i64,
    pub time: TimeSplit,
    /// It made operations, but for lack of room they are only in the sums of its endpoint.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub operations_folded: bool,
}

impl Metadata {
    pub fn to_comment(&self) -> String {
        // Strings, numbers and maps with string keys always serialize.
        format!("{COMMENT_PREFIX}{}", serde_json::to_string(self).unwrap_or_default())
    }

    /// `None` if the comment is somebody else's.
    pub fn from_comment(comment: &str) -> Option<Result<Self, serde_json::Error>> {
        comment.strip_prefix(COMMENT_PREFIX).map(serde_json::from_str)
    }
}
