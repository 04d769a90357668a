//! The extension's allocator. A panic allocates, and in the signal handler `malloc` may be the very code that was
//! interrupted. So a thread that is panicking takes its memory from a reserve, which is never given back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A panic takes little more than its message, and each part panics once: it is then off.
const RESERVE_BYTES: usize = 16 << 10;

struct Allocator {
    reserve: UnsafeCell<[u8; RESERVE_BYTES]>,
    used: AtomicUsize,
}

// SAFETY: `used` gives each byte of the reserve to one caller.
unsafe impl Sync for Allocator {}

#[global_allocator]
static ALLOCATOR: Allocator = Allocator { reserve: UnsafeCell::new([0; RESERVE_BYTES]), used: AtomicUsize::new(0) };

impl Allocator {
    #[inline]
    fn take_if_panicking(&self, layout: Layout) -> Option<*mut u8> {
        std::thread::panicking().then_some(())?;
        let advance = |used| Some(used + layout.size() + layout.align()).filter(|&end| end <= RESERVE_BYTES);
        let start =
            self.reserve.get().cast::<u8>().wrapping_add(self.used.fetch_update(Relaxed, Relaxed, advance).ok()?);
        Some(start.wrapping_add(start.align_offset(layout.align())))
    }

    #[inline]
    fn is_reserved(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.reserve.get().addr()) < RESERVE_BYTES
    }
}

// SAFETY: a block is either the system's, or an aligned part of the reserve that is zeroed and given out once.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the system asks for.
        self.take_if_panicking(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        self.take_if_panicking(layout).unwrap_or_else(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !self.is_reserved(block) {
            // SAFETY: the block is the system's.
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and the size. A block outside the reserve is the system's.
        unsafe {
            if !self.is_reserved(block) {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
            }
            moved
        }
    }
}
