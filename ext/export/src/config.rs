//! What Ruby's `Settings#export` hands over. Ruby has read the environment and checked every value.

use std::time::Duration;

use serde::Deserialize;

use crate::destinations::DestinationConfig;

/// It holds keys, so it does not implement `Debug`.
#[derive(Clone, Deserialize)]
pub struct Config {
    #[serde(deserialize_with = "crate::parse::seconds")]
    pub upload_period: Duration,
    #[serde(deserialize_with = "crate::parse::seconds")]
    pub shutdown_timeout: Duration,
    /// A forked child has the same one as its parent for as long as it has the same settings.
    #[serde(default)]
    pub(crate) settings_id: u64,
    pub(crate) destinations: Vec<DestinationConfig>,
}
