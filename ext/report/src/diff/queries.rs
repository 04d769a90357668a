//! Compares the counts of queries. They are exact, so any change of half a query or more is one.

use std::collections::BTreeMap;

use profile::names::operations::QUERY;

use super::change::{Change, Verdict};
use super::sides::{Per, Sides};
use crate::grouping::Group;
use crate::operations;
use crate::text::share;

/// The name of a sum over statements.
pub const ALL: &str = "(all queries)";
/// A query that only a process's first request makes stays under it.
const LEAST_CHANGE: f64 = 0.5;

#[derive(Default)]
pub struct Queries {
    /// One for each endpoint that makes any, or for the whole run.
    pub totals: Vec<Change>,
    /// The statements that changed.
    pub statements: Vec<Change>,
}

fn judge(name: &str, endpoint: Option<&String>, [before, after]: [f64; 2], whole: f64) -> Change {
    let verdict = match after - before {
        change if change >= LEAST_CHANGE => Verdict::Grew,
        change if change <= -LEAST_CHANGE => Verdict::Shrank,
        _ => Verdict::Noise,
    };
    let impact = if whole == 0.0 { 1.0 } else { share(after - before, whole) };
    let noise = ((before - LEAST_CHANGE).max(0.0), before + LEAST_CHANGE);
    Change {
        group: Group::named(name),
        endpoint: endpoint.cloned(),
        before,
        after,
        noise,
        verdict,
        impact_percent: 100.0 * impact,
    }
}

/// A count for each second depends on the machine's speed, so there is none to compare then.
pub fn compare(sides: &Sides) -> Queries {
    if sides.per == Per::Second || !sides.sides.iter().all(|side| side.merged.run.counts_operations()) {
        return Queries::default();
    }
    let (mut totals, mut statements) = (BTreeMap::<_, [f64; 2]>::new(), BTreeMap::<_, [f64; 2]>::new());
    for (at, side) in sides.sides.iter().enumerate() {
        for one in operations::all(&side.merged).filter(|one| one.kind == QUERY) {
            let Some(work) = sides.work_of(at, one.row) else { continue };
            totals.entry(work).or_default()[at] += one.sums.count;
            statements.entry((work, one.name)).or_default()[at] += one.sums.count;
        }
    }
    let each = |work: usize, counts: [f64; 2]| [0, 1].map(|at| counts[at] / sides.work[work].amounts[at]);
    let change = |work: usize, name: &str, counts| {
        judge(name, sides.work[work].endpoint.as_ref(), each(work, counts), each(work, totals[&work])[0])
    };
    let statements = statements.iter().map(|(&(work, name), &counts)| change(work, name, counts));
    let mut queries = Queries {
        totals: totals.iter().map(|(&work, &counts)| change(work, ALL, counts)).collect(),
        statements: statements.filter(|change| change.verdict != Verdict::Noise).collect(),
    };
    for changes in [&mut queries.totals, &mut queries.statements] {
        changes.sort_by(|a, b| (b.after - b.before).abs().total_cmp(&(a.after - a.before).abs()));
    }
    queries
}
