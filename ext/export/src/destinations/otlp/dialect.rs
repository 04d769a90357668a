//! Turns a local profile into an OTLP request: one profile for each sample type, over one dictionary.
//!
//! Equal samples are summed into one value with no timestamp, which is the form that every receiver takes.

use std::collections::BTreeMap;
use std::hash::Hash;

use foldhash::HashMap;
use opentelemetry_proto::tonic::collector::profiles::v1development::ExportProfilesServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::profiles::v1development as otlp;
use opentelemetry_proto::tonic::resource::v1::Resource;
use profile::names::{labels, types};
use profile::{LabelSetId, LocationId, Profile, StackId};
use prost::Message;

use crate::reduce::{self, Column, Relabelled, Value, append};
use crate::system;

/// Without hyphens, which some receivers reject.
const COLUMNS: [Column; 10] = [
    Column { from: types::CPU_TIME, name: "cpu" },
    Column { from: types::WALL_TIME, name: "wall" },
    Column { from: types::ALLOC_SAMPLES, name: "alloc_objects" },
    Column { from: types::ALLOC_SIZE, name: "alloc_space" },
    Column { from: types::HEAP_LIVE_SAMPLES, name: "inuse_objects" },
    Column { from: types::HEAP_LIVE_SIZE, name: "inuse_space" },
    Column { from: types::PEAK_RSS_GROWTH, name: "peak_rss_growth" },
    Column { from: types::NATIVE_ALLOC_SIZE, name: "native_alloc_space" },
    Column { from: types::NATIVE_LIVE_SIZE, name: "native_inuse_space" },
    Column { from: types::EXCEPTION_SAMPLES, name: "exceptions" },
];

const RENAMED: [(&str, &str); 11] = [
    (labels::THREAD_NAME, "thread.name"),
    (labels::STATE, "thread.state"),
    (labels::ENDPOINT, "endpoint"),
    (labels::ALLOCATION_CLASS, "allocation.class"),
    (labels::VM_TYPE, "ruby.vm.type"),
    (labels::GC_GEN_AGE, "gc.gen.age"),
    (labels::RETAINER, "retainer"),
    (labels::RETAINER_PATH, "retainer.path"),
    (labels::GC_TYPE, "gc.type"),
    (labels::GC_CAUSE, "gc.cause"),
    (labels::GC_REASON, "gc.reason"),
];

/// The user's attributes win, but for the service, which the settings have already chosen from among them.
pub fn resource(local: &Profile, attributes: &BTreeMap<String, String>, container_id: Option<String>) -> Resource {
    let process = local.metadata.as_ref().map(|metadata| metadata.process.clone()).unwrap_or_default();
    let own = [
        ("service.instance.id", Value::Text(process.runtime_id)),
        ("host.name", Value::Text(process.host)),
        ("container.id", Value::Text(container_id.unwrap_or_default())),
        ("process.pid", Value::Number(process.pid.into())),
        ("process.runtime.name", Value::Text("ruby".into())),
        ("process.runtime.version", Value::Text(process.ruby_version)),
        ("telemetry.sdk.language", Value::Text("ruby".into())),
        ("telemetry.sdk.name", Value::Text("datadog-profiling".into())),
        ("telemetry.sdk.version", Value::Text(process.profiler_version)),
    ];
    let users = attributes.iter().map(|(key, value)| (key.as_str(), Value::Text(value.clone())));
    let all = own.into_iter().chain(users).chain([("service.name", Value::Text(process.service))]);
    let all: BTreeMap<_, _> = all.filter(|(_, value)| *value != Value::Text(String::new())).collect();
    let pair = |(key, value): (&str, _)| KeyValue { key: key.into(), value: Some(any(value)), ..Default::default() };
    Resource { attributes: all.into_iter().map(pair).collect(), ..Default::default() }
}

/// `None` if there are no samples. A request that would be too large gives up its links, then some of its resolution.
pub fn encode(local: &Profile, resource: Resource, max_bytes: usize) -> Result<Option<Vec<u8>>, String> {
    let encode = |profile: &Profile| request(profile, resource.clone()).encode_to_vec();
    let linked = reduce::project(local, &COLUMNS, |set| relabel(local, set, true));
    if linked.samples.is_empty() {
        return Ok(None);
    }
    if let Some(whole) = Some(encode(&linked)).filter(|whole| whole.len() <= max_bytes) {
        return Ok(Some(whole));
    }
    let unlinked = reduce::project(local, &COLUMNS, |set| relabel(local, set, false));
    match reduce::fit(unlinked, usize::MAX, max_bytes, |profile| Ok(encode(profile)))? {
        None => Err(format!("its labels alone take more than {max_bytes} bytes")),
        fitted => Ok(fitted),
    }
}

