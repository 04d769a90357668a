//! Gives a profile the digests of the application's files that its frames name, so that a reader can tell whether a
//! file is still the one that ran.
//!
//! A file gets one only if its text cannot have changed since the process began. The work is in proportion to the
//! length of the profile, and a thread of its own does it, so that a slow disk holds nobody up for long.

#![forbid(unsafe_code)]

mod cache;
mod naming;
mod start;
#[cfg(test)]
mod tests;
mod untouched;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use concurrency::{Atomic, Lock};
use profile::Profile;

use crate::cache::{Allowance, Cache};
use crate::start::Start;

/// Beside a shorter block or job, finding the files and starting a thread could be measured.
const SHORTEST_PROFILE: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_millis(100);
/// A file system that hangs keeps at most this many threads.
const MAX_THREADS: usize = 4;
const STACK_BYTES: usize = 256 << 10;

/// It is set as the extension loads, and goes on through forks, as the code that was loaded does.
static START: OnceLock<Option<Start>> = OnceLock::new();
static READER: Atomic<Option<&'static Reader>> = Atomic::new(None);

#[derive(Default)]
struct Reader {
    pid: u32,
    threads: AtomicUsize,
    cache: Cache,
}

impl Reader {
    /// A forked child abandons its parent's, whose lock may be held by a thread that the child lacks.
    fn of_this_process() -> &'static Self {
        let pid = std::process::id();
        READER.get().filter(|reader| reader.pid == pid).unwrap_or_else(|| {
            let reader = Box::leak(Box::new(Self { pid, ..Self::default() }));
            READER.set(Some(reader));
            reader
        })
    }
}

/// One of a reader's threads, which counts until this is dropped.
struct Turn(&'static Reader);

impl Turn {
    fn take(reader: &'static Reader) -> Option<Self> {
        let turn = Self(reader);
        (reader.threads.fetch_add(1, Relaxed) < MAX_THREADS).then_some(turn)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.0.threads.fetch_sub(1, Relaxed);
    }
}

/// Call it as early as possible. `script` is the name that Ruby was given for its main program.
pub fn note_start(script: String) {
    START.get_or_init(|| Start::of_this_process(script));
}

/// Fills in the profile's `source_digests`, unless it is short. The caller must have blocked signals, as the thread
/// inherits that.
pub fn add_to(profile: &mut Profile) {
    if length(profile) >= SHORTEST_PROFILE {
        add_even_if_short(profile);
    }
}

fn length(profile: &Profile) -> Duration {
    Duration::from_nanos(profile.duration_ns.max(0) as u64)
}

/// Like [`add_to`], for the requests of the development page, most of which are short.
pub fn add_even_if_short(profile: &mut Profile) {
    let Some(start) = START.get().and_then(Option::as_ref) else { return };
    let length = length(profile).max(SHORTEST_PROFILE);
    let files = naming::application_files(profile, start);
    let Some(metadata) = profile.metadata.as_mut().filter(|_| !files.is_empty()) else { return };
    let Some(turn) = Turn::take(Reader::of_this_process()) else { return };

    let (found, (is_working, has_ended)) = (Arc::new(Lock::new(Vec::new())), mpsc::channel::<()>());
    let results = Arc::clone(&found);
    let work = move || {
        let mut allowance = Allowance(length / 100);
        for (name, path) in files {
            if let Some(digest) = turn.0.cache.digest(path, start, &mut allowance) {
                results.lock().push((name, digest));
            }
        }
        drop((turn, is_working));
    };
    if std::thread::Builder::new().name("ddprof-digests".into()).stack_size(STACK_BYTES).spawn(work).is_ok() {
        // A thread that is late goes on, and what it reads is there for the next profile.
        let _ = has_ended.recv_timeout(LONGEST_WAIT.min(length / 10));
        metadata.source_digests = std::mem::take(&mut *found.lock()).into_iter().collect();
    }
}
