//! Charges memory to a line: the application's if the stack has one, and else a gem's.

use profile::{LocationId, StackId};

use crate::blame::{Blame, Line};
use crate::grouping::{By, group};
use crate::merge::Row;
use crate::source::{Owner, STDLIB};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Site {
    /// One of the groups of [`Blame::lines`].
    App(usize),
    Gem(LocationId),
}

pub struct Sites<'a> {
    pub blame: &'a Blame<'a>,
    /// By stack: its last frame of Ruby code in a library.
    in_gems: Vec<Option<LocationId>>,
}

impl<'a> Sites<'a> {
    pub fn new(blame: &'a Blame<'a>) -> Self {
        let (merged, stacks) = (blame.merged, &blame.merged.tables.stacks);
        // A gem that calls `Set#add` is to blame and not Ruby's library, and a C method has no line of its own.
        let rank = |location: LocationId| match &merged.source(location).owner {
            Owner::Library(_) if merged.tables.function_at(location).start_line == 0 => 1,
            Owner::Library(name) if name == STDLIB => 2,
            Owner::Library(_) => 3,
            Owner::App | Owner::Nobody => 0,
        };
        let mut in_gems = vec![None; stacks.len()];
        for (at, node) in stacks.iter().enumerate().skip(1) {
            let caller = in_gems[node.parent.index()];
            in_gems[at] = if rank(node.location) >= caller.map_or(1, rank) { Some(node.location) } else { caller };
        }
        Self { blame, in_gems }
    }

    /// `None` if the stack has only placeholders.
    pub fn of(&self, stack: StackId) -> Option<Site> {
        match self.blame.lines.charged(stack) {
            0 => self.in_gems[stack.index()].map(Site::Gem),
            line => Some(Site::App(line)),
        }
    }

    /// The rows of a sample type that are charged to the site, with their values.
    pub fn rows(&self, site: Site, kind: (&str, &str)) -> Vec<(&'a Row, f64)> {
        self.blame.costs(kind).filter(|(row, _)| self.of(row.stack) == Some(site)).collect()
    }

    pub fn line(&self, site: Site, rows: &[(&'a Row, f64)]) -> Line {
        match site {
            Site::App(line) => self.blame.line(line, &self.blame.lines.groups[line], rows),
            Site::Gem(location) => self.blame.line(0, &group(self.blame.merged, location, &By::Line), rows),
        }
    }
}
