//! What Ruby's `Settings#export` hands over. Ruby has read the environment and checked every value.

use std::time::Duration;

use profile::compression::Compression;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::destinations::DestinationConfig;

/// It holds keys, so it does not implement `Debug`.
#[derive(Clone, Deserialize)]
pub struct Config {
    #[serde(deserialize_with = "seconds")]
    pub upload_period: Duration,
    #[serde(deserialize_with = "seconds")]
    pub shutdown_timeout: Duration,
    pub(crate) destinations: Vec<DestinationConfig>,
}

pub fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(input)?).map_err(D::Error::custom)
}

pub fn compression<'de, D: Deserializer<'de>>(input: D) -> Result<Compression, D::Error> {
    String::deserialize(input)?.parse().map_err(D::Error::custom)
}
