//! Builds a [`Profile`], keeping each entry of its tables once unless a `new_` method adds it.

use std::hash::Hash;

use foldhash::HashMap;

use crate::child_index::ChildIndex;
use crate::hash_index::HashIndex;
use crate::{
    Function, FunctionId, Label, LabelSetId, LabelValue, Location, LocationId, Profile, Sample, StackId, StackNode,
    StringId, ValueType,
};

pub struct ProfileBuilder {
    profile: Profile,
    strings: HashIndex,
    functions: HashMap<Function, u32>,
    locations: HashMap<Location, u32>,
    stacks: ChildIndex<LocationId>,
    label_sets: HashIndex,
}

fn append<T>(table: &mut Vec<T>, entry: T) -> u32 {
    table.push(entry);
    (table.len() - 1) as u32
}

fn intern<T: Copy + Eq + Hash>(index: &mut HashMap<T, u32>, table: &mut Vec<T>, entry: T) -> u32 {
    *index.entry(entry).or_insert_with(|| append(table, entry))
}

impl ProfileBuilder {
    pub fn new(sample_types: Vec<ValueType>) -> Self {
        let mut builder = Self {
            profile: Profile {
                sample_types,
                start_ns: 0,
                duration_ns: 0,
                period: None,
                metadata: None,
                strings: Vec::new(),
                functions: vec![Function::default()],
                locations: vec![Location::default()],
                mappings: Vec::new(),
                stacks: vec![StackNode::default()],
                label_sets: Vec::new(),
                samples: Vec::new(),
            },
            strings: HashIndex::default(),
            functions: HashMap::default(),
            locations: HashMap::default(),
            stacks: ChildIndex::default(),
            label_sets: HashIndex::default(),
        };
        builder.string("");
        builder.label_set(&[]);
        builder
    }

    pub fn string(&mut self, text: &str) -> StringId {
        let (index, table) = (&mut self.strings, &mut self.profile.strings);
        let found = index.find(text, |id| table[id as usize].as_str());
        StringId(found.unwrap_or_else(|place| index.insert(place, append(table, text.into()))))
    }

    /// Like [`Self::string`] without the look-up, for a name that nothing will look for.
    pub fn new_string(&mut self, text: &str) -> StringId {
        StringId(append(&mut self.profile.strings, text.into()))
    }

    pub fn find_string(&self, text: &str) -> Option<StringId> {
        self.strings.find(text, |id| self.profile.string(StringId(id))).ok().map(StringId)
    }

    pub fn function(&mut self, function: Function) -> FunctionId {
        FunctionId(intern(&mut self.functions, &mut self.profile.functions, function))
    }

    pub fn location(&mut self, location: Location) -> LocationId {
        LocationId(intern(&mut self.locations, &mut self.profile.locations, location))
    }

    /// Like [`Self::function`] without the look-up, for a caller that never repeats one.
    pub fn new_function(&mut self, function: Function) -> FunctionId {
        FunctionId(append(&mut self.profile.functions, function))
    }

    /// Like [`Self::location`] without the look-up, for a caller that never repeats one.
    pub fn new_location(&mut self, location: Location) -> LocationId {
        LocationId(append(&mut self.profile.locations, location))
    }

    /// The location of a line in a function whose first line is not known.
    pub fn frame(&mut self, name: &str, file: &str, line: i32) -> LocationId {
        let function = Function { name: self.string(name), file: self.string(file), start_line: 0 };
        let function = self.function(function);
        self.location(Location { function, line })
    }

    #[inline]
    pub fn stack(&mut self, parent: StackId, location: LocationId) -> StackId {
        self.stacks.get(parent, location).unwrap_or_else(|| {
            let stack = self.new_stack(parent, location);
            self.stacks.insert(parent, location, stack)
        })
    }

    /// Like [`Self::stack`] without the look-up, for a caller that copies from a tree and so never repeats a node.
    #[inline]
    pub fn new_stack(&mut self, parent: StackId, location: LocationId) -> StackId {
        StackId(append(&mut self.profile.stacks, StackNode { parent, location }))
    }

    pub fn text_label(&mut self, key: &str, value: &str) -> Label {
        Label { key: self.string(key), value: LabelValue::Text(self.string(value)) }
    }

    pub fn number_label(&mut self, key: &str, value: i64) -> Label {
        Label { key: self.string(key), value: LabelValue::Number(value) }
    }

    /// Keys must be distinct. The same labels in another order make another set.
    pub fn label_set(&mut self, labels: &[Label]) -> LabelSetId {
        let (index, table) = (&mut self.label_sets, &mut self.profile.label_sets);
        let found = index.find(labels, |id| &*table[id as usize]);
        LabelSetId(found.unwrap_or_else(|place| index.insert(place, append(table, labels.into()))))
    }

    pub fn reserve_samples(&mut self, count: usize) {
        self.profile.samples.reserve(count);
    }

    #[inline]
    pub fn add(&mut self, sample: Sample) {
        debug_assert_eq!(sample.values.len(), self.profile.sample_types.len());
        self.profile.samples.push(sample);
    }

    /// What has been built so far.
    #[inline]
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The caller fills in the times, period and metadata.
    pub fn finish(self) -> Profile {
        self.profile
    }
}
