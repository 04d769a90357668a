//! Reads the values and labels of a pprof's samples. Labels repeat, so each set is decoded once and then known by its
//! bytes.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use prost::Message;

use super::error::{DecodeError, damaged_sample, invalid};
use super::fields::{LABEL_KEY, Part, SAMPLE_LABEL, SAMPLE_LOCATION_ID, field, next_part, samples};
use super::wire;
use crate::names::labels::END_TIMESTAMP_NS;
use crate::{Label, LabelSetId, LabelValue, ProfileBuilder, Sample, StackId, StringId, Values};

/// The file's strings, with their IDs in the profile once they have any.
pub struct Strings<'a> {
    table: &'a [Vec<u8>],
    ids: Vec<Option<StringId>>,
}

impl<'a> Strings<'a> {
    pub fn new(table: &'a [Vec<u8>]) -> Self {
        Self { table, ids: vec![None; table.len()] }
    }

    pub fn text(&self, index: i64) -> Result<Cow<'a, str>, DecodeError> {
        let bytes = usize::try_from(index).ok().and_then(|index| self.table.get(index));
        bytes.map(|bytes| String::from_utf8_lossy(bytes)).ok_or_else(|| invalid(format!("string {index} is missing")))
    }

    pub fn id(&mut self, index: i64, builder: &mut ProfileBuilder) -> Result<StringId, DecodeError> {
        if let Some(&Some(id)) = usize::try_from(index).ok().and_then(|index| self.ids.get(index)) {
            return Ok(id);
        }
        let id = builder.string(&self.text(index)?);
        Ok(*self.ids[index as usize].insert(id))
    }
}

/// Their stacks are left empty, and the value of the default type is moved to the front.
pub fn read_samples(
    pprof: &[u8],
    default_type: usize,
    strings: &mut Strings,
    builder: &mut ProfileBuilder,
) -> Result<(), DecodeError> {
    let (mut parts, mut sets) = (Parts::new(strings), HashMap::<Box<[u8]>, _>::default());
    for sample in samples(pprof) {
        parts.read(sample).ok_or_else(damaged_sample)?;
        let (count, types) = (parts.rest.value.len(), builder.profile().sample_types.len());
        if count != types {
            return Err(invalid(format!("a sample has {count} values for {types} sample types")));
        }
        let mut values = Values::from_slice(&parts.rest.value);
        values[..=default_type].rotate_right(1);
        let (labels, timestamp) = match sets.get(&*parts.labels) {
            Some(&known) => known,
            None => *sets.entry(parts.labels.as_slice().into()).or_insert(label_set(&parts.labels, strings, builder)?),
        };
        let end_timestamp_ns = parts.timestamp.unwrap_or(timestamp);
        builder.add(Sample { stack: StackId::EMPTY, labels, end_timestamp_ns, values });
    }
    Ok(())
}

/// Also returns the timestamp, if that is among them.
fn label_set(
    bytes: &[u8],
    strings: &mut Strings,
    builder: &mut ProfileBuilder,
) -> Result<(LabelSetId, i64), DecodeError> {
    let (mut labels, mut keys, mut timestamp) = (Vec::new(), HashSet::default(), 0);
    for label in wire::Sample::decode(bytes).map_err(|_| damaged_sample())?.label {
        if strings.table.get(label.key as usize).is_some_and(|key| key == END_TIMESTAMP_NS.as_bytes()) {
            timestamp = label.num;
            continue;
        }
        let key = strings.id(label.key, builder)?;
        let value = match label.str {
            0 => LabelValue::Number(label.num),
            index => LabelValue::Text(strings.id(index, builder)?),
        };
        labels.extend(keys.insert(key).then_some(Label { key, value }));
    }
    Ok((builder.label_set(&labels), timestamp))
}

/// One sample, taken apart.
#[derive(Default)]
struct Parts {
    /// A message with only its labels, but for a timestamp that is written in the usual way.
    labels: Vec<u8>,
    timestamp: Option<i64>,
    rest: wire::Sample,
    /// How such a timestamp begins.
    timestamp_start: Option<Vec<u8>>,
}

impl Parts {
    fn new(strings: &Strings) -> Self {
        let timestamp_start = strings.table.iter().position(|key| key == END_TIMESTAMP_NS.as_bytes()).map(|key| {
            let mut start = Vec::new();
            field(LABEL_KEY, key as u64, &mut start);
            start
        });
        Self { timestamp_start, ..Self::default() }
    }

    fn is_timestamp(&self, label: &[u8]) -> bool {
        self.timestamp_start.as_ref().is_some_and(|start| label.iter().take(start.len()).eq(start))
    }

    /// `None` if it is damaged.
    fn read(&mut self, mut sample: &[u8]) -> Option<()> {
        self.labels.clear();
        self.rest.clear();
        self.timestamp = None;
        while !sample.is_empty() {
            let Part { first_byte, body, whole } = next_part(&mut sample)?;
            match first_byte {
                SAMPLE_LOCATION_ID => {}
                SAMPLE_LABEL if self.is_timestamp(body) => {
                    self.timestamp = Some(wire::Label::decode(body).ok()?.num);
                }
                SAMPLE_LABEL => self.labels.extend_from_slice(whole),
                _ => self.rest.merge(whole).ok()?,
            }
        }
        // A key can be written with more bytes than it needs.
        if !self.rest.label.is_empty() {
            self.labels.extend(wire::Sample { label: self.rest.label.clone(), ..Default::default() }.encode_to_vec());
        }
        Some(())
    }
}
