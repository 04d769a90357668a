//! Writes a [`Profile`] as pprof.
//!
//! Samples are most of the bytes, and most of a sample repeats. Protobuf lets a message be the concatenation of its
//! parts, so each stack and each label set is encoded once and then copied.

use std::ops::Range;

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, int64, message};

use super::wire;
use crate::names::labels::END_TIMESTAMP_NS;
use crate::{Label, LabelValue, Profile, StackId, ValueType};

const PROFILE_SAMPLE: u32 = 2;
const SAMPLE_LOCATION_ID: u32 = 1;
const SAMPLE_VALUE: u32 = 2;
const SAMPLE_LABEL: u32 = 3;

/// The first sample type is the default one.
pub fn encode(profile: &Profile) -> Vec<u8> {
    let mut tables = tables(profile);
    let timestamp_key = string(&mut tables, END_TIMESTAMP_NS);
    let mut out = tables.encode_to_vec();
    encode_samples(profile, timestamp_key, &mut out);
    out
}

fn string(tables: &mut wire::Profile, text: &str) -> i64 {
    tables.string_table.push(text.into());
    tables.string_table.len() as i64 - 1
}

fn value_type(tables: &mut wire::Profile, kind: &ValueType) -> wire::ValueType {
    wire::ValueType { r#type: string(tables, &kind.name), unit: string(tables, &kind.unit) }
}

/// Everything but the samples.
fn tables(profile: &Profile) -> wire::Profile {
    let functions = profile.functions.iter().zip(0..).skip(1).map(|(function, id)| wire::Function {
        id,
        name: function.name.0.into(),
        filename: function.file.0.into(),
        start_line: function.start_line.into(),
    });
    let locations = profile.locations.iter().zip(0..).skip(1).map(|(location, id)| wire::Location {
        id,
        address: 0,
        line: vec![wire::Line { function_id: location.function.0.into(), line: location.line.into() }],
    });
    let mut tables = wire::Profile {
        function: functions.collect(),
        location: locations.collect(),
        string_table: profile.strings.iter().map(|text| text.as_bytes().to_vec()).collect(),
        time_nanos: profile.start_ns,
        duration_nanos: profile.duration_ns,
        ..Default::default()
    };
    tables.sample_type = profile.sample_types.iter().map(|kind| value_type(&mut tables, kind)).collect();
    tables.default_sample_type = tables.sample_type.first().map_or(0, |kind| kind.r#type);
    if let Some((kind, period)) = &profile.period {
        tables.period_type = Some(value_type(&mut tables, kind));
        tables.period = *period;
    }
    tables.comment = profile.metadata.iter().map(|metadata| string(&mut tables, &metadata.to_comment())).collect();
    tables
}

fn encode_labels(labels: &[Label]) -> Vec<u8> {
    let label = labels.iter().map(|label| match label.value {
        LabelValue::Text(text) => wire::Label { key: label.key.0.into(), str: text.0.into(), num: 0 },
        LabelValue::Number(num) => wire::Label { key: label.key.0.into(), str: 0, num },
    });
    wire::Sample { label: label.collect(), ..Default::default() }.encode_to_vec()
}

fn encode_samples(profile: &Profile, timestamp_key: i64, out: &mut Vec<u8>) {
    let label_sets: Vec<_> = profile.label_sets.iter().map(|labels| encode_labels(labels)).collect();
    let mut stacks = PackedStacks::new(profile);
    let mut body = Vec::new();
    for sample in &profile.samples {
        body.clear();
        length_delimited(SAMPLE_LOCATION_ID, stacks.get(sample.stack), &mut body);
        int64::encode_packed(SAMPLE_VALUE, &sample.values, &mut body);
        body.extend_from_slice(&label_sets[sample.labels.index()]);
        if sample.end_timestamp_ns != 0 {
            let label = wire::Label { key: timestamp_key, str: 0, num: sample.end_timestamp_ns };
            message::encode(SAMPLE_LABEL, &label, &mut body);
        }
        length_delimited(PROFILE_SAMPLE, &body, out);
    }
}

fn length_delimited(tag: u32, bytes: &[u8], out: &mut Vec<u8>) {
    encode_key(tag, WireType::LengthDelimited, out);
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// The packed location IDs of stacks. They go leaf first, so every ancestor's bytes are a suffix of its child's.
struct PackedStacks<'a> {
    profile: &'a Profile,
    bytes: Vec<u8>,
    ranges: Vec<Range<usize>>,
    fresh: Vec<StackId>,
}

impl<'a> PackedStacks<'a> {
    fn new(profile: &'a Profile) -> Self {
        Self { profile, bytes: Vec::new(), ranges: vec![0..0; profile.stacks.len()], fresh: Vec::new() }
    }

    fn get(&mut self, stack: StackId) -> &[u8] {
        let mut at = stack;
        while at != StackId::EMPTY && self.ranges[at.index()].end == 0 {
            let node = self.profile.stacks[at.index()];
            self.ranges[at.index()].start = self.bytes.len();
            encode_varint(node.location.0.into(), &mut self.bytes);
            self.fresh.push(at);
            at = node.parent;
        }
        if at != stack {
            self.bytes.extend_from_within(self.ranges[at.index()].clone());
            self.fresh.drain(..).for_each(|node| self.ranges[node.index()].end = self.bytes.len());
        }
        &self.bytes[self.ranges[stack.index()].clone()]
    }
}
