//! The names of the files that the profiler keeps in the output folder.

use crate::system;

const PREFIX: &str = "datadog-profiling-";
const SUFFIX: &str = ".pprof";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// Names sort by time. Containers that share a folder can share process IDs, so each name has a random part.
pub fn file_name(end_ns: i64) -> String {
    let time = humantime::format_rfc3339_micros(system::time(end_ns)).to_string().replace(['-', ':'], "");
    format!("{PREFIX}{time}-{}-{:08x}{SUFFIX}", std::process::id(), system::random().u32(..))
}

pub fn temporary_name(name: &str) -> String {
    format!(".{}{TEMPORARY_SUFFIX}", name.trim_end_matches(SUFFIX))
}

pub fn is_profile(name: &str) -> bool {
    is_ours(name, SUFFIX)
}

pub fn is_temporary(name: &str) -> bool {
    name.strip_prefix('.').is_some_and(|name| is_ours(name, TEMPORARY_SUFFIX))
}

/// True only for exactly the names that [`file_name`] makes.
fn is_ours(name: &str, suffix: &str) -> bool {
    let Some(middle) = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(suffix)) else { return false };
    let [time, pid, random] = middle.split('-').collect::<Vec<_>>()[..] else { return false };
    time.replace(|digit: char| digit.is_ascii_digit(), "0") == "00000000T000000.000000Z"
        && pid.parse::<u32>().is_ok()
        && random.len() == 8
        && random.bytes().all(|digit| digit.is_ascii_hexdigit())
}
