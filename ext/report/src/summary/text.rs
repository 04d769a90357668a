//! A summary, for the terminal.

use super::{Finding, Query, Request, Summary};
use crate::findings;
use crate::operations::abridged;
use crate::text::{bytes, count, counted, extent, printable, table, time};

const WIDTH: usize = 110;
const SHOWN_ENDPOINTS: usize = 15;
const SHOWN_REQUESTS: usize = 5;
const SHOWN_OPERATIONS: usize = 4;

/// Breaks at spaces, and indents every line.
fn paragraph(text: &str) -> String {
    let mut lines = vec![String::new()];
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.chars().count() + word.chars().count() < WIDTH => {
                *line += &format!(" {word}")
            }
            _ => lines.push(format!(" {word}")),
        }
    }
    lines.into_iter().map(|line| format!("   {line}\n")).collect()
}

impl Finding {
    fn to_text(&self, number: usize) -> String {
        let subject =
            self.endpoint.as_ref().or(self.subject.as_ref()).map(|name| format!(": {name}")).unwrap_or_default();
        let saving = self
            .saving_ns
            .filter(|&ns| ns > 0)
            .map(|ns| time(ns as f64))
            .or(self.saving_bytes.map(|size| bytes(size as f64)));
        let saving = saving.map(|saving| format!(", up to {saving} to save")).unwrap_or_default();
        let heading = format!("{number:>2}. {}{subject} ({}{saving})", self.title, self.kind);
        let place = self.file.as_ref().map(|file| {
            let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
            format!("    {}\n", printable(&format!("{file}{line}  {}", self.method.as_deref().unwrap_or_default())))
        });
        format!("{}\n{}{}", printable(&heading), place.unwrap_or_default(), paragraph(&self.text))
    }
}

impl Request {
    fn to_text(&self) -> String {
        let id = self.request_id.clone().unwrap_or_else(|| format!("number {} of process {}", self.number, self.pid));
        let heading = format!("{}  {}  {id}", time(self.time.wall_ns as f64), self.endpoint);
        let rows = self.operations.iter().take(SHOWN_OPERATIONS).map(|one| {
            vec![
                time(one.time_ns as f64),
                format!("{} x", count(one.count as f64)),
                one.kind.clone(),
                abridged(&one.name),
            ]
        });
        let operations: String =
            table(&rows.collect::<Vec<_>>(), 2).lines().map(|line| format!("    {line}\n")).collect();
        let difference = if self.difference.is_empty() { String::new() } else { paragraph(&self.difference) };
        format!("{}\n{difference}{operations}", printable(&heading))
    }
}

/// The first of that many findings.
fn listed<'a>(shown: impl Iterator<Item = &'a Finding>, all: usize) -> Vec<String> {
    let mut parts: Vec<_> = shown.enumerate().map(|(at, finding)| finding.to_text(at + 1)).collect();
    let rest = all - parts.len();
    parts.extend((rest > 0).then(|| format!("... and {}\n", counted(rest as u64, "more finding", "more findings"))));
    parts
}

/// The largest findings, and nothing else.
pub fn brief(findings: &[findings::Finding], limit: usize) -> String {
    let shown: Vec<_> = findings.iter().take(limit).cloned().map(Finding::from).collect();
    listed(shown.iter(), findings.len()).join("\n")
}

impl Summary {
    fn findings(&self, limit: Option<usize>) -> Vec<String> {
        listed(self.findings.iter().take(limit.unwrap_or(usize::MAX)), self.findings.len())
    }

    fn endpoints(&self, noun: &str) -> String {
        let mut cells =
            vec![["total", "requests", "CPU each", "time each", "p50", "p95", "p99", noun].map(String::from).to_vec()];
        cells.extend(self.endpoints.iter().take(SHOWN_ENDPOINTS).map(|one| {
            let each = |ns: u64| one.exact_requests.map(|requests| time(ns as f64 / requests));
            let figures = [
                Some(time(one.time.wall_ns as f64)),
                one.requests.map(|number| count(number as f64)),
                each(one.time.cpu_ns),
                each(one.time.wall_ns),
            ];
            let percentiles = [one.p50_ns, one.p95_ns, one.p99_ns].map(|ns| ns.map(|ns| time(ns as f64)));
            figures.into_iter().chain(percentiles).map(Option::unwrap_or_default).chain([one.name.clone()]).collect()
        }));
        let rest = self.endpoints.len().saturating_sub(SHOWN_ENDPOINTS);
        table(&cells, 7) + &if rest > 0 { format!("... and {} more\n", count(rest as f64)) } else { String::new() }
    }

    pub fn to_text(&self, query: &Query) -> String {
        if query.is_brief {
            return self.findings(query.limit).join("\n");
        }
        let found = if self.findings.is_empty() {
            "No findings".into()
        } else {
            counted(self.findings.len() as u64, "finding", "findings")
        };
        let mut parts = vec![format!("{found} in {}\n", extent(self.files, self.duration_ns))];
        parts.extend(self.findings(query.limit));
        parts
            .extend((!self.endpoints.is_empty()).then(|| self.endpoints(query.label.as_deref().unwrap_or("endpoint"))));
        parts.extend((!self.slowest_requests.is_empty()).then(|| "Slowest requests:\n".into()));
        parts.extend(self.slowest_requests.iter().take(SHOWN_REQUESTS).map(Request::to_text));
        let warnings = self.warnings.iter().map(|warning| format!("Warning: {}\n", printable(warning)));
        parts.extend(Some(warnings.collect::<String>()).filter(|text| !text.is_empty()));
        parts.join("\n")
    }
}
