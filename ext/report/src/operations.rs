//! Reads the operations of a merge: queries, calls to hosts, views, loaded files and the application's own.

use std::ops::AddAssign;

use profile::metadata::Process;
use profile::names::{labels, types};
use profile::{LabelSetId, LabelValue, Profile, StackId};

use crate::merge::{Merged, Row};
use crate::source::{Owner, STDLIB, SYSTEM, Source};
use crate::text::short_to;

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    pub count: f64,
    pub time: f64,
    /// Without the operations inside it.
    pub own: f64,
    /// The part of `own` that went to garbage collection or to other threads.
    pub delay: f64,
    /// A request counts once for each stack from which it made the operation.
    pub requests: f64,
}

impl Sums {
    /// The time that is the operation's own doing.
    pub fn net(&self) -> f64 {
        (self.own - self.delay).max(0.0)
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.time += other.time;
        self.own += other.own;
        self.delay += other.delay;
        self.requests += other.requests;
    }
}

/// The operations of one name, made from one stack.
#[derive(Clone, Copy)]
pub struct Operation<'a> {
    pub row: &'a Row,
    pub kind: &'a str,
    pub name: &'a str,
    pub sums: Sums,
}

/// Where a profile has the sample types of operations.
#[derive(Clone, Copy)]
pub struct Columns([usize; 5]);

impl Columns {
    pub fn of(profile: &Profile) -> Option<Self> {
        let [count, time, own, delay, requests] = types::OPERATIONS.map(|(name, _)| profile.type_index(name));
        Some(Self([count?, time?, own?, delay?, requests?]))
    }

    /// `None` for a sample of anything else.
    pub fn read(self, value: impl Fn(usize) -> i64) -> Option<Sums> {
        let [count, time, own, delay, requests] = self.0.map(|column| value(column).max(0) as f64);
        (count + own + time > 0.0).then_some(Sums { count, time, own, delay, requests })
    }
}

/// The kind and the name of each operation among the labels.
pub fn named(profile: &Profile, set: LabelSetId) -> impl Iterator<Item = (&str, &str)> {
    profile.labels(set).iter().filter_map(|label| {
        let LabelValue::Text(name) = label.value else { return None };
        Some((profile.string(label.key).strip_prefix(labels::OPERATION_PREFIX)?, profile.string(name)))
    })
}

/// The name of the innermost operation of that kind that a sample was taken in.
pub fn inside<'a>(merged: &'a Merged, row: &Row, kind: &str) -> Option<&'a str> {
    named(&merged.tables, row.labels).find(|(other, _)| *other == kind).map(|(_, name)| name)
}

pub fn all(merged: &Merged) -> impl Iterator<Item = Operation<'_>> {
    let columns = Columns::of(&merged.tables);
    merged.rows.iter().filter_map(move |row| {
        let (sums, (kind, name)) =
            (columns?.read(|column| row.value(column))?, named(&merged.tables, row.labels).next()?);
        Some(Operation { row, kind, name, sums })
    })
}

/// A name that is short enough for a sentence. A statement loses its columns first.
pub fn abridged(name: &str) -> String {
    const LONGEST: usize = 200;
    match name.split_once(" FROM ").filter(|(columns, _)| columns.starts_with("SELECT ") && columns.len() > 60) {
        Some((_, rest)) => short_to(&format!("SELECT … FROM {rest}"), LONGEST),
        None => short_to(name, LONGEST),
    }
}

/// Whether a stack ends in the top level of a file that is being loaded. Under Bootsnap that reads `<main>`.
pub fn is_file_frame(merged: &Merged, stack: StackId) -> bool {
    let node = merged.tables.stacks[stack.index()];
    let name = merged.name(node.location);
    name == "<top (required)>" || (name == "<main>" && node.parent != StackId::EMPTY)
}

pub fn source_of_file(merged: &Merged, path: &str) -> Source {
    let unknown = Process::default();
    let process = merged.run.process.as_ref().unwrap_or(&unknown);
    Source::of(path, process, merged.app_root.as_deref().unwrap_or(&process.app_root))
}

/// What the loading of a file is counted under: its gem, its part of Ruby's library, or else the file itself.
pub fn load_name(source: &Source) -> &str {
    match &source.owner {
        Owner::Library(name) if name == STDLIB => {
            let rest = source.path.get(STDLIB.len() + 1..).unwrap_or_default();
            rest.find(['/', '.']).map_or(&source.path, |end| &source.path[..STDLIB.len() + 1 + end])
        }
        Owner::Library(name) if name != SYSTEM => name,
        _ => &source.path,
    }
}

/// The same for each file that is being loaded in a stack, the innermost first.
pub fn loads_around(merged: &Merged, stack: StackId) -> impl Iterator<Item = &str> {
    let files = merged.callers(stack).filter(|&caller| is_file_frame(merged, caller));
    files.map(|file| load_name(merged.source(merged.tables.stacks[file.index()].location)))
}
