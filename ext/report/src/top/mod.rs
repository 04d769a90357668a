//! The costliest methods, lines, gems, endpoints, threads, retainers, operations or label values.

mod operations;
mod table;

use std::cmp::Reverse;

use foldhash::HashMap;
use profile::ValueType;
use profile::names::operations::{ALL, QUERY, REQUIRE};
use profile::names::types;
use profile::origin::Gap;
use serde::{Deserialize, Serialize};

use crate::caveats::{NO_FILES, Shown, caveats, lacks_app};
use crate::filter::{Selection, label_text};
use crate::grouping::{By, Group, Grouping};
use crate::input::{Input, Progress};
use crate::merge::Merged;
use crate::resident::Resident;
use crate::sample_types::{full_type_name, is_snapshot};
use crate::translate::Keep;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    #[default]
    #[serde(rename = "self")]
    Own,
    Total,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Query {
    pub selection: Selection,
    pub r#type: Option<String>,
    pub by: By,
    pub app: bool,
    pub sort: Sort,
    pub limit: Option<usize>,
    /// What to say if the kind of operation, which may be a mistyped grouping, is not in the profiles.
    pub unknown_kind: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub group: Group,
    #[serde(rename = "self")]
    pub own: i64,
    /// Absent where a file has no stacks, and no total for such a group.
    pub total: Option<i64>,
    /// Only for endpoints whose requests were counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<u64>,
    /// The cost of one request or operation. A request's time is by its clocks, where no filter has cut into it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub each: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50_ns: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p95_ns: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p99_ns: Option<f64>,
    /// Only among operations of all kinds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The answers of the query cache, which are not in `count`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Top {
    pub r#type: String,
    pub unit: String,
    pub by: String,
    /// Of all selected samples, whatever the limit.
    pub total: i64,
    pub files: u64,
    pub duration_ns: i64,
    pub rows: Vec<Entry>,
    pub omitted_rows: usize,
    /// Only for live types, in profiles that recorded their RSS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Resident>,
    /// Why operations may be missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What another profiler's files lack, and which figures are estimates.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// Those without the sample type, which are not in `files`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out_files: Option<u64>,
}

