//! Datadog, through its agent or straight to its intake: a multipart upload of the profile and three JSON files.

mod dialect;
mod event;
mod provenance;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use profile::compression::Compression;
use profile::{Profile, pprof};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Destination, Failure, Part, compress, stream};
use crate::container::Container;
use crate::http::{Client, Endpoint, Response};
use crate::reduce::{self, Encoded};
use crate::system;

/// The backend skips a profile that is larger, as sent.
const MAX_PROFILE_BYTES: usize = 10 << 20;

#[derive(Clone, Deserialize)]
pub struct Config {
    endpoint: Endpoint,
    #[serde(deserialize_with = "crate::parse::compression")]
    compression: Compression,
    #[serde(flatten)]
    facts: Facts,
}

/// What Ruby knows of the process, beyond each profile's metadata.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Facts {
    tags: BTreeMap<String, String>,
    process_tags: BTreeMap<String, String>,
    info: BTreeMap<String, BTreeMap<String, Json>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Agent,
    Intake,
}

pub struct Datadog {
    client: Client,
    route: Route,
    compression: Compression,
    facts: Facts,
    container: OnceLock<Container>,
}

impl Datadog {
    pub fn new(Config { endpoint, compression, facts }: Config, route: Route) -> Self {
        Self { client: Client::new(endpoint), route, compression, facts, container: OnceLock::new() }
    }

    fn container(&self) -> &Container {
        self.container.get_or_init(Container::detect)
    }

    fn post(&self, part: &Part) -> Result<Response<'_>, Failure> {
        let Container { id, entity } = self.container();
        let mut headers = vec![("content-type", part.label.as_str())];
        headers.extend(id.as_deref().map(|id| ("datadog-container-id", id)));
        headers.extend(entity.as_deref().map(|entity| ("datadog-entity-id", entity)));
        self.client.post(&headers, part.body.clone())
    }
}

impl Destination for Datadog {
    fn name(&self) -> &'static str {
        if self.route == Route::Agent { "agent" } else { "agentless" }
    }

    fn describe(&self) -> String {
        let server = if self.route == Route::Agent { "agent" } else { "intake" };
        format!("the Datadog {server} at {}", self.client.address().trim_end_matches("/profiling/v1/input"))
    }

    fn encode(&self, profile: &Profile, seq: u64) -> Result<Vec<Part>, String> {
        Ok(vec![upload(profile, seq, self.compression, &self.facts, self.container())?])
    }

    fn send(&self, part: &Part) -> Result<(), Failure> {
        self.post(part)?.check(Response::usually_passes).map(drop)
    }

    fn probe(&self) -> Result<String, String> {
        if self.route == Route::Intake {
            return self.post(&multipart(None, &[])).map_err(Failure::into_cause)?.judge_probe();
        }
        let response = self.client.get("/info").map_err(Failure::into_cause)?;
        let info: Json = serde_json::from_slice(&response.body).unwrap_or_default();
        match (response.status.as_u16(), info["version"].as_str()) {
            (200, Some(version)) => Ok(format!("it answered as version {}", response.quote(version))),
            (404 | 405, _) => Ok("it answered, but not with an agent's /info".into()),
            _ => response.judge_probe(),
        }
    }
}

/// The body of an upload to Datadog, made as the recorder makes it. It is there for benchmarks.
pub fn datadog_body(profile: &Profile, compression: Compression) -> Result<Vec<u8>, String> {
    Ok(upload(profile, 0, compression, &Facts::default(), &Container::default())?.body.into())
}

fn upload(
    profile: &Profile,
    seq: u64,
    compression: Compression,
    facts: &Facts,
    container: &Container,
) -> Result<Part, String> {
    let metadata = profile.metadata.clone().unwrap_or_default();
    let files = [
        ("metrics.json", compress(event::metrics(&metadata), compression)?),
        ("code-provenance.json", compress(provenance::of(profile, &metadata.process.libraries), compression)?),
        ("profile.pprof", pprof_within(MAX_PROFILE_BYTES, profile, compression)?),
    ];
    let attachments = files.each_ref().map(|(name, _)| *name);
    Ok(multipart(Some(&event::event(profile, &metadata, seq, facts, container, &attachments)), &files))
}

/// A profile that is too large gives up its timeline and spans, and then some of its resolution.
fn pprof_within(max_bytes: usize, profile: &Profile, compression: Compression) -> Result<Vec<u8>, String> {
    let encode = |profile: &Profile| stream(compression, |out| pprof::write(profile, out)).map(Encoded::from);
    let translation = dialect::Translation::new(profile);
    let whole = stream(compression, |out| translation.write(out))?;
    if whole.len() <= max_bytes {
        return Ok(whole);
    }
    let fitted = reduce::fit(dialect::condense(&translation.into_profile()), usize::MAX, max_bytes, encode)?;
    let too_many = || format!("its labels alone take more than the {max_bytes} bytes that Datadog accepts");
    Ok(fitted.ok_or_else(too_many)?.bytes)
}

fn multipart(event: Option<&[u8]>, files: &[(&str, Vec<u8>)]) -> Part {
    let boundary = format!("{:032x}", system::random().u128(..));
    let sizes = files.iter().map(|(_, content)| content.len()).chain(event.map(<[u8]>::len));
    let mut body = Vec::with_capacity(sizes.map(|size| size + 256).sum());
    let mut append = |name: &str, file: &str, more_headers: &str, content: &[u8]| {
        let disposition = format!("Content-Disposition: form-data; name=\"{name}\"; filename=\"{file}\"");
        body.extend_from_slice(format!("--{boundary}\r\n{disposition}\r\n{more_headers}\r\n").as_bytes());
        body.extend_from_slice(content);
        body.extend_from_slice(b"\r\n");
    };
    if let Some(event) = event {
        append("event", "event.json", "Content-Type: application/json\r\n", event);
    }
    files.iter().for_each(|(name, content)| append(name, name, "", content));
    body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    Part::new(format!("multipart/form-data; boundary={boundary}"), body)
}

#[cfg(test)]
mod tests;
