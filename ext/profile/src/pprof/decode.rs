//! Reads pprof from any producer into a [`Profile`].
//!
//! The tables may come after the samples that refer to them, so they are read first. Then one pass reads the stacks of
//! the samples, and another all the rest.

use foldhash::HashMap;
use prost::Message;
use smallvec::SmallVec;

use super::error::{DecodeError, invalid};
use super::fields::{PROFILE_SAMPLE, next_field};
use super::read_samples::{Strings, read_samples};
use super::read_stacks::{Locations, read_stacks};
use super::wire;
use crate::metadata::{Audit, Metadata};
use crate::{Function, Location, Profile, ProfileBuilder, StringId, ValueType};

const MAX_SAMPLE_TYPES: usize = 64;
/// From this size, the two passes run side by side.
const LARGE_BYTES: usize = 4 << 20;

/// The default sample type is moved to the front, inlined calls become frames of their own, and of several labels
/// with one key the first is kept.
pub fn decode(bytes: &[u8]) -> Result<Profile, DecodeError> {
    let tables = read_tables(bytes)?;
    let mut strings = Strings::new(&tables.string_table);
    let types = tables.sample_type.iter().map(|kind| value_type(&strings, kind));
    let mut types = types.collect::<Result<Vec<_>, _>>()?;
    let default_name = strings.text(tables.default_sample_type)?;
    let default_type = types.iter().position(|kind| kind.name == default_name).unwrap_or(types.len() - 1);
    types[..=default_type].rotate_right(1);
    let mut builder = ProfileBuilder::new(types);
    let locations = read_locations(&tables, &mut strings, &mut builder)?;

    let (stacks, leaves) = std::thread::scope(|scope| {
        let read = || read_stacks(bytes, &locations);
        let beside = (bytes.len() >= LARGE_BYTES).then(|| std::thread::Builder::new().spawn_scoped(scope, read).ok());
        read_samples(bytes, default_type, &mut strings, &mut builder)?;
        beside
            .flatten()
            .map_or_else(read, |thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;
    let mut profile = Profile { stacks, ..builder.finish() };
    profile.samples.iter_mut().zip(leaves).for_each(|(sample, leaf)| sample.stack = leaf);
    describe(profile, &tables, &strings)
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

fn value_type(strings: &Strings, kind: &wire::ValueType) -> Result<ValueType, DecodeError> {
    Ok(ValueType::new((&strings.text(kind.r#type)?, &strings.text(kind.unit)?)))
}

fn line_number(line: i64) -> i32 {
    i32::try_from(line).unwrap_or(0)
}

fn read_locations(
    tables: &wire::Profile,
    strings: &mut Strings,
    builder: &mut ProfileBuilder,
) -> Result<Locations, DecodeError> {
    let (mut functions, mut locations) = (HashMap::default(), Locations::default());
    for function in &tables.function {
        let (name, file) = match (strings.id(function.name, builder)?, strings.id(function.filename, builder)?) {
            // Datadog's profiler puts the name of a placeholder in its file name.
            (StringId::EMPTY, file) => (file, StringId::EMPTY),
            named => named,
        };
        let start_line = line_number(function.start_line);
        functions.insert(function.id, builder.function(Function { name, file, start_line }));
    }
    for location in &tables.location {
        let mut frames = SmallVec::new();
        for line in location.line.iter().rev() {
            let missing = || invalid(format!("function {} is missing", line.function_id));
            let function = *functions.get(&line.function_id).ok_or_else(missing)?;
            frames.push(builder.location(Location { function, line: line_number(line.line) }));
        }
        if frames.is_empty() {
            frames.push(builder.frame(&format!("{:#x}", location.address), "", 0));
        }
        locations.insert(location.id, frames);
    }
    Ok(locations)
}

/// Adds the times, the period and the metadata.
fn describe(profile: Profile, tables: &wire::Profile, strings: &Strings) -> Result<Profile, DecodeError> {
    let period_type = tables.period_type.as_ref().map(|kind| value_type(strings, kind)).transpose()?;
    let mut comments = tables.comment.iter().take(1000).filter_map(|&index| strings.text(index).ok());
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
        ..profile
    })
}
