//! What Linux says of the memory of this process, in bytes.

use std::fs::read;

pub struct Resident {
    pub total: u64,
    pub peak: Option<u64>,
    /// The part that files back.
    pub files: Option<u64>,
}

fn text(file: &str) -> Option<String> {
    let bytes = cfg!(linux).then(|| read(format!("/proc/self/{file}")))?.ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}

/// The value of a line such as `VmRSS:   1024 kB`.
fn field(text: &str, key: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

pub fn read_totals() -> Option<Resident> {
    let status = text("status")?;
    let files = field(&status, "RssFile").map(|files| files + field(&status, "RssShmem").unwrap_or(0));
    Some(Resident { total: field(&status, "VmRSS")?, peak: field(&status, "VmHWM"), files })
}

/// The executable memory that no file backs. A JIT makes a page so when it first writes to it.
pub fn generated_code() -> Option<u64> {
    let size = |line: &str| {
        let mut columns = line.split_whitespace();
        let ((start, end), access) = (columns.next()?.split_once('-')?, columns.next()?);
        let is_anonymous = columns.nth(3).is_none_or(|name| name.starts_with("[anon:"));
        let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16).ok());
        (access.contains('x') && is_anonymous).then_some(end? - start?)
    };
    Some(text("maps")?.lines().filter_map(size).sum())
}

/// The written pages that another process has too. The kernel looks at every page for this. `None` unless the process
/// was forked, and while a snapshot shares all that it has.
pub fn shared_with_parent() -> Option<u64> {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    let flags: u64 = text("stat")?.rsplit_once(')')?.1.split_whitespace().nth(6)?.parse().ok()?;
    (flags & FORKED_WITHOUT_EXEC != 0 && !super::Snapshot::is_alive())
        .then(|| field(&text("smaps_rollup")?, "Shared_Dirty"))?
}

/// The most that has ever been resident, by one system call. It counts the program that this one has replaced too.
pub fn peak() -> Option<u64> {
    super::own_usage().map(|usage| (usage.ru_maxrss as u64) << 10)
}
