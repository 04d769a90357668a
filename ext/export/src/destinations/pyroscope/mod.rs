//! Grafana Pyroscope, through its push API.

mod dialect;

use std::collections::BTreeMap;

use profile::Profile;
use profile::compression::Compression;
use prost::Message;
use serde::Deserialize;

use super::{Destination, Failure, Part, compress, limits};
use crate::http::{Client, Endpoint, Response};
use crate::reduce::Encoded;
use crate::system;

const CONTENT_TYPE: &str = "application/proto";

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
        let request = |dialect::Series { labels, pprof }| {
            let size = pprof.len();
            let series = RawProfileSeries {
                labels: labels.into_iter().map(|(name, value)| LabelPair { name, value }).collect(),
                samples: vec![RawSample { raw_profile: compress(pprof, self.compression)?, id: uuid() }],
            };
            Ok(Encoded { bytes: PushRequest { series: vec![series] }.encode_to_vec(), size })
        };
        let requests: Result<_, String> = dialect::translate(profile, &self.tags)?.into_iter().map(request).collect();
        Ok(limits::paced(CONTENT_TYPE, requests?))
    }

    fn send(&self, part: &Part) -> Result<(), Failure> {
        limits::check(self.post(part)?, Response::usually_passes).map(drop)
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
