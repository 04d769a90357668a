//! One finished profile, holding only the entries that it uses.

use smallvec::SmallVec;

use crate::metadata::Metadata;
use crate::origin::Origin;
use crate::{FunctionId, LabelSetId, LocationId, StackId, StringId};

/// One value for each of the profile's sample types.
pub type Values = SmallVec<[i64; 7]>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ValueType {
    pub name: String,
    pub unit: String,
}

impl ValueType {
    pub fn new((name, unit): (&str, &str)) -> Self {
        Self { name: name.into(), unit: unit.into() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: StringId,
    pub file: StringId,
    /// 0 for a C method, and -1 where another profiler's file does not say.
    pub start_line: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub function: FunctionId,
    pub line: i32,
}

/// `location`, called from the stack `parent`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StackNode {
    pub parent: StackId,
    pub location: LocationId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum LabelValue {
    Text(StringId),
    Number(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label {
    pub key: StringId,
    pub value: LabelValue,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub stack: StackId,
    pub labels: LabelSetId,
    /// Nanoseconds since the Unix epoch, or 0 for a sum over the profile. In pprof it is a label.
    pub end_timestamp_ns: i64,
    pub values: Values,
}

/// A library of which some functions have no name, with what another tool needs to look them up.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub path: StringId,
    pub build_id: StringId,
    /// The addresses in its file, in the order of their locations.
    pub addresses: Vec<(LocationId, u64)>,
}

/// Entry 0 of every table is its empty value, and a stack's parent comes before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub sample_types: Vec<ValueType>,
    pub start_ns: i64,
    pub duration_ns: i64,
    pub period: Option<(ValueType, i64)>,
    /// Absent from the profiles of other producers.
    pub metadata: Option<Metadata>,
    pub strings: Vec<String>,
    pub functions: Vec<Function>,
    pub locations: Vec<Location>,
    /// They are written, and not read: the name and the file of such a function say the same.
    pub mappings: Vec<Mapping>,
    pub stacks: Vec<StackNode>,
    pub label_sets: Vec<Box<[Label]>>,
    pub samples: Vec<Sample>,
}

impl Profile {
    #[inline]
    pub fn string(&self, id: StringId) -> &str {
        &self.strings[id.index()]
    }

    #[inline]
    pub fn function_at(&self, location: LocationId) -> &Function {
        &self.functions[self.locations[location.index()].function.index()]
    }

    /// The locations of a stack, leaf first.
    pub fn frames(&self, mut stack: StackId) -> impl Iterator<Item = LocationId> + '_ {
        std::iter::from_fn(move || {
            (stack != StackId::EMPTY).then(|| {
                let node = self.stacks[stack.index()];
                stack = node.parent;
                node.location
            })
        })
    }

    #[inline]
    pub fn labels(&self, id: LabelSetId) -> &[Label] {
        &self.label_sets[id.index()]
    }

    pub fn label(&self, id: LabelSetId, key: &str) -> Option<LabelValue> {
        self.labels(id).iter().find(|label| self.string(label.key) == key).map(|label| label.value)
    }

    pub fn text_label(&self, id: LabelSetId, key: &str) -> Option<&str> {
        match self.label(id, key)? {
            LabelValue::Text(text) => Some(self.string(text)),
            LabelValue::Number(_) => None,
        }
    }

    pub fn number_label(&self, id: LabelSetId, key: &str) -> Option<i64> {
        match self.label(id, key)? {
            LabelValue::Number(number) => Some(number),
            LabelValue::Text(_) => None,
        }
    }

    /// Present if it was read from the file of another Ruby profiler.
    pub fn origin(&self) -> Option<&Origin> {
        self.metadata.as_ref()?.audit.origin.as_deref()
    }

    /// Where in a sample's values the type with this name is.
    pub fn type_index(&self, name: &str) -> Option<usize> {
        self.sample_types.iter().position(|kind| kind.name == name)
    }
}
