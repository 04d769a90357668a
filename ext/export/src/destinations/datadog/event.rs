//! The JSON files of an upload to Datadog.

use std::collections::BTreeMap;

use profile::Profile;
use profile::metadata::Metadata;
use serde_json::{Value as Json, json};

use super::Facts;
use crate::container::Container;
use crate::system;

pub fn event(
    profile: &Profile,
    metadata: &Metadata,
    seq: u64,
    facts: &Facts,
    container: &Container,
    attachments: &[&str],
) -> Vec<u8> {
    let time = |epoch_ns| humantime::format_rfc3339_nanos(system::time(epoch_ns)).to_string();
    let counts: BTreeMap<_, _> = metadata.endpoints.iter().map(|endpoint| (&endpoint.name, endpoint.count)).collect();
    let event = json!({
        "version": "4",
        "family": "ruby",
        "attachments": attachments,
        "start": time(profile.start_ns),
        "end": time(profile.start_ns.saturating_add(profile.duration_ns)),
        "tags_profiler": join(&tags(metadata, seq, facts)),
        "endpoint_counts": (!counts.is_empty()).then_some(counts),
        "process_tags": join(&process_tags(metadata, facts)),
        "internal": { "audit": metadata.audit },
        "info": info(metadata, facts, container),
    });
    event.to_string().into_bytes()
}

pub fn metrics(metadata: &Metadata) -> Vec<u8> {
    let wait = metadata.audit.gvl_wait_ns.map(|wait_ns| json!(["ruby_global_lock_wait_time_total", wait_ns]));
    Json::from_iter(wait).to_string().into_bytes()
}

/// The profiler's own win over the user's.
fn tags(Metadata { process, .. }: &Metadata, seq: u64, facts: &Facts) -> BTreeMap<String, String> {
    let own = [
        ("language", "ruby"),
        ("runtime", "ruby"),
        ("runtime_version", &process.ruby_version),
        ("profiler_version", &process.profiler_version),
        ("host", &process.host),
        ("service", &process.service),
        ("runtime-id", &process.runtime_id),
        ("process_id", &process.pid.to_string()),
        ("profile_seq", &seq.to_string()),
    ];
    let mut tags = facts.tags.clone();
    tags.extend(own.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.into(), value.into())));
    tags
}

/// Where the user has named no service, `svc.auto` says which name was chosen.
fn process_tags(Metadata { process, .. }: &Metadata, facts: &Facts) -> BTreeMap<String, String> {
    let mut tags = facts.process_tags.clone();
    if !tags.contains_key("svc.user") {
        tags.insert("svc.auto".into(), process.service.clone());
    }
    tags.into_iter().map(|(key, value)| (key, normal(&value))).filter(|(_, value)| !value.is_empty()).collect()
}

/// The form that Datadog's tracers give the value of a process tag, so that traces and profiles agree.
fn normal(value: &str) -> String {
    const MAX_BYTES: usize = 100;
    let value = value.to_lowercase();
    let words = value.split(|c: char| !c.is_alphabetic() && !c.is_ascii_digit() && !"-./".contains(c));
    let joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    let kept = joined.trim_start_matches(['-', '_']).char_indices();
    kept.take_while(|(at, c)| at + c.len_utf8() <= MAX_BYTES).map(|(_, c)| c).collect()
}

/// The list has no way to escape a comma.
fn join(tags: &BTreeMap<String, String>) -> String {
    tags.iter().map(|(key, value)| format!("{key}:{value}").replace(',', "_")).collect::<Vec<_>>().join(",")
}

fn info(Metadata { process, .. }: &Metadata, facts: &Facts, container: &Container) -> Json {
    let kernel = rustix::system::uname();
    let mut info = json!(facts.info);
    info["application"]["service"] = json!(process.service);
    info["platform"] = json!({
        "container_id": container.id,
        "hostname": process.host,
        "kernel_name": kernel.sysname().to_string_lossy(),
        "kernel_release": kernel.release().to_string_lossy(),
        "kernel_version": kernel.version().to_string_lossy(),
    });
    info
}
