//! Copies entries of one profile into another that is being built, each at most once.

use crate::{Function, Location, LocationId, Profile, ProfileBuilder, StackId, StringId};

/// Remembers, for each ID of the source, the ID that it has in the builder. So it must always get the same builder.
pub struct Copier<'a> {
    from: &'a Profile,
    strings: Vec<Option<StringId>>,
    locations: Vec<Option<LocationId>>,
    /// Empty until it is copied.
    stacks: Vec<StackId>,
    path: Vec<StackId>,
}

impl<'a> Copier<'a> {
    pub fn new(from: &'a Profile) -> Self {
        Self {
            from,
            strings: vec![None; from.strings.len()],
            locations: vec![None; from.locations.len()],
            stacks: vec![StackId::EMPTY; from.stacks.len()],
            path: Vec::new(),
        }
    }

    pub fn string(&mut self, to: &mut ProfileBuilder, id: StringId) -> StringId {
        *self.strings[id.index()].get_or_insert_with(|| to.string(self.from.string(id)))
    }

    fn location(&mut self, to: &mut ProfileBuilder, id: LocationId) -> LocationId {
        if let Some(known) = self.locations[id.index()] {
            return known;
        }
        let Function { name, file, start_line } = *self.from.function_at(id);
        let function = Function { name: self.string(to, name), file: self.string(to, file), start_line };
        let location = Location { function: to.function(function), ..self.from.locations[id.index()] };
        *self.locations[id.index()].insert(to.location(location))
    }

    pub fn stack(&mut self, to: &mut ProfileBuilder, mut id: StackId) -> StackId {
        while id != StackId::EMPTY && self.stacks[id.index()] == StackId::EMPTY {
            self.path.push(id);
            id = self.from.stacks[id.index()].parent;
        }
        let mut copied = self.stacks[id.index()];
        while let Some(next) = self.path.pop() {
            let location = self.location(to, self.from.stacks[next.index()].location);
            copied = to.stack(copied, location);
            self.stacks[next.index()] = copied;
        }
        copied
    }
}
