//! The call tree of the flame graph, cut down to a size that a browser takes in at once.
//!
//! Where it must be cut, the smallest branches go first. Their cost stays, under a frame that says so, with their
//! leaf and their nearest line of the application if those matter in sum, so that inverting and hiding gems stay true.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use smallvec::SmallVec;

use crate::grouping::{By, group, is_app_code};
use crate::merge::{Merged, Row};
use crate::source::Owner;
use crate::text::short;

const MAX_BYTES: usize = 5_500_000;
const MAX_NODES: usize = 150_000;
const MAX_ENDPOINTS: usize = 200;
/// The frame that stands for what was cut. Frame 0 is the root's.
const CUT: u32 = 1;
/// From here on, the number of an endpoint stands for one of the slowest requests, whose cost is also its endpoint's.
const FIRST_REQUEST: u32 = 1 << 30;

pub type Values = SmallVec<[f64; 5]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
enum Class {
    App,
    Gem,
    Runtime,
}

/// Name, place, class and gem.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Frame(String, String, Class, String);

/// Gives each distinct value a number.
pub struct Numbered<T> {
    pub values: Vec<T>,
    index: HashMap<T, u32>,
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    /// `first` gets 0.
    pub fn new(first: T) -> Self {
        Self { values: vec![first.clone()], index: [(first, 0)].into_iter().collect() }
    }

    pub fn number(&mut self, value: T) -> u32 {
        *self.index.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}

/// Each node is its parent and its frame.
type Tree = Numbered<(u32, u32)>;

pub struct FlameBuilder {
    /// How many of the leading columns are costs. The rest are only carried along.
    costs: usize,
    with_lines: bool,
    frames: Numbered<Frame>,
    tree: Tree,
    endpoints: Numbered<String>,
    /// By node and endpoint.
    cells: HashMap<(u32, u32), Values>,
}

#[derive(Serialize)]
struct Flame<'a> {
    frames: Vec<&'a Frame>,
    /// Parent and frame of each node in turn.
    nodes: Vec<u32>,
    endpoints: &'a [String],
    /// For each column, the node, endpoint and value of each cell in turn.
    columns: Vec<Vec<serde_json::Number>>,
    /// The same for the slowest requests, each with its place in that list.
    request_columns: Vec<Vec<serde_json::Number>>,
    is_cut: bool,
}

fn add(sum: &mut Values, values: &Values) {
    sum.resize(values.len(), 0.0);
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.max(0.0));
}

impl FlameBuilder {
    pub fn new(costs: usize, with_lines: bool) -> Self {
        let placeholder = |name: &str| Frame(name.into(), String::new(), Class::Runtime, String::new());
        let mut frames = Numbered::new(placeholder("All"));
        frames.number(placeholder("(smaller calls)"));
        let (tree, endpoints) = (Numbered::new((0, 0)), Numbered::new(String::new()));
        Self { costs, with_lines, frames, tree, endpoints, cells: HashMap::default() }
    }

    /// Returns the node of each stack.
    pub fn add(&mut self, merged: &Merged, values: impl Fn(&Row) -> Option<Values>) -> Vec<u32> {
        let mut frames = HashMap::default();
        let mut nodes = vec![0; merged.tables.stacks.len()];
        for (at, node) in merged.tables.stacks.iter().enumerate().skip(1) {
            let is_app = is_app_code(merged, profile::StackId(at as u32));
            let frame = *frames.entry((node.location, is_app)).or_insert_with(|| {
                let group =
                    group(merged, node.location, if is_app && self.with_lines { &By::Line } else { &By::Method });
                let (class, gem) = match &merged.source(node.location).owner {
                    Owner::App if is_app => (Class::App, ""),
                    Owner::App => (Class::Gem, ""),
                    Owner::Library(gem) => (Class::Gem, gem.as_str()),
                    Owner::Nobody => (Class::Runtime, ""),
                };
                self.frames.number(Frame(short(&group.name), short(&group.place()), class, short(gem)))
            });
            nodes[at] = self.tree.number((nodes[node.parent.index()], frame));
        }
        for row in &merged.rows {
            let Some(values) = values(row) else { continue };
            let endpoint = self.endpoints.number(merged.endpoint(row).map(short).unwrap_or_default());
            add(self.cells.entry((nodes[row.stack.index()], endpoint)).or_default(), &values);
        }
        nodes
    }

    pub fn add_to_request(&mut self, request: usize, node: u32, values: &Values) {
        add(self.cells.entry((node, FIRST_REQUEST + request as u32)).or_default(), values);
    }

