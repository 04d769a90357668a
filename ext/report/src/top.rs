//! The costliest methods, lines, gems, endpoints, threads, retainers or label values.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::filter::{Selection, label_text};
use crate::grouping::{By, Group, Grouping};
use crate::input::{Input, Progress};
use crate::merge::Merged;
use crate::resident::Resident;
use crate::sample_types::is_snapshot;
use crate::text::{amount, counted, percent, printable, table};
use crate::translate::Keep;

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
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub group: Group,
    #[serde(rename = "self")]
    pub own: i64,
    pub total: i64,
    /// Only for endpoints whose requests were counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<u64>,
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
}

pub fn top(input: &Input, query: &Query, progress: &Progress) -> Result<Top> {
    let label = query.by.label();
    let merged = Merged::read(input, &query.selection, Keep::Only(label.as_slice()), progress)?;
    let column = query.by.column(&merged, query.r#type.as_deref())?;
    let mut rows = match label {
        Some(key) => by_label(&merged, column, key, &query.by),
        None => by_frame(&merged, column, &Grouping::new(&merged, &query.by, query.app)),
    };
    sort(&mut rows, query.sort);
    let omitted_rows = rows.len().saturating_sub(query.limit.unwrap_or(usize::MAX));
    rows.truncate(rows.len() - omitted_rows);
    let kind = &merged.tables.sample_types[column];
    Ok(Top {
        r#type: kind.name.clone(),
        unit: kind.unit.clone(),
        by: query.by.title().into(),
        total: merged.total(column),
        files: merged.run.files,
        duration_ns: merged.run.duration_ns(),
        rows,
        omitted_rows,
        memory: Resident::of(&merged, !query.selection.keeps_snapshots_whole()).filter(|_| is_snapshot(kind)),
    })
}

pub(crate) fn sort(rows: &mut [Entry], sort: Sort) {
    let key = |row: &Entry| match sort {
        Sort::Own => Reverse((row.own.unsigned_abs(), row.total.unsigned_abs())),
        Sort::Total => Reverse((row.total.unsigned_abs(), row.own.unsigned_abs())),
    };
    rows.sort_by(|a, b| key(a).cmp(&key(b)).then_with(|| a.group.cmp(&b.group)));
}

pub(crate) fn by_frame(merged: &Merged, column: usize, grouping: &Grouping) -> Vec<Entry> {
    let (mut by_stack, mut own) = (vec![0_i64; merged.tables.stacks.len()], vec![0_i64; grouping.groups.len()]);
    for (row, value) in merged.values(column) {
        for sum in [&mut by_stack[row.stack.index()], &mut own[grouping.charged(row.stack)]] {
            *sum = sum.saturating_add(value);
        }
    }
    let mut totals = grouping.totals(merged, by_stack);
    totals[0] = own[0];
    let costs = grouping.groups.iter().zip(own).zip(totals).filter(|((_, own), total)| *own != 0 || *total != 0);
    costs.map(|((group, own), total)| Entry { group: group.clone(), own, total, requests: None }).collect()
}

fn by_label(merged: &Merged, column: usize, key: &str, by: &By) -> Vec<Entry> {
    let mut sums = HashMap::<_, i64>::default();
    for (row, value) in merged.values(column) {
        let sum = sums.entry(label_text(&merged.tables, row.labels, key)).or_default();
        *sum = sum.saturating_add(value);
    }
    let entries = sums.into_iter().map(|(value, sum)| {
        let name = value.map_or_else(|| by.unlabelled(), String::from);
        let requests = merged.run.endpoints.get(&name).filter(|_| *by == By::Endpoint);
        let requests = requests.map(|requests| requests.count.round() as u64).filter(|&count| count > 0);
        Entry { group: Group::named(name), own: sum, total: sum, requests }
    });
    entries.collect()
}

impl Top {
    pub fn to_text(&self, by: &By) -> String {
        let amount = |value: i64| amount(value as f64, &self.unit);
        let percent = |value: i64| percent(value as f64, self.total as f64);
        let heading = format!(
            "{}: {} in {} covering {}",
            self.r#type,
            amount(self.total),
            counted(self.files, "profile", "profiles"),
            crate::text::amount(self.duration_ns as f64, "nanoseconds")
        );
        let memory = self.memory.as_ref().map(|memory| format!("\n{}\n", memory.sentence())).unwrap_or_default();
        if self.rows.is_empty() {
            return format!("{}\n\nNo samples match.\n{memory}", printable(&heading));
        }
        let has_requests = self.rows.iter().any(|row| row.requests.is_some());
        let titles = match (by.label(), has_requests) {
            (None, _) => ["self", "self%", "total", "total%"],
            (_, true) => ["total", "total%", "requests", "each"],
            (_, false) => ["total", "total%", "", ""],
        };
        let mut cells = vec![titles.into_iter().chain([by.title()]).map(String::from).collect::<Vec<_>>()];
        cells.extend(self.rows.iter().map(|row| {
            let (third, fourth) = match (by.label(), row.requests) {
                (None, _) => (amount(row.total), percent(row.total)),
                (_, Some(count)) => {
                    (crate::text::count(count as f64), crate::text::amount(row.own as f64 / count as f64, &self.unit))
                }
                (_, None) => Default::default(),
            };
            let mut names = [row.group.name.clone(), row.group.place()];
            if *by == By::Line && row.group.file.is_some() {
                names.reverse();
            }
            [amount(row.own), percent(row.own), third, fourth].into_iter().chain(names).collect()
        }));
        let more = match self.omitted_rows {
            0 => String::new(),
            count => format!("... and {}\n", counted(count as u64, "more row", "more rows")),
        };
        format!("{}\n\n{}{more}{memory}", printable(&heading), table(&cells, 4))
    }
}
