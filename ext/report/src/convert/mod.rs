//! Writes profiles in the formats of other tools.

mod firefox;
mod speedscope;

use std::borrow::Cow;
use std::io::Write;

use profile::compression::{self, Compression};
use profile::origin::{Gap, Origin};
use profile::{LocationId, Profile, Sample, StackId, pprof};
use serde::Deserialize;

use crate::caveats::NO_STACKS;
use crate::filter::Selection;
use crate::input::{Input, Progress};
use crate::merge::Merged;
use crate::text::printable;
use crate::translate::Keep;
use crate::{Error, Result};

/// Folded stacks and speedscope spell out every stack, so a small profile can make a huge file.
const MAX_SPELLED_FRAMES: usize = 100_000_000;
const MAX_FOLDED_BYTES: usize = 2 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Pprof,
    Folded,
    Speedscope,
    Firefox,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Query {
    pub selection: Selection,
    pub r#type: Option<String>,
    pub format: Format,
    pub compression: Option<String>,
}

pub fn convert(input: &Input, query: &Query, progress: &Progress) -> Result<Vec<u8>> {
    let compression = match &query.compression {
        Some(text) => text.parse().map_err(Error::new)?,
        None if query.format == Format::Pprof => Compression::Gzip(6),
        None => Compression::None,
    };
    let name = query.r#type.as_deref();
    let has_every_type = query.format == Format::Pprof || (query.format == Format::Speedscope && name.is_none());
    let read = |keep| {
        let mut merged = Merged::read(input, &query.selection, keep, progress)?;
        match has_every_type {
            true => merged.coverage.warning(&merged.tables.sample_types).iter().for_each(|text| progress.warn(text)),
            false => merged.narrow(merged.column(name)?, progress),
        }
        warn_of_stacks(merged.run.audit.origin.as_deref(), progress);
        Ok(merged)
    };
    let bytes = match query.format {
        Format::Pprof => match query.selection.keeps_everything().then(|| input.single()).transpose()?.flatten() {
            Some((stored, profile)) => {
                warn_of_stacks(profile.origin(), progress);
                let is_pprof = profile.origin().is_none() || pprof::decode(&stored).is_ok();
                if is_pprof { stored } else { pprof::encode(&profile) }
            }
            None => pprof::encode(&into_profile(read(Keep::Lasting)?)),
        },
        Format::Folded => folded(&read(Keep::Only(&[]))?, name)?,
        Format::Speedscope => speedscope::write(&read(Keep::Only(&[]))?, name)?,
        Format::Firefox => firefox::write(input, query, progress)?,
    };
    if compression == Compression::None {
        return Ok(bytes);
    }
    Ok(compression::transcode(&bytes, compression, usize::MAX).map_err(failed)?.into_owned())
}

fn warn_of_stacks(origin: Option<&Origin>, progress: &Progress) {
    if origin.is_some_and(|origin| origin.gaps.contains(&Gap::Stacks)) {
        progress.warn(NO_STACKS);
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot convert: {error}"))
}

fn too_large() -> Error {
    Error::new("the result would be too large: select fewer samples, or convert to pprof")
}

fn into_profile(merged: Merged) -> Profile {
    let columns = 0..merged.tables.sample_types.len();
    let samples = merged.rows.iter().map(|row| Sample {
        stack: row.stack,
        labels: row.labels,
        end_timestamp_ns: 0,
        values: columns.clone().map(|column| row.value(column)).collect(),
    });
    // The samples of other profilers' files are counted by their period, so one file's must not stand for all.
    let period =
        if merged.run.audit.origin.is_some() { merged.run.common_period.clone() } else { merged.tables.period.clone() };
    Profile { samples: samples.collect(), metadata: merged.run.metadata(), period, ..merged.tables }
}

/// The stacks that have a positive cost in a column.
fn stack_costs(merged: &Merged, column: usize) -> Result<Vec<(StackId, i64)>> {
    let stacks = &merged.tables.stacks;
    let (mut costs, mut depths) = (vec![0_i64; stacks.len()], vec![0; stacks.len()]);
    for (row, value) in merged.values(column) {
        costs[row.stack.index()] = costs[row.stack.index()].saturating_add(value);
    }
    for (at, node) in stacks.iter().enumerate().skip(1) {
        depths[at] = depths[node.parent.index()] + 1;
    }
    let costs: Vec<_> = (0..).map(StackId).zip(costs).filter(|&(_, cost)| cost > 0).collect();
    let frames: usize = costs.iter().map(|(stack, _)| depths[stack.index()]).sum();
    if frames > MAX_SPELLED_FRAMES { Err(too_large()) } else { Ok(costs) }
}

/// Folded stacks have no files, and the code at the top of every required file has the same name.
fn folded_name(merged: &Merged, location: LocationId) -> Cow<'_, str> {
    match (merged.name(location), &merged.source(location).path) {
        (name, path) if name.ends_with("<top (required)>") && !path.is_empty() => format!("{name} {path}").into(),
        (name, _) => name.into(),
    }
}

fn folded(merged: &Merged, name: Option<&str>) -> Result<Vec<u8>> {
    let mut lines = std::collections::BTreeMap::<String, i64>::new();
    let mut size = 0;
    for (stack, cost) in stack_costs(merged, merged.column(name)?)? {
        let mut names = Vec::new();
        for location in merged.tables.frames(stack) {
            let name = folded_name(merged, location);
            size += name.len() + 1;
            if size > MAX_FOLDED_BYTES {
                return Err(too_large());
            }
            names.push(printable(&name).replace(';', ","));
        }
        names.reverse();
        let sum = lines.entry(if names.is_empty() { "(no stack)".into() } else { names.join(";") }).or_default();
        *sum = sum.saturating_add(cost);
    }
    let mut out = Vec::new();
    for (stack, cost) in lines {
        writeln!(out, "{stack} {cost}").map_err(failed)?;
    }
    Ok(out)
}