/// The labels of a span keep their local keys, until [`Dictionary::link`] takes them.
fn relabel(local: &Profile, set: LabelSetId, with_links: bool) -> Relabelled {
    let mut relabelled = Relabelled::default();
    let can_link = with_links && link(local, set).is_some();
    for (key, value) in reduce::spelled(local, set) {
        match (key, value, RENAMED.iter().find(|(local, _)| *local == key)) {
            (_, value, Some((_, name))) => relabelled.add(name, value),
            (labels::THREAD_ID, Value::Text(text), _) => {
                if let Some(id) = text.split(' ').next().and_then(|native| native.parse().ok()) {
                    relabelled.add("thread.id", Value::Number(id));
                }
            }
            (labels::SPAN_ID | labels::TRACE_ID, value, _) if can_link => relabelled.add(key, value),
            (_, value, _) if !key.is_empty() && !labels::RESERVED.contains(&key) => relabelled.add(key, value),
            _ => {}
        }
    }
    relabelled
}

fn link(profile: &Profile, set: LabelSetId) -> Option<otlp::Link> {
    let profile::LabelValue::Number(span) = profile.label(set, labels::SPAN_ID)? else { return None };
    let trace = u128::from_str_radix(profile.text_label(set, labels::TRACE_ID)?, 16).ok()?;
    (span != 0 && trace != 0)
        .then(|| otlp::Link { trace_id: trace.to_be_bytes().into(), span_id: span.to_be_bytes().into() })
}

fn request(source: &Profile, resource: Resource) -> ExportProfilesServiceRequest {
    let mut dictionary = Dictionary::new(source);
    let profiles = (0..source.sample_types.len()).filter_map(|column| dictionary.profile(column)).collect();
    let scope = InstrumentationScope {
        name: "datadog-profiling".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    let scope_profiles = vec![otlp::ScopeProfiles { scope: Some(scope), profiles, ..Default::default() }];
    let resource_profiles = otlp::ResourceProfiles { resource: Some(resource), scope_profiles, ..Default::default() };
    ExportProfilesServiceRequest { resource_profiles: vec![resource_profiles], dictionary: Some(dictionary.tables) }
}

fn any(value: Value) -> AnyValue {
    let value = match value {
        Value::Text(text) => any_value::Value::StringValue(text),
        Value::Number(number) => any_value::Value::IntValue(number),
    };
    AnyValue { value: Some(value) }
}

/// Fills the tables with what samples use, each entry once.
struct Dictionary<'a> {
    source: &'a Profile,
    tables: otlp::ProfilesDictionary,
    strings: HashMap<String, i32>,
    functions: HashMap<otlp::Function, i32>,
    attributes: HashMap<(i32, Value), i32>,
    links: HashMap<otlp::Link, i32>,
    /// By the source's IDs, whose entries are distinct already. Zero until copied.
    locations: Vec<i32>,
    stacks: Vec<i32>,
    label_sets: Vec<Option<(Vec<i32>, i32)>>,
}

fn intern<K: Eq + Hash, T>(
    index: &mut HashMap<K, i32>,
    table: &mut Vec<T>,
    key: K,
    entry: impl FnOnce(&K) -> T,
) -> i32 {
    *index.entry(key).or_insert_with_key(|key| append(table, entry(key)) as i32)
}

impl<'a> Dictionary<'a> {
    fn new(source: &'a Profile) -> Self {
        Self {
            source,
            tables: otlp::ProfilesDictionary {
                mapping_table: vec![Default::default()],
                location_table: vec![Default::default()],
                function_table: vec![Default::default()],
                link_table: vec![otlp::Link { trace_id: vec![0; 16], span_id: vec![0; 8] }],
                string_table: vec![String::new()],
                attribute_table: vec![Default::default()],
                stack_table: vec![Default::default()],
            },
            strings: [(String::new(), 0)].into_iter().collect(),
            functions: [(otlp::Function::default(), 0)].into_iter().collect(),
            attributes: HashMap::default(),
            links: HashMap::default(),
            locations: vec![0; source.locations.len()],
            stacks: vec![0; source.stacks.len()],
            label_sets: vec![None; source.label_sets.len()],
        }
    }

