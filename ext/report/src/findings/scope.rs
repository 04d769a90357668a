//! One endpoint, which is judged on its own so that a large fault elsewhere cannot hide a smaller one in it.

use std::collections::BTreeMap;

use profile::names::operations::{HOST, QUERY, REQUIRE};
use profile::names::{labels, types};

use super::finding::{Finding, Saving, percent};
use super::stacks::Traits;
use crate::blame::{Blame, Line};
use crate::merge::Row;
use crate::operations::{self, Operation, Sums};
use crate::run::Requests;
use crate::text::{count, share, short, time};

/// Less than this is too few samples to say anything.
pub const MIN_SAMPLED_NS: f64 = 100e6;
/// Of the scope's time. A cost below it is not why the endpoint is slow.
const MIN_SHARE: f64 = 0.1;

/// The requests of one endpoint, the samples with one value of another label, or what has none.
pub struct Scope<'a> {
    pub blame: &'a Blame<'a>,
    traits: &'a [Traits],
    pub endpoint: Option<&'a str>,
    /// Absent where there are no clocks that describe the rows.
    pub requests: Option<&'a Requests>,
    rows: Vec<&'a Row>,
    operations: Vec<Operation<'a>>,
    /// Its time, without that for which other threads held it up.
    pub own_time: f64,
    /// For what is outside the requests of a server, the time of those.
    foreground: Option<f64>,
}

/// The operations of one name that one line of the application makes.
pub struct Site<'a> {
    pub name: &'a str,
    pub sums: Sums,
    /// With their counts.
    pub rows: Vec<(&'a Row, f64)>,
}

impl<'a> Scope<'a> {
    pub fn all(blame: &'a Blame<'a>, traits: &'a [Traits], by_clocks: bool) -> Vec<Self> {
        let merged = blame.merged;
        let mut parts = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        merged.rows.iter().for_each(|row| parts.entry(merged.endpoint(row)).or_default().0.push(row));
        operations::all(merged).for_each(|one| parts.entry(merged.endpoint(one.row)).or_default().1.push(one));
        let scopes = parts.into_iter().map(|(endpoint, (rows, operations))| {
            let requests =
                endpoint.and_then(|name| merged.run.endpoints.get(name)).filter(|it| by_clocks && it.count >= 1.0);
            let mut scope =
                Self { blame, traits, endpoint, requests, rows, operations, own_time: 0.0, foreground: None };
            let delay: f64 = scope.operations.iter().map(|one| one.sums.delay).sum();
            scope.own_time = match (endpoint, requests) {
                (_, Some(Requests { time, .. })) => {
                    time.wall_ns() as f64 - f64::max(time.gvl_wait_ns as f64, delay - time.gc_ns as f64)
                }
                (Some(_), None) => scope.costs(types::WALL_TIME).map(|(_, ns)| ns).sum(),
                (None, None) => merged.run.profiled_ns,
            };
            scope
        });
        let mut scopes: Vec<_> = scopes.collect();
        let foreground =
            scopes.iter().filter(|scope| scope.endpoint.is_some()).map(|scope| scope.own_time).reduce(|a, b| a + b);
        scopes.iter_mut().filter(|scope| scope.endpoint.is_none()).for_each(|scope| scope.foreground = foreground);
        scopes
    }

    /// Whether it is what a server does outside its requests.
    pub fn is_background(&self) -> bool {
        self.foreground.is_some()
    }

    pub fn traits(&self, row: &Row) -> Traits {
        self.traits[row.stack.index()]
    }

    /// Whether it is a server's boot, which is judged as that alone. A required file can also be a whole program.
    pub fn is_boot(&self, row: &Row) -> bool {
        self.is_background() && self.traits(row).is_boot
    }

    pub fn costs(&self, (name, _): (&str, &str)) -> impl Iterator<Item = (&'a Row, f64)> + use<'a, '_> {
        let column = self.blame.merged.tables.type_index(name);
        let values = self.rows.iter().filter_map(move |&row| Some((row, row.value(column?) as f64)));
        values.filter(|&(_, value)| value > 0.0)
    }

    /// The wall time in one of those states.
    pub fn waits(&self, states: &'static [&str]) -> impl Iterator<Item = (&'a Row, f64)> + use<'a, '_> {
        let is_in = |row: &Row| self.blame.label(row, labels::STATE).is_some_and(|state| states.contains(&state));
        self.costs(types::WALL_TIME).filter(move |(row, _)| is_in(row))
    }

    /// Whether a sample was taken in a query or in a call to another host.
    pub fn is_in_call(&self, row: &Row) -> bool {
        operations::named(&self.blame.merged.tables, row.labels).any(|(kind, _)| [QUERY, HOST].contains(&kind))
    }

