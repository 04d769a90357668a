//! Finds the lines whose live memory grows, in Ruby's heap and in native memory, and names what holds that.

use std::collections::BTreeMap;

use profile::LabelSetId;
use profile::names::{labels, types};

use super::trend::{Point, Stages, Trend};
use crate::findings::finding::{Finding, Saving};
use crate::merge::{Merged, Row};
use crate::sample_types::RECORD_RETAINERS;
use crate::sites::{Site, Sites};
use crate::snapshots::{Live, Milestone, Series};
use crate::tally::Tally;
use crate::text::{amount, short};

const MIN_CONFIRMED_DEVIATIONS: f64 = 3.0;
const MIN_CONFIRMED_SHARE: f64 = 0.05;
const MIN_SUSPECTED_DEVIATIONS: f64 = 2.0;
const MIN_GROWTH_SHARE: f64 = 0.3;
/// One snapshot cannot show growth, so it takes more to raise suspicion.
const MIN_HEAP_SHARE: f64 = 0.5;
/// Of the growth. A path from a root to this much of a line's memory proves that it is not garbage.
const MIN_HELD_SHARE: f64 = 0.25;

/// A sample type in which memory can leak, with its words.
struct Pool {
    kind: (&'static str, &'static str),
    /// The least that raises suspicion. A confirmed leak takes twice as much.
    least: f64,
    shown_by: &'static str,
    noun: &'static str,
    confirmed: &'static str,
    growing: &'static str,
    keeping: &'static str,
    remedy: &'static str,
}

const HEAP: Pool = Pool {
    kind: types::HEAP_LIVE_SIZE,
    least: 1e6,
    shown_by: "Live heap",
    noun: "Live objects",
    confirmed: "Memory leak",
    growing: "Memory grows (leak?)",
    keeping: "Keeps memory alive (leak?)",
    remedy: "Give what holds them a limit, or remove them when the work is done.",
};
const OBJECTS: Pool = Pool { kind: types::HEAP_LIVE_SAMPLES, least: 1e4, shown_by: "Live objects", ..HEAP };
const NATIVE: Pool = Pool {
    kind: types::NATIVE_LIVE_SIZE,
    least: 1e6,
    shown_by: "Native memory",
    noun: "Live blocks of native memory",
    confirmed: "Native memory leak",
    growing: "Native memory grows (leak?)",
    keeping: "Keeps native memory (leak?)",
    remedy: "Close or free what this line opens, or look for a newer version of the library.",
};

/// Each pool gives its confirmed leaks, or else one suspected leak at most.
pub fn find(sites: &Sites) -> Vec<Finding> {
    let search = |pool: &'static Pool| {
        let merged = sites.blame.merged;
        Some(Search { sites, merged, pool, column: merged.tables.type_index(pool.kind.0)? })
    };
    let searches = [search(&HEAP).or_else(|| search(&OBJECTS)), search(&NATIVE)].into_iter().flatten();
    let findings = searches.flat_map(|search| match search.confirmed() {
        leaks if leaks.is_empty() => search.suspected().into_iter().collect(),
        leaks => leaks,
    });
    findings.collect()
}

struct Search<'a> {
    sites: &'a Sites<'a>,
    merged: &'a Merged,
    pool: &'static Pool,
    column: usize,
}

fn largest_first(trends: BTreeMap<Site, Trend>) -> Vec<(Site, Trend)> {
    let mut ranked: Vec<_> = trends.into_iter().filter(|(_, trend)| trend.growth() > 0.0).collect();
    ranked.sort_by(|(_, a), (_, b)| b.growth().total_cmp(&a.growth()));
    ranked
}

impl<'a> Search<'a> {
    fn is_native(&self) -> bool {
        self.pool.kind == types::NATIVE_LIVE_SIZE
    }

    /// In a server only what requests made is counted, because what it keeps from its boot is no leak.
    fn is_counted(&self, set: LabelSetId) -> bool {
        self.merged.run.endpoints.is_empty() || self.merged.tables.label(set, &self.merged.endpoint_label).is_some()
    }

