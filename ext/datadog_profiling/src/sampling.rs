//! What Ruby's `Settings#sampling` hands over for one recording.

use serde::Deserialize;

use crate::faults;

#[derive(Clone, Deserialize)]
pub struct Sampling {
    interval_ms: f64,
    pub max_frames: usize,
    pub show_classes: bool,
    pub gvl_enabled: bool,
    pub endpoint_collection_enabled: bool,
    pub overhead_target_percentage: f64,
    pub no_signals: bool,
    pub sighandler_sampling: bool,
    pub private_vm_access: bool,
    pub malloc_hooks: bool,
    /// All the other settings, which the sources read by name.
    #[serde(flatten)]
    pub for_sources: sources::Settings,
}

impl Sampling {
    /// In nanoseconds.
    pub fn interval(&self) -> u64 {
        faults::interval().unwrap_or((self.interval_ms * 1e6) as u64)
    }
}
