//! Sums the cost of stacks by line, and by the method that a reader would find each frame in.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use foldhash::HashMap;
use profile::origin::Gap;
use profile::{LocationId, StackId};
use serde::Serialize;

use super::reading::has_source_name;
use crate::grouping::{By, Group, Grouping, group};
use crate::merge::Merged;
use crate::source::Owner;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Cost {
    #[serde(rename = "self")]
    pub own: i64,
    /// Absent where a file has no stacks, and no total for such a line or method.
    pub total: Option<i64>,
}

impl Cost {
    pub const NONE: Self = Self { own: 0, total: Some(0) };
}

/// A method with its blocks and its `rescue` clauses.
pub struct Method<'a> {
    pub name: &'a str,
    pub path: &'a str,
    /// With that of the C methods that it calls.
    pub cost: Cost,
    /// The part of that for which no line is known.
    pub without_line: Option<Cost>,
    /// The lines that have a cost, by the name and the first line of the method itself or of its block.
    pub parts: BTreeMap<(&'a str, i32), BTreeSet<i32>>,
}

pub struct Costs<'a> {
    /// The costliest first.
    pub methods: Vec<Method<'a>>,
    /// By path and number.
    pub lines: HashMap<(&'a str, i32), Cost>,
    /// The names of the frames that have a cost and no source, such as C methods.
    pub sourceless: BTreeSet<&'a str>,
}

/// `Order#total` from `rescue in block (2 levels) in Order#total`.
fn enclosing_name(mut name: &str) -> &str {
    while let Some((kind, rest)) = name.split_once(" in ") {
        if !matches!(kind, "block" | "rescue" | "ensure") && !kind.starts_with("block (") {
            break;
        }
        name = rest;
    }
    name
}

/// By stack: the frame in whose source its last frame is. That of a C method is its caller, and a placeholder or a
/// native frame has none.
fn homes(merged: &Merged) -> Vec<Option<LocationId>> {
    let tables = &merged.tables;
    let (mut homes, mut has_source) = (vec![None; tables.stacks.len()], vec![None; tables.locations.len()]);
    for (at, node) in tables.stacks.iter().enumerate().skip(1) {
        let (function, line) = (tables.function_at(node.location), merged.line(node.location));
        let has_source = *has_source[node.location.index()].get_or_insert_with(|| {
            let is_native = line <= 0 && !has_source_name(tables.string(function.file).as_ref());
            group(merged, node.location, &By::Method).file.is_some() && !(is_native && function.start_line <= 0)
        });
        let caller = homes[node.parent.index()].filter(|&caller| tables.function_at(caller).file == function.file);
        // Without its class, the name of a C method does not give it away.
        let is_callers = function.start_line == 0 && caller.is_some_and(|caller| merged.line(caller) == line);
        homes[at] = if has_source && !is_callers { Some(node.location) } else { caller };
    }
    homes
}

struct Adder<'a> {
    merged: &'a Merged,
    by_stack: &'a [i64],
    /// By stack: whether its last frame counts, which with `--app` only the application's do.
    counts: Vec<bool>,
    /// Its groups are replaced for each sum.
    grouping: Grouping,
    /// For files that have totals in place of stacks: what a frame calls, and whether that is of one line.
    callees: Option<Vec<(StackId, i64, bool)>>,
}

impl Adder<'_> {
    /// The cost of each key that `key_of` gives to the last frame of some stack.
    fn sum<K: Hash + Eq>(&mut self, is_of_line: bool, key_of: impl Fn(usize) -> Option<K>) -> HashMap<K, Cost> {
        let tables = &self.merged.tables;
        let (mut ids, mut charged) = (HashMap::default(), vec![0; tables.stacks.len()]);
        for (at, node) in tables.stacks.iter().enumerate().skip(1) {
            let next = ids.len() as u32 + 1;
            let id = self.counts[at].then(|| key_of(at)).flatten().map_or(0, |key| *ids.entry(key).or_insert(next));
            self.grouping.own[at] = id;
            charged[at] = if self.counts[at] { id as usize } else { charged[node.parent.index()] };
        }
        self.grouping.groups = vec![Group::default(); ids.len() + 1];
        let totals = self.grouping.totals(self.merged, self.by_stack.to_vec());
        let mut costs: Vec<_> = totals.into_iter().map(|total| Cost { own: 0, total: Some(total) }).collect();
        for (&id, &value) in charged.iter().zip(self.by_stack) {
            costs[id].own = costs[id].own.saturating_add(value);
        }
        if self.merged.run.lacks(Gap::Stacks) {
            for &(stack, value, _) in self.callees.iter().flatten().filter(|callee| callee.2 == is_of_line) {
                let total = &mut costs[charged[stack.index()]].total;
                *total = total.map(|total| total.saturating_add(value));
            }
            // Such a file does not say how far the totals of a method and of its block overlap.
            let mut names = vec![None; costs.len()];
            for (node, &id) in tables.stacks.iter().zip(&charged) {
                let name = tables.function_at(node.location).name;
                if *names[id].get_or_insert(name) != name || self.callees.is_none() {
                    costs[id].total = None;
                }
            }
        }
        ids.into_iter().map(|(key, id)| (key, costs[id as usize])).collect()
    }
}

