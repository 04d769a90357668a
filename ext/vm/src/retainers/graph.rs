//! A breadth-first search of the heap, which gives each object that is alive a shortest path from a root.
//!
//! Stacks and the caches of code refer to much that has a name elsewhere. So the search first takes all that the
//! program's names reach without them, and only then goes through those, and through the collector's own roots.

use foldhash::HashMap;

use super::reflection::Heap;
use super::roots::{self, Root};
use crate::Value;

const PAGE_SHIFT: u32 = 16;
const NO_PARENT: u32 = u32::MAX;

/// One bit for each word of each page that has an object in the set.
#[derive(Default)]
struct ObjectSet(HashMap<Value, Box<[u64; 1 << (PAGE_SHIFT - 9)]>>);

impl ObjectSet {
    fn place(object: Value) -> (Value, usize, u64) {
        let word = (object as usize & ((1 << PAGE_SHIFT) - 1)) / 8;
        (object >> PAGE_SHIFT, word / 64, 1 << (word % 64))
    }

    fn has(&self, object: Value) -> bool {
        let (page, index, bit) = Self::place(object);
        self.0.get(&page).is_some_and(|bits| bits[index] & bit != 0)
    }

    /// False if it was there already.
    fn insert(&mut self, object: Value) -> bool {
        let (page, index, bit) = Self::place(object);
        let bits = &mut self.0.entry(page).or_insert_with(|| Box::new([0; 1 << (PAGE_SHIFT - 9)]))[index];
        std::mem::replace(bits, *bits | bit) & bit == 0
    }
}

/// A node is a place in the order in which objects were reached.
#[derive(Default)]
pub struct Graph {
    objects: Vec<Value>,
    parents: Vec<u32>,
    roots: HashMap<u32, Root>,
    reached: ObjectSet,
}

impl Graph {
    pub fn search(heap: &Heap) -> Self {
        let mut graph = Self::default();
        roots::of_program(heap, &mut |object, root| graph.add_root(object, root));
        let is_indirect =
            |object| heap.is_code(object) || heap.is_thread(object) || heap.is_fiber(object) || heap.is_binding(object);
        let mut put_off = Vec::new();
        let done = graph.spread(heap, 0, |node, object| is_indirect(object).then(|| put_off.push(node)).is_none());
        // Closures that methods are made of come before stacks, which may have them in hand at the moment.
        put_off.sort_by_key(|&node| !heap.is_code(graph.object(node)));
        put_off.into_iter().for_each(|node| graph.add_references(heap, node));
        let done = graph.spread(heap, done, |_, _| true);
        heap.each_root(&mut |kind, object| graph.add_root(object, roots::of_collector(kind)));
        graph.spread(heap, done, |_, _| true);
        graph
    }

    /// Goes through the nodes from `next` on, and those that this adds. Returns how many there are then.
    fn spread(&mut self, heap: &Heap, mut next: u32, mut enters: impl FnMut(u32, Value) -> bool) -> u32 {
        while let Some(&object) = self.objects.get(next as usize) {
            if enters(next, object) {
                self.add_references(heap, next);
            }
            next += 1;
        }
        next
    }

    fn add_references(&mut self, heap: &Heap, node: u32) {
        heap.each_reference(self.object(node), &mut |object| _ = self.add(object, node));
    }

    fn add(&mut self, object: Value, parent: u32) -> bool {
        let is_new = !rb_sys::SPECIAL_CONST_P(object) && self.reached.insert(object);
        if is_new {
            self.objects.push(object);
            self.parents.push(parent);
        }
        is_new
    }

    fn add_root(&mut self, object: Value, root: Root) {
        if self.add(object, NO_PARENT) {
            self.roots.insert(self.objects.len() as u32 - 1, root);
        }
    }

    pub fn has(&self, object: Value) -> bool {
        self.reached.has(object)
    }

    /// In the order of their nodes.
    pub fn objects(&self) -> impl Iterator<Item = Value> {
        self.objects.iter().copied()
    }

    pub fn object(&self, node: u32) -> Value {
        self.objects[node as usize]
    }

    /// The node through which it was reached, or else what kind of root it is.
    pub fn origin(&self, node: u32) -> Result<u32, &Root> {
        Some(self.parents[node as usize]).filter(|&parent| parent != NO_PARENT).ok_or_else(|| &self.roots[&node])
    }
}
