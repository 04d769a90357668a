//! Frees the entries that nothing uses. The others keep their IDs.
//!
//! The application's threads wait for the dictionary while they hold the GVL, so only the first and the last step need
//! it. Between them it goes on interning, and keeps whatever it gives out.

use super::id_set::IdSet;
use super::table::Sweep;
use super::{Dictionary, LabelNode, Snapshot};
use crate::names::placeholders;
use crate::{Function, LabelSetId, Location, StackId, StackNode, StringId};

/// The entries that a reclaim keeps, of those that there were when it began.
pub struct Marks {
    entries: Snapshot,
    /// The stacks whose callers and names are yet to be marked.
    leaves: Vec<StackId>,
    strings: IdSet,
    functions: Sweep<Function>,
    locations: Sweep<Location>,
    stacks: Sweep<StackNode>,
    labels: Sweep<LabelNode>,
}

impl Dictionary {
    /// An ID from before this must be marked if it is to be used again, so caches have to forget theirs.
    pub fn begin_reclaim(&mut self) -> Marks {
        self.is_reclaiming = true;
        Marks {
            entries: self.snapshot(),
            leaves: (1..=placeholders::ALL.len() as u32).map(StackId).collect(),
            strings: self.strings.begin_sweep(),
            functions: self.functions.begin_sweep(),
            locations: self.locations.begin_sweep(),
            stacks: self.stacks.begin_sweep(),
            labels: self.labels.begin_sweep(),
        }
    }

    /// It follows [`Marks::prepare`], and does nothing in another dictionary or once another reclaim has finished.
    pub fn finish_reclaim(&mut self, marks: &mut Marks) {
        if std::mem::take(&mut self.is_reclaiming) {
            self.strings.finish_sweep(&marks.strings, marks.entries.strings.ids());
            self.functions.finish_sweep(&mut marks.functions);
            self.locations.finish_sweep(&mut marks.locations);
            self.stacks.finish_sweep(&mut marks.stacks);
            self.labels.finish_sweep(&mut marks.labels);
            self.kept_by_last_reclaim = self.weight();
            self.make_room();
        }
    }

    /// All the steps at once.
    pub fn reclaim(&mut self, mark: impl FnOnce(&mut Marks)) {
        let mut marks = self.begin_reclaim();
        mark(&mut marks);
        marks.prepare();
        self.finish_reclaim(&mut marks);
        drop(marks);
        self.make_room();
    }
}

impl Marks {
    pub fn string(&mut self, id: StringId) {
        self.strings.insert(id.0);
    }

    pub fn stack(&mut self, id: StackId) {
        self.leaves.push(id);
    }

    pub fn labels(&mut self, mut id: LabelSetId) {
        while id != LabelSetId::EMPTY && self.labels.used.insert(id.0) {
            let node = self.entries.labels[id.index()];
            self.string(node.key);
            self.string(node.value);
            id = node.parent;
        }
    }

    /// The long step, once all is marked.
    pub fn prepare(&mut self) {
        std::mem::take(&mut self.leaves).into_iter().for_each(|leaf| self.trace(leaf));
        self.functions.prepare(&self.entries.functions);
        self.locations.prepare(&self.entries.locations);
        self.stacks.prepare(&self.entries.stacks);
        self.labels.prepare(&self.entries.labels);
    }

    fn trace(&mut self, mut id: StackId) {
        while id != StackId::EMPTY && self.stacks.used.insert(id.0) {
            let node = self.entries.stacks[id.index()];
            if self.locations.used.insert(node.location.0) {
                let function = self.entries.locations[node.location.index()].function;
                self.functions.used.insert(function.0);
                let function = self.entries.functions[function.index()];
                self.string(function.name);
                self.string(function.file);
            }
            id = node.parent;
        }
    }
}
