//! Chooses the labels that samples keep, since Pyroscope makes a series of every combination of them.

use std::cmp::Reverse;

use profile::names::{labels, states, types};
use profile::{LabelSetId, Profile};

use super::spans::is_of_span;
use crate::reduce::{self, Column, Relabelled, Value};

pub const ENDPOINT: &str = "endpoint";
/// Of a series and its samples together. The limit is 30, and the server adds up to six of its own.
pub const MAX_LABELS: usize = 24;
pub const MAX_VALUE_BYTES: usize = 2048;
const MAX_NAME_BYTES: usize = 1024;

/// Which labels samples keep. Each level is tried when the one before it is over a limit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Everything,
    WithoutThreads,
    /// The endpoint, the state and the application's own. The class and the holder of an object are frames from here on.
    Essentials,
    Endpoints,
    Nothing,
}

impl Detail {
    pub const ALL: [Self; 5] =
        [Self::Everything, Self::WithoutThreads, Self::Essentials, Self::Endpoints, Self::Nothing];
}

/// Gives a label the name and value that a dialect has for it, if any. Its last argument says that the key is reserved.
type Translate<'a> = &'a dyn Fn(&str, Value, bool) -> Option<(String, Value)>;

/// How one dialect labels samples.
pub struct Naming<'a> {
    pub most_detail: Detail,
    /// How many labels a sample may have, beside its span.
    pub room: usize,
    /// A span comes with its trace or not at all.
    pub span_needs_trace: bool,
    pub translate: Translate<'a>,
}

impl Naming<'_> {
    pub(super) fn relabel(&self, local: &Profile, set: LabelSetId, columns: &[Column], detail: Detail) -> Relabelled {
        // Only in the heap is `retainer` the profiler's label. On other samples it is the application's own.
        let is_heap = [types::HEAP_LIVE_SAMPLES, types::HEAP_LIVE_SIZE].contains(&columns[0].from);
        let is_reserved = |key: &str| labels::RESERVED.contains(&key) && (key != labels::RETAINER || is_heap);
        let ranked = |(key, value)| (least_detail(local, set, key, is_reserved(key)), key, value);
        let mut spelled: Vec<_> = reduce::spelled(local, set).map(ranked).collect();
        spelled.sort_by_key(|(least, key, _)| (Reverse(*least), !is_reserved(key)));

        let mut relabelled = Relabelled::default();
        for (least, key, value) in spelled {
            match (key, value) {
                (labels::ALLOCATION_CLASS, Value::Text(class)) if detail > least => relabelled.frames.push(class),
                // A value in parentheses names no holder.
                (labels::RETAINER, Value::Text(holder)) if is_heap && detail > least && !holder.starts_with('(') => {
                    relabelled.frames.insert(0, format!("held by {holder}"));
                }
                (_, value) if detail <= least && relabelled.labels.len() < self.room => {
                    if let Some((name, value)) = (self.translate)(key, value, is_reserved(key)) {
                        add(&mut relabelled, name, value);
                    }
                }
                _ => {}
            }
        }
        relabelled
    }
}

/// The last level that keeps a label.
fn least_detail(local: &Profile, set: LabelSetId, key: &str, is_reserved: bool) -> Detail {
    let counts_operations = || local.metadata.as_ref().is_some_and(|metadata| metadata.counts_operations);
    match key {
        labels::ENDPOINT => Detail::Endpoints,
        labels::STATE => Detail::Essentials,
        labels::THREAD_ID | labels::THREAD_NAME => Detail::Everything,
        // Each pair of a waiter and a holder makes a series, and so does each statement.
        labels::LOCK_HOLDER if local.text_label(set, labels::STATE) == Some(states::BLOCKED) => Detail::WithoutThreads,
        _ if is_reserved || (key.starts_with(labels::OPERATION_PREFIX) && counts_operations()) => {
            Detail::WithoutThreads
        }
        _ => Detail::Essentials,
    }
}

/// To Pyroscope 1, a dot and an underscore are the same.
pub fn is_same_name(one: &str, other: &str) -> bool {
    let flat = |byte| if byte == b'.' { b'_' } else { byte };
    one.len() == other.len() && one.bytes().map(flat).eq(other.bytes().map(flat))
}

/// The first label with a name wins.
fn add(relabelled: &mut Relabelled, name: String, value: Value) {
    let value = match value {
        Value::Text(text) if text.is_empty() => return,
        Value::Text(text) => Value::Text(cut(text, MAX_VALUE_BYTES)),
        number => number,
    };
    if !relabelled.labels.iter().any(|(other, _)| is_same_name(other, &name)) {
        relabelled.labels.push((name, value));
    }
}

/// A name that every version accepts, and that has no special meaning. It keeps its dots.
pub fn label_name(key: &str) -> String {
    let name = key.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
    // The server takes `profile_id` for a span.
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_of_span(&name) && name != "profile_id";
    cut(if is_plain { name } else { format!("label_{name}") }, MAX_NAME_BYTES)
}

pub fn cut(mut text: String, max_bytes: usize) -> String {
    text.truncate((0..=max_bytes.min(text.len())).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0));
    text
}
