//! Reads pprof from any producer into a [`Profile`].
//!
//! The tables may come after the samples that refer to them, so the bytes are read twice: tables first, and then one
//! sample at a time.

use std::fmt;

use foldhash::{HashMap, HashSet};
use prost::Message;
use smallvec::SmallVec;

use super::fields::{Unreadable, next_field, pop_varint};
use super::sample_parts::SampleParts;
use super::wire;
use crate::child_index::ChildIndex;
use crate::metadata::{Audit, Metadata};
use crate::names::labels::END_TIMESTAMP_NS;
use crate::{Function, Label, LabelValue, Location, LocationId, Profile, ProfileBuilder, Sample, StackId, StringId};
use crate::{LabelSetId, ValueType, Values};

const PROFILE_SAMPLE: u32 = 2;
const MAX_SAMPLE_TYPES: usize = 64;
/// Inlined calls let a small file describe a tree of any size.
const MAX_STACK_NODES: usize = 1 << 24;

/// Why some bytes are not a profile. It reads as the end of a sentence that starts with the file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DecodeError {
    Empty,
    Foreign,
    Cut,
    Invalid(String),
}

impl fmt::Display for DecodeError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => write!(out, "is empty"),
            Self::Foreign => write!(out, "is not a pprof profile"),
            Self::Cut => write!(out, "is cut short"),
            Self::Invalid(cause) => write!(out, "is not valid pprof: {cause}"),
        }
    }
}

impl std::error::Error for DecodeError {}

impl From<Unreadable> for DecodeError {
    fn from(unreadable: Unreadable) -> Self {
        match unreadable {
            Unreadable::Cut => Self::Cut,
            Unreadable::Foreign => Self::Foreign,
        }
    }
}

fn invalid(cause: impl fmt::Display) -> DecodeError {
    DecodeError::Invalid(cause.to_string())
}

fn damaged_sample() -> DecodeError {
    invalid("a sample is damaged")
}

/// The default sample type is moved to the front, inlined calls become frames of their own, and of several labels
/// with one key the first is kept.
pub fn decode(bytes: &[u8]) -> Result<Profile, DecodeError> {
    let tables = read_tables(bytes)?;
    let mut reader = Reader::new(&tables)?;
    let mut sample = SampleParts::new(tables.string_table.iter().position(|key| key == END_TIMESTAMP_NS.as_bytes()));
    let mut rest = bytes;
    while !rest.is_empty() {
        if let (PROFILE_SAMPLE, body) = next_field(&mut rest)? {
            sample.read(body).ok_or_else(damaged_sample)?;
            reader.add(&sample)?;
        }
    }
    reader.finish()
}

fn read_tables(bytes: &[u8]) -> Result<wire::Profile, DecodeError> {
    if bytes.is_empty() {
        return Err(DecodeError::Empty);
    }
    let mut tables = wire::Profile::default();
    let mut rest = bytes;
    while !rest.is_empty() {
        let field = rest;
        let read = next_field(&mut rest).map_err(DecodeError::from).and_then(|(tag, _)| match tag {
            PROFILE_SAMPLE => Ok(()),
            _ => tables.merge(&field[..field.len() - rest.len()]).map_err(|_| DecodeError::Foreign),
        });
        match read {
            Ok(()) => {}
            // Text and other formats can pass for a field or two, but not for a sample type.
            Err(_) if tables.sample_type.iter().all(|kind| kind.r#type == 0) => return Err(DecodeError::Foreign),
            Err(DecodeError::Foreign) => return Err(invalid(format!("damaged at byte {}", bytes.len() - field.len()))),
            Err(error) => return Err(error),
        }
    }
    match (tables.sample_type.len(), tables.string_table.first()) {
        (0, _) => Err(DecodeError::Foreign),
        (_, None) => Err(DecodeError::Cut),
        (_, Some(first)) if !first.is_empty() => Err(invalid("the first string is not empty")),
        (count, _) if count > MAX_SAMPLE_TYPES => Err(invalid(format!("more than {MAX_SAMPLE_TYPES} sample types"))),
        _ => Ok(tables),
    }
}

fn text(tables: &wire::Profile, index: i64) -> Result<std::borrow::Cow<'_, str>, DecodeError> {
    let bytes = usize::try_from(index).ok().and_then(|index| tables.string_table.get(index));
    bytes.map(|bytes| String::from_utf8_lossy(bytes)).ok_or_else(|| invalid(format!("string {index} is missing")))
}

