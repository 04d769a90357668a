//! The report: one page that holds its own data, styles and scripts, and loads nothing.

mod flame;
mod memory;
mod slowest;
mod summary;
mod timeline;

use profile::names::{labels, types};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::flame::FlameBuilder;
use self::timeline::Timeline;
use crate::Result;
use crate::analysis::{Analysis, analyse};
use crate::diff::{Diff, Sides};
use crate::filter::Selection;
use crate::input::{Input, Progress};
use crate::merge::Merged;
use crate::sample_types::scaled;
use crate::text::{escape, short};

const PAGE: &str = include_str!("../../assets/page.html");
const STYLE: &str = include_str!("../../assets/style.css");
const SCRIPTS: [&str; 10] = [
    include_str!("../../assets/common.js"),
    include_str!("../../assets/summary.js"),
    include_str!("../../assets/request.js"),
    include_str!("../../assets/memory.js"),
    include_str!("../../assets/changes.js"),
    include_str!("../../assets/tree.js"),
    include_str!("../../assets/flame.js"),
    include_str!("../../assets/flame_view.js"),
    include_str!("../../assets/timeline.js"),
    include_str!("../../assets/main.js"),
];
const MAX_FINDINGS: usize = 200;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Query {
    pub selection: Selection,
    pub title: Option<String>,
    /// A label that takes the place of endpoints.
    pub label: Option<String>,
}

/// A sample type that the page offers.
#[derive(Serialize)]
struct Kind<'a> {
    title: &'a str,
    unit: &'a str,
    #[serde(skip)]
    column: usize,
}

fn kinds(merged: &Merged) -> Vec<Kind<'_>> {
    const MAX_KINDS: usize = 10;
    let titles = [
        (types::CPU_TIME.0, "CPU time"),
        (types::WALL_TIME.0, "Wall time"),
        (types::ALLOC_SAMPLES.0, "Allocations"),
        (types::ALLOC_SAMPLES_UNSCALED.0, "Sampled allocations"),
        (types::ALLOC_SIZE.0, "Allocated bytes"),
        (types::HEAP_LIVE_SIZE.0, "Live heap"),
        (types::HEAP_LIVE_SAMPLES.0, "Live objects"),
        (types::NATIVE_LIVE_SIZE.0, "Native memory"),
        (types::NATIVE_ALLOC_SIZE.0, "Native allocations"),
        (types::EXCEPTION_SAMPLES.0, "Exceptions"),
        (types::PEAK_RSS_GROWTH.0, "Peak RSS growth"),
    ];
    let is_bookkeeping = |name: &str| {
        let is_weighed = scaled(name).is_some_and(|amount| merged.tables.type_index(amount).is_some());
        is_weighed || name == "timeline" || types::OPERATIONS.iter().any(|kind| kind.0 == name)
    };
    let all = merged.tables.sample_types.iter().enumerate();
    let shown = all.filter(|(column, kind)| !is_bookkeeping(&kind.name) && merged.total(*column) > 0);
    let ranked = shown.map(|(column, kind)| {
        let rank = titles.iter().position(|(name, _)| *name == kind.name);
        let title = rank.map_or(kind.name.as_str(), |rank| titles[rank].1);
        (rank.unwrap_or(usize::MAX), Kind { title, unit: &kind.unit, column })
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(MAX_KINDS).map(|(_, kind)| kind).collect()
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
    let timeline = Timeline::new(query.label.as_deref().unwrap_or(labels::ENDPOINT));
    let show = |analysis: Analysis, timeline| {
        let found = look(&analysis);
        (show(query, analysis, timeline), found)
    };
    analyse((input, progress), (&query.selection, query.label.as_deref()), (timeline, Timeline::add), show)
}

fn show(
    query: &Query,
    Analysis { sites, findings, warnings, endpoints, slowest }: Analysis,
    timeline: Timeline,
) -> String {
    let (blame, merged) = (sites.blame, sites.blame.merged);
    let kinds = kinds(merged);
    let mut flame = FlameBuilder::new(kinds.len(), true);
    let nodes = flame.add(merged, |row| Some(kinds.iter().map(|kind| row.value(kind.column) as f64).collect()));
    let times = [types::CPU_TIME, types::WALL_TIME].map(|(name, _)| merged.tables.type_index(name));
    for (number, slow) in slowest.iter().enumerate() {
        for (stack, spent) in &slow.parts.samples {
            let value =
                |kind: &Kind| times.iter().position(|&column| column == Some(kind.column)).map_or(0.0, |at| spent[at]);
            flame.add_to_request(number, nodes[stack.index()], &kinds.iter().map(value).collect());
        }
    }
    let data = json!({
        "title": short(query.title.as_deref().or(merged.run.service()).unwrap_or("Profile")),
        "noun": query.label.as_deref().unwrap_or("endpoint"),
        "findings": findings[..findings.len().min(MAX_FINDINGS)],
        "memory": memory::resident_card(merged, &query.selection),
        "retainers": memory::retainers_card(sites),
        "summary": summary::summary(blame, &kinds, &endpoints),
        "slowest": slowest.iter().map(|slow| slowest::data(blame, slow)).collect::<Vec<_>>(),
        "warnings": warnings,
        "timeline": timeline.finish(blame),
        "kinds": kinds,
    });
    page(&data, &flame.finish())
}

/// The columns of its flame graph are the costs after and before, and then their variances.
pub fn difference(sides: &Sides, diff: &Diff) -> String {
    let mut flame = FlameBuilder::new(2, false);
    for (index, side) in sides.sides.iter().enumerate() {
        flame.add(&side.merged, |row| {
            let work = &sides.work[sides.work_of(index, row)?];
            let scale = work.weight / work.amounts[index];
            let mut values = smallvec::smallvec![0.0; 4];
            values[1 - index] = row.value(side.column) as f64 * scale;
            values[3 - index] = row.variance(side.column) * scale * scale;
            Some(values)
        });
    }
    let kind = |title| Kind { title, unit: &diff.unit, column: 0 };
    let data = json!({
        "title": short(sides.sides[1].merged.run.service().unwrap_or("Profile")),
        "noun": "endpoint",
        "kinds": [kind("Widths after"), kind("Widths before")],
        "diff": diff,
        "weights": sides.work.iter().map(|work| (work.endpoint.as_deref().map(short), work.weight)).collect::<Vec<_>>(),
        "heading": diff.heading(),
        "remarks": diff.remarks(),
    });
    page(&data, &flame.finish())
}

fn page(data: &serde_json::Value, flame: &str) -> String {
    let data = format!("{{\"flame\":{flame},\"report\":{data}}}");
    // Without `<`, nothing in the data can end its element or start another.
    let data = escape(&data, |character| character == '<');
    let page = PAGE.replacen("/*STYLE*/", STYLE, 1).replacen("/*SCRIPT*/", &SCRIPTS.concat(), 1);
    page.replacen("/*DATA*/", &data, 1)
}
