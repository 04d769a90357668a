//! When and where the program began. No code was loaded before that.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// Tells a file or a folder from all others, whatever it is called.
pub type Identity = (u64, u64);

pub fn identity(status: &fs::Metadata) -> Identity {
    (status.dev(), status.ino())
}

pub struct Start {
    /// Since the Unix epoch. It errs on the early side.
    pub time_ns: i64,
    /// The working folder.
    pub folder: PathBuf,
    pub folder_identity: Identity,
    /// The main program, as its frames name it.
    pub script: String,
}

impl Start {
    /// `None` where the system does not tell.
    pub fn of_this_process(script: String) -> Option<Self> {
        let (folder, folder_identity) = (std::env::current_dir().ok()?, identity(&fs::metadata(".").ok()?));
        Some(Self { time_ns: time_ns()?, folder, folder_identity, script })
    }
}

#[cfg(all(target_os = "linux", not(feature = "portable")))]
fn time_ns() -> Option<i64> {
    use rustix::time::{ClockId, clock_gettime};

    const SECOND: i64 = 1_000_000_000;
    let read = |clock| Some(clock_gettime(clock)).map(|time| time.tv_sec * SECOND + time.tv_nsec);
    // Files are stamped by the coarse clock, which is never ahead.
    let boot_ns = read(ClockId::RealtimeCoarse)? - read(ClockId::Boottime)?;
    let tick_ns = SECOND.checked_div(rustix::param::clock_ticks_per_second() as i64)?;
    Some(boot_ns + ticks_since_boot("self")? * tick_ns)
}

#[cfg(not(all(target_os = "linux", not(feature = "portable"))))]
fn time_ns() -> Option<i64> {
    None
}

/// A fork has the code that its parent had loaded, so this goes back to the process that began the program. An orphan
/// has an older process for a parent, which can only make the time earlier.
#[cfg(all(target_os = "linux", not(feature = "portable")))]
fn ticks_since_boot(pid: &str) -> Option<i64> {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let after_name = std::str::from_utf8(line.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields: Vec<_> = after_name.split_whitespace().collect();
    let (parent, flags, ticks) = (fields.get(1)?, fields.get(6)?.parse::<u64>().ok()?, fields.get(19)?.parse().ok()?);
    // A sandbox may give 0 for every process.
    if flags & FORKED_WITHOUT_EXEC == 0 { Some(ticks).filter(|&ticks| ticks > 0) } else { ticks_since_boot(parent) }
}
