//! Sorts frames into methods, lines, files or gems.

use foldhash::HashMap;
use profile::names::labels;
use profile::{LocationId, StackId};
use serde::{Deserialize, Serialize};

use crate::merge::Merged;
use crate::sample_types::{RECORD_RETAINERS, full_type_name, is_heap};
use crate::source::Owner;
use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    #[default]
    Method,
    Line,
    File,
    Gem,
    Endpoint,
    Thread,
    Retainer,
    Label(String),
    /// One kind, or all.
    Operation(Option<String>),
}

impl By {
    /// The label that tells groups apart, unless frames do.
    pub fn label(&self) -> Option<&str> {
        match self {
            Self::Endpoint => Some(labels::ENDPOINT),
            Self::Thread => Some(labels::THREAD_NAME),
            Self::Retainer => Some(labels::RETAINER),
            Self::Label(key) => Some(key),
            _ => None,
        }
    }

    /// The column of a sample type, for a query that groups in this way. Retainers are a matter of the heap alone.
    pub fn column(&self, merged: &Merged, name: Option<&str>) -> Result<usize> {
        if *self != Self::Retainer {
            return merged.column(name);
        }
        let name = name.unwrap_or("heap");
        if !is_heap(full_type_name(&merged.tables, name)) {
            return Err(Error::new(format!("only the heap has retainers, and {name:?} has none")));
        }
        let is_empty = |column: &usize| merged.values(*column).next().is_none();
        merged.column(Some(name)).ok().filter(|column| merged.run.has_retainers || is_empty(column)).ok_or_else(|| {
            Error::new(format!(
                "the profiles have no retainers: record them with {RECORD_RETAINERS}, `exec --retainers` or \
                 `profile(retainers: true)`"
            ))
        })
    }

    /// The group of the samples that lack the label.
    pub fn unlabelled(&self) -> String {
        format!("(no {})", self.title())
    }

    pub fn title(&self) -> &str {
        match self {
            Self::Method => "method",
            Self::Line => "line",
            Self::File => "file",
            Self::Gem => "gem",
            Self::Endpoint => "endpoint",
            Self::Thread => "thread",
            Self::Retainer => "retainer",
            Self::Label(key) => key,
            Self::Operation(kind) => kind.as_deref().unwrap_or("operation"),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Group {
    pub name: String,
    pub file: Option<String>,
    pub line: Option<i32>,
}

impl Group {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), file: None, line: None }
    }

    /// `file:line`, as far as it is known.
    pub fn place(&self) -> String {
        let file = self.file.as_deref().unwrap_or("");
        self.line.map_or_else(|| file.into(), |line| format!("{file}:{line}"))
    }
}

pub const APP: &str = "(app)";

/// Group 0 takes the stacks that have no frame in any other.
pub struct Grouping {
    pub groups: Vec<Group>,
    /// By stack: the group of its last frame, or 0 if that frame is left out.
    pub own: Vec<u32>,
    /// By stack: the group of its last frame that is not left out.
    charged: Vec<u32>,
}

impl Grouping {
    /// With `app`, only the application's own frames count, so they are charged for what they call in gems.
    pub fn new(merged: &Merged, by: &By, app: bool) -> Self {
        let stacks = &merged.tables.stacks;
        let mut groups = vec![Group::named(if app { "(outside the app)" } else { "(no stack)" })];
        let mut index = HashMap::default();
        let mut by_location = vec![0; merged.tables.locations.len()];
        let (mut own, mut charged) = (vec![0; stacks.len()], vec![0; stacks.len()]);
        for (at, node) in stacks.iter().enumerate().skip(1) {
            if app && !is_app_code(merged, StackId(at as u32)) {
                charged[at] = charged[node.parent.index()];
                continue;
            }
            let id = &mut by_location[node.location.index()];
            if *id == 0 {
                *id = *index.entry(group(merged, node.location, by)).or_insert_with_key(|group| {
                    groups.push(group.clone());
                    groups.len() as u32 - 1
                });
            }
            (own[at], charged[at]) = (*id, *id);
        }
        Self { groups, own, charged }
    }

