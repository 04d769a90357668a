//! Grafana Pyroscope, through its push API.

mod dialect;

use std::collections::BTreeMap;
use std::time::Duration;

use profile::Profile;
use profile::compression::Compression;
use prost::Message;
use serde::Deserialize;

use super::{Destination, Failure, Part, compress};
use crate::http::{Client, Endpoint, Response};
use crate::system;

const CONTENT_TYPE: &str = "application/proto";

/// By default a tenant may send 4 MiB a second in bursts of 2 MiB, uncompressed. A larger request never gets through.
const MAX_REQUEST_BYTES: usize = 1_900_000;
const BYTES_PER_SECOND: f64 = 4_000_000.0;

#[derive(Clone, Deserialize)]
pub struct Config {
    endpoint: Endpoint,
    /// Never zstd.
    #[serde(deserialize_with = "crate::parse::compression")]
    compression: Compression,
    tags: BTreeMap<String, String>,
}

pub struct Pyroscope {
    client: Client,
    compression: Compression,
    tags: BTreeMap<String, String>,
}

impl Pyroscope {
    pub fn new(Config { endpoint, compression, tags }: Config) -> Self {
        Self { client: Client::new(endpoint), compression, tags }
    }

    fn post(&self, part: &Part) -> Result<Response<'_>, Failure> {
        self.client.post(&[("content-type", &part.label), ("connect-protocol-version", "1")], part.body.clone())
    }
}

impl Destination for Pyroscope {
    fn name(&self) -> &'static str {
        "pyroscope"
    }

    fn describe(&self) -> String {
        format!("Pyroscope at {}", self.client.address().trim_end_matches("/push.v1.PusherService/Push"))
    }

    fn encode(&self, profile: &Profile, _seq: u64) -> Result<Vec<Part>, String> {
        let mut requests: Vec<(usize, PushRequest)> = Vec::new();
        for dialect::Series { labels, pprof } in dialect::translate(profile, &self.tags, MAX_REQUEST_BYTES)? {
            let size = pprof.len();
            let series = RawProfileSeries {
                labels: labels.into_iter().map(|(name, value)| LabelPair { name, value }).collect(),
                samples: vec![RawSample { raw_profile: compress(pprof, self.compression)?, id: uuid() }],
            };
            match requests.iter_mut().find(|(taken, _)| taken + size <= MAX_REQUEST_BYTES) {
                Some((taken, request)) => {
                    *taken += size;
                    request.series.push(series);
                }
                None => requests.push((size, PushRequest { series: vec![series] })),
            }
        }
        let parts = requests.iter().enumerate().map(|(index, (size, request))| Part {
            pause: Duration::from_secs_f64(if index == 0 { 0.0 } else { *size as f64 / BYTES_PER_SECOND }),
            ..Part::new(CONTENT_TYPE, request.encode_to_vec())
        });
        Ok(parts.collect())
    }

    fn send(&self, part: &Part) -> Result<(), Failure> {
        self.post(part)?.check(Response::usually_passes).map(drop)
    }

    fn probe(&self) -> Result<String, String> {
        self.post(&Part::new(CONTENT_TYPE, Vec::new())).map_err(Failure::into_cause)?.judge_probe()
    }
}

fn uuid() -> String {
    let digits = format!("{:032x}", system::random().u128(..));
    format!("{}-{}-4{}-8{}-{}", &digits[..8], &digits[8..12], &digits[13..16], &digits[17..20], &digits[20..])
}

#[derive(Message)]
struct PushRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<RawProfileSeries>,
}

#[derive(Message)]
struct RawProfileSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<LabelPair>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<RawSample>,
}

#[derive(Message)]
struct LabelPair {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct RawSample {
    #[prost(bytes = "vec", tag = "1")]
    raw_profile: Vec<u8>,
    #[prost(string, tag = "2")]
    id: String,
}

#[cfg(test)]
mod tests;
