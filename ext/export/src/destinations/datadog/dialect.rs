//! Turns a local profile into the pprof that Datadog's own Ruby profiler sends.
//!
//! It rewrites tables, which are small, and touches each sample only to copy it.

use profile::names::{labels, placeholders, states, types};
use profile::{Label, LabelSetId, LabelValue, Profile, StackId, StackNode, StringId, ValueType};

use crate::reduce::{self, append, append_placeholder};

/// Only the local tools understand these.
const LOCAL_LABELS: [&str; 3] = [labels::REQUEST_ID, labels::GVL_HOLDER, labels::TRACE_ID];
const GC_LABELS: [&str; 4] = [labels::EVENT, labels::GC_TYPE, labels::GC_CAUSE, labels::GC_REASON];
const GC_THREAD: [(&str, &str); 3] = [
    (labels::THREAD_ID, "GC"),
    (labels::THREAD_NAME, placeholders::GARBAGE_COLLECTION),
    (labels::STATE, states::HAD_CPU),
];
const TIMELINE: (&str, &str) = ("timeline", "nanoseconds");

pub fn translate(local: &Profile) -> Profile {
    let mut profile = local.clone();
    profile.metadata = None;
    profile.period = None;
    let is_gc = |set| local.text_label(LabelSetId(set as u32), labels::EVENT) == Some(labels::EVENT_GC);
    let gc_sets: Vec<_> = (0..local.label_sets.len()).map(is_gc).collect();
    relabel(&mut profile, &gc_sets);
    if gc_sets.contains(&true) {
        move_collections(&mut profile, &gc_sets);
    }
    rename_placeholders(&mut profile);
    blank_unused_strings(&mut profile);
    profile
}

/// Without what makes each sample unique: timestamps and spans.
pub fn condense(profile: &Profile) -> Profile {
    reduce::merge(profile, |set| {
        let mut kept = reduce::same_labels(profile, set);
        kept.labels.retain(|(key, _)| key != labels::SPAN_ID && key != labels::LOCAL_ROOT_SPAN_ID);
        kept
    })
}

fn relabel(profile: &mut Profile, gc_sets: &[bool]) {
    let mut string = |text: &str| StringId(append(&mut profile.strings, text.into()));
    let gc_thread = GC_THREAD.map(|(key, value)| Label { key: string(key), value: LabelValue::Text(string(value)) });
    let among = |keys: &[&str], label: &Label| keys.contains(&profile.strings[label.key.index()].as_str());
    for (set, is_gc) in profile.label_sets.iter_mut().zip(gc_sets) {
        if *is_gc {
            *set = set.iter().filter(|label| among(&GC_LABELS, label)).chain(&gc_thread).copied().collect();
        } else if set.iter().any(|label| among(&LOCAL_LABELS, label)) {
            *set = set.iter().filter(|label| !among(&LOCAL_LABELS, label)).copied().collect();
        }
    }
}

/// Datadog shows collections as a thread of their own, with one frame, and draws them by their `timeline` value.
fn move_collections(profile: &mut Profile, gc_sets: &[bool]) {
    let location = append_placeholder(profile, placeholders::GARBAGE_COLLECTION);
    let stack = StackId(append(&mut profile.stacks, StackNode { parent: StackId::EMPTY, location }));
    let wall = profile.type_index(types::WALL_TIME.0);
    profile.sample_types.push(ValueType::new(TIMELINE));
    for sample in &mut profile.samples {
        let is_gc = gc_sets[sample.labels.index()];
        if is_gc {
            sample.stack = stack;
        }
        let duration = wall.filter(|_| is_gc).map_or(0, |wall| sample.values[wall]);
        sample.values.push(duration);
    }
}

/// Their text moves from the name to the file, but for the mark of a truncated stack.
fn rename_placeholders(profile: &mut Profile) {
    for function in &mut profile.functions {
        let name = profile.strings[function.name.index()].as_str();
        if function.file == StringId::EMPTY
            && placeholders::ALL.contains(&name)
            && name != placeholders::TRUNCATED_FRAMES
        {
            std::mem::swap(&mut function.name, &mut function.file);
        }
    }
}

/// Most are trace IDs, which do not compress.
fn blank_unused_strings(profile: &mut Profile) {
    let mut used = vec![false; profile.strings.len()];
    for function in &profile.functions {
        used[function.name.index()] = true;
        used[function.file.index()] = true;
    }
    for label in profile.label_sets.iter().flatten() {
        used[label.key.index()] = true;
        if let LabelValue::Text(text) = label.value {
            used[text.index()] = true;
        }
    }
    profile.strings.iter_mut().zip(used).filter(|(_, used)| !used).for_each(|(text, _)| text.clear());
}
