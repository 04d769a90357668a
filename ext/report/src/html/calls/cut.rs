//! Makes a call tree smaller.
//!
//! The smallest branches go first. Their cost stays, under a frame that says so, with their leaf and their nearest line
//! of the application if those matter in sum, so that inverting and hiding gems stay true.

use super::frames::{CUT, Frames};
use super::tree::{Tree, Values, add};
use crate::text::share;

/// Shares of all cost, summed over the sample types.
pub struct Weights {
    /// With all that they call.
    nodes: Vec<f64>,
    /// As a leaf, or as the nearest frame of the application.
    frames: Vec<f64>,
    pub contexts: Vec<f64>,
    /// By node: its nearest frame of the application.
    app_frames: Vec<u32>,
}

impl Weights {
    /// The first `costs` values of each cell count.
    pub fn of(tree: &Tree, costs: usize, frames: &Frames, contexts: usize) -> Self {
        let mut totals = Values::new();
        tree.cells.iter().for_each(|(_, values)| add(&mut totals, values));
        let nodes = &tree.nodes;
        let mut app_frames = vec![0; nodes.len()];
        for (at, &(parent, frame)) in nodes.iter().enumerate().skip(1) {
            app_frames[at] = if frames.is_app(frame) { frame } else { app_frames[parent as usize] };
        }
        let [by_node, frames, contexts] = [nodes.len(), frames.count(), contexts].map(|length| vec![0.0; length]);
        let mut weights = Self { nodes: by_node, frames, contexts, app_frames };
        for &((node, context), ref values) in &tree.cells {
            let weight: f64 = values.iter().zip(&totals).take(costs).map(|(value, total)| share(*value, *total)).sum();
            weights.nodes[node as usize] += weight;
            weights.frames[nodes[node as usize].1 as usize] += weight;
            weights.frames[weights.app_frames[node as usize] as usize] += weight;
            weights.contexts[context as usize] += weight;
        }
        for (at, &(parent, _)) in nodes.iter().enumerate().skip(1).rev() {
            weights.nodes[parent as usize] += weights.nodes[at];
        }
        weights
    }

    pub fn count_above(&self, least: f64) -> usize {
        self.nodes.iter().filter(|&&weight| weight > least).count()
    }

    /// Keeps the nodes that weigh more than `least`, and gives each context its new number.
    pub fn cut(&self, whole: &Tree, least: f64, contexts: &[u32]) -> Tree {
        let (nodes, mut tree) = (&whole.nodes, Tree::new());
        // For each old node: its nearest new one, and the old node that this stands for.
        let mut kept = vec![(0, 0_u32); nodes.len()];
        for (at, &(parent, frame)) in nodes.iter().enumerate().skip(1) {
            let above = kept[parent as usize];
            kept[at] = if self.nodes[at] > least { (tree.node(above.0, frame), at as u32) } else { above };
        }
        for &((node, context), ref values) in &whole.cells {
            let (at, (mut new, old)) = (node as usize, kept[node as usize]);
            if old != node {
                let (leaf, app) = (nodes[at].1, self.app_frames[at]);
                let matters = |frame: &u32| self.frames[*frame as usize] > least * 4.0;
                let app = Some(app).filter(|&app| app != self.app_frames[old as usize] && app != leaf).filter(matters);
                let path = [Some(CUT), app, Some(leaf).filter(matters)].into_iter().flatten();
                new = path.fold(new, |parent, frame| tree.node(parent, frame));
            }
            tree.add(new, contexts[context as usize], values);
        }
        tree.settle();
        tree
    }
}
