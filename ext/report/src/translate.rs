//! Copies the entries of one profile into the tables of a merge, each at most once.

use profile::metadata::Process;
use profile::{ChildIndex, StackId, StringId};
use profile::{Function, Label, LabelSetId, LabelValue, Location, LocationId, Profile, ProfileBuilder};

use crate::merge::Keep;
use crate::source::Source;

/// What all the profiles of a merge are copied into.
pub struct Tables {
    pub builder: ProfileBuilder,
    /// By function.
    pub sources: Vec<Source>,
    stacks: ChildIndex<LocationId>,
}

impl Tables {
    pub fn new() -> Self {
        Self {
            builder: ProfileBuilder::new(Vec::new()),
            sources: vec![Source::default()],
            stacks: ChildIndex::default(),
        }
    }

    fn stack(&mut self, parent: StackId, location: LocationId) -> StackId {
        let known = self.stacks.get(parent, location);
        known.unwrap_or_else(|| self.stacks.insert(parent, location, self.builder.new_stack(parent, location)))
    }
}

pub struct Translator<'a> {
    from: &'a Profile,
    to: &'a mut Tables,
    app_root: Option<&'a str>,
    strings: Vec<Option<StringId>>,
    locations: Vec<Option<LocationId>>,
    stacks: Vec<Option<StackId>>,
    label_sets: Vec<Option<LabelSetId>>,
    missing: Vec<StackId>,
}

impl<'a> Translator<'a> {
    pub fn new(from: &'a Profile, to: &'a mut Tables, app_root: Option<&'a str>) -> Self {
        let mut stacks = vec![None; from.stacks.len()];
        stacks[0] = Some(StackId::EMPTY);
        Self {
            from,
            to,
            app_root,
            strings: vec![None; from.strings.len()],
            locations: vec![None; from.locations.len()],
            stacks,
            label_sets: vec![None; from.label_sets.len()],
            missing: Vec::new(),
        }
    }

    fn string(&mut self, id: StringId) -> StringId {
        *self.strings[id.index()].get_or_insert_with(|| self.to.builder.string(self.from.string(id)))
    }

    fn location(&mut self, id: LocationId) -> LocationId {
        if let Some(known) = self.locations[id.index()] {
            return known;
        }
        let original = *self.from.function_at(id);
        let function = Function { name: self.string(original.name), file: self.string(original.file), ..original };
        let function = self.to.builder.function(function);
        if function.index() == self.to.sources.len() {
            let unknown = Process::default();
            let process = self.from.metadata.as_ref().map_or(&unknown, |metadata| &metadata.process);
            let app_root = self.app_root.unwrap_or(&process.app_root);
            self.to.sources.push(Source::of(self.from.string(original.file), process, app_root));
        }
        let location = self.to.builder.location(Location { function, line: self.from.locations[id.index()].line });
        *self.locations[id.index()].insert(location)
    }

    pub fn stack(&mut self, id: StackId) -> StackId {
        let mut at = id;
        let mut stack = loop {
            match self.stacks[at.index()] {
                Some(known) => break known,
                None => self.missing.push(at),
            }
            at = self.from.stacks[at.index()].parent;
        };
        while let Some(node) = self.missing.pop() {
            let location = self.location(self.from.stacks[node.index()].location);
            stack = self.to.stack(stack, location);
            self.stacks[node.index()] = Some(stack);
        }
        stack
    }

    pub fn labels(&mut self, id: LabelSetId, keep: Keep) -> LabelSetId {
        if let Some(known) = self.label_sets[id.index()] {
            return known;
        }
        let from = self.from;
        let kept = from.labels(id).iter().filter(|label| keep.has(from.string(label.key))).map(|label| Label {
            key: self.string(label.key),
            value: match label.value {
                LabelValue::Text(text) => LabelValue::Text(self.string(text)),
                number @ LabelValue::Number(_) => number,
            },
        });
        let mut labels: Vec<_> = kept.collect();
        labels.sort_unstable();
        *self.label_sets[id.index()].insert(self.to.builder.label_set(&labels))
    }
}
