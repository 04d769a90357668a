//! Splits a local profile into Pyroscope's profile types, each within the limits that a server has by default.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashSet;
use profile::names::{labels, placeholders, states, types};
use profile::{LabelSetId, Profile, StackId, StackNode, ValueType, pprof};

use crate::reduce::{self, Column, Relabelled, Value, append, append_placeholder};

const MAX_SAMPLES: usize = 16_000;
/// The limit is 1,000 frames, and two are kept free for the holder and the class of an object.
const MAX_DEPTH: usize = 998;
const MAX_NAME_BYTES: usize = 1024;
const MAX_VALUE_BYTES: usize = 2048;
/// The limit is 30, and the server adds up to six of its own.
const MAX_LABELS: usize = 24;
const MAX_TAGS: usize = 10;
/// For one profile type. Every combination of text labels is a series, and a tenant may have 5,000.
const MAX_SERIES: usize = 500;

const ENDPOINT: &str = "endpoint";
const SPAN_ID: &str = "span_id";

/// What Pyroscope calls one pprof with its labels.
pub struct Series {
    pub labels: BTreeMap<String, String>,
    pub pprof: Vec<u8>,
}

struct Kind {
    name: &'static str,
    period: (&'static str, &'static str),
    columns: &'static [Column],
}

impl Kind {
    /// Only in the heap is `retainer` the profiler's label. On other samples it is the application's own.
    fn has_retainers(&self) -> bool {
        self.columns.iter().any(|column| column.from == types::HEAP_LIVE_SIZE)
    }
}

const KINDS: [Kind; 8] = [
    Kind {
        name: "process_cpu",
        period: ("cpu", "nanoseconds"),
        columns: &[Column { from: types::CPU_TIME, name: "cpu" }],
    },
    Kind { name: "wall", period: ("wall", "nanoseconds"), columns: &[Column { from: types::WALL_TIME, name: "wall" }] },
    Kind {
        name: "memory",
        period: ("space", "bytes"),
        columns: &[
            Column { from: types::ALLOC_SAMPLES, name: "alloc_objects" },
            Column { from: types::ALLOC_SIZE, name: "alloc_space" },
        ],
    },
    Kind {
        name: "memory",
        period: ("space", "bytes"),
        columns: &[
            Column { from: types::HEAP_LIVE_SAMPLES, name: "inuse_objects" },
            Column { from: types::HEAP_LIVE_SIZE, name: "inuse_space" },
        ],
    },
    Kind {
        name: "memory",
        period: ("space", "bytes"),
        columns: &[Column { from: types::PEAK_RSS_GROWTH, name: "peak_rss_growth" }],
    },
    // Both parts of these names differ from those of Ruby's memory, so that no query adds the two by accident.
    Kind {
        name: "native_memory",
        period: ("space", "bytes"),
        columns: &[Column { from: types::NATIVE_ALLOC_SIZE, name: "native_alloc_space" }],
    },
    Kind {
        name: "native_memory",
        period: ("space", "bytes"),
        columns: &[Column { from: types::NATIVE_LIVE_SIZE, name: "native_inuse_space" }],
    },
    Kind {
        name: "exception",
        period: ("exception", "count"),
        columns: &[Column { from: types::EXCEPTION_SAMPLES, name: "exception" }],
    },
];

/// Which labels samples keep. Each level is tried when the one before it is over a limit.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    Spans,
    OwnLabels,
    Endpoints,
    Nothing,
}

pub fn translate(local: &Profile, tags: &BTreeMap<String, String>, max_bytes: usize) -> Result<Vec<Series>, String> {
    let common = series_labels(local, tags);
    let local = shorten_stacks(local);
    let mut series = Vec::new();
    for kind in &KINDS {
        let mut labels = common.clone();
        labels.insert("__name__".into(), kind.name.into());
        series.extend(encode(&local, kind, &labels, max_bytes)?.map(|pprof| Series { labels, pprof }));
    }
    Ok(series)
}

/// `None` if there are no samples of this kind.
fn encode(
    local: &Profile,
    kind: &Kind,
    taken: &BTreeMap<String, String>,
    max_bytes: usize,
) -> Result<Option<Vec<u8>>, String> {
    let has_spans = local.strings.iter().any(|text| text == labels::SPAN_ID);
    for detail in [Detail::Spans, Detail::OwnLabels, Detail::Endpoints, Detail::Nothing] {
        if detail == Detail::Spans && !has_spans {
            continue;
        }
        let mut series = HashSet::default();
        let mut profile = reduce::project(local, kind.columns, |set| {
            let mut relabelled = relabel(local, set, kind, detail, taken);
            let key: Vec<_> = relabelled.labels.iter().filter(|(name, _)| name != SPAN_ID).cloned().collect();
            if detail == Detail::Endpoints && series.len() >= MAX_SERIES - 1 && !series.contains(&key) {
                relabelled.labels = vec![(ENDPOINT.into(), Value::Text(labels::OVERFLOW.into()))];
            } else {
                series.insert(key);
            }
            relabelled
        });
        if profile.samples.is_empty() {
            return Ok(None);
        }
        if series.len() > MAX_SERIES {
            continue;
        }
        let interval = local.period.as_ref().filter(|(local, _)| local.unit == kind.period.1);
        profile.period = Some((ValueType::new(kind.period), interval.map_or(1, |(_, interval)| *interval)));
        // Spans are given up before any resolution is.
        let pprof = match detail {
            Detail::Spans => (profile.samples.len() <= MAX_SAMPLES).then(|| pprof::encode(&profile)),
            _ => reduce::fit(profile, MAX_SAMPLES, max_bytes, |profile| Ok(pprof::encode(profile)))?,
        };
        if let Some(pprof) = pprof.filter(|pprof| pprof.len() <= max_bytes) {
            return Ok(Some(pprof));
        }
    }
    Err(format!("one stack alone takes more than the {max_bytes} bytes that Pyroscope accepts"))
}

