//! Copies stacks from the dictionary into a profile, with only the entries that they use.

use profile::dictionary::Snapshot;
use profile::{Function, FunctionId, Location, LocationId, ProfileBuilder, StackId, StringId};

use crate::id_map::IdMap;

/// Remembers, for each ID of the dictionary, the ID that it has in the profile.
pub struct StackCopier<'a> {
    from: &'a Snapshot,
    strings: IdMap,
    functions: IdMap,
    locations: IdMap,
    stacks: IdMap,
    path: Vec<StackId>,
}

impl<'a> StackCopier<'a> {
    pub fn new(from: &'a Snapshot) -> Self {
        let (strings, functions, locations, stacks, path) = Default::default();
        Self { from, strings, functions, locations, stacks, path }
    }

    pub fn copy(&mut self, out: &mut ProfileBuilder, mut stack: StackId) -> StackId {
        while stack != StackId::EMPTY && self.stacks.get(stack.0) == 0 {
            self.path.push(stack);
            stack = self.from.stacks[stack.index()].parent;
        }
        let mut copied = StackId(self.stacks.get(stack.0));
        while let Some(next) = self.path.pop() {
            let location = self.location(out, self.from.stacks[next.index()].location);
            copied = out.new_stack(copied, location);
            *self.stacks.entry(next.0) = copied.0;
        }
        copied
    }

    fn location(&mut self, out: &mut ProfileBuilder, id: LocationId) -> LocationId {
        if self.locations.get(id.0) == 0 {
            let Location { function, line } = self.from.locations[id.index()];
            let function = self.function(out, function);
            *self.locations.entry(id.0) = out.new_location(Location { function, line }).0;
        }
        LocationId(self.locations.get(id.0))
    }

    fn function(&mut self, out: &mut ProfileBuilder, id: FunctionId) -> FunctionId {
        if self.functions.get(id.0) == 0 {
            let Function { name, file, start_line } = self.from.functions[id.index()];
            let function = Function { name: self.string(out, name), file: self.string(out, file), start_line };
            *self.functions.entry(id.0) = out.new_function(function).0;
        }
        FunctionId(self.functions.get(id.0))
    }

    fn string(&mut self, out: &mut ProfileBuilder, id: StringId) -> StringId {
        if id != StringId::EMPTY && self.strings.get(id.0) == 0 {
            *self.strings.entry(id.0) = out.new_string(&self.from.text(id)).0;
        }
        StringId(self.strings.get(id.0))
    }
}
