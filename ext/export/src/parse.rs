//! Reads the kinds of setting that serde has no rule for.

use std::time::Duration;

use profile::compression::Compression;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

pub fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(input)?).map_err(D::Error::custom)
}

pub fn compression<'de, D: Deserializer<'de>>(input: D) -> Result<Compression, D::Error> {
    String::deserialize(input)?.parse().map_err(D::Error::custom)
}
