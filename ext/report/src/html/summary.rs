//! The tables of the report's first page.

use std::collections::BTreeMap;

use profile::names::{labels, states, types};
use serde::Serialize;
use serde_json::{Value, json};

use super::blame::{Blame, Tally};
use super::{Kind, short};
use crate::grouping::{By, Grouping};
use crate::merge::{Merged, Row};

const MAX_ENDPOINTS: usize = 100;
const MAX_ROWS: usize = 30;

/// Times are in nanoseconds, for all its requests together.
#[derive(Clone, Default, Serialize)]
pub struct Endpoint {
    pub name: String,
    /// Absent where the times come from samples.
    pub requests: Option<f64>,
    pub cpu: f64,
    pub gc: f64,
    pub gvl: f64,
    pub other: f64,
}

pub fn is_gc(blame: &Blame, row: &Row) -> bool {
    blame.label(row, labels::EVENT) == Some(labels::EVENT_GC)
}

/// Costliest first. Waiting for the GVL is another's cost, so it does not count in the order.
pub fn endpoints(merged: &Merged, by_clocks: bool) -> Vec<Endpoint> {
    let counted = merged.run.endpoints.iter().filter(|(_, requests)| by_clocks && requests.count > 0.0);
    let counted = counted.map(|(name, requests)| Endpoint {
        name: short(name),
        requests: Some(requests.count),
        cpu: requests.time.cpu_ns as f64,
        gc: requests.time.gc_ns as f64,
        gvl: requests.time.gvl_wait_ns as f64,
        other: requests.time.other_wait_ns as f64,
    });
    let mut endpoints = sampled_endpoints(merged);
    endpoints.extend(counted.map(|endpoint| (endpoint.name.clone(), endpoint)));
    let mut endpoints: Vec<_> = endpoints.into_values().collect();
    // Where it is not recorded, it hides in the other waiting.
    let waits = if merged.run.audit.gvl_wait_ns.is_some() { 1.0 } else { 1e-6 };
    let cost = |endpoint: &Endpoint| endpoint.cpu + endpoint.gc + endpoint.other * waits;
    endpoints.retain(|endpoint| cost(endpoint) + endpoint.gvl > 0.0);
    endpoints.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    endpoints
}

fn sampled_endpoints(merged: &Merged) -> BTreeMap<String, Endpoint> {
    let mut endpoints = BTreeMap::<_, Endpoint>::new();
    let columns = [types::CPU_TIME, types::WALL_TIME].map(|(name, _)| merged.tables.type_index(name));
    for row in &merged.rows {
        let Some(name) = merged.endpoint(row) else { continue };
        let [cpu, wall] = columns.map(|column| column.map_or(0.0, |column| row.value(column) as f64));
        let label = |key| merged.tables.text_label(row.labels, key);
        let sum = endpoints.entry(name).or_default();
        *if label(labels::EVENT) == Some(labels::EVENT_GC) { &mut sum.gc } else { &mut sum.cpu } += cpu;
        *if label(labels::STATE) == Some(states::WAITING_FOR_GVL) { &mut sum.gvl } else { &mut sum.other } +=
            wall - cpu;
    }
    let named = endpoints.into_iter().map(|(name, sum)| {
        (short(name), Endpoint { name: short(name), gvl: sum.gvl.max(0.0), other: sum.other.max(0.0), ..sum })
    });
    named.collect()
}

/// How long other threads waited while each endpoint or thread held the GVL.
pub fn gvl_holders<'a>(blame: &Blame<'a>) -> Tally<&'a str> {
    let waits = blame.costs(types::WALL_TIME);
    waits.filter_map(|(row, value)| Some((blame.label(row, labels::GVL_HOLDER)?, value))).collect()
}

fn named<K: AsRef<str>>(ranked: Vec<(K, f64)>) -> Vec<Value> {
    let rows = ranked.into_iter().take(MAX_ROWS);
    rows.map(|(name, value)| json!({ "name": short(name.as_ref()), "value": value })).collect()
}

pub fn summary(blame: &Blame, kinds: &[Kind], endpoints: &[Endpoint]) -> Value {
    let (merged, run) = (blame.merged, &blame.merged.run);
    let [gems, methods] = [By::Gem, By::Method].map(|by| Grouping::new(merged, &by, false));
    let costs = kinds.iter().map(|kind| {
        // Most wall time is that of idle threads, unless only requests count.
        let in_requests = merged.tables.sample_types[kind.column].name == types::WALL_TIME.0 && !endpoints.is_empty();
        let rows = merged.values(kind.column).filter(|(row, _)| !in_requests || merged.endpoint(row).is_some());
        let rows: Vec<_> = rows.map(|(row, value)| (row, value as f64)).collect();
        let ranked = |grouping: &Grouping| {
            let sums: Tally<_> = rows.iter().map(|(row, value)| (grouping.charged(row.stack), *value)).collect();
            named(sums.ranked().into_iter().map(|(group, sum)| (&grouping.groups[group].name, sum)).collect())
        };
        json!({
            "in_requests": in_requests,
            "total": rows.iter().map(|(_, value)| value).sum::<f64>(),
            "lines": blame.top(rows.iter().copied(), MAX_ROWS),
            "gems": ranked(&gems),
            "methods": ranked(&methods),
        })
    });
    let process = run.process.as_ref();
    let gc: f64 = blame.costs(types::CPU_TIME).filter(|(row, _)| is_gc(blame, row)).map(|(_, value)| value).sum();
    json!({
        "start_ms": run.time.as_ref().map(|time| time.start / 1_000_000),
        "duration": run.duration_ns(),
        "files": run.files,
        "processes": process.map(|_| run.processes.len()),
        "ruby": process.map(|process| short(&process.ruby_version)),
        "modes": run.modes.iter().take(3).map(|mode| short(mode)).collect::<Vec<_>>(),
        "achieved_hz": run.audit.achieved_hz,
        "overhead": crate::text::share(run.audit.overhead_ns as f64, run.audit.actual_cpu_ns as f64),
        "requests": run.requests(),
        "gc": gc,
        "gvl": run.audit.gvl_wait_ns,
        "endpoints": endpoints[..endpoints.len().min(MAX_ENDPOINTS)],
        "gvl_holders": named(gvl_holders(blame).ranked()),
        "costs": costs.collect::<Vec<_>>(),
    })
}
