//! Who keeps other threads from the GVL.

use profile::names::{labels, states, types};

use super::company::Company;
use super::finding::{Finding, percent};
use super::scope::{MIN_SAMPLED_NS, Scope, Words, total};
use crate::tally::Tally;
use crate::text::{short, time};

/// Ruby lets a thread keep the GVL for 100 ms, so bursts of this order are felt by other requests.
const MIN_HOG_NS: f64 = 50e6;
/// Of the CPU time of a light request to another endpoint. Where all are heavy, none is the hog.
const MIN_HOG_RATIO: f64 = 3.0;
/// Of the time for which the holder ran.
const MIN_CAUSED_SHARE: f64 = 0.1;
/// Of the time of all requests.
const MIN_CROWDED_SHARE: f64 = 0.3;

const HOG: Words = Words {
    kind: "gvl",
    title: "Starves other threads",
    remedy: "Make it cheaper, move it to a job in another process, or run more processes with fewer threads.",
};
const CROWD: Words =
    Words { title: "Too many busy threads", remedy: "Run more processes with fewer threads each.", ..HOG };

const VICTIM: Words = Words {
    title: "Kept waiting by another endpoint",
    remedy: "Look at that endpoint, or run more processes with fewer threads each.",
    ..HOG
};

/// The CPU time that a quarter of the requests to other endpoints stay under.
fn light_request(scope: &Scope) -> f64 {
    let others = scope.blame.merged.run.all_endpoints().filter(|(name, _)| Some(name.as_str()) != scope.endpoint);
    let mut others: Vec<_> = others.map(|(_, requests)| (requests.cpu_each(), requests.count)).collect();
    others.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = others.iter().map(|(_, count)| count).sum::<f64>() / 4.0;
    let is_reached = |(_, count): &(f64, f64)| {
        left -= count;
        left <= 0.0
    };
    others.into_iter().find(is_reached).map_or(0.0, |(cpu, _)| cpu)
}

/// `caused` is how long others waited behind it, where that was recorded.
fn hog(scope: &Scope, caused: Option<f64>, company: &Company) -> Option<Finding> {
    let stalls: Vec<_> = scope.waits(&[states::HOLDING_GVL]).collect();
    let running = scope.costs(types::CPU_TIME).filter(|(row, _)| !scope.blame.is_gc(row));
    let mut rows: Vec<_> = running.chain(stalls.iter().copied()).collect();
    let all = total(&rows);
    rows.retain(|(row, _)| !scope.traits(row).is_loading && !scope.is_boot(row));
    let held = scope.requests.map_or(total(&rows), |requests| requests.cpu_each() * requests.count + total(&stalls));
    let harm = caused.unwrap_or_else(|| company.ran_beside_others.get(&scope.endpoint.unwrap_or_default().into()));
    let is_long =
        scope.requests.is_none() || scope.matters(held, MIN_HOG_NS.max(MIN_HOG_RATIO * light_request(scope)), &rows);
    if !is_long || total(&rows) < 0.5 * all || harm < MIN_SAMPLED_NS.max(MIN_CAUSED_SHARE * held) {
        return None;
    }
    let mut detail = match total(&stalls) {
        asleep if asleep > 0.5 * held => format!("Sleeps in a C call that keeps the GVL, for {}.", scope.each(asleep)),
        asleep => format!("Runs for {}.", scope.each(held - asleep)),
    };
    detail += &match caused {
        Some(_) if scope.endpoint.is_none() && !scope.is_background() => {
            format!(" Other threads waited {} for the GVL behind it.", time(harm))
        }
        Some(_) => format!(" Requests waited {} for the GVL behind it.", time(harm)),
        None => format!(
            " For {} it did so while other requests were under way. How long they waited was not recorded.",
            time(harm)
        ),
    };
    let line = scope.line(&rows);
    detail.extend(
        line.as_ref().map(|line| format!(" This line has {} of its running time.", percent(line.value, total(&rows)))),
    );
    Some(Finding { shown_by: "CPU time", ..scope.finding(HOG, line, harm, detail) })
}

pub fn find(scopes: &[Scope], company: &Company) -> Vec<Finding> {
    // In a server, only the waiting of requests is harm.
    let victims = || scopes.iter().filter(|scope| !scope.is_background());
    let waits = victims().flat_map(|scope| {
        scope.costs(types::WALL_TIME).filter_map(|(row, ns)| Some((scope.blame.label(row, labels::GVL_HOLDER)?, ns)))
    });
    let holders: Tally<_> = waits.collect();
    let Some(first) = scopes.first() else { return Vec::new() };
    let is_recorded = first.blame.merged.run.audit.gvl_wait_ns.is_some() || holders.total() > 0.0;
    let ranked = holders.ranked().into_iter();
    let (left_out, threads): (Vec<_>, Vec<_>) = ranked
        .filter(|(name, _)| scopes.iter().all(|scope| scope.endpoint != Some(name)))
        .partition(|(name, _)| first.blame.merged.run.other_endpoints.contains_key(*name));

    let (mut findings, mut explained) = (Vec::new(), 0.0);
    for scope in scopes {
        let caused = scope.endpoint.map_or_else(|| threads.iter().map(|(_, ns)| ns).sum(), |name| holders.get(&name));
        let unselected = scope.endpoint.map_or(0.0, |name| company.kept_others_waiting.get(&name.into()));
        let Some(mut finding) = hog(scope, is_recorded.then_some(caused + unselected), company) else { continue };
        finding.subject = threads.first().filter(|_| scope.endpoint.is_none()).map(|(name, _)| short(name));
        findings.push(finding);
        explained += caused;
    }

    let all: f64 = victims().filter_map(|scope| scope.requests).map(|requests| requests.time.wall_ns() as f64).sum();
    let rest = holders.total() - explained;
    if all > 0.0 && rest >= MIN_SAMPLED_NS.max(MIN_CROWDED_SHARE * all) {
        let (words, behind, ns) = match left_out.first().filter(|(_, ns)| *ns > 0.5 * rest) {
            Some(&(name, ns)) => (VICTIM, short(name), ns),
            None if left_out.is_empty() => (CROWD, "each other".into(), rest),
            None => (CROWD, "other requests".into(), rest),
        };
        let detail =
            format!("Requests waited {} for the GVL behind {behind}, {} of their time.", time(ns), percent(ns, all));
        let is_filtered = !first.blame.merged.run.other_endpoints.is_empty();
        findings.push(Finding {
            endpoint: None,
            subject: Some(if is_filtered { "The selected requests" } else { "All requests" }.into()),
            ..first.finding(words, None, ns, detail)
        });
    }
    findings
}
