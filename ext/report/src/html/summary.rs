//! The tables of the report's first page.

use profile::names::{labels, types};
use serde_json::{Value, json};

use super::Kind;
use crate::blame::Blame;
use crate::endpoints::Endpoint;
use crate::grouping::{By, Grouping};
use crate::tally::Tally;
use crate::text::short;

const MAX_ENDPOINTS: usize = 100;
const MAX_ROWS: usize = 30;

/// How long other threads waited while each endpoint or thread held the GVL.
fn gvl_holders<'a>(blame: &Blame<'a>) -> Tally<&'a str> {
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
    let process = run.process.as_ref().filter(|_| run.foreign_files < run.files);
    let gc: f64 = blame.costs(types::CPU_TIME).filter(|(row, _)| blame.is_gc(row)).map(|(_, value)| value).sum();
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
