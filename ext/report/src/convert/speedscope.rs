//! speedscope's file format, with one sampled profile for each sample type.

use foldhash::HashMap;
use serde::Serialize;
use serde_json::json;

use super::{failed, stack_costs};
use crate::Result;
use crate::grouping::{By, Grouping};
use crate::merge::Merged;
use crate::source::Owner;

#[derive(Serialize)]
struct File<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    exporter: &'a str,
    shared: serde_json::Value,
    profiles: Vec<Sampled<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Sampled<'a> {
    r#type: &'a str,
    name: &'a str,
    unit: &'a str,
    start_value: i64,
    end_value: i64,
    /// Indices of frames, root first.
    samples: Vec<Vec<u32>>,
    weights: Vec<i64>,
}

pub fn write(merged: &Merged, name: Option<&str>) -> Result<Vec<u8>> {
    let first = merged.column(name)?;
    let others = (0..merged.tables.sample_types.len()).filter(|&column| name.is_none() && column != first);
    let methods = Grouping::new(merged, &By::Method, false);
    // speedscope ignores `gem`. It is what tells a gem's file from the application's when this is read again.
    let gems = merged.sources.iter().filter_map(|source| match &source.owner {
        Owner::Library(gem) => Some((&source.path, gem)),
        _ => None,
    });
    let gems: HashMap<_, _> = gems.collect();
    let frames = methods.groups.iter().map(|group| match group.file.as_ref().map(|file| (file, gems.get(file))) {
        Some((file, Some(gem))) => json!({ "name": group.name, "file": file, "gem": gem }),
        Some((file, None)) => json!({ "name": group.name, "file": file }),
        None => json!({ "name": group.name }),
    });
    let profiles = [first].into_iter().chain(others).map(|column| sampled(merged, &methods, column));
    let file = File {
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: "datadog-profiling",
        shared: json!({ "frames": frames.collect::<Vec<_>>() }),
        profiles: profiles.collect::<Result<_>>()?,
    };
    serde_json::to_vec(&file).map_err(failed)
}

fn sampled<'a>(merged: &'a Merged, methods: &Grouping, column: usize) -> Result<Sampled<'a>> {
    let (stacks, weights): (Vec<_>, Vec<_>) = stack_costs(merged, column)?.into_iter().unzip();
    let samples = stacks.into_iter().map(|stack| {
        let mut frames: Vec<_> = merged.callers(stack).map(|stack| methods.own[stack.index()]).collect();
        frames.reverse();
        if frames.is_empty() { vec![0] } else { frames }
    });
    let kind = &merged.tables.sample_types[column];
    Ok(Sampled {
        r#type: "sampled",
        name: &kind.name,
        unit: if matches!(kind.unit.as_str(), "nanoseconds" | "bytes") { &kind.unit } else { "none" },
        start_value: 0,
        end_value: weights.iter().copied().fold(0, i64::saturating_add),
        samples: samples.collect(),
        weights,
    })
}
