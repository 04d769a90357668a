//! A call tree with its values, and the form in which the page holds it.

use profile::{ChildIndex, StackId};
use smallvec::SmallVec;

use crate::html::numbered::Numbered;
use crate::html::packed::Packed;

pub type Values = SmallVec<[f64; 5]>;

pub fn add(sum: &mut Values, values: &Values) {
    sum.resize(values.len(), 0.0);
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.max(0.0));
}

pub struct Tree {
    /// Each is its parent and its frame, and comes after that parent.
    pub nodes: Vec<(u32, u32)>,
    children: ChildIndex<u32>,
    /// By node and context. Once it is settled, they are in that order and none repeats.
    pub cells: Vec<((u32, u32), Values)>,
}

impl Tree {
    pub fn new() -> Self {
        Self { nodes: vec![(0, 0)], children: ChildIndex::default(), cells: Vec::new() }
    }

    #[inline]
    pub fn node(&mut self, parent: u32, frame: u32) -> u32 {
        let child = self.children.get(StackId(parent), frame).unwrap_or_else(|| {
            self.nodes.push((parent, frame));
            self.children.insert(StackId(parent), frame, StackId(self.nodes.len() as u32 - 1))
        });
        child.0
    }

    pub fn add(&mut self, node: u32, context: u32, values: &Values) {
        self.cells.push(((node, context), values.iter().map(|value| value.max(0.0)).collect()));
    }

    pub fn settle(&mut self) {
        self.cells.sort_by_key(|(place, _)| *place);
        self.cells.dedup_by(|(place, values), (first, sum)| (place == first).then(|| add(sum, values)).is_some());
    }

    /// Each node with its depth, depth first.
    fn walk(&self) -> Vec<(u32, u32)> {
        let nodes = &self.nodes;
        let (mut first_child, mut next_sibling) = (vec![0; nodes.len()], vec![0; nodes.len()]);
        for (at, &(parent, _)) in nodes.iter().enumerate().skip(1).rev() {
            next_sibling[at] = std::mem::replace(&mut first_child[parent as usize], at as u32);
        }
        let (mut order, mut pending) = (Vec::with_capacity(nodes.len()), vec![(0, 0)]);
        while let Some((node, depth)) = pending.pop() {
            order.push((node, depth));
            let next = [(next_sibling[node as usize], depth), (first_child[node as usize], depth + 1)];
            pending.extend(next.into_iter().filter(|&(node, _)| node != 0));
        }
        order
    }

    /// A node's rise is how many steps its parent is above the node before it. Returns the frames that are used, in the
    /// order of their new numbers.
    pub fn pack(&self, packed: &mut Packed) -> Vec<u32> {
        let order = self.walk();
        let mut frames = Numbered::new(0);
        let own: Vec<_> = order.iter().map(|&(node, _)| frames.number(self.nodes[node as usize].1)).collect();
        packed.numbers("node_frame", own.into_iter());
        packed.numbers("node_rise", [0].into_iter().chain(order.windows(2).map(|pair| pair[0].1 + 1 - pair[1].1)));

        let (mut places, mut counts) = (vec![0_u32; order.len()], vec![0_u32; order.len()]);
        order.iter().zip(0..).for_each(|(&(node, _), place)| places[node as usize] = place);
        let mut cells: Vec<_> = self.cells.iter().collect();
        cells.sort_by_cached_key(|((node, _), _)| places[*node as usize]);
        cells.iter().for_each(|((node, _), _)| counts[places[*node as usize] as usize] += 1);
        packed.numbers("node_cells", counts.into_iter());
        packed.numbers("cell_context", cells.iter().map(|((_, context), _)| *context));
        for column in 0..cells.first().map_or(0, |(_, values)| values.len()) {
            packed.numbers(&format!("cell_value_{column}"), cells.iter().map(|(_, values)| values[column]));
        }
        frames.values
    }
}
