//! Queries that are repeated or slow, and calls to other hosts. They rest on exact counts and clocks.

use std::collections::BTreeMap;

use profile::names::operations::{CACHED_QUERY, HOST, QUERY};
use profile::names::{labels, states, types};

use super::finding::Finding;
use super::loops::{self, Loop};
use super::scope::{MIN_SAMPLED_NS, Scope, Site, Words, times, total};
use crate::operations::{abridged, inside};
use crate::tally::Tally;
use crate::text::{count, counted, short, time};

/// A short loop of fixed length stays under it.
const MIN_REPEATS: f64 = 6.0;
/// Without requests to divide by, a loop must be longer, and must show in the stack.
const MIN_REPEATS_IN_ALL: f64 = 10.0;
const MIN_SLOW_NS: f64 = 20e6;
/// For a request, where quick calls add up.
const MIN_CHATTER_NS: f64 = 2e6;
/// Waits inside an operation that have findings of their own.
pub const NOT_ITS_FAULT: &[&str] = &[states::WAITING_FOR_CPU, states::BLOCKED, states::CONNECTION_POOL];

const READS: Words = Words {
    kind: "n_plus_one",
    title: "Repeated query (N+1)",
    remedy: "Load the records together before the loop, with `includes`, `preload` or one `where`, or keep a counter cache.",
};
const WRITES: Words = Words {
    remedy: "Write the rows together, with `insert_all`, `upsert_all`, `update_all` or `delete_all`.",
    ..READS
};
const SLOW_QUERY: Words = Words {
    kind: "slow_query",
    title: "Slow query",
    remedy: "Run EXPLAIN on it, add the index that it lacks, or have it read fewer rows.",
};
const OUTSIDE_CALL: Words = Words {
    kind: "outside_call",
    title: "Waits for another service",
    remedy: "Cache the answer, make fewer calls or make them side by side, or move the call to a job.",
};

fn verb(statement: &str) -> String {
    statement.trim_start_matches('(').split(' ').next().unwrap_or_default().to_ascii_uppercase()
}

fn is_read(statement: &str) -> bool {
    matches!(&*verb(statement), "SELECT" | "WITH")
}

/// Whether a statement takes a page of rows, and not those of one parent record.
fn takes_a_batch(statement: &str) -> bool {
    let text = statement.to_ascii_uppercase();
    let is_page = text.contains(" OFFSET ?") || (text.contains("> ?") && text.contains(" ORDER BY "));
    is_page && text.contains(" LIMIT ?") && !text.contains("_ID\" = ?") && !text.contains("_ID` = ?")
}

/// In how many requests a site ran, at most. It is 0 outside requests.
fn requests_of(scope: &Scope, site: &Site) -> f64 {
    scope.requests.map_or(site.sums.requests, |requests| site.sums.requests.min(requests.count))
}

fn is_repeated(scope: &Scope, site: &Site) -> bool {
    let requests = requests_of(scope, site);
    let share_in = |kind| {
        let rows = site.rows.iter().filter(|(row, _)| loops::around(scope.blame, row.stack) == Some(kind));
        rows.map(|(_, count)| count).sum::<f64>() / site.sums.count
    };
    let is_often = if requests > 0.0 {
        site.sums.count >= MIN_REPEATS * requests
            && (is_read(site.name) || matches!(&*verb(site.name), "INSERT" | "UPDATE" | "DELETE"))
    } else {
        site.sums.count >= MIN_REPEATS_IN_ALL && is_read(site.name) && share_in(Loop::OverItems) > 0.5
    };
    is_often && !takes_a_batch(site.name) && share_in(Loop::OverBatches) < 0.5
}

fn how_often(scope: &Scope, site: &Site) -> String {
    let (requests, all) = (requests_of(scope, site), site.sums.count);
    match scope.requests {
        _ if requests == 0.0 => times(all),
        Some(counted) if requests < counted.count => {
            format!(
                "{} a request in {} of {} requests, {} in all",
                times(all / requests),
                count(requests),
                count(counted.count),
                count(all)
            )
        }
        _ => format!(
            "{} a request, {} in {}",
            times(all / requests),
            count(all),
            counted(requests.round() as u64, "request", "requests")
        ),
    }
}

/// One finding for each line, about its commonest statement.
pub fn repeated_queries(scope: &Scope) -> Vec<Finding> {
    let (sites, cached) = (scope.sites(QUERY), scope.sites(CACHED_QUERY));
    let hits = |line, name| cached.get(&(line, name)).map_or(0.0, |site: &Site| site.sums.count);
    let mut by_line = BTreeMap::<_, Vec<_>>::new();
    for (&(line, name), site) in sites.iter().filter(|(_, site)| is_repeated(scope, site)) {
        by_line.entry(line).or_default().push((site, hits(line, name)));
    }
    let around = scope.by_line(
        scope.costs(types::CPU_TIME).filter(|(row, _)| !scope.is_in_call(row) && !scope.traits(row).is_loading),
    );
    let findings = by_line.into_iter().filter_map(|(line, sites)| {
        let &(site, hits) = sites.iter().max_by(|a, b| a.0.sums.count.total_cmp(&b.0.sums.count))?;
        let in_queries: f64 = sites.iter().map(|(site, _)| site.sums.net()).sum();
        let at_line = around.get(&line).filter(|_| line != 0).map_or(0.0, |rows| total(rows));
        let mut detail = format!("`{}` runs {}.", abridged(site.name), how_often(scope, site));
        if hits > 0.0 {
            detail += &format!(" The query cache answers it another {} in all.", times(hits));
        }
        if sites.len() > 1 {
            detail += &format!(
                " The line repeats {} too.",
                counted(sites.len() as u64 - 1, "other statement", "other statements")
            );
        }
        detail += &format!(" That takes {} in the database.", scope.each(in_queries));
        let saving = (in_queries + at_line) * (1.0 - requests_of(scope, site).max(1.0) / site.sums.count);
        let words = if is_read(site.name) { READS } else { WRITES };
        scope
            .outweighs_requests(saving, &site.rows)
            .then(|| scope.finding(words, scope.line(&site.rows), saving, detail))
    });
    findings.collect()
}

