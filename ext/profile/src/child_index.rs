//! Finds the children of the nodes of a tree of stacks.

use std::hash::Hash;

use foldhash::HashMap;

use crate::StackId;

/// Most nodes have one child, made right after them. It is kept beside its parent, so that a walk down a long stack
/// reads memory in order and seldom hashes.
#[derive(Default)]
pub struct ChildIndex<K> {
    first: Vec<(K, StackId)>,
    others: HashMap<(StackId, K), StackId>,
}

impl<K: Copy + Default + Eq + Hash> ChildIndex<K> {
    #[inline]
    pub fn get(&self, parent: StackId, key: K) -> Option<StackId> {
        match *self.first.get(parent.index())? {
            (_, StackId::EMPTY) => None,
            (first, child) if first == key => Some(child),
            _ => self.others.get(&(parent, key)).copied(),
        }
    }

    /// The parent must not have a child with this key.
    #[inline]
    pub fn insert(&mut self, parent: StackId, key: K, child: StackId) -> StackId {
        if parent.index() >= self.first.len() {
            self.first.resize(parent.index() + 1, Default::default());
        }
        match &mut self.first[parent.index()] {
            free @ (_, StackId::EMPTY) => *free = (key, child),
            _ => drop(self.others.insert((parent, key), child)),
        }
        child
    }
}
