//! Waiting for a lock, for a connection and for a core.

use profile::LocationId;
use profile::names::{labels, states, types};

use super::finding::{Finding, percent};
use super::scope::{MIN_SAMPLED_NS, Scope, Words, total};
use super::stacks::parts;
use crate::merge::{Merged, Row};
use crate::source::Owner;
use crate::tally::Tally;
use crate::text::{short, time};

const MIN_WAIT_NS: f64 = 5e6;
/// Of the time of all requests, in waits for the GVL.
const MIN_CROWDED_SHARE: f64 = 0.15;
/// Of the time in which it had work to do. One rival on its core makes it a half, and a busy machine much less.
const MIN_STARVED_SHARE: f64 = 1.0 / 3.0;
const MIN_STARVED_NS: f64 = 250e6;

const LOCK: Words = Words {
    kind: "lock",
    title: "Waits for a lock",
    remedy: "Do the slow work outside the lock, or use a lock for each key.",
};
const POOL: Words = Words {
    kind: "connection_pool",
    title: "Waits for a connection",
    remedy: "Make the pool as large as the number of threads, or give connections back before slow work.",
};
const NO_CPU: Words = Words {
    kind: "no_cpu",
    title: "Waits for a core",
    remedy: "Give the process more CPU, or run fewer workers and other programs on its cores.",
};

/// The lines that wait for long, each with its rows. A thread outside requests may be waiting for work.
fn long_waits<'a>(scope: &Scope<'a>, waits: impl Iterator<Item = (&'a Row, f64)>) -> Vec<Vec<(&'a Row, f64)>> {
    let lines = scope.by_line(waits.filter(|(row, _)| !scope.is_background() && !scope.traits(row).is_loading));
    let is_long = |rows: &Vec<_>| total(rows) >= MIN_SAMPLED_NS && scope.matters(total(rows), MIN_WAIT_NS, rows);
    lines.into_values().filter(is_long).collect()
}

/// The frame that has asked for the lock that a stack waits for.
fn locker(merged: &Merged, row: &Row) -> Option<LocationId> {
    let is_primitive = |location: &LocationId| {
        let class = parts(merged.name(*location)).0;
        merged.tables.function_at(*location).start_line == 0
            || class.contains("Monitor")
            || class.contains("Mutex")
            || class == "Thread"
    };
    merged.tables.frames(row.stack).find(|location| !is_primitive(location))
}

pub fn locks(scope: &Scope) -> Vec<Finding> {
    let (blame, merged, run) = (scope.blame, scope.blame.merged, &scope.blame.merged.run);
    // Where no holder is ever named, the method tells a lock from a `join`.
    let names_holders = run.modes.iter().any(|mode| mode != "fallback");
    // A library's brief lock, such as a logger's, is held for long by a thread that waits for the GVL. That is no fault of the lock.
    let all = run.time_of_all_endpoints();
    let is_crowded = run.hides_gvl_waits() || all.gvl_wait_ns as f64 > MIN_CROWDED_SHARE * all.wall_ns() as f64;
    let in_library = |row: &Row| locker(merged, row).filter(|&location| merged.source(location).owner != Owner::App);
    let is_lock = |row: &Row| {
        let method = parts(merged.name(merged.tables.stacks[row.stack.index()].location)).1;
        let has_holder =
            blame.label(row, labels::LOCK_HOLDER).is_some() || (!names_holders && !matches!(method, "join" | "value"));
        (has_holder || method == "flock") && !(is_crowded && in_library(row).is_some())
    };
    let findings =
        long_waits(scope, scope.waits(&[states::BLOCKED]).filter(|(row, _)| is_lock(row))).into_iter().map(|rows| {
            let lockers: Tally<_> = rows.iter().map(|&(row, ns)| (in_library(row), ns)).collect();
            let place = lockers
                .largest()
                .and_then(|(locker, _)| locker)
                .map_or("here".into(), |at| format!("in {}", short(merged.name(at))));
            let holders: Tally<_> =
                rows.iter().filter_map(|&(row, ns)| Some((blame.label(row, labels::LOCK_HOLDER)?, ns))).collect();
            let holder = holders
                .largest()
                .map(|(name, ns)| format!(" {} held it for {} of that.", short(name), percent(ns, total(&rows))));
            let detail =
                format!("Waits {place} for {}.{}", scope.each_with_share(total(&rows)), holder.unwrap_or_default());
            scope.finding(LOCK, scope.line(&rows), total(&rows), detail)
        });
    findings.collect()
}

pub fn pools(scope: &Scope) -> Vec<Finding> {
    let findings = long_waits(scope, scope.waits(&[states::CONNECTION_POOL])).into_iter().map(|rows| {
        let detail = format!("Waits for a free connection of the pool for {}.", scope.each_with_share(total(&rows)));
        scope.finding(POOL, scope.line(&rows), total(&rows), detail)
    });
    findings.collect()
}

pub fn no_cpu(scope: &Scope) -> Option<Finding> {
    let rows: Vec<_> = scope.waits(&[states::WAITING_FOR_CPU]).collect();
    let (waited, ran) = (total(&rows), scope.costs(types::CPU_TIME).map(|(_, ns)| ns).sum::<f64>());
    let is_starved = waited >= MIN_STARVED_NS.max(MIN_STARVED_SHARE * (waited + ran));
    (is_starved && !scope.is_background() && scope.matters(waited, MIN_WAIT_NS, &rows)).then(|| {
        let run = &scope.blame.merged.run;
        let throttled = run.audit.throttled_ns.map(|ns| ns as f64 / run.processes.len().max(1) as f64);
        let cause = match throttled.filter(|&ns| ns >= 0.1 * waited) {
            Some(ns) => format!("The container's CPU limit stopped it for {} in all.", time(ns)),
            None => "Other threads or processes had the cores.".into(),
        };
        let detail = format!("Has work to do and no core for {}. {cause}", scope.each_with_share(waited));
        scope.finding(NO_CPU, scope.line(&rows), waited, detail)
    })
}
