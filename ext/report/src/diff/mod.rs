//! What grew and what shrank between two runs.

mod align;
mod basis;
mod change;
mod noise;
mod queries;
mod sides;
mod text;

use std::collections::BTreeMap;

use profile::names::{labels, types};
use serde::{Deserialize, Serialize};

use self::basis::Basis;
pub use self::change::{Change, Verdict};
use self::noise::{Noise, Pair};
pub use self::sides::{Per, Side, Sides};
use crate::filter::Selection;
use crate::grouping::{By, Group};
use crate::input::{Input, Progress};
use crate::merge::Merged;
use crate::parallel::side_by_side;
use crate::text::share;
use crate::translate::Keep;
use crate::{Error, Result};

/// Of the cost of all the work.
const LARGE_SHARE: f64 = 0.25;

#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
pub struct Query {
    pub selection: Selection,
    pub r#type: Option<String>,
    pub by: By,
    pub app: bool,
    pub per: Option<Per>,
    pub limit: Option<usize>,
    /// How much the machine's speed may differ between the runs.
    pub noise_percent: f64,
    pub fail_above_percent: Option<f64>,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            selection: Selection::default(),
            r#type: None,
            by: By::Line,
            app: true,
            per: None,
            limit: None,
            noise_percent: 15.0,
            fail_above_percent: None,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub r#type: String,
    pub unit: String,
    pub by: String,
    pub per: Per,
    pub requests: [u64; 2],
    /// The ratio by which all rows moved alike.
    pub drift: Option<f64>,
    pub total: Change,
    pub endpoints: Vec<Change>,
    /// Endpoints that only one run has, which cannot be compared.
    pub unmatched_endpoints: Vec<String>,
    /// Endpoints whose cost is that of their samples, and not of their clocks.
    #[serde(skip)]
    pub sampled_endpoints: Vec<String>,
    /// Those beyond noise first.
    pub rows: Vec<Change>,
    pub omitted_rows: usize,
    /// The count of each endpoint's queries, and the statements that changed it. Empty unless times are compared.
    pub queries: Vec<Change>,
    pub statements: Vec<Change>,
    /// What grew by more than the threshold.
    pub failures: Vec<Change>,
    /// What another profiler's files lack, and what was done about it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
}