    fn counted(&self, kind: (&str, &str)) -> impl Iterator<Item = (&'a Row, f64)> {
        self.sites.blame.costs(kind).filter(|(row, _)| self.is_counted(row.labels))
    }

    /// Native memory is weighed against the heap too, or a small cache would pass for large where there is no other.
    fn counted_elsewhere(&self) -> f64 {
        self.counted(types::HEAP_LIVE_SIZE).filter(|_| self.is_native()).map(|(_, size)| size).sum()
    }

    /// Adds one process to the trends.
    fn follow(&self, trends: &mut BTreeMap<Site, Trend>, milestones: &[Milestone], takes: impl Fn(&Live) -> bool) {
        let objects = self.merged.tables.type_index(types::HEAP_LIVE_SAMPLES.0).filter(|_| !self.is_native());
        let mut points = BTreeMap::<_, Vec<Point>>::new();
        for (at, milestone) in milestones.iter().enumerate() {
            for live in milestone.snapshot.live.iter().filter(|live| takes(live)) {
                let Some(site) = self.sites.of(live.stack) else { continue };
                let point = &mut points.entry(site).or_insert_with(|| vec![Point::default(); milestones.len()])[at];
                if live.column as usize == self.column {
                    point.size += live.value as f64;
                    point.variance += f64::from(live.variance);
                }
                if Some(live.column as usize) == objects {
                    point.objects += live.value as f64;
                }
            }
        }
        let stages = Stages::new(milestones);
        for (site, points) in points {
            trends.entry(site).or_default().add(&stages, &points);
        }
    }

    /// From the processes that have enough snapshots to show growth going on.
    fn confirmed(&self) -> Vec<Finding> {
        // Profiles that record no collections at all cannot tell of the lack of a major one.
        let mut is_collected = !self.merged.series.values().any(Series::has_collections);
        let mut trends = BTreeMap::new();
        for series in self.merged.series.values() {
            let milestones = series.milestones();
            let stages = Stages::new(&milestones);
            if stages.can_confirm() {
                self.follow(&mut trends, &milestones, |_| true);
                is_collected |= series.has_major_collection_since(milestones[stages.half].snapshot.end_ns);
            }
        }
        let mut counted = self.counted(self.pool.kind).map(|(_, size)| size).sum::<f64>() + self.counted_elsewhere();
        let leaks = largest_first(trends).into_iter().filter_map(|(site, trend)| {
            let least = f64::max(2.0 * self.pool.least, MIN_CONFIRMED_DEVIATIONS * trend.variance.sqrt());
            if trend.growth() < least || !trend.is_steady() {
                return None;
            }
            let rows = self.sites.rows(site, self.pool.kind);
            let outside: f64 = rows.iter().filter(|(row, _)| !self.is_counted(row.labels)).map(|(_, size)| size).sum();
            // Until a major collection, dead old objects grow as steadily as a leak does, but on many lines.
            let is_alive = is_collected || self.holders(&rows).total() >= MIN_HELD_SHARE * trend.growth();
            let least_share = if is_alive { MIN_CONFIRMED_SHARE } else { MIN_GROWTH_SHARE };
            (trend.growth() >= least_share * (counted + outside)).then(|| {
                let change = format!("{} and are still growing", self.grew(&trend));
                let mut finding =
                    self.finding(self.pool.confirmed, site, &rows, &change, Saving::GrowingBytes(trend.growth()));
                // A large leak must not hide a smaller one.
                counted -= if is_alive { rows.iter().map(|(_, size)| size).sum::<f64>() - outside } else { 0.0 };
                if !is_alive {
                    finding.detail += " No major collection has run lately, so some of it may be garbage.";
                }
                finding
            })
        });
        leaks.collect()
    }

