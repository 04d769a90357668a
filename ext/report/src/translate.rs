//! Copies the entries of one profile into the tables of a merge.

use profile::metadata::Process;
use profile::names::labels;
use profile::{Copier, Label, LabelSetId, LabelValue, Profile, ProfileBuilder, StackId};

use crate::source::Source;

/// The labels that a merge tells samples apart by.
#[derive(Clone, Copy)]
pub enum Keep<'a> {
    Only(&'a [&'a str]),
    /// Those, and the labels of operations.
    WithOperations(&'a [&'a str]),
    /// All but those whose values never repeat from one profile to the next.
    Lasting,
}

impl Keep<'_> {
    pub fn has(self, key: &str) -> bool {
        const FLEETING: [&str; 7] = [
            labels::REQUEST_ID,
            labels::SPAN_ID,
            labels::LOCAL_ROOT_SPAN_ID,
            labels::TRACE_ID,
            labels::GC_GEN_AGE,
            labels::FIRST_START_NS,
            labels::LAST_END_NS,
        ];
        match self {
            Self::Only(keys) => keys.contains(&key),
            Self::WithOperations(keys) => keys.contains(&key) || key.starts_with(labels::OPERATION_PREFIX),
            Self::Lasting => !FLEETING.contains(&key),
        }
    }
}

/// What all the profiles of a merge are copied into.
pub struct Tables {
    pub builder: ProfileBuilder,
    /// By function.
    pub sources: Vec<Source>,
}

impl Tables {
    pub fn new() -> Self {
        Self { builder: ProfileBuilder::new(Vec::new()), sources: vec![Source::default()] }
    }

    /// Finds the owners of the functions that this profile was the first to have.
    pub fn add_sources(&mut self, from: &Profile, app_root: Option<&str>) {
        let unknown = Process::default();
        let process = from.metadata.as_ref().map_or(&unknown, |metadata| &metadata.process);
        let tables = self.builder.profile();
        let files = tables.functions[self.sources.len()..].iter().map(|function| tables.string(function.file));
        self.sources.extend(files.map(|file| Source::of(file, process, app_root.unwrap_or(&process.app_root))));
    }
}

pub struct Translator<'a> {
    from: &'a Profile,
    to: &'a mut ProfileBuilder,
    copier: Copier<'a>,
    label_sets: Vec<Option<LabelSetId>>,
}

impl<'a> Translator<'a> {
    pub fn new(from: &'a Profile, to: &'a mut ProfileBuilder) -> Self {
        Self { from, to, copier: Copier::new(from), label_sets: vec![None; from.label_sets.len()] }
    }

    pub fn stack(&mut self, id: StackId) -> StackId {
        self.copier.stack(self.to, id)
    }

    pub fn labels(&mut self, id: LabelSetId, keep: Keep) -> LabelSetId {
        if let Some(known) = self.label_sets[id.index()] {
            return known;
        }
        let Self { from, to, copier, .. } = self;
        let kept = from.labels(id).iter().filter(|label| keep.has(from.string(label.key))).map(|label| Label {
            key: copier.string(to, label.key),
            value: match label.value {
                LabelValue::Text(text) => LabelValue::Text(copier.string(to, text)),
                number @ LabelValue::Number(_) => number,
            },
        });
        let mut labels: Vec<_> = kept.collect();
        labels.sort_unstable();
        *self.label_sets[id.index()].insert(self.to.label_set(&labels))
    }
}
