//! The output folder: one file for each profile, in the local format, under a cap on their total size.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use profile::compression::Compression;
use profile::{Profile, pprof};
use serde::Deserialize;

use super::{Destination, Failure, Part, stream};
use crate::system::{self, lock};

const PREFIX: &str = "datadog-profiling-";
const SUFFIX: &str = ".pprof";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// A temporary file this old was left by a process that died. If not, its writer fails and tries again.
const STALE: Duration = Duration::from_secs(60);
const LONGEST_UNSURVEYED: Duration = Duration::from_secs(600);

#[derive(Clone, Deserialize)]
pub struct Config {
    /// Bytes, because a path need not be UTF-8.
    path: Vec<u8>,
    /// Zero for no cap.
    max_bytes: u64,
    #[serde(deserialize_with = "crate::config::compression")]
    compression: Compression,
}

pub struct Folder {
    path: PathBuf,
    max_bytes: u64,
    compression: Compression,
    survey: Mutex<Option<Survey>>,
}

/// Listing a large folder costs more than a profile does, so it is done only now and then.
struct Survey {
    made: Instant,
    /// What this process may write before it looks again.
    allowance: u64,
}

impl Folder {
    pub fn new(Config { path, max_bytes, compression }: Config) -> Self {
        Self { path: OsString::from_vec(path).into(), max_bytes, compression, survey: Mutex::new(None) }
    }

    fn tidy_if_due(&self, newest: &Part) {
        let mut survey = lock(&self.survey);
        if let Some(survey) = survey.as_mut().filter(|survey| survey.made.elapsed() < LONGEST_UNSURVEYED)
            && let Some(left) = survey.allowance.checked_sub(newest.body.len() as u64)
        {
            survey.allowance = left;
            return;
        }
        let Ok(total) = self.tidy(&newest.label) else { return };
        // Other processes write here too, so each takes only a small share of the room.
        let allowance = if self.max_bytes == 0 { u64::MAX } else { self.max_bytes.saturating_sub(total) / 32 };
        *survey = Some(Survey { made: Instant::now(), allowance });
    }

    /// Removes stale temporary files and, past the cap, the oldest profiles. Returns the size of those that remain.
    fn tidy(&self, newest: &str) -> io::Result<u64> {
        let mut profiles = Vec::new();
        for entry in fs::read_dir(&self.path)?.flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            let plain_file = || entry.metadata().ok().filter(fs::Metadata::is_file);
            if name.strip_prefix('.').is_some_and(|name| is_ours(name, TEMPORARY_SUFFIX)) {
                let age = plain_file().and_then(|file| file.modified().ok()?.elapsed().ok());
                if age.is_some_and(|age| age > STALE) {
                    let _ = fs::remove_file(entry.path());
                }
            } else if self.max_bytes > 0 && is_ours(&name, SUFFIX) {
                profiles.extend(plain_file().map(|file| (name, file.len())));
            }
        }
        let mut total = profiles.iter().map(|(_, bytes)| bytes).sum();
        if total > self.max_bytes {
            profiles.sort_unstable();
            for (name, bytes) in profiles.iter().filter(|(name, _)| name != newest) {
                // Going a tenth below the cap leaves room for many more profiles before the next survey.
                if total <= self.max_bytes - self.max_bytes / 10 {
                    break;
                }
                match fs::remove_file(self.path.join(name)) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => {}
                    _ => total -= bytes,
                }
            }
        }
        Ok(total)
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
        self.tidy_if_due(part);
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

/// Names sort by time. Containers that share a folder can share process IDs, so each name has a random part.
fn file_name(end_ns: i64) -> String {
    let time = humantime::format_rfc3339_micros(system::time(end_ns)).to_string().replace(['-', ':'], "");
    format!("{PREFIX}{time}-{}-{:08x}{SUFFIX}", std::process::id(), system::random().u32(..))
}

fn temporary_name(name: &str) -> String {
    format!(".{}{TEMPORARY_SUFFIX}", name.trim_end_matches(SUFFIX))
}

/// True only for exactly the names that [`file_name`] makes.
fn is_ours(name: &str, suffix: &str) -> bool {
    let Some(middle) = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(suffix)) else { return false };
    let [time, pid, random] = middle.split('-').collect::<Vec<_>>()[..] else { return false };
    time.replace(|digit: char| digit.is_ascii_digit(), "0") == "00000000T000000.000000Z"
        && pid.parse::<u32>().is_ok()
        && random.len() == 8
        && random.bytes().all(|digit| digit.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests;
