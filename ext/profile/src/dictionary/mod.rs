//! The dictionary that lasts from one profile to the next.
//!
//! Interning never allocates, so a signal handler may do it: it answers `None` when the room that `make_room` set aside
//! is used up. An ID stays valid until a `reclaim` in which nothing marks it.

mod id_set;
mod reclaim;
mod strings;
mod table;

use std::borrow::Cow;

use concurrency::SlotsView;
use serde::Serialize;

pub use self::reclaim::Marks;
use self::strings::{Strings, StringsView};
use self::table::{Entry, Table};
use crate::names::placeholders;
use crate::{Function, FunctionId, LabelSetId, Location, LocationId, StackId, StackNode, StringId};

/// One label added to the set `parent`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LabelNode {
    pub parent: LabelSetId,
    pub key: StringId,
    pub value: StringId,
}

impl Entry for Function {
    #[inline]
    fn base(&self) -> usize {
        self.name.index()
    }
}

impl Entry for Location {
    #[inline]
    fn base(&self) -> usize {
        self.function.index()
    }
}

impl Entry for StackNode {
    #[inline]
    fn base(&self) -> usize {
        self.parent.index()
    }
}

impl Entry for LabelNode {
    #[inline]
    fn base(&self) -> usize {
        self.value.index()
    }
}

/// The stacks of one placeholder frame, which every dictionary has under the same IDs.
impl StackId {
    pub const TRUNCATED: Self = Self(2);
    pub const IN_NATIVE_CODE: Self = Self(3);
    pub const SKIPPED: Self = Self(4);
    pub const UNATTRIBUTED: Self = Self(5);
}

impl LocationId {
    pub const TRUNCATED: Self = Self(2);
}

/// The room kept free in a table, and the size at which it stops growing.
const NAMES: (usize, usize) = (1 << 12, 1 << 19);
const LOCATIONS: (usize, usize) = (1 << 13, 1 << 20);
const STACKS: (usize, usize) = (1 << 14, 1 << 21);
const LABELS: (usize, usize) = (1 << 10, 1 << 18);

/// Below this many entries in all, reclaiming saves too little.
const RECLAIM_FLOOR: usize = 1 << 16;

pub struct Dictionary {
    strings: Strings,
    functions: Table<Function>,
    locations: Table<Location>,
    stacks: Table<StackNode>,
    labels: Table<LabelNode>,
    kept_by_last_reclaim: usize,
    is_reclaiming: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Size {
    pub strings: usize,
    pub string_bytes: usize,
    pub functions: usize,
    pub locations: usize,
    pub stacks: usize,
    pub labels: usize,
}

/// The entries as they were at one moment, from which a profile is built while sampling goes on. Taking one copies
/// nothing, however large the dictionary is.
pub struct Snapshot {
    strings: StringsView,
    pub functions: SlotsView<Function>,
    pub locations: SlotsView<Location>,
    pub stacks: SlotsView<StackNode>,
    pub labels: SlotsView<LabelNode>,
}

impl Snapshot {
    pub fn bytes(&self, id: StringId) -> &[u8] {
        self.strings.get(id.0)
    }

    /// Bytes that are not UTF-8 are replaced. The strict check comes first, as it is several times quicker.
    pub fn text(&self, id: StringId) -> Cow<'_, str> {
        str::from_utf8(self.bytes(id)).map_or_else(|_| String::from_utf8_lossy(self.bytes(id)), Cow::Borrowed)
    }
}

impl Default for Dictionary {
    fn default() -> Self {
        let mut dictionary = Self {
            strings: Strings::new(),
            functions: Table::new(),
            locations: Table::new(),
            stacks: Table::new(),
            labels: Table::new(),
            kept_by_last_reclaim: 0,
            is_reclaiming: false,
        };
        // With a little to spare, the first entries do not make every table grow at once.
        dictionary.reserve(|room| room + room / 2);
        for name in placeholders::ALL {
            let location = dictionary.frame(name.as_bytes(), b"", 0);
            location
                .and_then(|location| dictionary.stack(StackId::EMPTY, location))
                .expect("a new dictionary has room");
        }
        dictionary
    }
}

