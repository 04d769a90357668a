//! Charges costs to the application's lines, and says what each line spends them on.

use foldhash::HashMap;
use profile::StackId;
use profile::names::labels;
use serde::Serialize;

use crate::grouping::{Group, Grouping};
use crate::merge::{Merged, Row};
use crate::tally::Tally;
use crate::text::short;

#[derive(Clone, Serialize)]
pub struct Line {
    #[serde(skip)]
    pub group: usize,
    pub place: String,
    #[serde(skip)]
    pub file: Option<String>,
    #[serde(skip)]
    pub number: Option<i32>,
    /// Most of its samples had no line, so that of their method or block stands in.
    #[serde(skip)]
    pub is_vague: bool,
    pub method: String,
    pub in_gem: bool,
    pub value: f64,
    /// The method outside the application in which it spends most, if that is much of it.
    pub callee: Option<String>,
    /// Likewise, the endpoint.
    pub endpoint: Option<String>,
}

pub struct Blame<'a> {
    pub merged: &'a Merged,
    pub lines: Grouping,
    /// By stack: the first frame after its last one in the application.
    exits: Vec<StackId>,
}

impl<'a> Blame<'a> {
    pub fn new(merged: &'a Merged, lines: Grouping) -> Self {
        let mut exits = vec![StackId::EMPTY; merged.tables.stacks.len()];
        for (at, node) in merged.tables.stacks.iter().enumerate().skip(1).filter(|(at, _)| lines.own[*at] == 0) {
            let parent = node.parent.index();
            exits[at] = if lines.own[parent] == 0 { exits[parent] } else { StackId(at as u32) };
        }
        Self { merged, lines, exits }
    }

    /// The rows that have the sample type, with their values. None if the profiles lack it.
    pub fn costs(&self, (name, _): (&str, &str)) -> impl Iterator<Item = (&'a Row, f64)> + use<'a> {
        let merged = self.merged;
        let column = merged.tables.type_index(name).into_iter();
        column.flat_map(move |column| merged.values(column)).map(|(row, value)| (row, value as f64))
    }

    pub fn label(&self, row: &Row, key: &str) -> Option<&'a str> {
        self.merged.tables.text_label(row.labels, key)
    }

    pub fn is_gc(&self, row: &Row) -> bool {
        self.label(row, labels::EVENT) == Some(labels::EVENT_GC)
    }

    fn leaf_name(&self, stack: StackId) -> &'a str {
        self.merged.name(self.merged.tables.stacks[stack.index()].location)
    }

    /// The application's line in a stack, or else its last method.
    pub fn describe(&self, stack: StackId) -> String {
        match self.lines.charged(stack) {
            0 => short(self.leaf_name(stack)),
            group => short(&self.lines.groups[group].place()),
        }
    }

    /// The costliest lines of the application in these rows.
    pub fn top(&self, costs: impl Iterator<Item = (&'a Row, f64)>, limit: usize) -> Vec<Line> {
        let mut by_line = HashMap::<_, Vec<_>>::default();
        for (row, value) in costs {
            by_line.entry(self.lines.charged(row.stack)).or_default().push((row, value));
        }
        by_line.remove(&0);
        let sums = by_line.iter().map(|(&group, rows)| (group, rows.iter().map(|(_, value)| value).sum()));
        let ranked = sums.collect::<Tally<_>>().ranked().into_iter().take(limit);
        ranked.map(|(group, _)| self.line(group, &self.lines.groups[group], &by_line[&group])).collect()
    }

    /// Describes the line that these rows are charged to. Its group is 0 if it is not the application's.
    pub fn line(&self, group: usize, code: &Group, rows: &[(&'a Row, f64)]) -> Line {
        let value = rows.iter().map(|(_, value)| value).sum();
        let mostly = |key: &dyn Fn(&Row) -> Option<&'a str>| {
            let tally: Tally<_> = rows.iter().map(|(row, value)| (key(row), *value)).collect();
            tally.largest().filter(|(_, part)| *part >= 0.4 * value)?.0.filter(|name| !name.is_empty()).map(short)
        };
        let has_no_line = |row: &Row| {
            let own = self.merged.callers(row.stack).find(|frame| self.lines.own[frame.index()] != 0);
            own.is_some_and(|frame| self.merged.line(self.merged.tables.stacks[frame.index()].location) == 0)
        };
        Line {
            group,
            place: short(&code.place()),
            file: code.file.as_deref().map(short),
            number: code.line,
            is_vague: code.line.is_some()
                && rows.iter().filter(|(row, _)| has_no_line(row)).map(|(_, part)| part).sum::<f64>() > 0.5 * value,
            method: short(&code.name),
            in_gem: group == 0,
            value,
            callee: mostly(&|row| Some(self.leaf_name(self.exits[row.stack.index()]))),
            endpoint: mostly(&|row| self.merged.endpoint(row)),
        }
    }
}
