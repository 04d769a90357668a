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
    pub(crate) destinations: Vec<DestinationConfig>,
}
