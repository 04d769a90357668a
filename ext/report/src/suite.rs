//! All that a test suite ends with, from one reading of its profiles: the report, the findings, and the line that each of
//! its slowest examples spent most in.

use profile::names::types;
use serde::{Deserialize, Serialize};

use crate::analysis::Analysis;
use crate::input::{Input, Progress};
use crate::{Result, html, summary};

#[derive(Debug, Deserialize)]
pub struct Query {
    /// Its label is that of examples.
    report: html::Query,
    findings: usize,
    examples: Vec<Example>,
}

#[derive(Debug, Deserialize)]
struct Example {
    label: String,
    /// Otherwise it is judged by its wall time.
    is_cpu_bound: bool,
}

#[derive(Serialize)]
pub struct Ending {
    pub findings: String,
    /// One for each of the examples, where it has a sample in the application's code.
    pub lines: Vec<Option<String>>,
}

/// Also returns the report's page.
pub fn ending(input: &Input, query: &Query, progress: &Progress) -> Result<(String, Ending)> {
    html::report_beside(input, &query.report, progress, |Analysis { sites, findings, .. }| {
        let costliest_line = |example: &Example| {
            let costs = sites.blame.costs(if example.is_cpu_bound { types::CPU_TIME } else { types::WALL_TIME });
            let own =
                costs.filter(|&(row, cost)| cost > 0.0 && sites.blame.merged.endpoint(row) == Some(&example.label));
            sites.blame.top(own, 1).pop().map(|line| format!("{} {}", line.place, line.method))
        };
        Ending {
            findings: summary::brief(findings(), query.findings),
            lines: query.examples.iter().map(costliest_line).collect(),
        }
    })
}
