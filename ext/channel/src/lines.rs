//! The few calls that can be under way at once, with their descriptors. They take no lock, so that a forked child can
//! close those that it has inherited.

use std::os::fd::RawFd;
use std::time::{Duration, Instant};

use concurrency::Atomic;

const MAX_CALLS: usize = 8;

static LINES: [Line; MAX_CALLS] = [const { Line::free() }; MAX_CALLS];
static IS_WINDING_UP: Atomic<bool> = Atomic::new(false);

pub struct Line {
    is_taken: Atomic<bool>,
    descriptor: Atomic<RawFd>,
    /// The application may close any descriptor and get its number again, so the socket is known by its inode.
    inode: Atomic<u64>,
}

fn inode_of_socket(descriptor: RawFd) -> Option<u64> {
    // SAFETY: zeroes are a valid `stat`, and the call only writes it.
    let status = unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some(status)?
    };
    (status.st_mode & libc::S_IFMT == libc::S_IFSOCK).then_some(status.st_ino as _)
}

impl Line {
    const fn free() -> Self {
        Self { is_taken: Atomic::new(false), descriptor: Atomic::new(-1), inode: Atomic::new(0) }
    }

    pub fn is_intact(&self) -> bool {
        inode_of_socket(self.descriptor.get()) == Some(self.inode.get())
    }

    fn release(&self) {
        let (is_intact, descriptor) = (self.is_intact(), self.descriptor.replace(-1));
        if is_intact {
            // SAFETY: it is still the socket that the line was given to own.
            unsafe { libc::close(descriptor) };
        }
        self.is_taken.set(false);
    }
}

/// Dropping it closes the line's socket, and frees the line.
pub struct Taken(pub &'static Line);

impl Taken {
    pub fn next_free() -> Option<Self> {
        LINES.iter().find(|line| line.is_taken.replace_if(false, true)).map(Self)
    }

    pub fn own(&self, descriptor: RawFd) {
        self.0.inode.set(inode_of_socket(descriptor).unwrap_or_default());
        self.0.descriptor.set(descriptor);
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.0.release();
    }
}

pub fn is_in_use() -> bool {
    LINES.iter().any(|line| line.is_taken.get())
}

pub fn is_winding_up() -> bool {
    IS_WINDING_UP.get()
}

/// Tells the calls that the process is ending, and gives them that long to say their last.
pub fn wind_up(patience: Duration) {
    let started = Instant::now();
    IS_WINDING_UP.set(true);
    while is_in_use() && started.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(1));
    }
    IS_WINDING_UP.set(false);
}

pub fn after_fork_in_child() {
    IS_WINDING_UP.set(false);
    LINES.iter().filter(|line| line.is_taken.get()).for_each(Line::release);
}