    /// From the other processes.
    fn suspected(&self) -> Option<Finding> {
        let has_history = self.merged.has_history();
        let mut trends = BTreeMap::new();
        for series in self.merged.series.values() {
            let milestones = series.milestones();
            if !Stages::new(&milestones).can_confirm() {
                self.follow(&mut trends, &milestones, |live| self.is_counted(live.labels));
            }
        }
        let is_sure = |size: f64, variance: f64| size > MIN_SUSPECTED_DEVIATIONS * variance.sqrt();
        let by_line = |row: &Row| self.sites.blame.lines.charged(row.stack);
        let sizes: Tally<_> = self.counted(self.pool.kind).map(|(row, size)| (by_line(row), size)).collect();
        let variances = self.counted(self.pool.kind).map(|(row, _)| (by_line(row), row.variance(self.column)));
        let mut variances: Tally<_> = variances.collect();
        let firsts =
            self.merged.series.values().filter_map(|series| series.snapshots().first()).filter(|_| has_history);
        for live in firsts.flat_map(|first| &first.live) {
            if live.column as usize == self.column && self.is_counted(live.labels) {
                variances.add(self.sites.blame.lines.charged(live.stack), live.variance.into());
            }
        }

        // One sampled thread stands for many megabytes, so a line that rests on a sample or two can neither be the leak
        // nor outweigh it.
        let sizes = sizes.ranked().into_iter().map(|(line, size)| (line, size, is_sure(size, variances.get(&line))));
        let sizes: Vec<_> = sizes.collect();
        let (site, grown, least_share, title, change) = if has_history {
            let grows = |trend: &Trend| is_sure(trend.growth(), trend.variance) && !trend.has_levelled_off();
            let (site, trend) = largest_first(trends).into_iter().find(|(_, trend)| grows(trend))?;
            (site, trend.growth(), MIN_GROWTH_SHARE, self.pool.growing, self.grew(&trend))
        } else {
            let &(line, size, _) = sizes.iter().find(|&&(line, _, is_sure)| is_sure && line != 0)?;
            let change = format!("come to {}", amount(size, self.pool.kind.1));
            (Site::App(line), size, MIN_HEAP_SHARE, self.pool.keeping, change)
        };
        let heap: f64 = sizes.iter().map(|&(_, size, is_sure)| if is_sure { size } else { size.min(grown) }).sum();
        (grown >= f64::max(self.pool.least, least_share * (heap + self.counted_elsewhere()))).then(|| {
            let mut rows = self.sites.rows(site, self.pool.kind);
            rows.retain(|(row, _)| self.is_counted(row.labels));
            self.finding(title, site, &rows, &change, Saving::Bytes(grown))
        })
    }

    fn grew(&self, trend: &Trend) -> String {
        let [from, to] = [trend.from, trend.to].map(|size| amount(size, self.pool.kind.1));
        format!("grew from {from} to {to}")
    }

    /// Sizes by the value of a label. A value in parentheses, such as `(buffer)` or `(owner unknown)`, names nothing.
    fn named(&self, rows: &[(&Row, f64)], key: &str) -> Tally<&'a str> {
        let labelled = rows.iter().filter_map(|&(row, size)| Some((self.sites.blame.label(row, key)?, size)));
        labelled.filter(|(name, _)| !name.starts_with('(')).collect()
    }

    fn holders(&self, rows: &[(&Row, f64)]) -> Tally<&'a str> {
        self.named(rows, labels::RETAINER)
    }

    fn finding(
        &self,
        title: &'static str,
        site: Site,
        rows: &[(&'a Row, f64)],
        change: &str,
        saving: Saving,
    ) -> Finding {
        let class = self.named(rows, labels::ALLOCATION_CLASS).largest();
        let class = class.map(|(class, _)| format!(", mostly {}", short(class))).unwrap_or_default();
        let holder = match self.holders(rows).largest() {
            _ if self.is_native() => String::new(),
            Some((holder, _)) => format!(" Held by {}.", short(holder)),
            None if self.merged.run.has_retainers => " The last search for retainers named no holder.".into(),
            None => format!(" To see what holds them, set {RECORD_RETAINERS}."),
        };
        let detail = format!("{} from this line {change}{class}.{holder}", self.pool.noun);
        let line = self.sites.line(site, rows);
        let (endpoint, &Pool { shown_by, remedy, .. }) = (line.endpoint.clone(), self.pool);
        let saving = if self.pool.kind == OBJECTS.kind { Saving::Unknown } else { saving };
        Finding { kind: "leak", title, endpoint, subject: None, detail, remedy, line: Some(line), saving, shown_by }
    }
}
