//! Address space, which costs no memory until it is written.

use std::ptr::NonNull;

pub struct Mapping {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: the memory belongs to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    /// `None` at the process's limit, or the system's.
    pub fn new(size: usize) -> Option<Self> {
        Self::of_kind(size, libc::MAP_PRIVATE)
    }

    /// What a forked child writes to it, the parent sees.
    pub fn shared(size: usize) -> Option<Self> {
        Self::of_kind(size, libc::MAP_SHARED)
    }

    fn of_kind(size: usize, kind: libc::c_int) -> Option<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, kind | libc::MAP_ANON | libc::MAP_NORESERVE);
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

/// Zeroes a block. The pages of a large one are given back instead, so that only those that get used cost anything.
/// In a forked child, writing them would first copy each from the parent.
///
/// # Safety
///
/// The block must be the caller's, in private memory that no file backs.
pub unsafe fn clear(block: *mut u8, size: usize) {
    const LARGE_BYTES: usize = 256 << 10;
    // SAFETY: every call stays within the block, and Linux gives zeroes for the pages that it has taken back.
    unsafe {
        if cfg!(linux) && size >= LARGE_BYTES {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let head = block.addr().next_multiple_of(page) - block.addr();
            let body = (size - head) / page * page;
            if libc::madvise(block.add(head).cast(), body, libc::MADV_DONTNEED) == 0 {
                block.write_bytes(0, head);
                return block.add(head + body).write_bytes(0, size - head - body);
            }
        }
        block.write_bytes(0, size);
    }
}

/// Ruby forbids its process huge pages as it starts.
pub fn allow_huge_pages() {
    #[cfg(linux)]
    // SAFETY: the call only clears a flag of the process.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 0_usize, 0_usize, 0_usize, 0_usize);
    }
}

/// Asks for huge pages for a block, which spares most of the faults of touching it. Only Linux has them to give.
pub fn prefer_huge_pages(block: *mut u8, size: usize) {
    #[cfg(linux)]
    // SAFETY: the advice changes no byte. It covers whole pages, so that `realloc` can still move them as one mapping.
    unsafe {
        let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE);
    }
    #[cfg(not(linux))]
    let _ = (block, size);
}