    fn profile(&mut self, column: usize) -> Option<otlp::Profile> {
        let source = self.source;
        let samples = source.samples.iter().filter(|sample| sample.values[column] != 0).map(|sample| {
            let (attribute_indices, link_index) = self.label_set(sample.labels);
            let (stack_index, values) = (self.stack(sample.stack), vec![sample.values[column]]);
            otlp::Sample { stack_index, attribute_indices, link_index, values, timestamps_unix_nano: Vec::new() }
        });
        let samples = Some(samples.collect::<Vec<_>>()).filter(|samples| !samples.is_empty())?;
        let kind = &source.sample_types[column];
        // Pyroscope names a profile after its period type, and rejects one whose period is zero.
        let (period_type, period) = match (kind.unit.as_str(), &source.period) {
            ("nanoseconds", period) => (self.value_type(&kind.name, &kind.unit), period.as_ref().map_or(1, |p| p.1)),
            _ => (self.value_type("memory", "bytes"), 1),
        };
        Some(otlp::Profile {
            sample_type: Some(self.value_type(&kind.name, &kind.unit)),
            samples,
            time_unix_nano: source.start_ns.max(0) as u64,
            duration_nano: source.duration_ns.max(0) as u64,
            period_type: Some(period_type),
            period,
            profile_id: system::random().u128(1..).to_be_bytes().into(),
            ..Default::default()
        })
    }

    fn string(&mut self, text: &str) -> i32 {
        intern(&mut self.strings, &mut self.tables.string_table, text.into(), String::clone)
    }

    fn value_type(&mut self, name: &str, unit: &str) -> otlp::ValueType {
        otlp::ValueType { type_strindex: self.string(name), unit_strindex: self.string(unit) }
    }

    fn attribute(&mut self, key: &str, value: Value) -> i32 {
        let key_strindex = self.string(key);
        intern(&mut self.attributes, &mut self.tables.attribute_table, (key_strindex, value), |(_, value)| {
            otlp::KeyValueAndUnit { key_strindex, value: Some(any(value.clone())), unit_strindex: 0 }
        })
    }

    /// Its attributes and its link.
    fn label_set(&mut self, set: LabelSetId) -> (Vec<i32>, i32) {
        if let Some(known) = &self.label_sets[set.index()] {
            return known.clone();
        }
        let plain =
            reduce::spelled(self.source, set).filter(|(key, _)| ![labels::SPAN_ID, labels::TRACE_ID].contains(key));
        let found = (plain.map(|(key, value)| self.attribute(key, value)).collect(), self.link(set));
        self.label_sets[set.index()].insert(found).clone()
    }

    fn link(&mut self, set: LabelSetId) -> i32 {
        link(self.source, set)
            .map_or(0, |link| intern(&mut self.links, &mut self.tables.link_table, link, Clone::clone))
    }

    fn stack(&mut self, id: StackId) -> i32 {
        if id != StackId::EMPTY && self.stacks[id.index()] == 0 {
            let location_indices = self.source.frames(id).map(|location| self.location(location)).collect();
            self.stacks[id.index()] = append(&mut self.tables.stack_table, otlp::Stack { location_indices }) as i32;
        }
        self.stacks[id.index()]
    }

    fn location(&mut self, id: LocationId) -> i32 {
        if self.locations[id.index()] == 0 {
            let (source, local) = (self.source, self.source.function_at(id));
            let function = otlp::Function {
                name_strindex: self.string(source.string(local.name)),
                system_name_strindex: 0,
                filename_strindex: self.string(source.string(local.file)),
                start_line: local.start_line.into(),
            };
            let function_index = intern(&mut self.functions, &mut self.tables.function_table, function, Clone::clone);
            let location = otlp::Location {
                lines: vec![otlp::Line { function_index, line: source.locations[id.index()].line.into(), column: 0 }],
                attribute_indices: vec![self.attribute("profile.frame.type", Value::Text("ruby".into()))],
                ..Default::default()
            };
            self.locations[id.index()] = append(&mut self.tables.location_table, location) as i32;
        }
        self.locations[id.index()]
    }
}
