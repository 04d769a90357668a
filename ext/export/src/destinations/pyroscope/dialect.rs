//! Splits a local profile into Pyroscope's profile types.

use std::collections::BTreeMap;

use profile::names::{labels, types};
use profile::{Profile, ValueType, pprof};

use crate::destinations::limits::{self, Detail, ENDPOINT, MAX_LABELS, MAX_VALUE_BYTES, Naming, cut};
use crate::reduce::{Column, Value};

const MAX_TAGS: usize = 10;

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

pub fn translate(local: &Profile, tags: &BTreeMap<String, String>) -> Result<Vec<Series>, String> {
    let common = series_labels(local, tags);
    let local = limits::shorten_stacks(local);
    let mut series = Vec::new();
    for kind in &KINDS {
        let mut labels = common.clone();
        labels.insert("__name__".into(), kind.name.into());
        series.extend(encode(&local, kind, &labels)?.map(|pprof| Series { labels, pprof }));
    }
    Ok(series)
}

/// `None` if there are no samples of this kind.
fn encode(local: &Profile, kind: &Kind, taken: &BTreeMap<String, String>) -> Result<Option<Vec<u8>>, String> {
    let translate = |key: &str, value: Value, is_reserved: bool| {
        let name = match key {
            labels::ENDPOINT => ENDPOINT.into(),
            labels::STATE if kind.name == "wall" => key.into(),
            _ if !is_reserved && matches!(value, Value::Text(_)) => label_name(key),
            _ => return None,
        };
        (!taken.contains_key(&name)).then_some((name, value))
    };
    let room = MAX_LABELS - taken.len();
    let naming = Naming { most_detail: Detail::Essentials, room, span_needs_trace: false, translate: &translate };
    let interval = local.period.as_ref().filter(|(local, _)| local.unit == kind.period.1);
    let period = (ValueType::new(kind.period), interval.map_or(1, |(_, interval)| *interval));
    let encoded = limits::encode(local, kind.columns, period, &naming, |profile| pprof::encode(profile).into());
    Ok(encoded?.map(|encoded| encoded.bytes))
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

fn label_name(key: &str) -> String {
    limits::label_name(&key.replace('.', "_"))
}