fn value_type(tables: &wire::Profile, kind: &wire::ValueType) -> Result<ValueType, DecodeError> {
    Ok(ValueType::new((&text(tables, kind.r#type)?, &text(tables, kind.unit)?)))
}

fn line_number(line: i64) -> i32 {
    i32::try_from(line).unwrap_or(0)
}

struct Reader<'a> {
    tables: &'a wire::Profile,
    builder: ProfileBuilder,
    default_type: usize,
    strings: Vec<Option<StringId>>,
    /// The frames of each of the file's locations, outermost first.
    locations: HashMap<u64, SmallVec<[LocationId; 2]>>,
    stacks: ChildIndex<u64>,
    /// The previous sample's packed locations, of which the next one shares most. For each from the root, `path` has the
    /// bytes from there on and the stack.
    packed: Vec<u8>,
    path: Vec<(usize, StackId)>,
    /// By their bytes, with any timestamp that is among those.
    label_sets: HashMap<Box<[u8]>, (LabelSetId, i64)>,
}

impl<'a> Reader<'a> {
    fn new(tables: &'a wire::Profile) -> Result<Self, DecodeError> {
        let types = tables.sample_type.iter().map(|kind| value_type(tables, kind));
        let mut types = types.collect::<Result<Vec<_>, _>>()?;
        let default_name = text(tables, tables.default_sample_type)?;
        let default_type = types.iter().position(|kind| kind.name == default_name).unwrap_or(types.len() - 1);
        types[..=default_type].rotate_right(1);
        let mut reader = Self {
            tables,
            builder: ProfileBuilder::new(types),
            default_type,
            strings: vec![None; tables.string_table.len()],
            locations: HashMap::default(),
            stacks: ChildIndex::default(),
            path: Vec::new(),
            packed: Vec::new(),
            label_sets: HashMap::default(),
        };
        reader.read_locations()?;
        Ok(reader)
    }

    fn string(&mut self, index: i64) -> Result<StringId, DecodeError> {
        if let Some(&Some(id)) = usize::try_from(index).ok().and_then(|index| self.strings.get(index)) {
            return Ok(id);
        }
        let id = self.builder.string(&text(self.tables, index)?);
        self.strings[index as usize] = Some(id);
        Ok(id)
    }

    fn read_locations(&mut self) -> Result<(), DecodeError> {
        let mut functions = HashMap::default();
        for function in &self.tables.function {
            let (name, file) = match (self.string(function.name)?, self.string(function.filename)?) {
                // Datadog's profiler puts the name of a placeholder in its file name.
                (StringId::EMPTY, file) => (file, StringId::EMPTY),
                named => named,
            };
            let start_line = line_number(function.start_line);
            functions.insert(function.id, self.builder.function(Function { name, file, start_line }));
        }
        for location in &self.tables.location {
            let mut frames = SmallVec::new();
            for line in location.line.iter().rev() {
                let missing = || invalid(format!("function {} is missing", line.function_id));
                let function = *functions.get(&line.function_id).ok_or_else(missing)?;
                frames.push(self.builder.location(Location { function, line: line_number(line.line) }));
            }
            if frames.is_empty() {
                frames.push(self.builder.frame(&format!("{:#x}", location.address), "", 0));
            }
            self.locations.insert(location.id, frames);
        }
        Ok(())
    }

    fn stack(&mut self, packed: &[u8]) -> Result<StackId, DecodeError> {
        let words = packed.rchunks_exact(8).zip(self.packed.rchunks_exact(8));
        // One byte less, since a number begins where the one before it ends.
        let shared = (8 * words.take_while(|(new, old)| new == old).count()).saturating_sub(1);
        self.path.truncate(self.path.partition_point(|&(bytes, _)| bytes <= shared));
        let (known, mut stack) = self.path.last().copied().unwrap_or_default();
        let mut rest = &packed[..packed.len() - known];
        while !rest.is_empty() {
            let id = pop_varint(&mut rest).ok_or_else(damaged_sample)?;
            stack = match self.stacks.get(stack, id) {
                Some(known) => known,
                None => self.extend(stack, id)?,
            };
            self.path.push((packed.len() - rest.len(), stack));
        }
        packed.clone_into(&mut self.packed);
        Ok(stack)
    }

    fn extend(&mut self, parent: StackId, id: u64) -> Result<StackId, DecodeError> {
        let frames = self.locations.get(&id).ok_or_else(|| invalid(format!("location {id} is missing")))?;
        if self.builder.profile().stacks.len() + frames.len() > MAX_STACK_NODES {
            return Err(invalid(format!("its stacks have more than {MAX_STACK_NODES} distinct frames")));
        }
        let stack = frames.iter().fold(parent, |stack, &frame| self.builder.new_stack(stack, frame));
        Ok(self.stacks.insert(parent, id, stack))
    }

    fn add(&mut self, sample: &SampleParts) -> Result<(), DecodeError> {
        let (count, types) = (sample.values().len(), self.tables.sample_type.len());
        if count != types {
            return Err(invalid(format!("a sample has {count} values for {types} sample types")));
        }
        let mut values = Values::from_slice(sample.values());
        values[..=self.default_type].rotate_right(1);
        let stack = self.stack(&sample.stack)?;
        let known = self.label_sets.get(&*sample.labels).copied();
        let (labels, timestamp) = known.map_or_else(|| self.label_set(&sample.labels), Ok)?;
        self.builder.add(Sample { stack, labels, end_timestamp_ns: sample.timestamp.unwrap_or(timestamp), values });
        Ok(())
    }

    fn label_set(&mut self, bytes: &[u8]) -> Result<(LabelSetId, i64), DecodeError> {
        let (mut labels, mut keys, mut timestamp) = (Vec::new(), HashSet::default(), 0);
        for label in wire::Sample::decode(bytes).map_err(|_| damaged_sample())?.label {
            let named = |key: &Vec<u8>| key == END_TIMESTAMP_NS.as_bytes();
            if self.tables.string_table.get(label.key as usize).is_some_and(named) {
                timestamp = label.num;
                continue;
            }
            let key = self.string(label.key)?;
            let value = match label.str {
                0 => LabelValue::Number(label.num),
                index => LabelValue::Text(self.string(index)?),
            };
            labels.extend(keys.insert(key).then_some(Label { key, value }));
        }
        let set = (self.builder.label_set(&labels), timestamp);
        self.label_sets.insert(bytes.into(), set);
        Ok(set)
    }

    fn finish(self) -> Result<Profile, DecodeError> {
        let tables = self.tables;
        let period_type = tables.period_type.as_ref().map(|kind| value_type(tables, kind)).transpose()?;
        let mut comments = tables.comment.iter().take(1000).filter_map(|&index| text(tables, index).ok());
        // The samples are worth having without it.
        let damaged = |error| Metadata {
            audit: Audit { notes: vec![format!("The metadata of a profile is damaged: {error}.")], ..Audit::default() },
            ..Metadata::default()
        };
        Ok(Profile {
            start_ns: tables.time_nanos,
            duration_ns: tables.duration_nanos,
            period: period_type.map(|kind| (kind, tables.period)),
            metadata: comments.find_map(|text| Metadata::from_comment(&text)).map(|read| read.unwrap_or_else(damaged)),
            ..self.builder.finish()
        })
    }
}
