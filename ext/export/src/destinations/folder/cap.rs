//! Keeps the profiles in a folder under a cap on their total size, at a cost that does not grow with their number.
//!
//! A small folder is listed after each write. A crowded one gets a tally: a hidden file with one byte for each KiB of
//! profiles, which every writer appends to. That needs no lock, and only the writer that reaches the cap lists it all.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use super::names::{is_profile, is_temporary};

pub const TALLY: &str = ".datadog-profiling-tally";
const BYTES_PER_MARK: u64 = 1024;
/// A folder with more entries is crowded.
pub const FEW: usize = 64;
/// What one of our names adds to the size of a folder on most file systems, or a little less.
const BYTES_PER_ENTRY: u64 = 64;

/// A temporary file this old was left by a process that died. If not, its writer fails and tries again.
pub const STALE: Duration = Duration::from_secs(60);

pub struct Cap<'a> {
    pub folder: &'a Path,
    /// Zero for no cap.
    pub max_bytes: u64,
    /// A process that will be there for a while tidies a little early, which spares those that are about to exit.
    pub has_time: bool,
}

#[derive(Default)]
struct Listing {
    /// Names and sizes.
    profiles: Vec<(String, u64)>,
    entries: usize,
}

impl Listing {
    fn bytes(&self) -> u64 {
        self.profiles.iter().map(|(_, bytes)| bytes).sum()
    }
}

impl Cap<'_> {
    /// For after the write of a profile, which stays whatever its size.
    pub fn keep(&self, newest: &str, bytes: u64) -> io::Result<()> {
        let path = self.folder.join(TALLY);
        if self.max_bytes > 0
            && let Ok(tally) = File::options().append(true).open(&path)
        {
            return self.count(&tally, newest, bytes);
        }
        let listing = self.list(FEW + 1)?;
        if self.max_bytes == 0 {
            // It would miss what this process writes.
            return fs::remove_file(path);
        }
        if listing.entries <= FEW {
            if listing.bytes() > self.max_bytes {
                self.trim(listing, newest);
            }
            return Ok(());
        }
        let Ok(tally) = File::options().append(true).create(true).open(&path) else { return self.survey(None, newest) };
        // It starts from a guess, which is trusted for a small share of the cap.
        let entries = (fs::metadata(self.folder)?.len() / BYTES_PER_ENTRY).max(listing.entries as u64);
        let guess = (listing.bytes() / listing.entries as u64).saturating_mul(entries);
        tally.set_len(guess.clamp(self.percent(92), self.max_bytes).div_ceil(BYTES_PER_MARK))?;
        self.count(&tally, newest, bytes)
    }

    fn percent(&self, percent: u64) -> u64 {
        (u128::from(self.max_bytes) * u128::from(percent) / 100) as u64
    }

    fn count(&self, mut tally: &File, newest: &str, bytes: u64) -> io::Result<()> {
        let marked = io::copy(&mut io::repeat(0).take(bytes.div_ceil(BYTES_PER_MARK)), &mut tally);
        let total = tally.metadata()?.len().saturating_mul(BYTES_PER_MARK);
        if marked.is_ok() && total <= self.percent(if self.has_time { 97 } else { 100 }) {
            return Ok(());
        }
        // Others need not list it too, nor each in turn if this process exits before it is done.
        let _ = tally.set_len(self.percent(92) / BYTES_PER_MARK);
        self.survey(Some(tally), newest)
    }

    fn survey(&self, tally: Option<&File>, newest: &str) -> io::Result<()> {
        let listing = self.list(usize::MAX)?;
        let is_crowded = listing.entries > FEW;
        let total = self.trim(listing, newest);
        match tally {
            Some(tally) if is_crowded => tally.set_len(total.div_ceil(BYTES_PER_MARK)),
            _ => fs::remove_file(self.folder.join(TALLY)),
        }
    }

    /// Reads up to that many entries, and removes the stale temporary files among them.
    fn list(&self, limit: usize) -> io::Result<Listing> {
        let mut listing = Listing::default();
        for entry in fs::read_dir(self.folder)?.flatten().take(limit) {
            listing.entries += 1;
            let Ok(name) = entry.file_name().into_string() else { continue };
            let plain_file = || entry.metadata().ok().filter(fs::Metadata::is_file);
            if is_temporary(&name) {
                let age = plain_file().and_then(|file| file.modified().ok()?.elapsed().ok());
                if age.is_some_and(|age| age > STALE) {
                    let _ = fs::remove_file(entry.path());
                }
            } else if self.max_bytes > 0 && is_profile(&name) {
                listing.profiles.extend(plain_file().map(|file| (name, file.len())));
            }
        }
        Ok(listing)
    }

    /// Removes the oldest profiles down to a tenth below the cap, which leaves room for many more. Returns what is left.
    fn trim(&self, mut listing: Listing, newest: &str) -> u64 {
        let mut total = listing.bytes();
        listing.profiles.sort_unstable();
        for (name, bytes) in listing.profiles.iter().filter(|(name, _)| name != newest) {
            if total <= self.percent(90) {
                break;
            }
            match fs::remove_file(self.folder.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {}
                _ => total -= bytes,
            }
        }
        total
    }
}
