//! Where CPU time is wasted: on exceptions, on garbage collection and on single lines.

use profile::names::operations::VIEW;
use profile::names::{labels, types};

use super::company::Company;
use super::finding::{Finding, percent};
use super::scope::{MIN_SAMPLED_NS, Scope, Words, total};
use crate::merge::Row;
use crate::operations::inside;
use crate::tally::Tally;
use crate::text::{share, short, time};

const MIN_EXCEPTIONS_EACH: f64 = 20.0;
/// Where there are no requests to divide by.
const MIN_EXCEPTIONS_IN_ALL: f64 = 1_000.0;
/// In a flood, one sample stands for hundreds. So a line needs this share of all exceptions, or this much CPU time.
const MIN_EXCEPTIONS_SHARE: f64 = 0.05;
const MIN_EXCEPTIONS_NS: f64 = 20e6;
const MIN_GC_SHARE: f64 = 0.2;
const MIN_GC_NS: f64 = 3e6;
/// A collection falls on whoever allocates next, so one or two say nothing of the endpoint.
const MIN_REQUESTS_WITH_GC: f64 = 3.0;
const MIN_HOT_SHARE: f64 = 0.2;
const MIN_HOT_NS: f64 = 10e6;
/// Loading records is what most requests are for, so it takes more of that to be a fault.
const MIN_HOT_ORM_NS: f64 = 50e6;
const MIN_HOT_NS_IN_ALL: f64 = 150e6;
/// A line must pass its share and its time for a request by this much of what chance could have given it.
const HOT_DEVIATIONS: f64 = 1.5;

const EXCEPTIONS: Words = Words {
    kind: "exceptions",
    title: "Many exceptions",
    remedy: "Test for the case first, or use a method that returns nil, such as `find_by` or `Integer(text, exception: false)`.",
};
const GC: Words = Words {
    kind: "gc",
    title: "Heavy garbage collection",
    remedy: "Make fewer objects: change strings and arrays in place, and `pluck` what needs no model.",
};
const FORCED_GC: Words = Words { remedy: "Leave it to Ruby to decide when to collect.", ..GC };
const HOT_LINE: Words =
    Words { kind: "hot_line", title: "Hot line", remedy: "Do it less often, cache its result, or find a cheaper way." };

/// The CPU time of a scope, apart from garbage collection.
pub struct Work<'a> {
    /// Those that are the doing of their line.
    rows: Vec<(&'a Row, f64)>,
    /// With collections.
    all: f64,
    /// What makes the samples add up to the clocks of the requests.
    scale: f64,
}

impl<'a> Work<'a> {
    pub fn of(scope: &Scope<'a>) -> Self {
        let (collections, mut rows): (Vec<_>, Vec<_>) =
            scope.costs(types::CPU_TIME).partition(|(row, _)| scope.blame.is_gc(row));
        let clocked = scope.requests.map(|requests| requests.cpu_each() * requests.count);
        // Samples far above the clocks are those of threads that the requests have started.
        let scale =
            clocked.map(|clocked| share(clocked - total(&collections), total(&rows))).filter(|&scale| scale > 0.5);
        let all = scale.and(clocked).unwrap_or(total(&rows) + total(&collections));
        rows.retain(|(row, _)| {
            let traits = scope.traits(row);
            !(traits.is_loading || traits.is_dispatching || scope.is_boot(row) || scope.is_in_call(row))
        });
        Self { rows, all, scale: scale.unwrap_or(1.0) }
    }
}

fn shown_by(title: &'static str) -> impl Fn(Finding) -> Finding {
    move |finding| Finding { shown_by: title, ..finding }
}

pub fn exceptions<'a>(scope: &Scope<'a>, work: &Work<'a>) -> Vec<Finding> {
    let (blame, merged) = (scope.blame, scope.blame.merged);
    if merged.tables.type_index(types::EXCEPTION_SAMPLES.0).is_none() {
        return uncounted_exceptions(scope, work);
    }
    let spent = scope.by_line(work.rows.iter().copied());
    let is_own = |row: &Row| !scope.traits(row).is_loading && !scope.traits(row).is_dispatching;
    let raised = scope.costs(types::EXCEPTION_SAMPLES).filter(|(row, _)| is_own(row));
    let all: f64 = blame.costs(types::EXCEPTION_SAMPLES).map(|(_, count)| count).sum();
    let least = scope.requests.map_or(MIN_EXCEPTIONS_IN_ALL, |requests| MIN_EXCEPTIONS_EACH * requests.count);
    let findings =
        scope.by_line(raised).into_iter().filter(|(_, rows)| total(rows) >= least).filter_map(|(line, rows)| {
            let classes: Tally<_> = rows
                .iter()
                .filter_map(|&(row, count)| Some((blame.label(row, labels::EXCEPTION_TYPE)?, count)))
                .collect();
            let class = classes.largest().map_or("An exception".into(), |(class, _)| short(class));
            let cost = spent.get(&line).map_or(0.0, |rows| total(rows) * work.scale);
            let mut detail = format!("{class} is raised {}.", scope.how_often(total(&rows)));
            detail
                .extend((cost >= MIN_SAMPLED_NS).then(|| format!(" The line takes {} of CPU time.", scope.each(cost))));
            let is_sure = total(&rows) >= MIN_EXCEPTIONS_SHARE * all || cost >= MIN_EXCEPTIONS_NS;
            (is_sure && scope.outweighs_requests(cost, &rows)).then_some(scope.finding(
                EXCEPTIONS,
                Some(scope.line(&rows)?),
                cost,
                detail,
            ))
        });
    findings.map(shown_by("Exceptions")).collect()
}