impl<'a> Costs<'a> {
    pub fn of_column(merged: &'a Merged, column: usize, app: bool) -> Self {
        let mut by_stack = vec![0_i64; merged.tables.stacks.len()];
        for (row, value) in merged.values(column) {
            by_stack[row.stack.index()] = by_stack[row.stack.index()].saturating_add(value);
        }
        let callees = merged.callee_costs.as_ref().map(|costs| {
            costs.iter().map(|it| (it.stack, it.values.get(column).copied().unwrap_or(0), it.is_of_line)).collect()
        });
        Self::new(merged, &by_stack, callees, app)
    }

    /// Each sample type weighs the same, so the costs can only be compared with each other.
    pub fn of_all_columns(merged: &'a Merged) -> Self {
        let mut by_stack = vec![0_i64; merged.tables.stacks.len()];
        for column in 0..merged.tables.sample_types.len() {
            let all: f64 = merged.values(column).map(|(_, value)| (value as f64).abs()).sum();
            for (row, value) in merged.values(column) {
                by_stack[row.stack.index()] += (1e12 * (value as f64).abs() / all).ceil() as i64;
            }
        }
        let callees = merged.callee_costs.as_ref().map(|costs| costs.iter().map(|it| (it.stack, 1, it.is_of_line)));
        Self::new(merged, &by_stack, callees.map(Iterator::collect), false)
    }

    fn new(merged: &'a Merged, by_stack: &[i64], callees: Option<Vec<(StackId, i64, bool)>>, app: bool) -> Self {
        let (stacks, homes) = (&merged.tables.stacks, homes(merged));
        let mut has_cost: Vec<_> = by_stack.iter().map(|&value| value != 0).collect();
        callees.iter().flatten().for_each(|(stack, value, _)| has_cost[stack.index()] |= *value != 0);
        for (at, node) in stacks.iter().enumerate().skip(1).rev() {
            has_cost[node.parent.index()] |= has_cost[at];
        }
        let grouping = Grouping::new(merged, &By::File, app);
        let counts = grouping.own.iter().map(|&group| group != 0).collect();
        let mut adder = Adder { merged, by_stack, counts, grouping, callees };

        let path = |location| merged.source(location).path.as_str();
        let line = |at: usize| Some(merged.line(stacks[at].location)).filter(|&line| line > 0);
        let method = |at: usize| {
            let home = homes[at].filter(|&home| has_cost[at] && (!app || merged.source(home).owner == Owner::App))?;
            Some((path(home), enclosing_name(merged.name(home))))
        };
        let lines = adder.sum(true, |at| Some((path(stacks[at].location), line(at).filter(|_| has_cost[at])?)));
        let without_line = adder.sum(true, |at| method(at).filter(|_| line(at).is_none()));
        let costs = adder.sum(false, method);

        let (mut methods, mut sourceless) = (HashMap::default(), BTreeSet::new());
        for (at, node) in stacks.iter().enumerate().skip(1).filter(|(at, _)| has_cost[*at]) {
            if homes[at] != Some(node.location) {
                sourceless.insert(merged.name(node.location));
            }
            let Some((key @ (path, name), home)) = method(at).zip(homes[at]) else { continue };
            let Some(&cost) = costs.get(&key) else { continue };
            let method = methods.entry(key).or_insert_with(|| {
                let without_line = without_line.get(&key).copied().filter(|&cost| cost != Cost::NONE);
                Method { name, path, cost, without_line, parts: BTreeMap::new() }
            });
            let part = (merged.name(home), merged.tables.function_at(home).start_line);
            method.parts.entry(part).or_default().extend(line(at));
        }
        let mut methods: Vec<_> = methods.into_values().collect();
        methods.sort_by_key(|Method { name, path, cost, .. }| {
            let size = [cost.total.unwrap_or(cost.own), cost.own].map(i64::unsigned_abs);
            (std::cmp::Reverse(size), *path, *name)
        });
        Self { methods, lines, sourceless }
    }
}
