//! The few things that most deserve a look, each with the line to open.

use profile::names::{labels, types};

use super::blame::{Blame, Line, Tally};
use super::finding::{Finding, percent};
use super::loops::queries_in_loops;
use super::memory;
use super::summary::{Endpoint, gvl_holders};
use crate::text::amount;

const MAX_FINDINGS: usize = 4;
/// Less than this is too few samples to say anything.
const MIN_TIME_NS: f64 = 100e6;
const MIN_LOOP_SHARE: f64 = 0.2;
const MIN_GVL_SHARE: f64 = 0.1;
/// Ruby lets a thread keep the GVL for 100 ms, so CPU bursts of this order are felt by other requests.
const HOG_CPU_NS: f64 = 50e6;
/// Of the waiting that the largest holder causes.
const MIN_HOG_SHARE: f64 = 0.25;
const MIN_GC_SHARE: f64 = 0.2;
const MIN_HOT_SHARE: f64 = 0.1;

fn time(ns: f64) -> String {
    amount(ns, "nanoseconds")
}

pub fn find(blame: &Blame, endpoints: &[Endpoint], memory: memory::Findings) -> Vec<Finding> {
    let hog = gvl_hog(blame, endpoints).or_else(|| cpu_hog(blame, endpoints));
    let mut loops = query_loops(blame, endpoints).into_iter();
    let mut findings = memory.confirmed_leaks;
    findings.extend(loops.next().into_iter().chain(hog).chain(memory.others).chain(gc(blame)));
    for finding in hot_line(blame).into_iter().chain(loops) {
        let group = |finding: &Finding| finding.line.as_ref().map(|line| line.group);
        if findings.len() < MAX_FINDINGS - 1 && !findings.iter().any(|known| group(known) == group(&finding)) {
            findings.push(finding);
        }
    }
    findings
}

/// The costliest first.
fn query_loops(blame: &Blame, endpoints: &[Endpoint]) -> Vec<Finding> {
    let looped = queries_in_loops(blame);
    let mut findings = Vec::<Finding>::new();
    for (kind, noun, shown_by) in [(types::CPU_TIME, "CPU time", "CPU time"), (types::WALL_TIME, "time", "Wall time")] {
        let costs = || blame.costs(kind).filter(|(row, _)| blame.label(row, labels::GVL_HOLDER).is_none());
        let in_loops = || costs().filter(|(row, _)| looped[row.stack.index()]);
        let by_endpoint = |(row, value)| (blame.merged.endpoint(row), value);
        let all: Tally<_> = costs().map(by_endpoint).collect();
        for (endpoint, cost) in in_loops().map(by_endpoint).collect::<Tally<_>>().ranked() {
            let subject = endpoint.map(super::short);
            let is_new = findings.len() < MAX_FINDINGS && findings.iter().all(|known| known.subject != subject);
            if !is_new || cost < MIN_TIME_NS.max(MIN_LOOP_SHARE * all.get(&endpoint)) {
                continue;
            }
            let requests = endpoints.iter().find(|known| Some(&known.name) == subject.as_ref());
            let each =
                requests.and_then(|known| known.requests).map(|count| format!(" ({} a request)", time(cost / count)));
            findings.push(Finding {
                kind: "loop",
                title: "Queries in a loop (N+1)",
                detail: format!(
                    "{} of {} {noun}{} goes to queries made inside a loop. Preload them.",
                    percent(cost, all.get(&endpoint)),
                    if endpoint.is_some() { "its" } else { "the" },
                    each.unwrap_or_default()
                ),
                line: blame.top(in_loops().filter(|(row, _)| blame.merged.endpoint(row) == endpoint), 1).pop(),
                subject,
                shown_by,
            });
        }
    }
    findings
}

/// A holder that is not an endpoint is a thread outside requests.
fn hottest_line(blame: &Blame, name: &str, endpoints: &[Endpoint]) -> Option<Line> {
    let endpoint = endpoints.iter().any(|endpoint| endpoint.name == name).then_some(name);
    blame.top(blame.costs(types::CPU_TIME).filter(|(row, _)| blame.merged.endpoint(row) == endpoint), 1).pop()
}

fn cpu_per_request(endpoint: &Endpoint) -> f64 {
    endpoint.requests.map_or(0.0, |count| (endpoint.cpu + endpoint.gc) / count)
}