pub fn read(inputs: [&Input; 2], query: &Query, progress: &Progress) -> Result<Sides> {
    if matches!(query.by, By::Operation(_)) || (query.by.label().is_some() && query.by != By::Retainer) {
        return Err(Error::new("diff groups by method, line, file, gem or retainer, and always lists the endpoints"));
    }
    let keys: Vec<_> = [labels::ENDPOINT].into_iter().chain(query.by.label()).collect();
    let read = |input| Merged::read(input, &query.selection, Keep::WithOperations(&keys), progress);
    let side = |mut merged: Merged, name: Option<&str>, which: &str| {
        let column = query.by.column(&merged, name).map_err(|error| Error::new(format!("{which}, {error}")))?;
        merged.narrow(column, progress);
        if merged.values(column).next().is_none() {
            return Err(Error::new(format!("{which}, no samples match")));
        }
        Ok(Side { merged, column })
    };
    let (after, before) = side_by_side(|| read(inputs[1]), || read(inputs[0]));
    let (before, after) = (before?, after?);
    // Counts of samples compare only if a sample stands for the same in both runs.
    let [period, other_period] = [&before, &after].map(|merged| merged.counted_column().map(|(_, period)| period));
    let is_weighed = period.is_some() && period != other_period && query.by != By::Retainer;
    let weighed = is_weighed.then(|| before.tables.sample_types[before.weighed_column()].name.clone());
    let before = side(before, query.r#type.as_deref().or(weighed.as_deref()), "in the first run")?;
    let kind = &before.merged.tables.sample_types[before.column];
    let after = side(after, Some(&kind.name), "in the second run")?;
    let other = &after.merged.tables.sample_types[after.column];
    if other.name != kind.name {
        return Err(Error::new(format!("the first run measures {}, and the second {}", kind.name, other.name)));
    }
    if other.unit != kind.unit {
        return Err(Error::new(format!("the runs measure {} in different units", kind.name)));
    }
    Sides::new([before, after], query.per)
}

fn judge(noise: &Noise, pair: &Pair, among: usize, whole: f64, group: Group, endpoint: Option<&String>) -> Change {
    let (low, high) = noise.bounds(pair, among);
    let drift = noise.drift.unwrap_or(1.0);
    let (verdict, expected) = match pair.after {
        after if after > high => (Verdict::Grew, drift.max(1.0)),
        after if after < low => (Verdict::Shrank, drift.min(1.0)),
        _ => (Verdict::Noise, drift),
    };
    let impact = if whole == 0.0 { 1.0 } else { share(pair.after - pair.before * expected, whole) };
    Change {
        group,
        endpoint: endpoint.cloned(),
        before: pair.before,
        after: pair.after,
        noise: (low.max(0.0), high),
        verdict,
        impact_percent: 100.0 * impact,
    }
}

pub fn diff(sides: &Sides, query: &Query) -> Diff {
    let [before, after] = &sides.sides;
    let kind = &before.merged.tables.sample_types[before.column];
    let Basis { by, app, caveats } = Basis::of(sides, &query.by, query.app);
    let cells = sides.cells(&by, app);
    let (mut by_work, mut by_group) = (vec![Pair::default(); sides.work.len()], BTreeMap::<_, Pair>::new());
    let mut weighted = vec![Pair::default(); cells.len()];
    for (((group, work), pair), weighted) in cells.iter().zip(&mut weighted) {
        by_work[*work].add(*pair, 1.0);
        by_group.entry(group).or_default().add(*pair, sides.work[*work].weight);
        weighted.add(*pair, sides.work[*work].weight);
    }
    let counts_ticks = [types::CPU_SAMPLES, types::WALL_SAMPLES, types::SAMPLES].iter().any(|it| it.0 == kind.name);
    let is_time = kind.unit == "nanoseconds" || (counts_ticks && before.merged.run.foreign_files > 0);
    let allowance = is_time.then_some(query.noise_percent / 100.0);
    let noise = Noise::estimate(&weighted, allowance);
    // An endpoint that is much of the whole would pass its own change off as the machine's, so the others say what that is.
    let all: f64 = weighted.iter().map(|pair| pair.before + pair.after).sum();
    let noise_beside = |at: usize, pair: &Pair| {
        let others = cells.keys().zip(&weighted).filter(|((_, work), _)| *work != at).map(|(_, pair)| *pair);
        let is_large = (pair.before + pair.after) * sides.work[at].weight > LARGE_SHARE * all;
        if is_large { noise.with_drift_of(&others.collect::<Vec<_>>()) } else { noise }
    };

    let mut total = Pair::default();
    let (mut endpoints, mut sampled_endpoints) = (Vec::new(), Vec::new());
    for (at, (work, pair)) in sides.work.iter().zip(&mut by_work).enumerate() {
        let noise = noise_beside(at, pair);
        match sides.clocked(work).filter(|_| query.selection.keeps_requests_whole()) {
            Some(clocked) => *pair = clocked,
            None => sampled_endpoints.extend(work.endpoint.clone()),
        }
        total.add(*pair, work.weight);
        let change = |name| judge(&noise, pair, sides.work.len(), pair.before, Group::named(name), Some(name));
        endpoints.extend(work.endpoint.as_ref().map(change));
    }

    // A group is shown under the endpoints where it changed, or else once for all of them.
    let among = cells.len() + if sides.work.len() > 1 { by_group.len() } else { 0 };
    let changes = cells.iter().map(|((group, work), pair)| {
        judge(&noise, pair, among, by_work[*work].before, group.clone(), sides.work[*work].endpoint.as_ref())
    });
    let mut rows: Vec<_> = changes.filter(|change| change.verdict != Verdict::Noise).collect();
    for row in &rows {
        by_group.remove(&row.group);
    }
    rows.extend(by_group.iter().map(|(&group, pair)| judge(&noise, pair, among, total.before, group.clone(), None)));
    let mut total = judge(&noise.of_total(), &total, 1, total.before, Group::named("total"), None);
    let weight = |row: &Change| {
        sides
            .work
            .iter()
            .find(|work| row.endpoint.is_some() && work.endpoint == row.endpoint)
            .map_or(1.0, |work| work.weight)
    };
    for endpoint in &mut endpoints {
        let name = endpoint.endpoint.clone();
        endpoint.follow(rows.iter().filter(|row| row.endpoint == name).map(|row| (row, 1.0)));
    }
    total.follow(rows.iter().map(|row| (row, weight(row))));
    total.follow(endpoints.iter().map(|endpoint| (endpoint, weight(endpoint))));
    for changes in [&mut rows, &mut endpoints] {
        let is_noise = |change: &Change| change.verdict == Verdict::Noise;
        changes.sort_by(|a, b| {
            is_noise(a).cmp(&is_noise(b)).then(b.impact_percent.abs().total_cmp(&a.impact_percent.abs()))
        });
    }

    let fails = |change: &&Change| {
        change.verdict == Verdict::Grew && query.fail_above_percent.is_some_and(|limit| change.impact_percent > limit)
    };
    // Cost that has only moved from one line to another adds nothing.
    let has_grown = |row: &&Change| {
        endpoints.iter().find(|whole| whole.endpoint == row.endpoint).unwrap_or(&total).verdict == Verdict::Grew
    };
    let mut queries = if allowance.is_some() { queries::compare(sides) } else { Default::default() };
    let wholes = [&total].into_iter().chain(&endpoints);
    let failures = wholes.chain(rows.iter().filter(has_grown)).chain(&queries.totals).filter(fails).cloned().collect();
    queries.statements.truncate(query.limit.unwrap_or(usize::MAX));
    let omitted_rows = rows.len().saturating_sub(query.limit.unwrap_or(usize::MAX));
    rows.truncate(rows.len() - omitted_rows);
    Diff {
        r#type: kind.name.clone(),
        unit: kind.unit.clone(),
        by: by.title().into(),
        per: sides.per,
        requests: [before, after].map(|side| side.merged.run.requests().round() as u64),
        drift: noise.drift,
        total,
        endpoints,
        unmatched_endpoints: unmatched_endpoints(sides),
        sampled_endpoints,
        rows,
        omitted_rows,
        queries: queries.totals,
        statements: queries.statements,
        failures,
        caveats,
    }
}

fn unmatched_endpoints(sides: &Sides) -> Vec<String> {
    let names = sides.sides.iter().flat_map(|side| &side.merged.run.endpoints);
    let compared = |name: &String| sides.work.binary_search_by(|work| work.endpoint.as_ref().cmp(&Some(name))).is_ok();
    let unmatched = names.filter(|(name, requests)| requests.count > 0.0 && !compared(name));
    unmatched.filter(|_| sides.per == Per::Request).map(|(name, _)| name.clone()).collect()
}
