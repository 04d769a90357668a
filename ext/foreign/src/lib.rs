//! Reads the files of other profilers. `docs/other-profilers.md` says what each format gives.
//!
//! Each format has a module that fills a `draft`. Nothing in a file is ever run.

#![forbid(unsafe_code)]

mod app_root;
mod cpuprofile;
mod draft;
mod error;
mod folded;
mod frame;
mod marshal;
mod rbspy;
mod scale;
mod speedscope;
mod stackprof;
mod vernier;

use profile::Profile;
use profile::pprof::{self, DecodeError};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use error::Error;
use error::Result;
pub use folded::Choice;

/// Reads uncompressed bytes in any format, pprof too. Their content says which it is.
pub fn read(bytes: &[u8], choice: Choice) -> Result<Profile> {
    if bytes.starts_with(&marshal::VERSION) {
        return marshal::read(bytes).and_then(stackprof::read).map_err(|error| error.of("stackprof dump"));
    }
    match pprof::decode(bytes) {
        Ok(profile) => rbspy::mend(profile).map_err(|error| error.of("profile of rbspy")),
        // Text that starts with an empty line can pass for the beginning of a pprof.
        Err(cause) => match read_text(&encoding_rs::UTF_8.decode(bytes).0, choice) {
            Err(Error::Unknown) if cause != DecodeError::Foreign => Err(Error::Pprof(cause)),
            result => result,
        },
    }
}

/// The keys that tell the formats in JSON apart.
#[derive(Deserialize)]
struct Keys {
    frames: Option<IgnoredAny>,
    mode: Option<IgnoredAny>,
    meta: Option<IgnoredAny>,
    threads: Option<IgnoredAny>,
    shared: Option<IgnoredAny>,
    profiles: Option<IgnoredAny>,
    nodes: Option<IgnoredAny>,
    samples: Option<IgnoredAny>,
}

fn read_text(text: &str, choice: Choice) -> Result<Profile> {
    fn json<'a, T: Deserialize<'a>>(text: &'a str, name: &str, read: fn(T) -> Result<Profile>) -> Result<Profile> {
        serde_json::from_str(text).map_err(Error::from).and_then(read).map_err(|error| error.of(name))
    }

    // A folded stack can start with a brace too, as `{main}` does.
    let is_json = text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
    if !is_json {
        return folded::read(text, choice).map_err(|error| error.of("file of folded stacks"));
    }
    match serde_json::from_str(text).map_err(|error| Error::from(error).of("JSON file"))? {
        Keys { frames: Some(_), mode: Some(_), .. } => json(text, "stackprof dump", stackprof::read),
        Keys { meta: Some(_), threads: Some(_), .. } => {
            vernier::check_product(text)?;
            json(text, "vernier profile", vernier::read)
        }
        Keys { shared: Some(_), profiles: Some(_), .. } => json(text, "speedscope file", speedscope::read),
        Keys { nodes: Some(_), samples: Some(_), .. } => json(text, "cpuprofile", cpuprofile::read),
        _ => Err(Error::Unknown),
    }
}