/// A busy endpoint causes much waiting in short turns. One that runs long does more harm, so it goes first.
fn gvl_hog(blame: &Blame, endpoints: &[Endpoint]) -> Option<Finding> {
    let holders = gvl_holders(blame);
    let (largest, most) = holders.largest()?;
    let hogs = endpoints.iter().filter(|endpoint| {
        cpu_per_request(endpoint) >= HOG_CPU_NS && holders.get(&endpoint.name.as_str()) >= MIN_HOG_SHARE * most
    });
    let hog = hogs.max_by(|a, b| cpu_per_request(a).total_cmp(&cpu_per_request(b)));
    let holder = hog.map_or(largest, |hog| &hog.name);
    let caused = holders.get(&holder);
    let cpu: f64 = blame.costs(types::CPU_TIME).map(|(_, value)| value).sum();
    let is_brief = hog.is_none() && endpoints.iter().any(|known| known.name == holder && known.requests.is_some());
    let each = hog.map(|hog| format!("Runs for {} a request. ", time(cpu_per_request(hog)))).unwrap_or_default();
    (caused >= MIN_TIME_NS.max(MIN_GVL_SHARE * cpu)).then(|| Finding {
        kind: "gvl",
        title: if is_brief { "Holds the GVL most" } else { "Starves other threads" },
        subject: Some(super::short(holder)),
        detail: format!(
            "{each}Other threads waited {} for the GVL behind it, {} of all such waiting.",
            time(caused),
            percent(caused, holders.total())
        ),
        line: hottest_line(blame, holder, endpoints),
        shown_by: "CPU time",
    })
}

/// Where waits for the GVL were not recorded, long runs of CPU are the sign of them.
fn cpu_hog(blame: &Blame, endpoints: &[Endpoint]) -> Option<Finding> {
    let cpu = |endpoint: &Endpoint| endpoint.cpu + endpoint.gc;
    let all: f64 = endpoints.iter().map(cpu).sum();
    let is_hog =
        |endpoint: &&Endpoint| cpu_per_request(endpoint) >= HOG_CPU_NS && cpu(endpoint) >= MIN_TIME_NS.max(0.1 * all);
    let hog = endpoints.iter().filter(is_hog).max_by(|a, b| cpu_per_request(a).total_cmp(&cpu_per_request(b)))?;
    blame.merged.run.audit.gvl_wait_ns.is_none().then(|| Finding {
        kind: "gvl",
        title: "CPU hog",
        subject: Some(hog.name.clone()),
        detail: format!(
            "Runs for {} a request, {} of the CPU time in requests. Other threads wait while it holds the GVL.",
            time(cpu_per_request(hog)),
            percent(cpu(hog), all)
        ),
        line: hottest_line(blame, &hog.name, endpoints),
        shown_by: "CPU time",
    })
}

fn gc(blame: &Blame) -> Option<Finding> {
    let collections = || blame.costs(types::CPU_TIME).filter(|(row, _)| super::summary::is_gc(blame, row));
    let gc: f64 = collections().map(|(_, value)| value).sum();
    let all: f64 = blame.costs(types::CPU_TIME).map(|(_, value)| value).sum();
    if gc < MIN_TIME_NS.max(MIN_GC_SHARE * all) {
        return None;
    }
    let (line, role, shown_by) = match blame.top(blame.costs(types::ALLOC_SAMPLES), 1).pop() {
        Some(line) => (Some(line), " This line allocates most.", "Allocations"),
        None => (blame.top(collections(), 1).pop(), " This line sets off most of it.", "CPU time"),
    };
    let role = if line.is_some() { role } else { "" };
    Some(Finding {
        kind: "gc",
        title: "Heavy garbage collection",
        subject: line.as_ref().and_then(|line| line.endpoint.clone()),
        detail: format!("Collections take {} of all CPU time.{role}", percent(gc, all)),
        line,
        shown_by,
    })
}

fn hot_line(blame: &Blame) -> Option<Finding> {
    let all: f64 = blame.costs(types::CPU_TIME).map(|(_, value)| value).sum();
    let line = blame.top(blame.costs(types::CPU_TIME), 1).pop()?;
    (line.value >= MIN_TIME_NS.max(MIN_HOT_SHARE * all)).then(|| Finding {
        kind: "hot",
        title: "Hottest line",
        subject: line.endpoint.clone(),
        detail: format!(
            "Takes {}, {} of all CPU time, with the gems it calls.",
            time(line.value),
            percent(line.value, all)
        ),
        line: Some(line),
        shown_by: "CPU time",
    })
}