pub fn top(input: &Input, query: &Query, progress: &Progress) -> Result<Top> {
    let label = query.by.label();
    let keep =
        if matches!(query.by, By::Operation(_)) { Keep::WithOperations(&[]) } else { Keep::Only(label.as_slice()) };
    let mut merged = Merged::read(input, &query.selection, keep, progress)?;
    let column =
        (!is_by_clocks(&merged, query)).then(|| query.by.column(&merged, query.r#type.as_deref())).transpose()?;
    column.into_iter().for_each(|column| merged.narrow(column, progress));
    let mut rows = match (&query.by, label, column) {
        (By::Operation(kind), ..) => by_operation(&merged, kind.as_deref(), column, query)?,
        (_, Some(key), Some(column)) => by_label(&merged, column, key, query),
        _ => by_frame(&merged, column.unwrap_or_default(), query),
    };
    let total = column
        .map_or_else(|| rows.iter().fold(0_i64, |sum, row| sum.saturating_add(row.own)), |column| merged.total(column));
    let note = why_missing(&merged, &query.by, rows.iter().all(|row| row.count.is_none_or(|count| count == 0)));
    sort(&mut rows, query.sort);
    let omitted_rows = rows.len().saturating_sub(query.limit.unwrap_or(usize::MAX));
    rows.truncate(rows.len() - omitted_rows);
    let kind = column
        .map_or_else(|| ValueType::new(types::OPERATION_TIME), |column| merged.tables.sample_types[column].clone());
    let mut caveats = caveats(&merged, Shown { kind: Some(&kind.name), has_lines: query.by == By::Line });
    let needs_files = label.is_none() && (query.app || query.by == By::Gem);
    caveats.extend((needs_files && lacks_app(&merged)).then(|| NO_FILES.into()));
    let is_timed = [types::CPU_TIME, types::CPU_SAMPLES, types::WALL_TIME].iter().any(|(name, _)| *name == kind.name);
    let has_counts = matches!(query.by, By::Endpoint | By::Operation(_)) || !(is_timed || is_snapshot(&kind));
    caveats.extend((has_counts && merged.run.is_estimated).then(|| crate::warnings::ESTIMATED.into()));
    Ok(Top {
        memory: Resident::of(&merged, !query.selection.keeps_snapshots_whole()).filter(|_| is_snapshot(&kind)),
        r#type: kind.name,
        unit: kind.unit,
        by: query.by.title().into(),
        total,
        files: merged.run.files,
        duration_ns: merged.run.duration_ns(),
        rows,
        omitted_rows,
        note,
        caveats,
        left_out_files: Some(merged.left_out_files).filter(|&files| files > 0),
    })
}

/// The wall time of operations is known exactly, unless a filter asks for what only samples have.
fn is_by_clocks(merged: &Merged, Query { by, r#type, selection, .. }: &Query) -> bool {
    let is_whole = selection.keeps_requests_whole() && selection.from.is_none() && selection.to.is_none();
    let is_exact = |name| {
        name == types::OPERATION_TIME.0 || (is_whole && full_type_name(&merged.tables, name) == types::WALL_TIME.0)
    };
    matches!(by, By::Operation(_)) && r#type.as_deref().is_none_or(is_exact)
}

fn why_missing(merged: &Merged, by: &By, is_empty: bool) -> Option<String> {
    match by {
        By::Operation(_) if merged.run.foreign_files > 0 => Some("Another profiler's file has no operations.".into()),
        By::Operation(_) if !merged.run.counts_operations() => Some(crate::warnings::NO_OPERATIONS.into()),
        By::Operation(Some(kind)) if kind == REQUIRE && is_empty => Some(
            "Files are counted from the start of the profiler, and only where it has private access to the VM.".into(),
        ),
        _ => None,
    }
}

fn by_operation(merged: &Merged, wanted: Option<&str>, column: Option<usize>, query: &Query) -> Result<Vec<Entry>> {
    let rows = operations::rows(merged, wanted, column)?;
    let is_known = wanted.is_some_and(|kind| ALL.contains(&kind)) || rows.keys().any(|(_, name)| name.is_some());
    if let Some(message) = query.unknown_kind.as_ref().filter(|_| !is_known) {
        return Err(Error::new(message));
    }
    let entries = rows.into_iter().map(|((kind, name), figures)| Entry {
        count: Some(figures.count as u64),
        cached: (kind == QUERY).then_some(figures.cached as u64),
        group: Group::named(name.unwrap_or_else(|| query.by.unlabelled())),
        own: figures.own as i64,
        total: Some(figures.total as i64),
        each: (figures.count > 0.0).then(|| figures.own / figures.count),
        kind: wanted.is_none().then(|| kind.into()),
        ..Entry::default()
    });
    Ok(entries.collect())
}

pub(crate) fn sort(rows: &mut [Entry], sort: Sort) {
    let key = |row: &Entry| {
        let (own, total) = (row.own.unsigned_abs(), row.total.map(i64::unsigned_abs));
        match sort {
            Sort::Own => Reverse((Some(own), total)),
            Sort::Total => Reverse((total, Some(own))),
        }
    };
    rows.sort_by(|a, b| key(a).cmp(&key(b)).then_with(|| a.group.cmp(&b.group)));
}

fn by_frame(merged: &Merged, column: usize, Query { by, app, .. }: &Query) -> Vec<Entry> {
    let grouping = Grouping::new(merged, by, *app);
    let (mut by_stack, mut own) = (vec![0_i64; merged.tables.stacks.len()], vec![0_i64; grouping.groups.len()]);
    for (row, value) in merged.values(column) {
        for sum in [&mut by_stack[row.stack.index()], &mut own[grouping.charged(row.stack)]] {
            *sum = sum.saturating_add(value);
        }
    }
    let mut totals = grouping.totals(merged, by_stack);
    let callee_costs = merged.callee_costs.as_ref().filter(|_| matches!(by, By::Method | By::Line));
    for cost in callee_costs.into_iter().flatten().filter(|cost| cost.is_of_line == (*by == By::Line)) {
        let total = &mut totals[grouping.charged(cost.stack)];
        *total = total.saturating_add(cost.values.get(column).copied().unwrap_or(0));
    }
    totals[0] = own[0];
    let has_totals = callee_costs.is_some() || !merged.run.lacks(Gap::Stacks);
    let costs = grouping.groups.iter().zip(own).zip(totals).filter(|((_, own), total)| *own != 0 || *total != 0);
    let entries = costs.map(|((group, own), total)| Entry {
        group: group.clone(),
        own,
        total: has_totals.then_some(total),
        ..Entry::default()
    });
    entries.collect()
}

fn by_label(merged: &Merged, column: usize, key: &str, Query { by, selection, .. }: &Query) -> Vec<Entry> {
    let mut sums = HashMap::<_, i64>::default();
    for (row, value) in merged.values(column) {
        let sum = sums.entry(label_text(&merged.tables, row.labels, key)).or_default();
        *sum = sum.saturating_add(value);
    }
    let kind = &merged.tables.sample_types[column];
    let is_time = [types::CPU_TIME.0, types::WALL_TIME.0].contains(&&*kind.name) && selection.keeps_requests_whole();
    // Requests too short for any sample have their clocks all the same.
    for name in merged
        .run
        .endpoints
        .iter()
        .filter(|(_, it)| is_time && *by == By::Endpoint && !it.histogram.is_empty())
        .map(|it| it.0)
    {
        sums.entry(Some(name.into())).or_default();
    }
    let entries = sums.into_iter().map(|(value, sum)| {
        let name = value.map_or_else(|| by.unlabelled(), String::from);
        let requests = merged.run.endpoints.get(&name).filter(|requests| *by == By::Endpoint && requests.count >= 0.5);
        let each =
            requests.map(|requests| match (is_time && requests.time.wall_ns() > 0, kind.name == types::CPU_TIME.0) {
                (true, true) => requests.cpu_each(),
                (true, false) => requests.wall_each(),
                (false, _) => sum as f64 / requests.count,
            });
        let percentiles = requests.filter(|_| is_time).and_then(|requests| requests.percentiles());
        let [p50_ns, p95_ns, p99_ns] = [0, 1, 2].map(|at| percentiles.map(|all| all[at]));
        let requests = requests.map(|requests| requests.count.round() as u64);
        Entry {
            group: Group::named(name),
            own: sum,
            total: Some(sum),
            requests,
            each,
            p50_ns,
            p95_ns,
            p99_ns,
            ..Entry::default()
        }
    });
    entries.collect()
}
