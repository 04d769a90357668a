//! The sample types that the page offers.

use profile::names::types;
use serde::Serialize;

use crate::merge::Merged;
use crate::sample_types::scaled;

const MAX_KINDS: usize = 13;
const TITLES: [(&str, &str); 13] = [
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
    (types::OPERATION_COUNT.0, "Operations"),
    (types::OPERATION_SELF_TIME.0, "Operation time"),
];

#[derive(Serialize)]
pub struct Kind<'a> {
    pub r#type: &'a str,
    pub title: &'a str,
    pub unit: &'a str,
    #[serde(skip)]
    pub column: usize,
}

pub fn kinds(merged: &Merged) -> Vec<Kind<'_>> {
    let rank = |name: &str| TITLES.iter().position(|(known, _)| *known == name);
    let is_bookkeeping = |name: &str| {
        let is_weighed = scaled(name).is_some_and(|amount| merged.tables.type_index(amount).is_some());
        is_weighed || name == "timeline" || (rank(name).is_none() && types::OPERATIONS.iter().any(|it| it.0 == name))
    };
    let all = merged.tables.sample_types.iter().enumerate();
    let shown = all.filter(|(column, kind)| !is_bookkeeping(&kind.name) && merged.total(*column) > 0);
    let kinds = shown.map(|(column, kind)| {
        let title = rank(&kind.name).map_or(kind.name.as_str(), |rank| TITLES[rank].1);
        Kind { r#type: &kind.name, title, unit: &kind.unit, column }
    });
    let mut kinds: Vec<_> = kinds.collect();
    kinds.sort_by_key(|kind| rank(kind.r#type).unwrap_or(usize::MAX));
    kinds.truncate(MAX_KINDS);
    kinds
}
