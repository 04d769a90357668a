//! The memory of each process over time: its RSS in parts, and the lines whose live memory grew.

use std::collections::BTreeMap;

use profile::Profile;
use profile::metadata::Memory;
use profile::names::{labels, types};
use serde_json::{Value, json};

use super::memory::PARTS;
use crate::run::{period, process_key};
use crate::sites::Sites;
use crate::snapshots::Series;
use crate::tally::Tally;
use crate::text::short;

const MAX_PROCESSES: usize = 32;
const MAX_POINTS: usize = 400;
const MAX_LINES: usize = 8;
/// Growth of fewer standard deviations may be chance.
const MIN_DEVIATIONS: f64 = 2.0;

#[derive(Default)]
struct Process {
    pid: u32,
    host: String,
    /// By the end of each profile.
    points: BTreeMap<i64, Memory>,
}

impl Process {
    /// Keeps the first, the last, and the highest of each stretch between them.
    fn thinned(&self) -> Vec<(&i64, &Memory)> {
        let all: Vec<_> = self.points.iter().collect();
        let [first, middle @ .., last] = &all[..] else { return all };
        let groups = middle.chunks(all.len().div_ceil(MAX_POINTS));
        let highest = groups.filter_map(|group| group.iter().max_by_key(|(_, memory)| memory.rss));
        [first].into_iter().chain(highest).chain([last]).copied().collect()
    }
}

/// By the key of the process.
#[derive(Default)]
pub struct History(BTreeMap<String, Process>);

impl History {
    pub fn add(&mut self, profile: &Profile) {
        let process = self.0.entry(process_key(profile).into()).or_default();
        let Some(metadata) = &profile.metadata else { return };
        (process.pid, process.host) = (metadata.process.pid, short(&metadata.process.host));
        process.points.extend(metadata.memory.map(|memory| (period(profile).end, memory)));
    }

    /// The processes with the highest RSS, and how many others there are.
    pub fn finish(mut self, sites: &Sites) -> (Vec<Value>, usize) {
        let merged = sites.blame.merged;
        let is_selected =
            |end_ns: i64| merged.run.time.as_ref().is_some_and(|time| (time.start..=time.end).contains(&end_ns));
        self.0.values_mut().for_each(|process| process.points.retain(|&end_ns, _| is_selected(end_ns)));
        let has_snapshots = |key| merged.series.get(key).is_some_and(|series| series.snapshots().len() > 1);
        let mut shown: Vec<_> =
            self.0.iter().filter(|(key, it)| !it.points.is_empty() || has_snapshots(*key)).collect();
        shown.sort_by_key(|(_, process)| std::cmp::Reverse(process.points.values().map(|memory| memory.rss).max()));
        let omitted = shown.drain(MAX_PROCESSES.min(shown.len())..).count();
        shown.sort_by_key(|(_, process)| (&process.host, process.pid));
        let processes = shown.into_iter().map(|(key, process)| {
            let points = process.thinned();
            let parts = PARTS.map(|(name, size)| {
                let sizes = points.iter().map(|(_, memory)| size(memory).unwrap_or(0));
                json!({ "name": name, "sizes": sizes.collect::<Vec<_>>() })
            });
            json!({
                "pid": process.pid,
                "host": process.host,
                "times_ms": points.iter().map(|(end_ns, _)| *end_ns / 1_000_000).collect::<Vec<_>>(),
                "parts": parts,
                "lines": merged.series.get(key).map(|series| growing_lines(sites, series)).unwrap_or_default(),
            })
        });
        (processes.collect(), omitted)
    }
}

/// Of the heap and of native memory, over the snapshots in which findings look for leaks. The most growth is first.
fn growing_lines(sites: &Sites, series: &Series) -> Vec<Value> {
    let (tables, milestones) = (&sites.blame.merged.tables, series.milestones());
    let heap = tables.type_index(types::HEAP_LIVE_SIZE.0).or(tables.type_index(types::HEAP_LIVE_SAMPLES.0));
    let (columns, last) = ([heap, tables.type_index(types::NATIVE_LIVE_SIZE.0)], milestones.len().saturating_sub(1));
    let mut lines = BTreeMap::<_, (Vec<f64>, Tally<_>)>::new();
    let (mut growth, mut variances) = (Tally::default(), Tally::default());
    for (at, milestone) in milestones.iter().enumerate() {
        for live in milestone.snapshot.live.iter().filter(|live| columns.contains(&Some(live.column as usize))) {
            let Some(key) = sites.of(live.stack).map(|site| (site, live.column as usize)) else { continue };
            let (sizes, holders) = lines.entry(key).or_insert_with(|| (vec![0.0; last + 1], Tally::default()));
            sizes[at] += live.value as f64;
            if at == 0 || at == last {
                growth.add(key, if at == 0 { -live.value } else { live.value } as f64);
                variances.add(key, live.variance.into());
            }
            // A name in parentheses, such as `(owner unknown)`, names nothing.
            let holder = tables.text_label(live.labels, labels::RETAINER).filter(|name| !name.starts_with('('));
            holder.inspect(|&holder| holders.add(holder, live.value as f64));
        }
    }
    let times: Vec<_> = milestones.iter().map(|milestone| milestone.snapshot.end_ns / 1_000_000).collect();
    let sure = growth.ranked().into_iter().filter(|(key, grown)| *grown > MIN_DEVIATIONS * variances.get(key).sqrt());
    let rows = sure.take(MAX_LINES).map(|(key @ (site, column), _)| {
        let (sizes, holders) = &lines[&key];
        json!({
            "line": sites.line(site, &[]),
            "type": tables.sample_types[column].name,
            "holder": holders.largest().map(|(name, _)| short(name)),
            "times_ms": times,
            "sizes": sizes,
        })
    });
    rows.collect()
}