/// Each site of that kind, with the time that is its own fault.
fn timed<'a>(scope: &Scope<'a>, kind: &'static str) -> impl Iterator<Item = (Site<'a>, f64)> {
    let (merged, lines) = (scope.blame.merged, &scope.blame.lines);
    let sites = scope.sites(kind);
    let mut excused = Tally::default();
    for (row, ns) in scope.costs(types::WALL_TIME) {
        let Some(key) = inside(merged, row, kind).map(|name| (lines.charged(row.stack), name)) else { continue };
        let state = scope.blame.label(row, labels::STATE).unwrap_or_default();
        // Sequel and Net::HTTP can call the application's block before they are done.
        let caller = || {
            merged
                .callers(row.stack)
                .map(|frame| (lines.own[frame.index()] as usize, key.1))
                .find(|key| sites.contains_key(key))
        };
        match sites.contains_key(&key) {
            true if NOT_ITS_FAULT.contains(&state) => excused.add(key, ns),
            false if state != states::WAITING_FOR_GVL => caller().into_iter().for_each(|key| excused.add(key, ns)),
            _ => {}
        }
    }
    sites.into_iter().map(move |(key, site)| {
        let own = site.sums.net() - excused.get(&key);
        (site, own)
    })
}

pub fn slow_queries(scope: &Scope) -> Vec<Finding> {
    let is_slow = |(site, own): &(Site, f64)| {
        let least = if scope.requests.is_some() { MIN_SLOW_NS / 2.0 } else { MIN_SLOW_NS };
        site.sums.count > 0.0 && own / site.sums.count >= MIN_SLOW_NS && scope.matters(*own, least, &site.rows)
    };
    let findings = timed(scope, QUERY).filter(is_slow).map(|(site, own)| {
        let detail = format!(
            "`{}` takes {} and runs {}. That is {}.",
            abridged(site.name),
            time(own / site.sums.count),
            scope.how_often(site.sums.count),
            scope.each_with_share(own)
        );
        scope.finding(SLOW_QUERY, scope.line(&site.rows), own, detail)
    });
    findings.collect()
}

pub fn outside_calls(scope: &Scope) -> Vec<Finding> {
    let is_slow = |(site, own): &(Site, f64)| {
        let requests = requests_of(scope, site);
        let is_chatter = requests > 0.0 && site.sums.count >= MIN_REPEATS * requests;
        // Workers and subscribers wait in Redis for their next message.
        let is_idle =
            scope.endpoint.is_none() && site.name.starts_with("Redis ") && own / site.sums.count >= MIN_SLOW_NS;
        !is_idle && scope.matters(*own, if is_chatter { MIN_CHATTER_NS } else { MIN_SLOW_NS }, &site.rows)
    };
    // Connecting can have a line of its own, and counts as no call.
    let findings = timed(scope, HOST).filter(is_slow).map(|(site, own)| {
        let (host, cost) = (abridged(site.name), scope.each_with_share(own));
        let detail = match site.sums.count {
            0.0 => format!("Connecting to {host} takes {cost}."),
            calls => {
                format!("{host} is called {}, for {} each. That is {cost}.", scope.how_often(calls), time(own / calls))
            }
        };
        scope.finding(OUTSIDE_CALL, scope.line(&site.rows), own, detail)
    });
    findings.collect()
}

/// The same from samples, for clients that are not counted and for child processes.
pub fn uncounted_calls(scope: &Scope) -> Vec<Finding> {
    let blame = scope.blame;
    let is_call =
        |row: &_| blame.label(row, labels::STATE) == Some(states::PROCESS) || blame.label(row, labels::PEER).is_some();
    let waits =
        scope.waits(&[states::NETWORK, states::PROCESS]).filter(|(row, _)| is_call(row) && !scope.is_in_call(row));
    let lines = scope.by_line(waits.filter(|_| scope.endpoint.is_some())).into_values();
    let findings = lines.filter_map(|rows| {
        let peers: Tally<_> = rows.iter().map(|&(row, ns)| (blame.label(row, labels::PEER), ns)).collect();
        let (peer, ns) =
            peers.largest().filter(|&(_, ns)| ns >= MIN_SAMPLED_NS && scope.matters(ns, MIN_SLOW_NS, &rows))?;
        let detail =
            format!("Waits for {} for {}.", peer.map_or("a child process".into(), short), scope.each_with_share(ns));
        Some(scope.finding(OUTSIDE_CALL, Some(scope.line(&rows)?), ns, detail))
    });
    findings.collect()
}
