//! Reads each file once, and after that only looks whether it has changed.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use concurrency::Lock;
use foldhash::HashMap;
use rustix::fs::{Mode, OFlags};

use crate::start::Start;
use crate::untouched::{self, Stamp};

pub const MAX_FILES: usize = 10_000;
pub const MAX_BYTES: u64 = 1 << 20;

/// What each step usually takes on a local disk.
const LOOK: Duration = Duration::from_micros(3);
const OPENING: Duration = Duration::from_micros(20);
const BYTE: Duration = Duration::from_nanos(2);

/// How much work is left for one profile. It goes by fixed prices, so that a busy machine gets the same digests.
pub struct Allowance(pub Duration);

impl Allowance {
    fn spend(&mut self, price: Duration) -> Option<()> {
        self.0.checked_sub(price).map(|left| self.0 = left)
    }
}

/// Its lock is never held while the disk is asked. A file that is in doubt has no digest.
#[derive(Default)]
pub struct Cache(Lock<HashMap<PathBuf, (Stamp, Option<String>)>>);

impl Cache {
    /// A file that has changed loses its digest, since nothing tells whether the process has loaded it again.
    pub fn digest(&self, path: PathBuf, start: &Start, allowance: &mut Allowance) -> Option<String> {
        allowance.spend(LOOK)?;
        let status = fs::symlink_metadata(&path).ok()?;
        (status.is_file() && status.len() <= MAX_BYTES && untouched::is_older(&status, start)).then_some(())?;
        let stamp = untouched::stamp(&status);
        {
            let known = self.0.lock();
            if let Some((was, digest)) = known.get(&path) {
                return digest.clone().filter(|_| *was == stamp);
            }
            (known.len() < MAX_FILES).then_some(())?;
        }
        allowance.spend(OPENING + BYTE * status.len() as u32)?;
        let digest =
            if untouched::has_same_folders(&path, start) { Some(read(&path, stamp, status.len())?) } else { None };
        self.0.lock().insert(path, (stamp, digest.clone()));
        digest
    }
}

/// The flags are for something else that has just taken the file's place: a pipe must not block, nor a link be followed.
fn read(path: &Path, stamp: Stamp, size: u64) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY;
    let mut file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let is_same = |file: &File| file.metadata().is_ok_and(|status| untouched::stamp(&status) == stamp);
    let mut text = vec![0; size as usize];
    (is_same(&file) && file.read_exact(&mut text).is_ok() && is_same(&file)).then(|| profile::source_digest(&text))
}
