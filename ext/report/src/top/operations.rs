//! The rows of `top` for one kind of operation, or for all.

use std::collections::BTreeMap;

use profile::names::operations::{ALL, CACHED_QUERY, QUERY, REQUIRE};

use crate::merge::Merged;
use crate::operations::{self, load_name, loads_around, source_of_file};
use crate::{Error, Result};

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub own: f64,
    pub total: f64,
    pub count: f64,
    pub cached: f64,
}

/// The kind, and the name. Samples outside such operations have no name.
pub type Key<'a> = (&'a str, Option<String>);

/// With a column, the costs are its samples. Without one they are the operations' own clocks.
pub fn rows<'a>(
    merged: &'a Merged,
    wanted: Option<&'a str>,
    column: Option<usize>,
) -> Result<BTreeMap<Key<'a>, Figures>> {
    let mut rows = BTreeMap::<_, Figures>::new();
    for operation in operations::all(merged) {
        let is_cached = operation.kind == CACHED_QUERY && wanted != Some(CACHED_QUERY);
        let kind = if is_cached { QUERY } else { operation.kind };
        if wanted.is_some_and(|wanted| wanted != kind) {
            continue;
        }
        let name = if kind == REQUIRE {
            load_name(&source_of_file(merged, operation.name)).into()
        } else {
            operation.name.to_string()
        };
        let is_nested = kind == REQUIRE && loads_around(merged, operation.row.stack).any(|outer| outer == name);
        let row = rows.entry((kind, Some(name))).or_default();
        *if is_cached { &mut row.cached } else { &mut row.count } += operation.sums.count;
        if column.is_none() && !is_cached {
            row.own += operation.sums.own;
            row.total += if is_nested { 0.0 } else { operation.sums.time };
        }
    }
    let Some(column) = column else { return Ok(rows) };
    let kind = wanted.ok_or_else(|| {
        Error::new(format!("samples can be grouped by one kind of operation only, such as {}", ALL[0]))
    })?;
    for (sample, value) in merged.values(column) {
        let name = match kind {
            REQUIRE => loads_around(merged, sample.stack).next(),
            _ => operations::inside(merged, sample, kind),
        };
        let row = rows.entry((kind, name.map(String::from))).or_default();
        row.own += value as f64;
        row.total += value as f64;
    }
    Ok(rows)
}
