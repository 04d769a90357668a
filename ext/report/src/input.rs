//! Finds profiles and reads them, a few at a time.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;

use concurrency::Lock;
use foldhash::HashSet;
use foreign::Choice;
use profile::{Profile, compression};

use crate::{Error, Result};

/// The most that one profile may hold, decompressed.
const SIZE_LIMIT: usize = 256 << 20;
const MAX_READERS: usize = 4;

pub enum Input {
    /// Files and folders.
    Paths(Vec<PathBuf>),
    /// One profile in any compression.
    Bytes(Vec<u8>),
}

/// Lets another thread follow a command and stop it.
#[derive(Default)]
pub struct Progress {
    read: AtomicUsize,
    found: AtomicUsize,
    cancelled: AtomicBool,
    warnings: Lock<Vec<String>>,
}

impl Progress {
    /// How many files have been read, and how many there are.
    pub fn files(&self) -> (usize, usize) {
        (self.read.load(Relaxed), self.found.load(Relaxed))
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// The warnings since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }

    pub(crate) fn warn(&self, warning: &str) {
        self.warnings.lock().push(crate::text::printable(warning).into_owned());
    }

    fn skip(&self, error: &Error) {
        self.warn(&format!("{error}; skipped"));
    }

    fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::new("interrupted")) } else { Ok(()) }
    }
}

struct Found {
    path: PathBuf,
    /// Given by the user, and not merely lying in a folder.
    named: bool,
}

impl Input {
    /// Hands over each profile, in the order of the paths and then of the names. Returns how many files it skipped.
    pub(crate) fn each(&self, progress: &Progress, mut visit: impl FnMut(Profile) -> Result<()>) -> Result<usize> {
        let paths = match self {
            Self::Bytes(bytes) => return visit(parse(bytes, "the profile", Choice::Named)?).map(|()| 0),
            Self::Paths(paths) => paths,
        };
        let files = find(paths, progress)?;
        progress.found.fetch_add(files.len(), Relaxed);
        let readers = thread::available_parallelism().map_or(1, usize::from).min(MAX_READERS);
        let mut skipped = 0;
        thread::scope(|scope| {
            let mut waiting = files.iter();
            let mut reading = VecDeque::new();
            loop {
                let more = waiting.by_ref().take(readers - reading.len());
                reading.extend(more.map(|file| (file, scope.spawn(|| load(file)))));
                let Some((file, reader)) = reading.pop_front() else { return Ok(()) };
                match reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                    Ok(profile) => visit(profile)?,
                    Err(error) if file.named => return Err(error),
                    Err(error) => {
                        progress.skip(&error);
                        skipped += 1;
                    }
                }
                progress.read.fetch_add(1, Relaxed);
                progress.check()?;
            }
        })?;
        if skipped == files.len() {
            let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            return Err(Error::new(format!("no profiles in {}", names.join(", "))));
        }
        Ok(skipped)
    }

    /// The decompressed bytes and what they hold, if this is a single valid profile.
    pub(crate) fn single(&self) -> Result<Option<(Vec<u8>, Profile)>> {
        let (bytes, name) = match self {
            Self::Bytes(bytes) => (bytes.clone(), "the profile".into()),
            Self::Paths(paths) if paths.len() == 1 && !paths[0].is_dir() => {
                (read(&paths[0])?, paths[0].to_string_lossy())
            }
            Self::Paths(_) => return Ok(None),
        };
        let plain = decompress(&bytes, &name)?;
        let profile = decode(&plain, &name, Choice::Named)?;
        Ok(Some((plain.into_owned(), profile)))
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    let cause = error.to_string();
    Error::new(format!("cannot read {}: {}", path.display(), cause.split(" (os error").next().unwrap_or(&cause)))
}

fn find(paths: &[PathBuf], progress: &Progress) -> Result<Vec<Found>> {
    let mut files = Vec::new();
    let mut seen = HashSet::default();
    let mut pending: Vec<_> = paths.iter().rev().map(|path| Found { path: path.clone(), named: true }).collect();
    while let Some(found) = pending.pop() {
        progress.check()?;
        if !seen.insert(found.path.canonicalize().unwrap_or_else(|_| found.path.clone())) {
            continue;
        }
        if found.path.is_dir() {
            match entries(&found.path).map_err(|error| unreadable(&found.path, &error)) {
                Ok(entries) => pending.extend(entries.into_iter().rev().map(|path| Found { path, named: false })),
                Err(error) if found.named => return Err(error),
                Err(error) => progress.skip(&error),
            }
        } else if found.named || found.path.is_file() {
            files.push(found);
        }
    }
    Ok(files)
}

/// Hidden names are left out, because a profile has one while it is being written.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn too_large(name: &str) -> Error {
    Error::new(format!("{name} is over the limit of {} MiB for one profile, decompressed", SIZE_LIMIT >> 20))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(|error| unreadable(path, &error))?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > SIZE_LIMIT as u64) {
        return Err(too_large(&path.to_string_lossy()));
    }
    let mut bytes = Vec::new();
    file.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
    Ok(bytes)
}

fn load(Found { path, named }: &Found) -> Result<Profile> {
    parse(&read(path)?, &path.to_string_lossy(), if *named { Choice::Named } else { Choice::Found })
}

fn decompress<'a>(bytes: &'a [u8], name: &str) -> Result<Cow<'a, [u8]>> {
    compression::decompress(bytes, SIZE_LIMIT).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => too_large(name),
        io::ErrorKind::UnexpectedEof => Error::new(format!("{name} is cut short")),
        _ => Error::new(format!("{name} cannot be decompressed: {error}")),
    })
}

fn parse(bytes: &[u8], name: &str, choice: Choice) -> Result<Profile> {
    decode(&decompress(bytes, name)?, name, choice)
}

fn decode(plain: &[u8], name: &str, choice: Choice) -> Result<Profile> {
    foreign::read(plain, choice).map_err(|error| Error::new(format!("{name} {error}")))
}
