//! The report: one page that holds its own data, styles and scripts, and loads nothing.
//!
//! `ext/report/page/types.d.ts` describes the data.

mod activity;
mod calls;
mod document;
mod history;
mod kinds;
mod memory;
mod numbered;
mod packed;
mod slowest;
mod summary;
mod timeline;

use profile::Profile;
use profile::names::{labels, types};
use profile::origin::Gap;
use serde::Deserialize;
use serde_json::{Value, json};

use self::activity::Activity;
use self::calls::{Calls, Cell};
use self::document::document;
use self::history::History;
use self::kinds::{Kind, kinds};
use self::packed::Packed;
use self::timeline::Timeline;
use crate::analysis::{Analysis, analyse};
use crate::diff::{Diff, Sides};
use crate::filter::Selection;
use crate::input::{Input, Progress};
use crate::merge::{Row, Selected};
use crate::parallel::side_by_side;
use crate::text::short;
use crate::{Result, listing};

const MAX_FINDINGS: usize = 200;
const MAX_SOURCE_BYTES: usize = 3_000_000;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Query {
    pub selection: Selection,
    pub title: Option<String>,
    /// A label that takes the place of endpoints.
    pub label: Option<String>,
    /// Whether the page is to hold the source of the methods.
    pub source: bool,
    pub source_root: Option<String>,
}

pub fn report(input: &Input, query: &Query, progress: &Progress) -> Result<String> {
    report_beside(input, query, progress, |_| ()).map(|(page, ())| page)
}

/// Also returns what `look` finds in the same analysis.
pub(crate) fn report_beside<T>(
    input: &Input,
    query: &Query,
    progress: &Progress,
    look: impl FnOnce(&Analysis) -> T,
) -> Result<(String, T)> {
    let over_time = (Timeline::new(query.label.as_deref().unwrap_or(labels::ENDPOINT)), History::default());
    let observe = |(timeline, history): &mut (Timeline, History), profile: &Profile, selected: &[Selected]| {
        timeline.add(profile, selected);
        history.add(profile);
    };
    let show = |analysis: Analysis, (timeline, history)| (show(query, &analysis, timeline, history), look(&analysis));
    analyse((input, progress), (&query.selection, query.label.as_deref()), (over_time, observe), show)
}

/// The views that have something to show, in the order of their tabs.
fn views(analysis: &Analysis, kinds: &[Kind], has_timeline: bool, has_history: bool) -> Vec<&'static str> {
    let (blame, has) = (analysis.sites.blame, |name: &str| kinds.iter().any(|kind| kind.r#type == name));
    let is_wait = |row: &Row| Activity::of(&blame.merged.tables, row.labels).is_some_and(|it| it > Activity::Gc);
    let all = [
        ("summary", true),
        ("flame", true),
        ("timeline", has_timeline),
        ("methods", !kinds.is_empty()),
        ("requests", !analysis.slowest.is_empty()),
        ("operations", has(types::OPERATION_COUNT.0) || has(types::OPERATION_SELF_TIME.0)),
        ("waits", blame.costs(types::WALL_TIME).any(|(row, _)| is_wait(row))),
        ("memory", has_history || has(types::HEAP_LIVE_SIZE.0) || has(types::ALLOC_SAMPLES.0)),
        ("exceptions", has(types::EXCEPTION_SAMPLES.0)),
    ];
    all.into_iter().filter_map(|(name, is_shown)| is_shown.then_some(name)).collect()
}

fn show(query: &Query, analysis: &Analysis, timeline: Timeline, history: History) -> String {
    let (merged, slowest) = (analysis.sites.blame.merged, &analysis.slowest);
    let kinds = kinds(merged);
    let (calls, (mut report, packed)) = side_by_side(
        || {
            let cells = merged.rows.iter().map(|row| {
                let values = kinds.iter().map(|kind| row.value(kind.column) as f64).collect();
                Cell { stack: row.stack, labels: row.labels, request: None, values }
            });
            let mut calls = Calls::new(kinds.len(), &merged.endpoint_label, true);
            calls.add(merged, cells.chain(slowest::cells(slowest, &kinds)));
            calls
        },
        || beside_calls(query, analysis, &kinds, timeline, history),
    );
    document(&packed, calls, || {
        let findings = (analysis.findings)();
        report["findings"] = json!(findings[..findings.len().min(MAX_FINDINGS)]);
        report
    })
}

/// All of the page's data but the call tree and the findings.
fn beside_calls(
    query: &Query,
    analysis: &Analysis,
    kinds: &[Kind],
    timeline: Timeline,
    history: History,
) -> (Value, Packed) {
    let Analysis { sites, warnings, endpoints, slowest, .. } = analysis;
    let (blame, merged) = (sites.blame, sites.blame.merged);
    let (processes, omitted) = history.finish(sites);
    let report = json!({
        "title": short(query.title.as_deref().or(merged.run.service()).unwrap_or("Profile")),
        "noun": query.label.as_deref().unwrap_or("endpoint"),
        "views": views(analysis, kinds, !timeline.is_empty(), !processes.is_empty()),
        "has_stacks": !merged.run.lacks(Gap::Stacks),
        "hides_gvl_waits": merged.run.hides_gvl_waits(),
        "memory": memory::resident_card(merged, &query.selection),
        "retainers": memory::retainers_card(sites),
        "summary": summary::summary(blame, kinds, endpoints, &query.selection),
        "slowest": slowest.iter().map(|slow| slowest::data(blame, slow)).collect::<Vec<_>>(),
        "sources": query.source.then(|| listing::for_page(merged, query.source_root.as_deref(), MAX_SOURCE_BYTES)),
        "warnings": warnings,
        "kinds": kinds,
    });

    let mut packed = Packed::default();
    timeline.pack(blame, &mut packed);
    packed.json("history", &json!({ "processes": processes, "omitted": omitted }));
    packed.json("steps", &slowest.iter().map(|slow| slowest::steps(blame, slow)).collect::<Vec<_>>());
    (report, packed)
}

/// The values of its call tree are the costs after and before, and then their variances.
pub fn difference(sides: &Sides, diff: &Diff) -> String {
    let mut calls = Calls::new(2, labels::ENDPOINT, false);
    for (index, side) in sides.sides.iter().enumerate() {
        let cells = side.merged.rows.iter().filter_map(|row| {
            let work = &sides.work[sides.work_of(index, row)?];
            let scale = work.weight / work.amounts[index];
            let mut values = smallvec::smallvec![0.0; 4];
            values[1 - index] = row.value(side.column) as f64 * scale;
            values[3 - index] = row.variance(side.column) * scale * scale;
            Some(Cell { stack: row.stack, labels: row.labels, request: None, values })
        });
        calls.add(&side.merged, cells);
    }
    let kind = |r#type, title| Kind { r#type, title, unit: &diff.unit, column: 0 };
    let report = json!({
        "title": short(sides.sides[1].merged.run.service().unwrap_or("Profile")),
        "noun": "endpoint",
        "views": ["changes", "flame"],
        "has_stacks": true,
        "kinds": [kind("after", "Widths after"), kind("before", "Widths before")],
        "slowest": [],
        "diff": diff,
        "weights": sides.work.iter().map(|work| (work.endpoint.as_deref().map(short), work.weight)).collect::<Vec<_>>(),
        "heading": diff.heading(),
        "remarks": diff.remarks(),
    });
    document(&Packed::default(), calls, || report)
}
