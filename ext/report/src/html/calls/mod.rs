//! The call tree, from which the page works out its flame graphs, callers, lines and tables of labels.
//!
//! Frames are grouped here, by the code that groups them for `top`, so the page only has to add up.

mod contexts;
mod cut;
mod frames;
mod tree;

use foldhash::HashMap;
use profile::{LabelSetId, StackId};
use serde_json::json;

use self::contexts::Contexts;
use self::cut::Weights;
use self::frames::Frames;
use self::tree::{Tree, Values};
use super::activity::Activity;
use super::packed::Packed;
use crate::merge::Merged;
use crate::text::json_in_page;

/// A browser answers a click on this many in under 100 ms.
const MAX_NODES: usize = 3_000_000;
const MAX_CELLS: usize = 750_000;

/// Samples with one stack and one set of labels.
pub struct Cell {
    pub stack: StackId,
    pub labels: LabelSetId,
    /// Its place among the slowest. Such a cell repeats a part of another's cost.
    pub request: Option<usize>,
    pub values: Values,
}

/// As they go into the page.
pub struct PackedCalls {
    /// The methods, files and labels. They stay plain JSON, so that `grep` shows what a report would give away.
    pub names: String,
    pub layout: String,
    pub text: String,
}

pub struct Calls {
    /// How many of the leading values of a cell are costs. The rest are only carried along.
    costs: usize,
    frames: Frames,
    contexts: Contexts,
    tree: Tree,
}

impl Calls {
    /// Without details, there are no lines and no labels but the endpoint.
    pub fn new(costs: usize, endpoint_label: &str, has_details: bool) -> Self {
        let contexts = Contexts::new(endpoint_label, has_details);
        Self { costs, frames: Frames::new(has_details), contexts, tree: Tree::new() }
    }

    pub fn add(&mut self, merged: &Merged, cells: impl Iterator<Item = Cell>) {
        let mut nodes = vec![0; merged.tables.stacks.len()];
        for (at, frame) in self.frames.of_stacks(merged).into_iter().enumerate().skip(1) {
            nodes[at] = self.tree.node(nodes[merged.tables.stacks[at].parent.index()], frame);
        }
        nodes[0] = self.tree.node(0, frames::NO_STACK);
        let mut contexts = HashMap::default();
        let costs = self.costs;
        for cell in cells.filter(|cell| cell.values.iter().take(costs).any(|&value| value > 0.0)) {
            let context = *contexts
                .entry((cell.labels, cell.request))
                .or_insert_with(|| self.contexts.number(merged, cell.labels, cell.request));
            self.tree.add(nodes[cell.stack.index()], context, &cell.values);
        }
    }

    /// Adds itself to the other data, with as little cut away as `fits` in the page.
    pub fn pack(mut self, others: &Packed, fits: impl Fn(usize) -> bool) -> PackedCalls {
        self.tree.settle();
        let weights = Weights::of(&self.tree, self.costs, &self.frames, self.contexts.count());
        let (mut least, mut tried) = (0.0, usize::MAX);
        loop {
            let (kept, is_last) = (weights.count_above(least), least > 2.0 * self.costs as f64);
            if kept <= MAX_NODES && (kept != tried || least > contexts::DRASTIC) {
                tried = kept;
                let mut packed = others.clone();
                let (labels, contexts) = self.contexts.pack(&weights.contexts, least, &mut packed);
                let tree = weights.cut(&self.tree, least, &contexts);
                if is_last || (tree.nodes.len() <= MAX_NODES && tree.cells.len() <= MAX_CELLS) {
                    let (methods, files) = self.frames.pack(&tree.pack(&mut packed), &mut packed);
                    let (activities, is_cut) = (Activity::ALL, least > 0.0);
                    let calls = json!({
                        "methods": methods, "files": files, "labels": labels, "activities": activities, "is_cut": is_cut
                    });
                    let (names, text) = (json_in_page(&calls), packed.to_text());
                    if is_last || fits(names.len() + text.len()) {
                        return PackedCalls { names, layout: json_in_page(&packed.layout), text };
                    }
                }
            }
            least = (least * 2.0).max(1e-7);
        }
    }
}
