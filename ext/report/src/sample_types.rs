//! The short names of sample types, which types are snapshots, and the settings that record them.

use profile::names::types;
use profile::{Profile, ValueType};

pub const RECORD_HEAP: &str = "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED=true";
pub const RECORD_NATIVE_MEMORY: &str = "DD_PROFILING_NATIVE_MEMORY_ENABLED=true";
pub const RECORD_RETAINERS: &str = "DD_PROFILING_HEAP_RETAINERS_ENABLED=true";

/// Whether its values are what was alive at the end of a profile, so that profiles of one process do not add up.
pub fn is_snapshot(kind: &ValueType) -> bool {
    is_heap(&kind.name) || kind.name == types::NATIVE_LIVE_SIZE.0
}

pub fn is_heap(name: &str) -> bool {
    [types::HEAP_LIVE_SAMPLES.0, types::HEAP_LIVE_SIZE.0].contains(&name)
}

/// For a count of samples, the type that has what they stand for.
pub fn scaled(name: &str) -> Option<&'static str> {
    let pairs = [
        (types::CPU_SAMPLES, types::CPU_TIME),
        (types::WALL_SAMPLES, types::WALL_TIME),
        (types::ALLOC_SAMPLES_UNSCALED, types::ALLOC_SAMPLES),
    ];
    pairs.into_iter().find(|(count, _)| count.0 == name).map(|(_, amount)| amount.0)
}

/// Spells out the short names of sample types, unless the profile has a type of that very name.
pub fn full_type_name<'a>(profile: &Profile, name: &'a str) -> &'a str {
    let first_of =
        |kinds: &[(&'a str, &str)]| kinds.iter().map(|kind| kind.0).find(|it| profile.type_index(it).is_some());
    match name {
        _ if profile.type_index(name).is_some() => name,
        "cpu" => types::CPU_TIME.0,
        "wall" => types::WALL_TIME.0,
        "samples" => {
            first_of(&[types::CPU_SAMPLES, types::WALL_SAMPLES, types::ALLOC_SAMPLES_UNSCALED]).unwrap_or(name)
        }
        "allocations" => {
            first_of(&[types::ALLOC_SAMPLES, types::ALLOC_SAMPLES_UNSCALED]).unwrap_or(types::ALLOC_SAMPLES.0)
        }
        "bytes" => types::ALLOC_SIZE.0,
        "heap" if profile.type_index(types::HEAP_LIVE_SIZE.0).is_some() => types::HEAP_LIVE_SIZE.0,
        "heap" => types::HEAP_LIVE_SAMPLES.0,
        "native" => types::NATIVE_LIVE_SIZE.0,
        "native-bytes" | "native_bytes" => types::NATIVE_ALLOC_SIZE.0,
        "exceptions" => types::EXCEPTION_SAMPLES.0,
        _ => name,
    }
}

/// What to do about a type that the profile lacks.
pub fn hint(profile: &Profile, name: &str) -> Option<String> {
    let comes_with_allocations =
        [types::ALLOC_SAMPLES.0, types::ALLOC_SIZE.0, types::PEAK_RSS_GROWTH.0].contains(&name);
    Some(match name {
        _ if comes_with_allocations && profile.type_index(types::ALLOC_SAMPLES.0).is_some() => {
            "allocations were on, but the profiler that wrote this could only count them".into()
        }
        _ if comes_with_allocations => "DD_PROFILING_ALLOCATION_ENABLED=true records allocations".into(),
        _ if name.starts_with("heap-") => format!("{RECORD_HEAP} records the heap"),
        _ if name.starts_with("native-") => format!("{RECORD_NATIVE_MEMORY} records native memory"),
        _ if name == types::EXCEPTION_SAMPLES.0 => "DD_PROFILING_EXCEPTION_ENABLED=true records exceptions".into(),
        _ => return None,
    })
}
