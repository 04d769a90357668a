//! Finds the requests and jobs that raised the peak RSS with memory that they did not keep.

use std::collections::{BTreeMap, BTreeSet};

use profile::names::{labels, types};
use profile::{Profile, StackId};

use crate::blame::Line;
use crate::findings::finding::{Finding, Saving, percent};
use crate::findings::stacks::Traits;
use crate::merge::{Merged, Row, Selected};
use crate::run::{period, process_key};
use crate::sites::{Site, Sites};
use crate::tally::Tally;
use crate::text::{bytes, short};

const MIN_GROWTH: f64 = 30e6;
const MIN_PEAK_SHARE: f64 = 0.2;
/// Of the growth. The first request of a server keeps more than this, in code and caches.
const MAX_KEPT_SHARE: f64 = 0.25;

/// How far one request raised the peak. It may span several profiles.
#[derive(Default)]
struct Rise {
    endpoint: Option<String>,
    stacks: Tally<StackId>,
    /// The end of the last profile in which it did.
    end_ns: Option<i64>,
}

impl Rise {
    /// A rise that was seen only after the action had returned goes to the line of its endpoint that allocates most.
    fn line(&self, sites: &Sites, traits: &[Traits], lines: &Tally<Site>) -> Option<Line> {
        let blame = sites.blame;
        if self.stacks.largest().is_some_and(|(stack, _)| traits[stack.index()].is_dispatching) {
            let is_own = |row: &Row| {
                blame.merged.endpoint(row) == self.endpoint.as_deref() && !traits[row.stack.index()].is_dispatching
            };
            return blame.top(blame.costs(types::ALLOC_SIZE).filter(|(row, _)| is_own(row)), 1).pop();
        }
        lines.largest().map(|(site, _)| sites.line(site, &sites.rows(site, types::PEAK_RSS_GROWTH)))
    }
}

pub struct Peaks<'a> {
    endpoint_label: &'a str,
    /// By process and request ID.
    rises: BTreeMap<(String, i64), Rise>,
}

impl<'a> Peaks<'a> {
    pub fn new(endpoint_label: &'a str) -> Self {
        Self { endpoint_label, rises: BTreeMap::new() }
    }

    pub fn add(&mut self, profile: &Profile, selected: &[Selected]) {
        let Some(column) = profile.type_index(types::PEAK_RSS_GROWTH.0) else { return };
        for selected in selected.iter().filter(|selected| selected.sample.values[column] > 0) {
            let set = selected.sample.labels;
            let Some(id) = profile.number_label(set, labels::REQUEST_ID) else { continue };
            let rise = self.rises.entry((process_key(profile).into(), id)).or_default();
            rise.endpoint = profile.text_label(set, self.endpoint_label).map(short).or(rise.endpoint.take());
            rise.stacks.add(selected.stack, selected.part_of(selected.sample.values[column]) as f64);
            rise.end_ns = rise.end_ns.max(Some(period(profile).end));
        }
    }

    /// The largest case of each endpoint.
    pub fn bloat(&self, sites: &Sites, traits: &[Traits]) -> Vec<Finding> {
        let merged = sites.blame.merged;
        let sizes: Tally<_> = self.rises.iter().map(|(key, rise)| (key, rise.stacks.total())).collect();
        let mut seen = BTreeSet::new();
        let cases =
            sizes.ranked().into_iter().take_while(|&(_, growth)| growth >= MIN_GROWTH).filter_map(|(key, growth)| {
                let (process, rise) = (&key.0, &self.rises[key]);
                let memory = merged.run.memory.get(process)?.memory;
                let peak = memory.peak_rss.unwrap_or(0).max(memory.rss) as f64;
                let lines = rise.stacks.ranked().into_iter().filter_map(|(stack, size)| Some((sites.of(stack)?, size)));
                let lines: Tally<_> = lines.collect();
                // Without live samples, what is free or was given back shows that the memory was not kept.
                let free = [memory.ruby_heap_free, memory.malloc_free].map(|part| part.unwrap_or(0) as f64);
                let released = peak - memory.rss as f64 + free[0] + free[1];
                let kept = still_live(merged, sites, process, rise, &lines).unwrap_or(growth - released);
                // What other endpoints have added to the peak must not hide this one.
                let others =
                    self.rises.iter().filter(|(other, it)| other.0 == *process && it.endpoint != rise.endpoint);
                let added: f64 = others.map(|(_, it)| it.stacks.total()).filter(|&size| size >= MIN_GROWTH).sum();
                (growth >= MIN_PEAK_SHARE * (peak - added) && kept <= MAX_KEPT_SHARE * growth).then(|| Finding {
                kind: "bloat",
                title: "Memory bloat",
                endpoint: rise.endpoint.clone(),
                subject: None,
                remedy: "The process seldom gives it back, so load less at a time, with `find_each` or a stream.",
                saving: Saving::Bytes(growth),
                detail: format!(
                    "One request or job raised the peak RSS by {}, {} of the peak of {}, and did not keep that memory.",
                    bytes(growth),
                    percent(growth, peak),
                    bytes(peak)
                ),
                line: rise.line(sites, traits, &lines),
                shown_by: "Peak RSS growth",
            })
            });
        cases.filter(|case| seen.insert(case.endpoint.clone())).collect()
    }
}

/// The least that the lines had alive in a later snapshot. `None` if the heap was not recorded then.
fn still_live(merged: &Merged, sites: &Sites, process: &str, rise: &Rise, lines: &Tally<Site>) -> Option<f64> {
    let [heap, native] =
        [types::HEAP_LIVE_SIZE, types::NATIVE_LIVE_SIZE].map(|(name, _)| merged.tables.type_index(name));
    let columns = [Some(heap?), native];
    let later = merged.series.get(process)?.snapshots().iter().filter(|snapshot| Some(snapshot.end_ns) >= rise.end_ns);
    let sizes = later.map(|snapshot| {
        let sizes = snapshot.live.iter().filter(|live| columns.contains(&Some(live.column as usize)));
        let on_lines = sizes.filter(|live| sites.of(live.stack).is_some_and(|site| lines.get(&site) > 0.0));
        on_lines.map(|live| live.value as f64).sum()
    });
    sizes.reduce(f64::min)
}
