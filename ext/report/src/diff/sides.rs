//! Puts the costs of two runs side by side, per request, second or run.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use profile::names::types;
use serde::{Deserialize, Serialize};

use super::align::follow_moves;
use super::noise::{Measure, Pair};
use crate::grouping::{By, Group, Grouping};
use crate::merge::{Merged, Row};
use crate::{Error, Result};

/// An exact count is as sure as this many samples for each object.
const EXACT_SAMPLES: f64 = 100.0;
/// Fewer say too little of their own spread for their clocks to be judged.
pub const ENOUGH_REQUESTS: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    Request,
    Second,
    Run,
}

pub struct Side {
    pub merged: Merged,
    pub column: usize,
}

/// What costs are divided by: the requests to one endpoint, or else the seconds or the run as a whole.
pub struct Work {
    pub endpoint: Option<String>,
    pub amounts: [f64; 2],
    /// Its share of all the work, the same for both runs so that another mix of requests is not a change.
    pub weight: f64,
}

pub struct Sides {
    pub sides: [Side; 2],
    pub per: Per,
    /// In the order of the endpoints' names.
    pub work: Vec<Work>,
}

impl Sides {
    pub fn new(sides: [Side; 2], per: Option<Per>) -> Result<Self> {
        let [before, after] = sides.each_ref().map(|side| &side.merged.run);
        let shared = before.endpoints.iter().filter_map(|(name, requests)| {
            let amounts = [requests.count, after.endpoints.get(name)?.count];
            (amounts[0] > 0.0 && amounts[1] > 0.0).then(|| (Some(name.clone()), amounts))
        });
        let shared: Vec<_> = shared.collect();
        let is_snapshot = crate::sample_types::is_snapshot(&sides[0].merged.tables.sample_types[sides[0].column]);
        let per = per.unwrap_or(if shared.is_empty() || is_snapshot { Per::Run } else { Per::Request });
        let amounts = match per {
            Per::Request if shared.is_empty() => return Err(Error::new("no endpoint has requests in both runs")),
            Per::Request => shared,
            Per::Second if before.profiled_ns == 0.0 || after.profiled_ns == 0.0 => {
                return Err(Error::new("the profiles do not say how long they lasted"));
            }
            Per::Second => vec![(None, [before.profiled_ns / 1e9, after.profiled_ns / 1e9])],
            Per::Run => vec![(None, [1.0, 1.0])],
        };
        let all: f64 = amounts.iter().map(|(_, [before, after])| before.min(*after)).sum();
        let work = amounts.into_iter().map(|(endpoint, amounts)| Work {
            endpoint,
            amounts,
            weight: amounts[0].min(amounts[1]) / all,
        });
        Ok(Self { per, work: work.collect(), sides })
    }

    /// Which work a row of one side belongs to. Rows outside the compared requests have none.
    pub fn work_of(&self, side: usize, row: &Row) -> Option<usize> {
        let endpoint = self.sides[side].merged.endpoint(row).filter(|_| self.per == Per::Request);
        self.work.binary_search_by(|work| work.endpoint.as_deref().cmp(&endpoint)).ok()
    }

    fn measures(&self, side: usize) -> impl Iterator<Item = (usize, &Row, Measure)> {
        let Side { merged, column } = &self.sides[side];
        merged.values(*column).filter_map(move |(row, value)| {
            Some((self.work_of(side, row)?, row, Measure { value: value as f64, variance: row.variance(*column) }))
        })
    }

    /// The self cost of each group in each work.
    pub fn cells(&self, by: &By, app: bool) -> BTreeMap<(Group, usize), Pair> {
        match by.label() {
            Some(key) => self.cells_by(|side, row| {
                let value = self.sides[side].merged.tables.text_label(row.labels, key);
                Cow::Owned(Group::named(value.map_or_else(|| by.unlabelled(), String::from)))
            }),
            None => {
                let mut groupings = self.sides.each_ref().map(|side| Grouping::new(&side.merged, by, app));
                if *by == By::Line {
                    self.align(&mut groupings);
                }
                self.cells_by(|side, row| Cow::Borrowed(&groupings[side].groups[groupings[side].charged(row.stack)]))
            }
        }
    }

    fn cells_by<'a>(&self, group: impl Fn(usize, &Row) -> Cow<'a, Group>) -> BTreeMap<(Group, usize), Pair> {
        let mut cells = HashMap::<_, [Measure; 2]>::default();
        for side in [0, 1] {
            for (work, row, measure) in self.measures(side) {
                let cell = &mut cells.entry((group(side, row), work)).or_default()[side];
                cell.value += measure.value;
                cell.variance += measure.variance;
            }
        }
        let pair = |work: usize, measures| Pair::sampled(measures, self.work[work].amounts);
        let pairs = cells.into_iter().map(|((group, work), sums)| ((group.into_owned(), work), pair(work, sums)));
        pairs.collect()
    }

    fn align(&self, groupings: &mut [Grouping; 2]) {
        let (mut value, mut variance) = (0.0, 0.0);
        let costs = [0, 1].map(|side| {
            let mut costs = vec![0.0; groupings[side].groups.len()];
            for (work, row, measure) in self.measures(side) {
                let amounts = self.work[work].amounts;
                costs[groupings[side].charged(row.stack)] += measure.value * amounts[0].min(amounts[1]) / amounts[side];
                value += measure.value.abs();
                variance += measure.variance;
            }
            costs
        });
        let one_sample = crate::text::share(variance, value).max(1.0 / EXACT_SAMPLES);
        let samples = costs.map(|costs| costs.into_iter().map(|cost| cost / one_sample).collect::<Vec<_>>());
        let [before, after] = groupings;
        follow_moves(&mut before.groups, [&samples[0], &samples[1]], &after.groups);
    }

    /// The CPU time of a request by the thread's clock, which is surer than the sum of its samples.
    pub fn clocked(&self, work: &Work) -> Option<Pair> {
        let [before, after] = self.sides.each_ref().map(|Side { merged, column }| {
            let requests = merged.run.endpoints.get(work.endpoint.as_ref()?)?;
            let mean = requests.cpu_each();
            let spread = (requests.cpu_ms_squared * 1e12 / requests.count - mean * mean).max(0.0);
            let usable =
                merged.tables.sample_types[*column].name == types::CPU_TIME.0 && requests.count >= ENOUGH_REQUESTS;
            let variance = spread / (requests.count - 1.0) + requests.cpu_variance / requests.count.powi(2);
            (usable && mean > 0.0).then_some(Measure { value: mean, variance })
        });
        Some(Pair::measured([before?, after?]))
    }
}