impl Dictionary {
    pub fn string(&mut self, text: &[u8]) -> Option<StringId> {
        self.strings.intern(text).map(StringId)
    }

    pub fn function(&mut self, function: Function) -> Option<FunctionId> {
        self.functions.intern(function).map(FunctionId)
    }

    pub fn location(&mut self, location: Location) -> Option<LocationId> {
        self.locations.intern(location).map(LocationId)
    }

    /// The location of a line in a function whose first line is not known.
    pub fn frame(&mut self, name: &[u8], file: &[u8], line: i32) -> Option<LocationId> {
        let function = Function { name: self.string(name)?, file: self.string(file)?, start_line: 0 };
        let function = self.function(function)?;
        self.location(Location { function, line })
    }

    #[inline]
    pub fn stack(&mut self, parent: StackId, location: LocationId) -> Option<StackId> {
        self.stacks.intern(StackNode { parent, location }).map(StackId)
    }

    pub fn label(&mut self, parent: LabelSetId, key: &[u8], value: &[u8]) -> Option<LabelSetId> {
        let node = LabelNode { parent, key: self.string(key)?, value: self.string(value)? };
        self.labels.intern(node).map(LabelSetId)
    }

    pub fn bytes(&self, id: StringId) -> &[u8] {
        self.strings.get(id.0)
    }

    /// The function that a location is in, and its line.
    pub fn place(&self, id: LocationId) -> (Function, i32) {
        let location = self.locations.entries[id.index()];
        (self.functions.entries[location.function.index()], location.line)
    }

    pub fn node(&self, id: StackId) -> StackNode {
        self.stacks.entries[id.index()]
    }

    /// Allocates, so it is not for signal handlers.
    pub fn make_room(&mut self) {
        self.reserve(|room| room);
    }

    fn reserve(&mut self, wanted: impl Fn(usize) -> usize) {
        self.strings.make_room(wanted(NAMES.0), NAMES.1);
        self.functions.make_room(wanted(NAMES.0), NAMES.1);
        self.locations.make_room(wanted(LOCATIONS.0), LOCATIONS.1);
        self.stacks.make_room(wanted(STACKS.0), STACKS.1);
        self.labels.make_room(wanted(LABELS.0), LABELS.1);
        self.functions.cover(self.strings.id_limit());
        self.locations.cover(self.functions.id_limit());
        self.stacks.cover(self.stacks.id_limit());
        self.labels.cover(self.strings.id_limit());
    }

    pub fn size(&self) -> Size {
        Size {
            strings: self.strings.len(),
            string_bytes: self.strings.bytes(),
            functions: self.functions.len(),
            locations: self.locations.len(),
            stacks: self.stacks.len(),
            labels: self.labels.len(),
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            strings: self.strings.view(),
            functions: self.functions.entries.view(),
            locations: self.locations.entries.view(),
            stacks: self.stacks.entries.view(),
            labels: self.labels.entries.view(),
        }
    }

    /// The size in entries, with strings weighed by their bytes.
    fn weight(&self) -> usize {
        let Size { strings, string_bytes, functions, locations, stacks, labels } = self.size();
        strings + string_bytes / 32 + functions + locations + stacks + labels
    }

    pub fn has_doubled_since_reclaim(&self) -> bool {
        self.weight() > RECLAIM_FLOOR.max(2 * self.kept_by_last_reclaim)
    }

    /// True once one of the tables is half way to its limit.
    pub fn is_crowded(&self) -> bool {
        let size = self.size();
        let names = size.strings.max(size.functions).max(size.string_bytes / strings::USUAL_LENGTH);
        let tables = [(names, NAMES), (size.locations, LOCATIONS), (size.stacks, STACKS), (size.labels, LABELS)];
        tables.iter().any(|&(entries, (_, limit))| entries > limit / 2)
    }
}

#[cfg(test)]
mod tests;
