//! Address space, which costs no memory until it is written.

use std::ptr::NonNull;

pub struct Mapping {
    start: NonNull<u8>,
    size: usize,
}

impl Mapping {
    /// `None` at the process's limit, or the system's.
    pub fn new(size: usize) -> Option<Self> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE);
        // SAFETY: the kernel picks an address that is not in use.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, kind, -1, 0) };
        NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).map(|start| Self { start, size })
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is the one that `new` mapped.
        unsafe { libc::munmap(self.start().cast(), self.size) };
    }
}
