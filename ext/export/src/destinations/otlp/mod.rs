//! OpenTelemetry profiles, as protobuf over HTTP.

mod dialect;
mod request;
mod resource;

use std::collections::BTreeMap;

use opentelemetry_proto::tonic::collector::profiles::v1development::ExportProfilesServiceResponse;
use profile::Profile;
use profile::compression::{Compression, Encoding};
use prost::Message;
use serde::Deserialize;

use super::{Destination, Failure, Part, compress, limits};
use crate::container::Container;
use crate::http::{Client, Endpoint, Response};
use resource::Attributes;

const CONTENT_TYPE: &str = "application/x-protobuf";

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
        let attributes = Attributes::new(profile, &self.attributes, Container::detect().id);
        let mut requests = dialect::translate(profile, &attributes)?;
        for request in &mut requests {
            request.bytes = compress(std::mem::take(&mut request.bytes), self.compression)?;
        }
        Ok(limits::paced(CONTENT_TYPE, requests))
    }

    fn send(&self, part: &Part) -> Result<(), Failure> {
        // The protocol forbids a retry after any other status, and after a partial success.
        let response = limits::check(self.post(part)?, |status| matches!(status, 429 | 502..=504))?;
        let partial = ExportProfilesServiceResponse::decode(&*response.body).ok().and_then(|body| body.partial_success);
        match partial.filter(|partial| partial.rejected_profiles > 0) {
            Some(partial) => {
                let reason = response.quote(&partial.error_message);
                Err(Failure::OfPart(format!("it rejected 1 of the profile's sample types ({reason})")))
            }
            None => Ok(()),
        }
    }

    fn probe(&self) -> Result<String, String> {
        self.post(&Part::new(CONTENT_TYPE, request::empty())).map_err(Failure::into_cause)?.judge_probe()
    }
}

#[cfg(test)]
mod tests;