fn relabel(
    local: &Profile,
    set: LabelSetId,
    kind: &Kind,
    detail: Detail,
    taken: &BTreeMap<String, String>,
) -> Relabelled {
    let mut relabelled = Relabelled::default();
    let is_reserved = |key: &str| labels::RESERVED.contains(&key) && (key != labels::RETAINER || kind.has_retainers());
    let (mut spelled, own): (Vec<_>, Vec<_>) = reduce::spelled(local, set).partition(|(key, _)| is_reserved(key));
    spelled.extend(own);
    for (key, value) in spelled {
        let (name, text) = match (key, value) {
            (labels::ALLOCATION_CLASS, Value::Text(class)) => {
                relabelled.frames.push(class);
                continue;
            }
            // As a label, each holder would make a series. A value in parentheses names no holder.
            (labels::RETAINER, Value::Text(holder)) if kind.has_retainers() && !holder.starts_with('(') => {
                relabelled.frames.insert(0, format!("held by {holder}"));
                continue;
            }
            // Each pair of a waiter and a holder would make a series.
            (labels::LOCK_HOLDER, _) if local.text_label(set, labels::STATE) == Some(states::BLOCKED) => continue,
            // So would each statement.
            _ if key.starts_with(labels::OPERATION_PREFIX)
                && local.metadata.as_ref().is_some_and(|it| it.counts_operations) =>
            {
                continue;
            }
            (labels::SPAN_ID, Value::Number(id)) if detail == Detail::Spans => (SPAN_ID.into(), format!("{id:016x}")),
            (labels::ENDPOINT, Value::Text(text)) if detail <= Detail::Endpoints => (ENDPOINT.into(), text),
            (labels::STATE, Value::Text(text)) if detail <= Detail::OwnLabels && kind.name == "wall" => {
                (key.into(), text)
            }
            (_, Value::Text(text)) if detail <= Detail::OwnLabels && !is_reserved(key) => (label_name(key), text),
            _ => continue,
        };
        if !text.is_empty() && !taken.contains_key(&name) && taken.len() + relabelled.labels.len() < MAX_LABELS {
            relabelled.add(&name, Value::Text(cut(text, MAX_VALUE_BYTES)));
        }
    }
    relabelled
}

fn series_labels(local: &Profile, tags: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let (service, host) = local.metadata.as_ref().map_or(("", ""), |all| (&all.process.service, &all.process.host));
    let tag = |key: &str| tags.get(key).map_or("", String::as_str);
    let named = [
        ("service_name", if service.is_empty() { "ruby" } else { service }),
        ("hostname", host),
        ("env", tag("env")),
        ("version", tag("version")),
        ("service_repository", tag("git.repository_url")),
        ("service_git_ref", tag("git.commit.sha")),
        // Without it, older servers take allocations for a running total.
        ("__delta__", "false"),
    ];
    let is_named = |key: &str| matches!(key, "service" | "env" | "version" | "git.repository_url" | "git.commit.sha");
    let others = tags.iter().filter(|(key, _)| !is_named(key)).take(MAX_TAGS);
    let others = others.map(|(key, value)| (label_name(key), value.as_str()));
    let all = others.chain(named.map(|(name, value)| (name.into(), value))).filter(|(_, value)| !value.is_empty());
    all.map(|(name, value)| (name, cut(value.into(), MAX_VALUE_BYTES))).collect()
}

/// A name that every version accepts, and that has no special meaning.
fn label_name(key: &str) -> String {
    let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name != SPAN_ID && name != "trace_id";
    cut(if is_plain { name } else { format!("label_{name}") }, MAX_NAME_BYTES)
}

fn cut(mut text: String, max_bytes: usize) -> String {
    text.truncate((0..=max_bytes).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0));
    text
}

/// The server would cut off the leaf end of a stack that is too deep. This takes out the middle.
fn shorten_stacks(local: &Profile) -> Cow<'_, Profile> {
    let mut depths = vec![0; local.stacks.len()];
    for (index, node) in local.stacks.iter().enumerate().skip(1) {
        depths[index] = depths[node.parent.index()] + 1;
    }
    let too_deep = |stack: StackId| depths[stack.index()] > MAX_DEPTH;
    if !local.samples.iter().any(|sample| too_deep(sample.stack)) {
        return Cow::Borrowed(local);
    }
    let mut profile = local.clone();
    let gap = append_placeholder(&mut profile, placeholders::TRUNCATED_FRAMES);
    let mut nodes = foldhash::HashMap::default();
    for sample in profile.samples.iter_mut().filter(|sample| too_deep(sample.stack)) {
        let frames: Vec<_> = local.frames(sample.stack).collect();
        let (leaves, roots) = (&frames[..MAX_DEPTH / 2], &frames[frames.len() - (MAX_DEPTH / 2 - 1)..]);
        sample.stack = leaves.iter().chain([&gap]).chain(roots).rev().fold(StackId::EMPTY, |parent, &location| {
            let node = StackNode { parent, location };
            *nodes.entry(node).or_insert_with(|| StackId(append(&mut profile.stacks, node)))
        });
    }
    Cow::Owned(profile)
}
