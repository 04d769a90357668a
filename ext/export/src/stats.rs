//! What became of the profiles, for `Collector.stats`.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Stats {
    /// Profiles cut or submitted.
    pub profiles: u64,
    /// Profiles that forked children have handed over.
    pub handed_over: u64,
    /// CPU time of the recorder and of deliveries.
    pub cpu_ns: u64,
    /// Why the recorder no longer polls or cuts, if it had to stop.
    pub failure: Option<String>,
    /// By `folder`, `agent`, `agentless`, `pyroscope` or `otlp`.
    pub destinations: BTreeMap<&'static str, DestinationStats>,
}

/// Every profile ends up delivered, dropped or skipped, and is waiting until then.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct DestinationStats {
    pub delivered: u64,
    /// Wholly or in part.
    pub dropped: u64,
    /// Not sent on purpose, because the whole run was too short.
    pub skipped: u64,
    pub waiting: u64,
    /// Attempts that followed a failed one.
    pub retried: u64,
    pub delivered_bytes: u64,
    /// The latest failure, until the next delivery.
    pub error: Option<String>,
}
