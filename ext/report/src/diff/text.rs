//! A difference, for the terminal.

use profile::names::types;

use super::sides::ENOUGH_REQUESTS;
use super::{Change, Diff, Per, Verdict, queries};
use crate::operations::abridged;
use crate::text::{amount, count, counted, printable, table};

const NOISY_ROWS: usize = 5;
const NOISY_ENDPOINTS: usize = 10;
const DRIFT_WORTH_SAYING: f64 = 0.02;

fn listed(names: &[String]) -> String {
    names[..names.len().min(NOISY_ENDPOINTS)].join(", ") + if names.len() > NOISY_ENDPOINTS { ", ..." } else { "" }
}

impl Change {
    fn ratio(&self) -> String {
        if self.before == 0.0 { "new".into() } else { format!("{:+.1}%", 100.0 * (self.after / self.before - 1.0)) }
    }

    fn title(&self) -> String {
        format!("{} {}", self.group.place(), self.group.name).trim_start().into()
    }

    fn mark(&self) -> &'static str {
        match self.verdict {
            Verdict::Grew => "GREW",
            Verdict::Shrank => "SHRANK",
            Verdict::Noise => "noise",
        }
    }
}

impl Diff {
    pub fn heading(&self) -> String {
        let per = match self.per {
            Per::Request => " per request",
            Per::Second => " per second",
            Per::Run => "",
        };
        let total = &self.total;
        let (before, after) = (amount(total.before, &self.unit), amount(total.after, &self.unit));
        let verdict = if total.verdict == Verdict::Noise { "within noise" } else { "beyond noise" };
        format!("{}{per}: {before} -> {after} ({}, {verdict})", self.r#type, total.ratio())
    }

    /// What a reader needs to know to trust the rows.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if self.per == Per::Request {
            let [before, after] = self.requests.map(|requests| count(requests as f64));
            remarks.push(format!("{before} requests before and {after} after. Cost outside requests is left out."));
        }
        if self.per == Per::Request && [types::CPU_TIME.0, types::WALL_TIME.0].contains(&&*self.r#type) {
            remarks.push(match self.sampled_endpoints.len() {
                0 => "Endpoints are measured by clocks, and their rows by samples, so the two need not add up.".into(),
                all if all == self.endpoints.len() => {
                    "These figures are from samples, and can differ from those of `top` and `summary`, which are by clocks.".into()
                }
                _ => format!(
                    "Endpoints are measured by clocks. Rows, and endpoints with under {ENOUGH_REQUESTS} requests, are by samples: {}",
                    listed(&self.sampled_endpoints)
                ),
            });
        }
        if let Some(change) = self.drift.map(|drift| drift - 1.0).filter(|change| change.abs() >= DRIFT_WORTH_SAYING) {
            remarks.push(format!(
                "All code moved by {:+.0}% alike, as when the machine's speed differs. Rows are judged beyond that.",
                100.0 * change
            ));
        }
        if !self.unmatched_endpoints.is_empty() {
            remarks.push(format!("In one run only, so not compared: {}", listed(&self.unmatched_endpoints)));
        }
        remarks.extend(self.caveats.iter().cloned());
        remarks
    }

    fn table(&self, changes: &[Change], noisy: usize, title: &str) -> String {
        let flagged = changes.iter().filter(|change| change.verdict != Verdict::Noise).count();
        let mut cells = vec![["before", "after", "change", "", title].map(String::from).to_vec()];
        cells.extend(changes.iter().take(flagged + noisy).map(|change| {
            let endpoint = change.endpoint.as_ref().filter(|endpoint| **endpoint != change.group.name);
            let title = change.title() + &endpoint.map_or_else(String::new, |endpoint| format!("  [{endpoint}]"));
            let (before, after) = (amount(change.before, &self.unit), amount(change.after, &self.unit));
            vec![before, after, change.ratio(), change.mark().into(), title]
        }));
        table(&cells, 3)
    }

    fn queries(&self) -> Option<String> {
        let changed: Vec<_> =
            self.queries.iter().filter(|change| change.verdict != Verdict::Noise).chain(&self.statements).collect();
        if changed.is_empty() {
            return (!self.queries.is_empty()).then(|| "The counts of queries have not changed.\n".into());
        }
        let title = if self.per == Per::Request { "count of queries, per request" } else { "count of queries" };
        let mut cells = vec![["before", "after", "change", "", title].map(String::from).to_vec()];
        cells.extend(changed.into_iter().map(|change| {
            let endpoint = change.endpoint.as_ref().map(|endpoint| format!("  [{endpoint}]")).unwrap_or_default();
            vec![
                count(change.before),
                count(change.after),
                change.ratio(),
                change.mark().into(),
                abridged(&change.group.name) + &endpoint,
            ]
        }));
        Some(table(&cells, 3))
    }

    pub fn to_text(&self) -> String {
        let lines = [self.heading()].into_iter().chain(self.remarks());
        let mut parts = vec![lines.map(|line| format!("{}\n", printable(&line))).collect()];
        if !self.endpoints.is_empty() {
            parts.push(self.table(&self.endpoints, NOISY_ENDPOINTS, "endpoint"));
        }
        parts.push(self.table(&self.rows, NOISY_ROWS, &self.by));
        parts.extend(self.queries());
        let flagged = self
            .endpoints
            .iter()
            .chain(&self.rows)
            .chain(&self.queries)
            .filter(|change| change.verdict != Verdict::Noise)
            .count();
        let is_cut = self.omitted_rows > 0 && self.rows.last().is_some_and(|row| row.verdict != Verdict::Noise);
        let changes = counted(flagged as u64, "change exceeds", "changes exceed");
        parts.push(match flagged {
            0 if self.total.verdict == Verdict::Noise => "No change exceeds noise.\n".into(),
            0 => "Only the total exceeds noise.\n".into(),
            _ => format!("{}{changes} noise.\n", if is_cut { "At least " } else { "" }),
        });
        let failures = self.failures.iter().map(|change| format!("FAILED: {}\n", printable(&self.failure(change))));
        parts.join("\n") + &failures.collect::<String>()
    }

    fn failure(&self, change: &Change) -> String {
        let (impact, whole) = (change.impact_percent, change.endpoint.as_deref().unwrap_or("the total"));
        let is_drift = self.drift.is_some_and(|drift| 200.0 * (drift - 1.0) > impact);
        match change.group.file.is_none().then_some(change.group.name.as_str()) {
            Some(queries::ALL) => {
                format!("the queries of {whole} grew from {} to {}", count(change.before), count(change.after))
            }
            Some("total") if is_drift => {
                format!(
                    "the total grew by {impact:.1}%, mostly in all code alike. If the machine is why, raise --noise."
                )
            }
            Some(name) if name == whole || name == "total" => format!("{whole} grew by {impact:.1}%"),
            _ => format!("{} adds {impact:.1}% to {whole}", change.title()),
        }
    }
}
