//! Splits a local profile into OTLP's sample types, and names their attributes.

use profile::names::{labels, types};
use profile::{Profile, ValueType};

use super::request;
use super::resource::{Attributes, SERVICE};
use crate::destinations::limits::{self, Detail, ENDPOINT, MAX_LABELS, Naming};
use crate::reduce::{Column, Encoded, Value};
use crate::system;

const CPU: Column = Column { from: types::CPU_TIME, name: "cpu" };
const MEMORY: (&str, &str) = ("memory", "bytes");
const NATIVE_MEMORY: (&str, &str) = ("native_memory", "bytes");

/// Each type with its period type, after which Pyroscope names a profile. It rejects a hyphen in either.
const KINDS: [(Column, (&str, &str)); 10] = [
    (CPU, ("cpu", "nanoseconds")),
    (Column { from: types::WALL_TIME, name: "wall" }, ("wall", "nanoseconds")),
    (Column { from: types::ALLOC_SAMPLES, name: "alloc_objects" }, MEMORY),
    (Column { from: types::ALLOC_SIZE, name: "alloc_space" }, MEMORY),
    (Column { from: types::HEAP_LIVE_SAMPLES, name: "inuse_objects" }, MEMORY),
    (Column { from: types::HEAP_LIVE_SIZE, name: "inuse_space" }, MEMORY),
    (Column { from: types::PEAK_RSS_GROWTH, name: "peak_rss_growth" }, MEMORY),
    (Column { from: types::NATIVE_ALLOC_SIZE, name: "native_alloc_space" }, NATIVE_MEMORY),
    (Column { from: types::NATIVE_LIVE_SIZE, name: "native_inuse_space" }, NATIVE_MEMORY),
    (Column { from: types::EXCEPTION_SAMPLES, name: "exceptions" }, ("exception", "count")),
];

const RENAMED: [(&str, &str); 13] = [
    (labels::THREAD_NAME, "thread.name"),
    (labels::STATE, "thread.state"),
    (labels::ENDPOINT, ENDPOINT),
    (labels::ALLOCATION_CLASS, "allocation.class"),
    (labels::VM_TYPE, "ruby.vm.type"),
    (labels::GC_GEN_AGE, "gc.gen.age"),
    (labels::RETAINER, "retainer"),
    (labels::RETAINER_PATH, "retainer.path"),
    (labels::GC_TYPE, "gc.type"),
    (labels::GC_CAUSE, "gc.cause"),
    (labels::GC_REASON, "gc.reason"),
    (labels::LOCK_HOLDER, "lock.holder"),
    (labels::EXCEPTION_TYPE, "exception.type"),
];

/// A request for each type that has samples.
pub fn translate(local: &Profile, attributes: &Attributes) -> Result<Vec<Encoded>, String> {
    let translate = |key: &str, value, is_reserved| {
        // Pyroscope would file a sample that has a service of its own under that one.
        attribute(key, value, is_reserved).filter(|(name, _)| name != SERVICE && !attributes.clashes_with(name))
    };
    let room = MAX_LABELS - attributes.resource.len();
    let naming = Naming { most_detail: Detail::Everything, room, span_needs_trace: true, translate: &translate };
    let local = limits::shorten_stacks(local);
    let interval = local.period.as_ref().map_or(1, |(_, interval)| *interval).max(1);
    let encode = |(column, period_type): (Column, (&str, &str))| {
        // Pyroscope rejects a period of zero.
        let period = if period_type.1 == "nanoseconds" { interval } else { 1 };
        let (is_cpu, kind) = (column.from == CPU.from, (column.name, column.from.1));
        limits::encode(&local, &[column], (ValueType::new(period_type), period), &naming, |profile| {
            if is_cpu {
                let (period, counts) = as_counts(profile, interval);
                return request::encode(profile, ("samples", "count"), period, &counts, attributes);
            }
            let values: Vec<_> = profile.samples.iter().map(|sample| sample.values[0]).collect();
            request::encode(profile, kind, period, &values, attributes)
        })
    };
    KINDS.into_iter().map(encode).filter_map(Result::transpose).collect()
}

fn attribute(key: &str, value: Value, is_reserved: bool) -> Option<(String, Value)> {
    let name = match (RENAMED.iter().find(|(local, _)| *local == key), &value) {
        (Some((_, name)), _) => (*name).into(),
        (_, Value::Text(text)) if key == labels::THREAD_ID => {
            return Some(("thread.id".into(), Value::Number(text.split(' ').next()?.parse().ok()?)));
        }
        _ if is_reserved || key.is_empty() => return None,
        _ => match key.strip_prefix(labels::OPERATION_PREFIX) {
            Some(kind) => limits::label_name(&format!("operation.{kind}")),
            None => limits::label_name(key),
        },
    };
    Some((name, value))
}

/// CPU time as a period and a count for each sample. That is the form of OpenTelemetry's own profiler, and the only one
/// that Pyroscope files as `process_cpu`.
///
/// The period is as near to the interval as divides the total. What a sample's rounding leaves over is carried to the
/// next one, so that each endpoint and each set of attributes is right to within one period, and all are on average.
fn as_counts(profile: &Profile, interval: i64) -> (i64, Vec<i64>) {
    let samples = &profile.samples;
    let total = samples.iter().map(|sample| i128::from(sample.values[0])).sum::<i128>().max(1);
    let count = ((total + i128::from(interval / 2)) / i128::from(interval)).max(1);
    let mut order: Vec<_> = (0..samples.len()).collect();
    order.sort_by_cached_key(|index| (profile.text_label(samples[*index].labels, ENDPOINT), samples[*index].labels));

    let (mut counts, mut carried) = (vec![0; samples.len()], system::random().i128(0..total));
    for index in order {
        carried += i128::from(samples[index].values[0]) * count;
        counts[index] = (carried / total) as i64;
        carried %= total;
    }
    ((total / count) as i64, counts)
}
