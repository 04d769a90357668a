//! Tells whether a path has led to the same text ever since the program began.
//!
//! `rsync`, `tar` and `mv` keep a file's modification time. They cannot keep the time of its last change of status,
//! which every write, link and rename sets, so both count.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::start::{Identity, Start, identity};

/// It differs once a file has been changed or replaced.
pub type Stamp = (Identity, i64);

pub fn stamp(status: &Metadata) -> Stamp {
    (identity(status), changed_by_ns(status))
}

/// A time without a fraction may be from a file system that rounds it down, by up to two seconds.
fn changed_by_ns(status: &Metadata) -> i64 {
    let latest = |seconds: i64, fraction: i64| {
        seconds.saturating_mul(1_000_000_000).saturating_add(if fraction == 0 { 2_000_000_000 } else { fraction })
    };
    latest(status.ctime(), status.ctime_nsec()).max(latest(status.mtime(), status.mtime_nsec()))
}

pub fn is_older(status: &Metadata, start: &Start) -> bool {
    changed_by_ns(status) < start.time_ns
}

/// Whether none of the folders that lead to a file is a link, or can have been put in the place of another.
///
/// Such a move changes both the folder and the one that holds it. So does ordinary work in each of the two, which
/// cannot be told from it, except in the folder that the program began in.
pub fn has_same_folders(file: &Path, start: &Start) -> bool {
    let mut is_inner_changed = false;
    for folder in file.ancestors().skip(1) {
        let Some(status) = fs::symlink_metadata(folder).ok().filter(Metadata::is_dir) else { return false };
        let is_changed = !is_older(&status, start);
        if is_changed && is_inner_changed {
            return false;
        }
        if folder == start.folder {
            return identity(&status) == start.folder_identity;
        }
        is_inner_changed = is_changed;
    }
    true
}
