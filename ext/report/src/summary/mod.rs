//! The answer of `summary`: the findings, the endpoints and the slowest requests.

mod text;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

pub(crate) use self::text::brief;
use crate::analysis::{Analysis, analyse};
use crate::filter::Selection;
use crate::findings::{self, Saving};
use crate::input::{Input, Progress};
use crate::slowest::Slow;
use crate::text::short;
use crate::{Result, endpoints};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Query {
    pub selection: Selection,
    /// A label that takes the place of endpoints.
    pub label: Option<String>,
    /// How many findings the text has.
    pub limit: Option<usize>,
    /// The text has nothing but the findings.
    pub is_brief: bool,
}

#[derive(Serialize)]
struct Finding {
    kind: &'static str,
    title: &'static str,
    endpoint: Option<String>,
    file: Option<String>,
    line: Option<i32>,
    method: Option<String>,
    /// The evidence, and then the remedy.
    text: String,
    saving_ns: Option<u64>,
    saving_bytes: Option<u64>,
    #[serde(skip)]
    subject: Option<String>,
}

/// Times are for all its requests together.
#[derive(Serialize)]
struct Endpoint {
    name: String,
    requests: Option<u64>,
    p50_ns: Option<u64>,
    p95_ns: Option<u64>,
    p99_ns: Option<u64>,
    #[serde(flatten)]
    time: Time,
    #[serde(skip)]
    exact_requests: Option<f64>,
}

/// The CPU time has that of garbage collection in it, as in `top` and `diff`.
#[derive(Serialize)]
struct Time {
    wall_ns: u64,
    cpu_ns: u64,
    gc_ns: u64,
    /// Absent where it was not recorded.
    gvl_wait_ns: Option<u64>,
}

#[derive(Serialize)]
struct Operation {
    kind: String,
    name: String,
    count: u64,
    /// Without the operations inside it.
    time_ns: u64,
}

#[derive(Serialize)]
struct Request {
    endpoint: String,
    request_id: Option<String>,
    pid: u32,
    /// Its `request id` label.
    number: u64,
    start_ns: i64,
    #[serde(flatten)]
    time: Time,
    difference: String,
    operations: Vec<Operation>,
}

#[derive(Serialize)]
pub struct Summary {
    files: u64,
    duration_ns: i64,
    findings: Vec<Finding>,
    warnings: Vec<String>,
    endpoints: Vec<Endpoint>,
    slowest_requests: Vec<Request>,
}

impl From<findings::Finding> for Finding {
    fn from(found: findings::Finding) -> Self {
        let (saving_ns, saving_bytes) = match found.saving {
            Saving::Nanoseconds(ns) => (Some(ns as u64), None),
            Saving::Bytes(bytes) | Saving::GrowingBytes(bytes) => (None, Some(bytes as u64)),
            Saving::Unknown => (None, None),
        };
        let (file, line, method) =
            found.line.map_or((None, None, None), |line| (line.file, line.number, Some(line.method)));
        let findings::Finding { kind, title, endpoint, subject, .. } = found;
        let text = format!("{} {}", found.detail, found.remedy);
        Self { kind, title, endpoint, file, line, method, text, saving_ns, saving_bytes, subject }
    }
}

impl Time {
    fn new([cpu, gc, gvl, other]: [f64; 4], has_gvl_waits: bool) -> Self {
        let (wall_ns, cpu_ns) = ((cpu + gc + gvl + other) as u64, (cpu + gc) as u64);
        Self { wall_ns, cpu_ns, gc_ns: gc as u64, gvl_wait_ns: has_gvl_waits.then_some(gvl as u64) }
    }
}

fn endpoint(of: endpoints::Endpoint, has_gvl_waits: bool) -> Endpoint {
    let [p50_ns, p95_ns, p99_ns] = [0, 1, 2].map(|at| of.percentiles.map(|all| all[at] as u64));
    let (requests, time) =
        (of.requests.map(|count| count.round() as u64), Time::new([of.cpu, of.gc, of.gvl, of.other], has_gvl_waits));
    Endpoint { name: of.name, requests, p50_ns, p95_ns, p99_ns, time, exact_requests: of.requests }
}

fn request(Slow { request, pid, parts, difference, .. }: Slow, has_gvl_waits: bool) -> Request {
    let operations = parts.ranked_operations().into_iter().map(|(kind, name, sums)| Operation {
        kind: kind.into(),
        name: name.into(),
        count: sums.count as u64,
        time_ns: sums.own as u64,
    });
    Request {
        endpoint: short(&request.endpoint),
        request_id: request.request_id,
        pid,
        number: request.id,
        start_ns: request.start_ns,
        time: Time::new(request.time.parts().map(|ns| ns as f64), has_gvl_waits),
        difference,
        operations: operations.collect(),
    }
}

pub fn summary(input: &Input, query: &Query, progress: &Progress) -> Result<Summary> {
    let show = |Analysis { sites, findings, warnings, mut endpoints, slowest }: Analysis, ()| {
        endpoints.sort_by_key(|one| Reverse((one.cpu + one.gc + one.gvl + one.other) as u64));
        let run = &sites.blame.merged.run;
        let has_gvl_waits = run.audit.gvl_wait_ns.is_some();
        Summary {
            files: run.files,
            duration_ns: run.duration_ns(),
            findings: findings().iter().cloned().map(Finding::from).collect(),
            warnings,
            endpoints: endpoints.into_iter().map(|of| endpoint(of, has_gvl_waits)).collect(),
            slowest_requests: slowest
                .into_iter()
                .filter(|slow| slow.is_overall)
                .map(|slow| request(slow, has_gvl_waits))
                .collect(),
        }
    };
    analyse((input, progress), (&query.selection, query.label.as_deref()), ((), |(), _, _| ()), show)
}
