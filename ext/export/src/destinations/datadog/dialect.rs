//! Turns a local profile into the pprof that Datadog's own Ruby profiler sends.
//!
//! It rewrites tables, which are small, and changes each sample only on its way out.

use std::io::{self, Write};

use foldhash::HashMap;
use profile::names::{labels, placeholders, states, types};
use profile::{Label, LabelSetId, LabelValue, Profile, Sample, StackId, StackNode, StringId, ValueType, Values, pprof};

use crate::reduce::{self, append, append_placeholder};

/// Only the local tools understand these.
const LOCAL_LABELS: [&str; 4] = [labels::REQUEST_ID, labels::GVL_HOLDER, labels::TRACE_ID, labels::RETAINER_PATH];
/// Datadog's profilers share a closed list of sample types. It has no name for the peak, and its native profiler's
/// names for `malloc`.
const RENAMED_TYPES: [(&str, &str); 2] =
    [(types::NATIVE_ALLOC_SIZE.0, "alloc-space"), (types::NATIVE_LIVE_SIZE.0, "inuse-space")];
const LOCAL_TYPES: [&str; 1] = [types::PEAK_RSS_GROWTH.0];
const GC_LABELS: [&str; 4] = [labels::EVENT, labels::GC_TYPE, labels::GC_CAUSE, labels::GC_REASON];
const GC_THREAD: [(&str, &str); 3] = [
    (labels::THREAD_ID, "GC"),
    (labels::THREAD_NAME, placeholders::GARBAGE_COLLECTION),
    (labels::STATE, states::HAD_CPU),
];
const TIMELINE: (&str, &str) = ("timeline", "nanoseconds");
/// Datadog has no such states. They are sent as `waiting`, and keep their names in a second label.
const FINER_STATES: [&str; 5] =
    [states::WAITING_FOR_CPU, states::HOLDING_GVL, states::CONNECTION_POOL, states::IO, states::PROCESS];
const STATE_DETAIL: &str = "state detail";

/// What becomes of a label, by its key.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Common,
    Local,
    Collection,
}

pub struct Translation<'a> {
    local: &'a Profile,
    /// It has no samples, and only the stacks that follow the local ones.
    tables: Profile,
    sets: Vec<(LabelSetId, bool)>,
    /// The local columns that are sent.
    columns: Vec<usize>,
    /// Datadog shows collections as a thread of their own, with one frame, and draws them by their `timeline` value.
    gc_stack: Option<StackId>,
}

impl<'a> Translation<'a> {
    pub fn new(local: &'a Profile) -> Self {
        let is_local = |name: &str| LOCAL_TYPES.contains(&name) || types::OPERATIONS.iter().any(|kind| kind.0 == name);
        let sent = local.sample_types.iter().cloned().enumerate().filter(|(_, kind)| !is_local(&kind.name));
        let (columns, mut sample_types): (_, Vec<_>) = sent.unzip();
        for kind in &mut sample_types {
            RENAMED_TYPES.iter().find(|(local, _)| *local == kind.name).inspect(|(_, name)| kind.name = (*name).into());
        }
        let mut tables = Profile {
            sample_types,
            period: None,
            metadata: None,
            // They are copied last, once it is known which are used.
            strings: vec![String::new(); local.strings.len()],
            functions: local.functions.clone(),
            locations: local.locations.clone(),
            mappings: Vec::new(),
            stacks: Vec::new(),
            label_sets: Vec::new(),
            samples: Vec::new(),
            ..*local
        };
        let sets = relabel(local, &mut tables);
        tables.sample_types.push(ValueType::new(TIMELINE));
        let gc_stack = sets.iter().any(|(_, is_gc)| *is_gc).then(|| {
            let location = append_placeholder(&mut tables, placeholders::GARBAGE_COLLECTION);
            tables.stacks.push(StackNode { parent: StackId::EMPTY, location });
            StackId(local.stacks.len() as u32)
        });
        copy_used_strings(local, &mut tables);
        rename_placeholders(&mut tables);
        Self { local, tables, sets, columns, gc_stack }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        pprof::write_derived(&self.tables, &self.local.stacks, self.samples(), out)
    }

    pub fn into_profile(self) -> Profile {
        let stacks = [&self.local.stacks[..], &self.tables.stacks].concat();
        Profile { samples: self.samples().collect(), stacks, ..self.tables }
    }