    /// As JSON.
    pub fn finish(self) -> String {
        let mut totals = Values::new();
        self.cells.values().for_each(|values| add(&mut totals, values));
        let weigh = |values: &Values| {
            let shares = values.iter().zip(&totals).take(self.costs);
            shares.map(|(value, total)| crate::text::share(*value, *total)).sum::<f64>()
        };

        let nodes = &self.tree.values;
        let mut app_frames = vec![0; nodes.len()];
        for (at, &(parent, frame)) in nodes.iter().enumerate().skip(1) {
            let is_app = self.frames.values[frame as usize].2 == Class::App;
            app_frames[at] = if is_app { frame } else { app_frames[parent as usize] };
        }
        let mut weights = Weights { nodes: vec![0.0; nodes.len()], frames: vec![0.0; self.frames.values.len()] };
        let mut by_endpoint = vec![0.0; self.endpoints.values.len()];
        for (&(node, endpoint), values) in &self.cells {
            let (node, weight) = (node as usize, weigh(values));
            weights.nodes[node] += weight;
            weights.frames[nodes[node].1 as usize] += weight;
            weights.frames[app_frames[node] as usize] += weight;
            by_endpoint.get_mut(endpoint as usize).into_iter().for_each(|sum| *sum += weight);
        }
        for (at, &(parent, _)) in nodes.iter().enumerate().skip(1).rev() {
            weights.nodes[parent as usize] += weights.nodes[at];
        }
        let endpoints = self.largest_endpoints(&by_endpoint);

        let mut least = 0.0;
        loop {
            if weights.nodes.iter().filter(|&&weight| weight > least).count() <= MAX_NODES {
                let json = self.cut(least, &weights, &app_frames, &endpoints);
                if json.len() + 5 * json.matches('<').count() <= MAX_BYTES || least > self.costs as f64 {
                    return json;
                }
            }
            least = (least * 2.0).max(1e-6);
        }
    }

    /// The names to keep, largest first after the empty one, and the new number of each old one.
    fn largest_endpoints(&self, weights: &[f64]) -> (Vec<String>, Vec<u32>) {
        let mut order: Vec<_> = (1..weights.len()).collect();
        order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        let (mut names, mut numbers) = (Numbered::new(String::new()), vec![0; weights.len()]);
        for (rank, old) in order.into_iter().enumerate() {
            let name = if rank < MAX_ENDPOINTS { &self.endpoints.values[old] } else { "(all the smaller ones)" };
            numbers[old] = names.number(name.into());
        }
        (names.values, numbers)
    }

    /// Keeps the nodes that weigh more than `least`.
    fn cut(&self, least: f64, weights: &Weights, app_frames: &[u32], endpoints: &(Vec<String>, Vec<u32>)) -> String {
        let nodes = &self.tree.values;
        let (mut tree, mut frames) = (Tree::new((0, 0)), Numbered::new(0));
        // For each old node: its nearest new one, and the old node that this stands for.
        let mut kept = vec![(0, 0); nodes.len()];
        for (at, &(parent, frame)) in nodes.iter().enumerate().skip(1) {
            let above = kept[parent as usize];
            kept[at] =
                if weights.nodes[at] > least { (tree.number((above.0, frames.number(frame))), at) } else { above };
        }

        let mut cells = BTreeMap::<_, Values>::new();
        let mut sorted: Vec<_> = self.cells.iter().filter(|(key, _)| weights.nodes[key.0 as usize] > 0.0).collect();
        sorted.sort_unstable_by_key(|(key, _)| **key);
        for (&(node, endpoint), values) in sorted {
            let (at, (mut new, old)) = (node as usize, kept[node as usize]);
            if old != at {
                let (leaf, app) = (nodes[at].1, app_frames[at]);
                let matters = |frame: &u32| weights.frames[*frame as usize] > least * 4.0;
                let app = Some(app).filter(|&app| app != app_frames[old] && app != leaf).filter(matters);
                let path = [Some(CUT), app, Some(leaf).filter(matters)].into_iter().flatten();
                new = path.fold(new, |parent, frame| tree.number((parent, frames.number(frame))));
            }
            add(cells.entry((new, *endpoints.1.get(endpoint as usize).unwrap_or(&endpoint))).or_default(), values);
        }

        let width = cells.values().next().map_or(0, Values::len);
        let column = |column: usize, first: u32| {
            let cells = cells
                .iter()
                .filter(|((_, endpoint), values)| values[column] > 0.0 && endpoint & FIRST_REQUEST == first);
            cells
                .flat_map(|(&(node, endpoint), values)| {
                    [node.into(), (endpoint - first).into(), number(values[column])]
                })
                .collect()
        };
        let flame = Flame {
            frames: frames.values.iter().map(|&frame| &self.frames.values[frame as usize]).collect(),
            nodes: tree.values.iter().flat_map(|&(parent, frame)| [parent, frame]).collect(),
            endpoints: &endpoints.0,
            columns: (0..width).map(|at| column(at, 0)).collect(),
            request_columns: (0..width).map(|at| column(at, FIRST_REQUEST)).collect(),
            is_cut: least > 0.0,
        };
        serde_json::to_string(&flame).expect("a flame graph has no maps")
    }
}

/// Shares of all cost, summed over the columns.
struct Weights {
    /// With all that they call.
    nodes: Vec<f64>,
    /// As a leaf, or as the nearest frame of the application.
    frames: Vec<f64>,
}

/// In as few digits as will do.
fn number(value: f64) -> serde_json::Number {
    let whole = value.fract() == 0.0 || value > 1e4;
    serde_json::Number::from_f64(value).filter(|_| !whole).unwrap_or_else(|| (value.round() as u64).into())
}