    /// The application's lines, each as one group with the blocks that it has. Where a JIT has left a line unknown, the
    /// first line of its method or block stands in.
    pub fn by_place(merged: &Merged) -> Self {
        let Self { mut groups, own, charged } = Self::new(merged, &By::Line, true);
        for (node, &group) in merged.tables.stacks.iter().zip(&own).filter(|(_, group)| **group != 0) {
            let first = Some(merged.tables.function_at(node.location).start_line).filter(|&line| line > 0);
            groups[group as usize].line = groups[group as usize].line.or(first);
        }
        let mut first_at = HashMap::default();
        let same: Vec<_> =
            (0..).zip(&groups).map(|(at, group)| *first_at.entry((&group.file, group.line)).or_insert(at)).collect();
        let [own, charged] = [own, charged].map(|ids| ids.into_iter().map(|id| same[id as usize]).collect());
        Self { groups, own, charged }
    }

    pub fn charged(&self, stack: StackId) -> usize {
        self.charged[stack.index()] as usize
    }

    /// Given a cost for each stack, the cost of each group with all that it calls. Recursion counts once.
    ///
    /// The stacks are first laid out with each before those that it calls. A walk of the tree would wait for memory at
    /// every step.
    pub fn totals(&self, merged: &Merged, mut costs: Vec<i64>) -> Vec<i64> {
        let stacks = &merged.tables.stacks;
        let mut sizes = vec![1_u32; stacks.len()];
        for (at, node) in stacks.iter().enumerate().skip(1).rev() {
            let parent = node.parent.index();
            (costs[parent], sizes[parent]) = (costs[parent].saturating_add(costs[at]), sizes[parent] + sizes[at]);
        }
        // Once a stack is laid out, its size gives way to the place of its next callee.
        let (mut laid_out, mut next) = (vec![(0, 0, 0); stacks.len() - 1], sizes);
        next[0] = 0;
        for (at, node) in stacks.iter().enumerate().skip(1) {
            let (place, size) = (next[node.parent.index()], next[at]);
            (next[node.parent.index()], next[at]) = (place + size, place + 1);
            laid_out[place as usize] = (self.own[at], place + size, costs[at]);
        }
        let mut totals = vec![(0, 0_i64); self.groups.len()];
        for ((group, end, cost), place) in laid_out.into_iter().zip(0..) {
            let (counted_until, total) = &mut totals[group as usize];
            if place >= *counted_until {
                (*counted_until, *total) = (end, total.saturating_add(cost));
            }
        }
        totals.into_iter().map(|(_, total)| total).collect()
    }
}

/// Whether the last frame of a stack is code that the application's authors wrote. A C method is not, though it has
/// the file and line of its caller. Neither is a block on the line that calls it, which would split that line in two.
pub fn is_app_code(merged: &Merged, stack: StackId) -> bool {
    let tables = &merged.tables;
    let node = tables.stacks[stack.index()];
    if merged.source(node.location).owner != Owner::App {
        return false;
    }
    let caller = tables.stacks[node.parent.index()].location;
    let function = tables.function_at(node.location);
    let same_line =
        function.file == tables.function_at(caller).file && merged.line(node.location) == merged.line(caller);
    !(same_line && (function.start_line == 0 || merged.name(node.location).starts_with("block ")))
}

pub fn group(merged: &Merged, location: LocationId, by: &By) -> Group {
    let (name, source) = (merged.name(location), merged.source(location));
    let file = Some(source.path.clone());
    match (by, &source.owner) {
        (_, Owner::Nobody) => Group::named(name),
        (By::Gem, Owner::App) => Group::named(APP),
        (By::Gem, Owner::Library(gem)) => Group::named(gem),
        (By::File, _) => Group::named(&source.path),
        (By::Line, _) => Group { name: name.into(), file, line: Some(merged.line(location)).filter(|&line| line != 0) },
        _ if is_c_method(merged, location) => Group::named(name),
        _ => Group { name: name.into(), file, line: None },
    }
}

/// A C method shows the file of each caller, but is one method.
fn is_c_method(merged: &Merged, location: LocationId) -> bool {
    let name = merged.name(location);
    let is_method = (name.contains(['#', '.']) && !name.contains(' ')) || name.ends_with(" [c function]");
    is_method && merged.run.process.is_some() && merged.tables.function_at(location).start_line == 0
}
