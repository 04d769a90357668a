//! The output folder: one file for each profile, in the local format, under a cap on their total size.

mod cap;
mod names;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use profile::compression::Compression;
use profile::{Profile, pprof};
use serde::Deserialize;

use self::cap::Cap;
use self::names::{file_name, temporary_name};
use super::{Destination, Failure, Part, stream};

/// A process that has run for longer is no job or script.
const SHORT_LIFE: Duration = Duration::from_secs(10);

#[derive(Clone, Deserialize)]
pub struct Config {
    /// Bytes, because a path need not be UTF-8.
    path: Vec<u8>,
    /// Zero for no cap.
    max_bytes: u64,
    #[serde(deserialize_with = "crate::parse::compression")]
    compression: Compression,
}

pub struct Folder {
    path: PathBuf,
    max_bytes: u64,
    compression: Compression,
    opened: Instant,
}

impl Folder {
    pub fn new(Config { path, max_bytes, compression }: Config) -> Self {
        Self { path: OsString::from_vec(path).into(), max_bytes, compression, opened: Instant::now() }
    }
}

impl Destination for Folder {
    fn name(&self) -> &'static str {
        "folder"
    }

    fn describe(&self) -> String {
        format!("the folder {}", self.path.display())
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn encode(&self, profile: &Profile, _seq: u64) -> Result<Vec<Part>, String> {
        let name = file_name(profile.start_ns.saturating_add(profile.duration_ns));
        Ok(vec![Part::new(name, stream(self.compression, |out| pprof::write(profile, out))?)])
    }

    fn send(&self, part: &Part) -> Result<(), Failure> {
        let temporary = self.path.join(temporary_name(&part.label));
        let written = fs::create_dir_all(&self.path)
            .and_then(|()| File::create_new(&temporary)?.write_all(&part.body))
            .and_then(|()| fs::rename(&temporary, self.path.join(&part.label)));
        if written.is_err() {
            let _ = fs::remove_file(&temporary);
        }
        let cap = Cap { folder: &self.path, max_bytes: self.max_bytes, has_time: self.opened.elapsed() > SHORT_LIFE };
        let _ = cap.keep(&part.label, part.body.len() as u64);
        written.map_err(|error| Failure::passing(explain(&error)))
    }

    fn probe(&self) -> Result<String, String> {
        let existing = self.path.ancestors().find(|path| path.exists()).unwrap_or(Path::new("."));
        let temporary = existing.join(temporary_name(&file_name(0)));
        let written = File::create_new(&temporary).and_then(|mut file| file.write_all(b"probe"));
        let _ = fs::remove_file(&temporary);
        written.map_err(|error| explain(&error))?;
        Ok(if existing == self.path { "it can be written to" } else { "it can be created" }.into())
    }
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::AlreadyExists | io::ErrorKind::NotADirectory => "a file is in the place of the folder".into(),
        _ => error.to_string(),
    }
}

#[cfg(test)]
mod tests;