    fn samples(&self) -> impl Iterator<Item = Sample> {
        let wall = self.local.type_index(types::WALL_TIME.0);
        self.local.samples.iter().filter_map(move |sample| {
            let (labels, is_gc) = self.sets[sample.labels.index()];
            let mut values = self.columns.iter().map(|column| sample.values[*column]).collect::<Values>();
            if values.iter().all(|value| *value == 0) {
                return None;
            }
            values.push(wall.filter(|_| is_gc).map_or(0, |wall| sample.values[wall]));
            Some(Sample { stack: self.gc_stack.filter(|_| is_gc).unwrap_or(sample.stack), labels, values, ..*sample })
        })
    }
}

/// Without what makes each sample unique: timestamps and spans.
pub fn condense(profile: &Profile) -> Profile {
    reduce::merge(profile, |set| {
        let mut kept = reduce::same_labels(profile, set);
        kept.labels.retain(|(key, _)| key != labels::SPAN_ID && key != labels::LOCAL_ROOT_SPAN_ID);
        kept
    })
}

/// Returns what each label set became, and whether it is that of a collection. Without their request IDs, most are equal.
fn relabel(local: &Profile, profile: &mut Profile) -> Vec<(LabelSetId, bool)> {
    let mut string = |text: &str| StringId(append(&mut profile.strings, text.into()));
    let gc_thread = GC_THREAD.map(|(key, value)| Label { key: string(key), value: LabelValue::Text(string(value)) });
    let (waiting, detail) = (LabelValue::Text(string(states::WAITING)), string(STATE_DETAIL));
    let is_finer_state = |label: &&mut Label| {
        matches!(label.value, LabelValue::Text(text) if FINER_STATES.contains(&local.string(text)))
            && local.string(label.key) == labels::STATE
    };
    let mut roles = vec![None; local.strings.len()];
    let mut role = |label: &Label| {
        *roles[label.key.index()].get_or_insert_with(|| match local.string(label.key) {
            key if LOCAL_LABELS.contains(&key) => Role::Local,
            key if GC_LABELS.contains(&key) => Role::Collection,
            _ => Role::Common,
        })
    };
    let mut known: HashMap<Box<[Label]>, u32> = [(Box::default(), 0)].into_iter().collect();
    let mut kept = Vec::<Label>::new();
    let mut sets = Vec::with_capacity(local.label_sets.len());
    let (mut is_sent, counts) = (vec![false; local.label_sets.len()], local.type_index(types::OPERATION_COUNT.0));
    for sample in &local.samples {
        is_sent[sample.labels.index()] |=
            sample.values[..counts.unwrap_or(sample.values.len())].iter().any(|value| *value != 0);
    }
    for (set, is_sent) in local.label_sets.iter().zip(is_sent) {
        // The names of operations would otherwise go out without their samples.
        let set = if is_sent { &**set } else { &[] };
        let is_gc = set.iter().any(|label| role(label) == Role::Collection);
        kept.clear();
        kept.extend(set.iter().filter(|label| role(label) == if is_gc { Role::Collection } else { Role::Common }));
        if let Some(state) = kept.iter_mut().find(is_finer_state) {
            let finer = Label { key: detail, value: std::mem::replace(&mut state.value, waiting) };
            // The application may have a label with that key.
            kept.extend(set.iter().all(|label| local.string(label.key) != STATE_DETAIL).then_some(finer));
        }
        kept.extend(gc_thread.iter().filter(|_| is_gc));
        let id = known.get(&*kept).copied().unwrap_or_else(|| {
            let id = known.len() as u32;
            known.insert(kept.as_slice().into(), id);
            id
        });
        sets.push((LabelSetId(id), is_gc));
    }
    profile.label_sets.resize(known.len(), Box::default());
    known.into_iter().for_each(|(set, id)| profile.label_sets[id as usize] = set);
    sets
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

/// Most of the others are trace IDs, which do not compress.
fn copy_used_strings(local: &Profile, profile: &mut Profile) {
    let mut copy = |id: StringId| {
        if let (Some(text), true) = (local.strings.get(id.index()), profile.strings[id.index()].is_empty()) {
            profile.strings[id.index()].clone_from(text);
        }
    };
    profile.functions.iter().flat_map(|function| [function.name, function.file]).for_each(&mut copy);
    for label in profile.label_sets.iter().flatten() {
        copy(label.key);
        if let LabelValue::Text(text) = label.value {
            copy(text);
        }
    }
}
