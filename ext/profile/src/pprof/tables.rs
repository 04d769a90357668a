//! Writes everything of a pprof but its samples.

use std::io::{self, Write};

use foldhash::HashMap;
use prost::Message;

use super::{CHUNK_BYTES, wire};
use crate::names::labels::END_TIMESTAMP_NS;
use crate::{Profile, ValueType};

// Each of these is a `wire::Profile` with one entry of a table. Protobuf joins such messages when they follow one
// another, so a table can be written without being held in memory.

#[derive(Message)]
struct OneLocation {
    #[prost(message, required, tag = "4")]
    location: wire::Location,
}

#[derive(Message)]
struct OneFunction {
    #[prost(message, required, tag = "5")]
    function: wire::Function,
}

#[derive(Message)]
struct OneString {
    #[prost(string, required, tag = "6")]
    text: String,
}

/// Returns where the key of the timestamp label is in the string table.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<u64> {
    let mut chunk = Vec::new();
    let mappings = profile.mappings.iter().zip(1..);
    let addresses: HashMap<u64, _> = mappings
        .flat_map(|(mapping, id)| mapping.addresses.iter().map(move |&(at, address)| (at.0.into(), (id, address))))
        .collect();
    let mut entry =
        OneLocation { location: wire::Location { line: vec![wire::Line::default()], ..Default::default() } };
    for (location, id) in profile.locations.iter().zip(0..).skip(1) {
        entry.location.id = id;
        (entry.location.mapping_id, entry.location.address) = addresses.get(&id).copied().unwrap_or_default();
        entry.location.line[0] = wire::Line { function_id: location.function.0.into(), line: location.line.into() };
        put(&entry, &mut chunk, out)?;
    }
    for (function, id) in profile.functions.iter().zip(0..).skip(1) {
        let (name, filename) = (function.name.0.into(), function.file.0.into());
        let function = wire::Function { id, name, filename, start_line: function.start_line.into() };
        put(&OneFunction { function }, &mut chunk, out)?;
    }
    let mut entry = OneString::default();
    for text in &profile.strings {
        entry.text.clone_from(text);
        put(&entry, &mut chunk, out)?;
    }
    header(profile).encode(&mut chunk)?;
    out.write_all(&chunk).map(|()| profile.strings.len() as u64)
}

/// Adds a message to the chunk, and writes the chunk out once it is full.
fn put(message: &impl Message, chunk: &mut Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
    message.encode(chunk)?;
    if chunk.len() < CHUNK_BYTES { Ok(()) } else { out.write_all(chunk).map(|()| chunk.clear()) }
}

/// Its strings follow the profile's own, and begin with the key of the timestamp label.
fn header(profile: &Profile) -> wire::Profile {
    let mut string_table = vec![END_TIMESTAMP_NS.into()];
    let mut string = |text: &str| {
        string_table.push(text.into());
        (profile.strings.len() + string_table.len() - 1) as i64
    };
    let comment = profile.metadata.iter().map(|metadata| string(&metadata.to_comment())).collect();
    let mut value_type = |kind: &ValueType| wire::ValueType { r#type: string(&kind.name), unit: string(&kind.unit) };
    let sample_type: Vec<_> = profile.sample_types.iter().map(&mut value_type).collect();
    let mapping = profile.mappings.iter().zip(1..).map(|(mapping, id)| wire::Mapping {
        id,
        memory_limit: mapping.addresses.iter().map(|(_, address)| address + 1).max().unwrap_or(0),
        filename: mapping.path.0.into(),
        build_id: mapping.build_id.0.into(),
        has_functions: true,
    });
    wire::Profile {
        mapping: mapping.collect(),
        default_sample_type: sample_type.first().map_or(0, |kind| kind.r#type),
        sample_type,
        period_type: profile.period.as_ref().map(|(kind, _)| value_type(kind)),
        period: profile.period.as_ref().map_or(0, |&(_, period)| period),
        time_nanos: profile.start_ns,
        duration_nanos: profile.duration_ns,
        comment,
        string_table,
        ..Default::default()
    }
}
