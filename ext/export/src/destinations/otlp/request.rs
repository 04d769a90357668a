//! Writes a profile of one type as an OTLP request.
//!
//! Each sample has one value and no timestamp, which is the form that every receiver takes.

use std::hash::Hash;

use foldhash::HashMap;
use opentelemetry_proto::tonic::collector::profiles::v1development::ExportProfilesServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue, any_value};
use opentelemetry_proto::tonic::profiles::v1development as otlp;
use opentelemetry_proto::tonic::resource::v1::Resource;
use profile::{LabelSetId, LocationId, Profile, StackId};
use prost::Message;

use super::resource::Attributes;
use crate::destinations::limits;
use crate::reduce::{self, Encoded, Value, append};
use crate::system;

/// `values` take the place of the samples' own.
pub fn encode(source: &Profile, kind: (&str, &str), period: i64, values: &[i64], attributes: &Attributes) -> Encoded {
    let mut dictionary = Dictionary::new(source);
    let mut profile = dictionary.profile(kind, period, values);
    let overflow = attributes.overflow.iter().map(|(key, value)| dictionary.attribute(key, value.clone()));
    profile.attribute_indices = overflow.collect();
    let size = size_as_pprof(&profile, &dictionary.tables);
    Encoded { bytes: request(vec![profile], dictionary.tables, &attributes.resource), size }
}

/// It has no profile. Pyroscope answers 500 unless it has a dictionary and a resource.
pub fn empty() -> Vec<u8> {
    request(Vec::new(), empty_tables(), &[])
}

fn request(profiles: Vec<otlp::Profile>, tables: otlp::ProfilesDictionary, resource: &[(String, Value)]) -> Vec<u8> {
    let scope = InstrumentationScope {
        name: "datadog-profiling".into(),
        version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    let pair = |(key, value)| KeyValue { key, value: Some(any(value)), ..Default::default() };
    let resource = Resource { attributes: resource.iter().cloned().map(pair).collect(), ..Default::default() };
    let scope_profiles = vec![otlp::ScopeProfiles { scope: Some(scope), profiles, ..Default::default() }];
    let resource_profiles = otlp::ResourceProfiles { resource: Some(resource), scope_profiles, ..Default::default() };
    ExportProfilesServiceRequest { resource_profiles: vec![resource_profiles], dictionary: Some(tables) }
        .encode_to_vec()
}

/// At least what Pyroscope counts once it has made a pprof of it, in which each sample spells out its stack and labels.
/// It numbers locations as the dictionary does, so a stack takes the same room.
fn size_as_pprof(profile: &otlp::Profile, tables: &otlp::ProfilesDictionary) -> usize {
    const LABEL: usize = 10;
    const VALUE_AND_LENGTHS: usize = 16;
    /// The IDs of a location, a function or a string, and what a link gains in hex.
    const ENTRY: usize = 6;
    const LINK: usize = 24;
    let stacks: Vec<_> = tables.stack_table.iter().map(Message::encoded_len).collect();
    let sample = |sample: &otlp::Sample| {
        let labels = sample.attribute_indices.len() + if sample.link_index == 0 { 0 } else { 2 };
        stacks[sample.stack_index as usize] + labels * LABEL + VALUE_AND_LENGTHS
    };
    let entries = tables.location_table.len() + tables.function_table.len() + tables.attribute_table.len();
    let symbols =
        tables.encoded_len() - stacks.iter().sum::<usize>() + entries * ENTRY + tables.link_table.len() * LINK;
    symbols + profile.samples.iter().map(sample).sum::<usize>()
}

/// Entry 0 of each table is its zero value.
fn empty_tables() -> otlp::ProfilesDictionary {
    otlp::ProfilesDictionary {
        mapping_table: vec![Default::default()],
        location_table: vec![Default::default()],
        function_table: vec![Default::default()],
        link_table: vec![otlp::Link { trace_id: vec![0; 16], span_id: vec![0; 8] }],
        string_table: vec![String::new()],
        attribute_table: vec![Default::default()],
        stack_table: vec![Default::default()],
    }
}

fn link(profile: &Profile, set: LabelSetId) -> Option<otlp::Link> {
    let span = u64::from_str_radix(profile.text_label(set, limits::SPAN_ID)?, 16).ok()?;
    let trace = u128::from_str_radix(profile.text_label(set, limits::TRACE_ID)?, 16).ok()?;
    (trace != 0).then(|| otlp::Link { trace_id: trace.to_be_bytes().into(), span_id: span.to_be_bytes().into() })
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
            tables: empty_tables(),
            strings: [(String::new(), 0)].into_iter().collect(),
            functions: [(otlp::Function::default(), 0)].into_iter().collect(),
            attributes: HashMap::default(),
            links: HashMap::default(),
            locations: vec![0; source.locations.len()],
            stacks: vec![0; source.stacks.len()],
            label_sets: vec![None; source.label_sets.len()],
        }
    }

    /// The profile's only column has this type, and these values in the order of its samples.
    fn profile(&mut self, (name, unit): (&str, &str), period: i64, values: &[i64]) -> otlp::Profile {
        let source = self.source;
        let samples = source.samples.iter().zip(values).filter(|(_, value)| **value != 0).map(|(sample, value)| {
            let (attribute_indices, link_index) = self.label_set(sample.labels);
            let (stack_index, values) = (self.stack(sample.stack), vec![*value]);
            otlp::Sample { stack_index, attribute_indices, link_index, values, timestamps_unix_nano: Vec::new() }
        });
        otlp::Profile {
            samples: samples.collect(),
            sample_type: Some(self.value_type(name, unit)),
            time_unix_nano: source.start_ns.max(0) as u64,
            duration_nano: source.duration_ns.max(0) as u64,
            period_type: source.period.as_ref().map(|(kind, _)| self.value_type(&kind.name, &kind.unit)),
            period,
            profile_id: system::random().u128(1..).to_be_bytes().into(),
            ..Default::default()
        }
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
        let plain = reduce::spelled(self.source, set).filter(|(key, _)| !limits::is_of_span(key));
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
