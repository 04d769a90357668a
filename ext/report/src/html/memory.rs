//! The data of the cards "Where the memory is" and "Who holds the heap".

use foldhash::HashMap;
use profile::metadata::Memory;
use profile::names::{labels, types};
use serde_json::{Value, json};

use crate::filter::Selection;
use crate::grouping::By;
use crate::merge::Merged;
use crate::resident::{Resident, mean};
use crate::sample_types::{RECORD_HEAP, RECORD_NATIVE_MEMORY};
use crate::sites::Sites;
use crate::tally::Tally;
use crate::text::short;

const MAX_RETAINERS: usize = 30;

/// Its title, and its size where that could be read.
type Part = (&'static str, fn(&Memory) -> Option<u64>);

/// They add up to the RSS.
pub const PARTS: [Part; 7] = [
    ("Ruby's heap, live objects", |memory| memory.ruby_heap_live),
    ("Ruby's heap, free slots", |memory| memory.ruby_heap_free),
    ("malloc, in use", |memory| memory.malloc_in_use),
    ("malloc, free but not returned", |memory| memory.malloc_free),
    ("JIT code", |memory| memory.jit_code),
    ("Code and mapped files", |memory| memory.files),
    ("Other", |memory| Some(memory.other)),
];

/// Absent if no profile recorded its RSS.
pub fn resident_card(merged: &Merged, selection: &Selection) -> Option<Value> {
    let resident = Resident::of(merged, !selection.keeps_snapshots_whole())?;
    let parts = PARTS.iter().filter_map(|(name, size)| Some(json!({ "name": name, "value": mean(merged, size)? })));
    let all = || merged.run.memory.values().map(|last| last.memory);
    let shared: Vec<_> = all().filter_map(|memory| memory.shared_with_parent).map(|size| size as f64).collect();
    Some(json!({
        "processes": resident.processes,
        "rss": resident.rss,
        "highest_peak": all().filter_map(|memory| memory.peak_rss).max(),
        "parts": parts.collect::<Vec<_>>(),
        "forks": shared.len(),
        "shared_with_parent": crate::text::share(shared.iter().sum(), shared.len() as f64),
        "explanation": explanation(&resident),
    }))
}

fn explanation(resident: &Resident) -> String {
    let mut sentences = vec![resident.sentence()];
    if resident.explained() > resident.rss {
        sentences.push("That is more than all, because pages that were never written to are not resident.".into());
    } else if resident.heap.or(resident.native).is_some() {
        let filtered = if resident.is_filtered { "not selected, " } else { "" };
        sentences.push(format!("The rest is {filtered}free, older than the profiler, or not seen by it."));
    }
    sentences.extend(resident.heap.is_none().then(|| format!("{RECORD_HEAP} shows what Ruby's objects keep.")));
    sentences.extend(resident.native.is_none().then(|| format!("{RECORD_NATIVE_MEMORY} shows what C libraries keep.")));
    sentences.join(" ")
}

/// The holders of the live heap, largest first, each with its commonest path and the line that made most of it.
pub fn retainers_card(sites: &Sites) -> Option<Value> {
    let blame = sites.blame;
    let mut by_holder = HashMap::<_, Vec<_>>::default();
    for (row, size) in blame.costs(types::HEAP_LIVE_SIZE) {
        by_holder.entry(blame.label(row, labels::RETAINER)).or_default().push((row, size));
    }
    by_holder.keys().find(|holder| holder.is_some())?;
    let sizes = by_holder.iter().map(|(&holder, rows)| (holder, rows.iter().map(|(_, size)| size).sum()));
    let sizes: Tally<_> = sizes.collect();
    let rows = sizes.ranked().into_iter().take(MAX_RETAINERS).map(|(holder, size)| {
        let rows = &by_holder[&holder];
        let paths = rows.iter().filter_map(|&(row, size)| Some((blame.label(row, labels::RETAINER_PATH)?, size)));
        let lines = rows.iter().filter_map(|&(row, size)| Some((sites.of(row.stack)?, size)));
        json!({
            "name": holder.map_or_else(|| By::Retainer.unlabelled(), short),
            "value": size,
            "path": paths.collect::<Tally<_>>().largest().map(|(path, _)| short(path)),
            "line": lines.collect::<Tally<_>>().largest().map(|(site, _)| sites.line(site, rows)),
        })
    });
    Some(json!({ "total": sizes.total(), "rows": rows.collect::<Vec<_>>() }))
}
