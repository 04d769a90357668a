//! The places that profiles go, one to a file.

mod datadog;
mod folder;
mod limits;
mod otlp;
mod pyroscope;

use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;
use profile::Profile;
use profile::compression::{self, Compression};
use serde::Deserialize;

use crate::failure::Failure;

pub use datadog::datadog_body;

pub trait Destination: Send + Sync {
    /// Its key in the statistics.
    fn name(&self) -> &'static str;
    /// What a message calls it. It holds no secret.
    fn describe(&self) -> String;
    fn is_remote(&self) -> bool {
        true
    }
    /// Runs on the recorder's thread, and must not wait for anything.
    fn encode(&self, profile: &Profile, seq: u64) -> Result<Vec<Part>, String>;
    /// Runs on the outbox's thread.
    fn send(&self, part: &Part) -> Result<(), Failure>;
    /// Finds out whether it would take a profile, without leaving one there.
    fn probe(&self) -> Result<String, String>;
}

/// One file or request.
pub struct Part {
    /// The name of a file, or the content type of a request.
    pub label: String,
    pub body: Bytes,
    /// How long to wait before sending it, to stay within a rate limit.
    pub pause: Duration,
}

impl Part {
    pub fn new(label: impl Into<String>, mut body: Vec<u8>) -> Self {
        // The backlog counts lengths, and a compressor reserves for the worst case.
        body.shrink_to_fit();
        Self { label: label.into(), body: body.into(), pause: Duration::ZERO }
    }
}

#[derive(Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DestinationConfig {
    Folder(folder::Config),
    Agent(datadog::Config),
    Agentless(datadog::Config),
    Pyroscope(pyroscope::Config),
    Otlp(otlp::Config),
}

impl DestinationConfig {
    pub fn open(self) -> Box<dyn Destination> {
        match self {
            Self::Folder(config) => Box::new(folder::Folder::new(config)),
            Self::Agent(config) => Box::new(datadog::Datadog::new(config, datadog::Route::Agent)),
            Self::Agentless(config) => Box::new(datadog::Datadog::new(config, datadog::Route::Intake)),
            Self::Pyroscope(config) => Box::new(pyroscope::Pyroscope::new(config)),
            Self::Otlp(config) => Box::new(otlp::Otlp::new(config)),
        }
    }
}

fn stream(compression: Compression, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Vec<u8>, String> {
    compression::compress(compression, write).map_err(|error| format!("{compression} failed: {error}"))
}

fn compress(plain: Vec<u8>, compression: Compression) -> Result<Vec<u8>, String> {
    if compression == Compression::None { Ok(plain) } else { stream(compression, |out| out.write_all(&plain)) }
}
