//! Runs work in a copy of the process, so that it can take its time over memory that holds still.
//!
//! The copy is made by the bare system call. So no library's fork handler runs, the application gets no SIGCHLD, and
//! its `Process.wait` does not see the copy. The copy has no descriptors, and answers through shared memory.

use std::ffi::CStr;
use std::io::{Error, Write};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::Mapping;

/// What comes before the answer.
#[repr(C)]
struct Header {
    /// One more than the answer's length, once it is whole.
    end: AtomicUsize,
    took_ns: AtomicU64,
}

const HEADER: usize = size_of::<Header>();

/// The process that has snapshots at present, above their number. A forked child has none of its parent's.
static ALIVE: AtomicU64 = AtomicU64::new(0);

fn count_alive(change: i64) {
    let none = u64::from(std::process::id()) << 32;
    let own = |alive: u64| if alive >> 32 == none >> 32 { alive } else { none };
    let _ = ALIVE.fetch_update(Release, Acquire, |alive| own(alive).checked_add_signed(change));
}

pub struct Snapshot {
    /// It is absent once the process has been reaped.
    pid: Option<libc::pid_t>,
    answer: Mapping,
}

impl Snapshot {
    /// `work` runs on the calling thread's copy, and may write up to `room` bytes. Any lock that another thread holds
    /// now stays held for it. It is killed after `limit`.
    #[cfg(linux)]
    pub fn take(
        name: &CStr,
        room: usize,
        limit: Duration,
        work: impl FnOnce(&mut dyn Write) -> bool,
    ) -> Result<Self, Error> {
        let answer = Mapping::shared(HEADER + room).ok_or_else(Error::last_os_error)?;
        let pid = super::with_signals_blocked(|| {
            // SAFETY: without flags this is a fork that signals nobody. The copy leaves only through `_exit`, and is
            // the only one to write the mapping.
            unsafe {
                let pid = libc::syscall(libc::SYS_clone, 0usize, 0usize, 0usize, 0usize, 0usize) as libc::pid_t;
                if pid == 0 {
                    let (started, header) = (super::clock::monotonic(), &*answer.start().cast::<Header>());
                    isolate(name, limit);
                    let mut rest = std::slice::from_raw_parts_mut(answer.start().add(HEADER), room);
                    let work = std::panic::AssertUnwindSafe(|| work(&mut rest));
                    if std::panic::catch_unwind(work).unwrap_or(false) {
                        header.took_ns.store(super::clock::monotonic() - started, Release);
                        header.end.store(room - rest.len() + 1, Release);
                    }
                    libc::_exit(0);
                }
                if pid < 0 { Err(Error::last_os_error()) } else { Ok(pid) }
            }
        })?;
        count_alive(1);
        Ok(Self { pid: Some(pid), answer })
    }

    #[cfg(not(linux))]
    pub fn take(_: &CStr, _: usize, _: Duration, _: impl FnOnce(&mut dyn Write) -> bool) -> Result<Self, Error> {
        Err(Error::new(std::io::ErrorKind::Unsupported, "that needs Linux"))
    }

    pub(super) fn is_alive() -> bool {
        let alive = ALIVE.load(Acquire);
        alive >> 32 == u64::from(std::process::id()) && alive as u32 > 0
    }

    fn reap(&mut self, flags: libc::c_int) {
        /// Linux's `__WALL`, without which a child that signals nobody is not waited for.
        const ANY_CHILD: libc::c_int = 0x4000_0000;
        // SAFETY: the process is our child, and no status is asked for.
        self.pid = self.pid.filter(|&pid| unsafe { libc::waitpid(pid, std::ptr::null_mut(), flags | ANY_CHILD) } == 0);
    }

    pub fn has_ended(&mut self) -> bool {
        self.reap(libc::WNOHANG);
        self.pid.is_none()
    }

    /// The answer and the nanoseconds that it took, if the work has succeeded.
    pub fn answer(&self) -> Option<(&[u8], u64)> {
        // SAFETY: the mapping begins with the header, and the copy writes nothing after the length.
        unsafe {
            let header = &*self.answer.start().cast::<Header>();
            let length = header.end.load(Acquire).checked_sub(1)?;
            Some((std::slice::from_raw_parts(self.answer.start().add(HEADER), length), header.took_ns.load(Acquire)))
        }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if let Some(pid) = self.pid {
            // SAFETY: a child that has not been reaped keeps its number.
            unsafe { libc::kill(pid, libc::SIGKILL) };
            super::with_signals_blocked(|| self.reap(0));
        }
        count_alive(-1);
    }
}

/// Keeps the copy from touching anything of the application's, and makes it the first to be killed for memory.
///
/// # Safety
///
/// Only the copy may call it.
#[cfg(linux)]
unsafe fn isolate(name: &CStr, limit: Duration) {
    // SAFETY: these calls change only the calling process.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) != 0 {
            (0..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 20)).for_each(|file| _ = libc::close(file as _));
        }
        let score = libc::open(c"/proc/self/oom_score_adj".as_ptr(), libc::O_WRONLY);
        libc::write(score, c"1000".as_ptr().cast(), 4);
        libc::close(score);
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::nice(10);

        let mut alarm = std::mem::zeroed();
        libc::sigemptyset(&mut alarm);
        libc::sigaddset(&mut alarm, libc::SIGALRM);
        libc::signal(libc::SIGALRM, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &alarm, std::ptr::null_mut());
        // If another thread had the allocator's lock, that shows at once and not at the limit.
        libc::alarm(2);
        libc::free(std::hint::black_box(libc::malloc(64 << 10)));
        libc::alarm(limit.as_secs() as _);
    }
}
