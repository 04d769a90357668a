//! The tables of the report's first page.

use foldhash::HashMap;
use profile::names::{labels, types};
use serde_json::{Value, json};

use super::activity::{Activity, Waits};
use super::kinds::Kind;
use crate::blame::Blame;
use crate::endpoints::Endpoint;
use crate::filter::Selection;
use crate::grouping::{By, Group, Grouping};
use crate::tally::Tally;
use crate::text::short;

const MAX_ENDPOINTS: usize = 100;
const MAX_ROWS: usize = 30;

/// How long other threads waited while each endpoint or thread held the GVL.
fn gvl_holders<'a>(blame: &Blame<'a>) -> Tally<&'a str> {
    let waits = blame.costs(types::WALL_TIME);
    waits.filter_map(|(row, value)| Some((blame.label(row, labels::GVL_HOLDER)?, value))).collect()
}

/// Of the selection. Clocks have it for the whole run and for whole requests, and otherwise only samples do.
fn gvl_wait(blame: &Blame, selection: &Selection) -> Option<f64> {
    let run = &blame.merged.run;
    let all = run.audit.gvl_wait_ns? as f64;
    let is_clocked = |names: &Vec<String>| names.iter().all(|name| run.endpoints.contains_key(name));
    let is_whole = selection.keeps_requests_whole() && selection.from.is_none() && selection.to.is_none();
    Some(if selection.keeps_everything() {
        all
    } else if is_whole && selection.labels.get(labels::ENDPOINT).is_some_and(is_clocked) {
        run.endpoints.values().map(|requests| requests.time.gvl_wait_ns as f64).sum()
    } else {
        let is_wait = |set| Activity::of(&blame.merged.tables, set) == Some(Activity::Gvl);
        blame.costs(types::WALL_TIME).filter(|(row, _)| is_wait(row.labels)).map(|(_, ns)| ns).sum()
    })
}

fn endpoint_rows(blame: &Blame, endpoints: &[Endpoint]) -> Vec<Value> {
    let mut waits = HashMap::<_, Waits>::default();
    for (row, ns) in blame.costs(types::WALL_TIME) {
        waits.entry(blame.merged.endpoint(row)).or_default().add(&blame.merged.tables, row.labels, ns);
    }
    let mut waits: HashMap<_, _> = waits.into_iter().map(|(name, waits)| (name.map(short), waits)).collect();
    let rows =
        endpoints.iter().take(MAX_ENDPOINTS).map(|Endpoint { name, requests, percentiles, cpu, gc, gvl, other }| {
            let split = waits
                .remove(&Some(name.clone()))
                .unwrap_or_default()
                .split(&blame.merged.run, [*cpu, *gc, *gvl, *other]);
            json!({ "name": name, "requests": requests, "percentiles": percentiles, "split": split })
        });
    rows.collect()
}

pub fn summary(blame: &Blame, kinds: &[Kind], endpoints: &[Endpoint], selection: &Selection) -> Value {
    let (merged, run) = (blame.merged, &blame.merged.run);
    let [gems, methods] = [By::Gem, By::Method].map(|by| Grouping::new(merged, &by, false));
    let costs = kinds.iter().map(|kind| {
        // Most wall time is that of idle threads, unless only requests count.
        let in_requests = kind.r#type == types::WALL_TIME.0 && !endpoints.is_empty();
        let rows = merged.values(kind.column).filter(|(row, _)| !in_requests || merged.endpoint(row).is_some());
        let rows: Vec<_> = rows.map(|(row, value)| (row, value as f64)).collect();
        let ranked = |grouping: &Grouping| {
            let sums: Tally<_> = rows.iter().map(|(row, value)| (grouping.charged(row.stack), *value)).collect();
            let rows = sums.ranked().into_iter().take(MAX_ROWS).map(|(group, sum)| {
                let Group { name, file, .. } = &grouping.groups[group];
                json!({ "name": short(name), "file": file.as_deref().map(short), "value": sum })
            });
            rows.collect::<Vec<_>>()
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
    let holders = gvl_holders(blame).ranked().into_iter().take(MAX_ROWS);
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
        "gvl": gvl_wait(blame, selection),
        "endpoints": endpoint_rows(blame, endpoints),
        "gvl_holders": holders.map(|(name, ns)| json!({ "name": short(name), "value": ns })).collect::<Vec<_>>(),
        "costs": costs.collect::<Vec<_>>(),
    })
}
