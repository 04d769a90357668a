//! OpenTelemetry profiles, as protobuf over HTTP.

mod dialect;

use std::collections::BTreeMap;

use opentelemetry_proto::tonic::collector::profiles::v1development::ExportProfilesServiceResponse;
use profile::Profile;
use profile::compression::{Compression, Encoding};
use prost::Message;
use serde::Deserialize;

use super::{Destination, Failure, Part, compress};
use crate::container::Container;
use crate::http::{Client, Endpoint, Response};

const CONTENT_TYPE: &str = "application/x-protobuf";

/// Uncompressed. The OpenTelemetry Collector takes 20 MiB by default.
const MAX_REQUEST_BYTES: usize = 16 << 20;

#[derive(Clone, Deserialize)]
pub struct Config {
    endpoint: Endpoint,
    /// Never zstd.
    #[serde(deserialize_with = "crate::parse::compression")]
    compression: Compression,
    attributes: BTreeMap<String, String>,
}

pub struct Otlp {
    client: Client,
    compression: Compression,
    attributes: BTreeMap<String, String>,
}

impl Otlp {
    pub fn new(Config { endpoint, compression, attributes }: Config) -> Self {
        Self { client: Client::new(endpoint), compression, attributes }
    }

    fn post(&self, part: &Part) -> Result<Response<'_>, Failure> {
        let mut headers = vec![("content-type", part.label.as_str())];
        if Encoding::of(&part.body) == Encoding::Gzip {
            headers.push(("content-encoding", "gzip"));
        }
        self.client.post(&headers, part.body.clone())
    }
}

impl Destination for Otlp {
    fn name(&self) -> &'static str {
        "otlp"
    }

    fn describe(&self) -> String {
        format!("the OTLP endpoint {}", self.client.address())
    }

    fn encode(&self, profile: &Profile, _seq: u64) -> Result<Vec<Part>, String> {
        let resource = dialect::resource(profile, &self.attributes, Container::detect().id);
        let request = dialect::encode(profile, resource, MAX_REQUEST_BYTES)?;
        request.into_iter().map(|request| Ok(Part::new(CONTENT_TYPE, compress(request, self.compression)?))).collect()
    }

    fn send(&self, part: &Part) -> Result<(), Failure> {
        // The protocol forbids a retry after any other status, and after a partial success.
        let response = self.post(part)?.check(|status| matches!(status, 429 | 502..=504))?;
        let partial = ExportProfilesServiceResponse::decode(&*response.body).ok().and_then(|body| body.partial_success);
        match partial.filter(|partial| partial.rejected_profiles > 0) {
            Some(partial) => {
                let (count, reason) = (partial.rejected_profiles, response.quote(&partial.error_message));
                Err(Failure::Final(format!("it rejected {count} of the profile's sample types ({reason})")))
            }
            None => Ok(()),
        }
    }

    fn probe(&self) -> Result<String, String> {
        self.post(&Part::new(CONTENT_TYPE, Vec::new())).map_err(Failure::into_cause)?.judge_probe()
    }
}

#[cfg(test)]
mod tests;
