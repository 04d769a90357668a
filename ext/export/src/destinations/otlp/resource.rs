//! The attributes that say which process a profile is from.

use std::collections::BTreeMap;

use profile::Profile;

use crate::destinations::limits::{self, MAX_LABELS, MAX_VALUE_BYTES};
use crate::reduce::Value;

/// Pyroscope makes a label of each, and some room must be left for those of samples.
const MAX_ATTRIBUTES: usize = MAX_LABELS - 4;

pub const SERVICE: &str = "service.name";
/// The last to be moved to the overflow.
const FOREMOST: [&str; 6] =
    [SERVICE, "service.version", "deployment.environment.name", "service.instance.id", "host.name", "container.id"];

#[derive(Default)]
pub struct Attributes {
    pub resource: Vec<(String, Value)>,
    /// Those for which the resource has no room. They go on the profile, where Pyroscope does not look.
    pub overflow: Vec<(String, Value)>,
}

impl Attributes {
    /// The user's win over the profiler's own.
    pub fn new(local: &Profile, users: &BTreeMap<String, String>, container_id: Option<String>) -> Self {
        let process = local.metadata.as_ref().map(|metadata| metadata.process.clone()).unwrap_or_default();
        let own = [
            (SERVICE, Value::Text(process.service)),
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
        let user = |(key, text): (&String, &String)| {
            (limits::label_name(key), Value::Text(limits::cut(text.clone(), MAX_VALUE_BYTES)))
        };
        let mut all: Vec<_> = users.iter().map(user).chain(own.map(|(key, value)| (key.into(), value))).collect();
        all.retain(|(_, value)| *value != Value::Text(String::new()));
        all.sort_by_key(|(key, _)| !FOREMOST.contains(&key.as_str()));

        let mut attributes = Self::default();
        for (key, value) in all {
            if attributes.resource.iter().chain(&attributes.overflow).any(|(other, _)| *other == key) {
                continue;
            }
            let fits = attributes.resource.len() < MAX_ATTRIBUTES && !attributes.clashes_with(&key);
            if fits { &mut attributes.resource } else { &mut attributes.overflow }.push((key, value));
        }
        attributes
    }

    /// Whether the resource has this name in another spelling. Pyroscope 1 makes one name of both, and refuses that.
    pub fn clashes_with(&self, name: &str) -> bool {
        self.resource.iter().any(|(other, _)| other != name && limits::is_same_name(other, name))
    }
}