/// From the samples that were taken in `raise`.
fn uncounted_exceptions<'a>(scope: &Scope<'a>, work: &Work<'a>) -> Vec<Finding> {
    let lines = scope.by_line(work.rows.iter().copied().filter(|(row, _)| scope.traits(row).is_raising()));
    let findings = lines.into_values().filter_map(|rows| {
        let cost = total(&rows) * work.scale;
        let detail = format!(
            "Raising exceptions takes {} of CPU time. DD_PROFILING_EXCEPTION_ENABLED=true counts them.",
            scope.each(cost)
        );
        let is_much =
            total(&rows) >= MIN_SAMPLED_NS && cost >= MIN_HOT_SHARE * work.all && scope.matters(cost, MIN_GC_NS, &rows);
        is_much.then_some(scope.finding(EXCEPTIONS, Some(scope.line(&rows)?), cost, detail))
    });
    findings.map(shown_by("CPU time")).collect()
}

pub fn gc(scope: &Scope, work: &Work, company: &Company) -> Option<Finding> {
    let is_own = |row: &Row| !scope.traits(row).is_loading && !scope.is_boot(row);
    let merged = scope.blame.merged;
    let is_forced = |row: &Row| {
        merged.tables.frames(row.stack).take(2).any(|at| matches!(merged.name(at), "GC.start" | "GC.compact"))
    };
    let mut rows: Vec<_> =
        scope.costs(types::CPU_TIME).filter(|(row, _)| scope.blame.is_gc(row) && is_own(row)).collect();
    // Servers collect between requests on purpose.
    rows.retain(|(row, _)| !(scope.is_background() && is_forced(row)));
    let (cost, all) = (total(&rows), work.all);
    let met = company.requests_with_collections.get(&scope.endpoint.unwrap_or_default().into());
    let is_usual = scope.requests.is_none_or(|requests| met >= MIN_REQUESTS_WITH_GC.min(requests.count.floor()));
    if cost < MIN_SAMPLED_NS.max(MIN_GC_SHARE * all) || !is_usual || !scope.matters(cost, MIN_GC_NS, &rows) {
        return None;
    }
    let detail = format!("Collections take {}, {} of the CPU time.", scope.each(cost), percent(cost, all));
    let forced: Vec<_> = rows.iter().copied().filter(|(row, _)| is_forced(row)).collect();
    if total(&forced) > 0.5 * cost {
        return Some(shown_by("CPU time")(scope.finding(
            FORCED_GC,
            scope.line(&forced),
            cost,
            detail + " This line asks for them.",
        )));
    }
    let allocations: Vec<_> = scope.costs(types::ALLOC_SAMPLES).filter(|(row, _)| is_own(row)).collect();
    let (line, role, title) = match scope.line(&allocations) {
        Some(line) => {
            let role = format!(" This line makes {} of the objects.", percent(line.value, total(&allocations)));
            (Some(line), role, "Allocations")
        }
        None => {
            let line = scope.line(&rows);
            let role = line.as_ref().map(|line| format!(" This line sets off {} of them.", percent(line.value, cost)));
            (line, role.unwrap_or_default(), "CPU time")
        }
    };
    Some(shown_by(title)(scope.finding(GC, line, cost, detail + &role)))
}

/// The `explained` lines and the `slow_views` have findings that say more.
pub fn hot_lines<'a>(scope: &Scope<'a>, work: &Work<'a>, explained: &[usize], slow_views: &[&str]) -> Vec<Finding> {
    let (mut rows, all, scale) = (work.rows.clone(), work.all, work.scale);
    rows.retain(|(row, _)| inside(scope.blame.merged, row, VIEW).is_none_or(|view| !slow_views.contains(&view)));
    // A single request cannot be told from a first one, which fills caches.
    let least = MIN_HOT_NS_IN_ALL * if scope.requests.is_some_and(|requests| requests.count < 2.0) { 2.0 } else { 1.0 };
    let column = scope.blame.merged.tables.type_index(types::CPU_TIME.0).unwrap_or_default();
    let lines = scope.by_line(rows.into_iter()).into_iter().filter(|(line, _)| !explained.contains(line));
    let findings = lines.filter_map(|(_, rows)| {
        let cost = total(&rows) * scale;
        let deviation = rows.iter().map(|(row, _)| row.variance(column)).sum::<f64>().sqrt();
        let sure = cost - HOT_DEVIATIONS * deviation * scale;
        let line = (total(&rows) >= least && sure >= MIN_HOT_SHARE * all).then(|| scope.line(&rows))??;
        let is_in_orm = line
            .callee
            .as_deref()
            .is_some_and(|callee| ["ActiveRecord::", "Sequel::"].iter().any(|orm| callee.starts_with(orm)));
        scope.matters(sure, if is_in_orm { MIN_HOT_ORM_NS } else { MIN_HOT_NS }, &rows).then_some(())?;
        let whole = scope.requests.map_or_else(|| time(all), |requests| time(all / requests.count));
        let callee = line.callee.as_ref().map(|callee| format!(" Much of it is in {callee}.")).unwrap_or_default();
        let detail = format!("Takes {}, {} of the {whole} of CPU time.{callee}", scope.each(cost), percent(cost, all));
        Some(scope.finding(HOT_LINE, Some(line), cost, detail))
    });
    findings.map(shown_by("CPU time")).collect()
}