    /// The rows by the application's line. Those without one are under 0.
    pub fn by_line(&self, rows: impl Iterator<Item = (&'a Row, f64)>) -> BTreeMap<usize, Vec<(&'a Row, f64)>> {
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        rows.for_each(|(row, value)| lines.entry(self.blame.lines.charged(row.stack)).or_default().push((row, value)));
        lines
    }

    pub fn operations(&self, kind: &'static str) -> impl Iterator<Item = &Operation<'a>> {
        let is_judged = move |row| kind == REQUIRE || !self.is_boot(row);
        self.operations.iter().filter(move |one| one.kind == kind && is_judged(one.row))
    }

    /// By line and name.
    pub fn sites(&self, kind: &'static str) -> BTreeMap<(usize, &'a str), Site<'a>> {
        let mut sites = BTreeMap::new();
        for &Operation { row, name, sums, .. } in self.operations(kind) {
            let key = (self.blame.lines.charged(row.stack), name);
            let site = sites.entry(key).or_insert_with(|| Site { name, sums: Sums::default(), rows: Vec::new() });
            site.sums += sums;
            site.rows.push((row, sums.count.max(f64::MIN_POSITIVE)));
        }
        sites
    }

    /// The application's line that most of these rows are charged to.
    pub fn line(&self, rows: &[(&'a Row, f64)]) -> Option<Line> {
        self.blame.top(rows.iter().copied(), 1).pop()
    }

    /// The mean time of a request, without each process's slowest. That is often its first, which fills caches.
    fn usual_time(&self, requests: &Requests) -> f64 {
        let (all, processes) = (requests.histogram.count(), self.blame.merged.run.processes.len() as u64);
        let kept = all.saturating_sub(processes.min(all / 2));
        let (sum, _) = requests.histogram.buckets().fold((0.0, kept), |(sum, left), (ns, count)| {
            (sum + ns * count.min(left) as f64, left.saturating_sub(count))
        });
        if kept == 0 { requests.wall_each() } else { sum / kept as f64 }
    }

    /// Whether a cost, which these rows have, is worth a finding. `least` is for one request.
    pub fn matters(&self, cost: f64, least: f64, rows: &[(&Row, f64)]) -> bool {
        match (self.requests, self.foreground) {
            (Some(requests), _) => {
                (cost / requests.count).min(self.usual_time(requests)) >= least && cost >= MIN_SHARE * self.own_time
            }
            (None, Some(foreground)) => cost >= least.max(MIN_SAMPLED_NS).max(self.bar(rows) * foreground),
            (None, None) => cost >= least.max(MIN_SHARE * self.own_time),
        }
    }

    /// The same for a cost that needs no share of the time to be a fault, if it is that of requests or of a script.
    pub fn outweighs_requests(&self, cost: f64, rows: &[(&Row, f64)]) -> bool {
        self.foreground.is_none_or(|foreground| cost >= self.bar(rows) * foreground)
    }

    /// The main thread of a server mostly prepares for requests, so what it does must outweigh them all.
    fn bar(&self, rows: &[(&Row, f64)]) -> f64 {
        if rows.iter().any(|(row, _)| self.traits(row).is_in_main_thread) { 1.0 } else { MIN_SHARE }
    }

    /// `12.0 ms a request`, or the whole where requests were not counted.
    pub fn each(&self, ns: f64) -> String {
        self.requests.map_or_else(|| time(ns), |requests| format!("{} a request", time(ns / requests.count)))
    }

    /// The same, with its share of the scope's time.
    pub fn each_with_share(&self, ns: f64) -> String {
        let whole = self.requests.map_or(self.own_time, |requests| requests.time.wall_ns() as f64);
        format!(
            "{}, {} of {} time",
            self.each(ns),
            percent(ns, whole),
            if self.endpoint.is_some() { "its" } else { "the" }
        )
    }

    /// `40 times a request`.
    pub fn how_often(&self, total: f64) -> String {
        match self.requests {
            Some(requests) if total < requests.count => {
                format!("{} in {} requests", times(total), count(requests.count))
            }
            Some(requests) => format!("{} a request", times(share(total, requests.count))),
            None => times(total),
        }
    }

    /// The caller may change how it is shown.
    pub fn finding(&self, words: Words, line: Option<Line>, saving_ns: f64, detail: String) -> Finding {
        let (Words { kind, title, remedy }, endpoint) = (words, self.endpoint.map(short));
        let saving = Saving::Nanoseconds(saving_ns);
        Finding { kind, title, endpoint, subject: None, detail, remedy, line, saving, shown_by: "Wall time" }
    }
}

/// What all findings of one sort say.
#[derive(Clone, Copy)]
pub struct Words {
    pub kind: &'static str,
    pub title: &'static str,
    pub remedy: &'static str,
}

pub fn times(number: f64) -> String {
    match (number * 10.0).round() / 10.0 {
        1.0 => "once".into(),
        rounded => format!("{} times", count(rounded)),
    }
}

pub fn total(rows: &[(&Row, f64)]) -> f64 {
    rows.iter().fold(0.0, |sum, (_, value)| sum + value)
}
