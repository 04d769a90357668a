//! Tells from its stack what kind of loop a query was made in.

use profile::StackId;

use super::stacks::parts;
use crate::blame::Blame;

/// Beside those that begin with `each`.
const ITERATORS: [&str; 23] = [
    "all?",
    "any?",
    "collect",
    "collection_with_template",
    "count",
    "detect",
    "filter",
    "filter_map",
    "find",
    "find_each",
    "flat_map",
    "group_by",
    "index_by",
    "inject",
    "map",
    "map!",
    "reduce",
    "reject",
    "select",
    "sort_by",
    "sum",
    "times",
    "to_h",
];
const BATCHES: [&str; 7] =
    ["each_batch", "each_page", "each_slice", "find_in_batches", "in_batches", "in_groups_of", "paged_each"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loop {
    /// One round for each item.
    OverItems,
    /// One round for many items, which is what an N+1 is fixed with.
    OverBatches,
}

/// The innermost loop that shows in the stack. `while` and recursion do not.
pub fn around(blame: &Blame, stack: StackId) -> Option<Loop> {
    let merged = blame.merged;
    let method = |stack: StackId| {
        let name = merged.name(merged.tables.stacks[stack.index()].location);
        if name.starts_with("block ") { "" } else { parts(name).1 }
    };
    let frames: Vec<_> = merged.callers(stack).collect();
    let mut runs = frames.split(|frame| blame.lines.own[frame.index()] != 0);
    if runs.next()?.iter().any(|&frame| BATCHES.contains(&method(frame))) {
        return Some(Loop::OverBatches);
    }
    // Iterators are built on each other, so the outermost of a run is the one that the application chose.
    runs.find_map(|run| {
        run.iter().rev().find_map(|&frame| match method(frame) {
            name if BATCHES.contains(&name) => Some(Loop::OverBatches),
            name => (name.starts_with("each") || ITERATORS.contains(&name)).then_some(Loop::OverItems),
        })
    })
}
