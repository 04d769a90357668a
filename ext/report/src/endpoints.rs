//! Where each endpoint's time goes.

use std::collections::BTreeMap;

use profile::names::{labels, states, types};
use serde::Serialize;

use crate::merge::Merged;
use crate::text::short;

/// Times are in nanoseconds, for all its requests together.
#[derive(Clone, Default, Serialize)]
pub struct Endpoint {
    pub name: String,
    /// Absent where the times come from samples.
    pub requests: Option<f64>,
    /// The 50th, 95th and 99th, of one request's time.
    pub percentiles: Option<[f64; 3]>,
    pub cpu: f64,
    pub gc: f64,
    pub gvl: f64,
    pub other: f64,
}

/// Costliest first. Waiting for the GVL is another's cost, so it does not count in the order.
pub fn endpoints(merged: &Merged, by_clocks: bool) -> Vec<Endpoint> {
    let counted = merged.run.endpoints.iter().filter(|(_, requests)| by_clocks && requests.count > 0.0);
    let counted = counted.map(|(name, requests)| Endpoint {
        name: short(name),
        requests: Some(requests.count),
        percentiles: requests.percentiles(),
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
