//! The extension's allocator. Rust aborts the process when an allocation fails, so ours does not fail.
//!
//! When `malloc` has no more, the step that is under way finishes on a reserve, and no other step begins. The reserve
//! grows with our tables, so it covers every step that holds a lock or runs on a thread of the application. If one of
//! our own threads exhausts it, that thread waits for memory.

mod panic_room;
mod reserve;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

pub use reserve::{lock as before_fork, release as release_reserve, unlock as after_fork_in_parent};
use vm::os::Mapping;

/// Only blocks of this size are counted, since only tables make a step need much.
const LARGE_BYTES: usize = 16 << 10;
const HUGE_BYTES: usize = 4 << 20;
const SMALLEST_RESERVE: usize = 4 << 20;
/// A step may double each table or build a profile from them, and the reserve rounds sizes up.
const RESERVE_PER_BYTE: usize = 4;
/// The loader aborts the process if a new thread has no memory for its variables. So we start none this near the limit.
const HEADROOM: usize = 8 << 20;

static IN_TABLES: AtomicUsize = AtomicUsize::new(0);
/// What a forked child has of its parent's, and never works on.
static INHERITED: AtomicUsize = AtomicUsize::new(0);
static WAITING_THREADS: AtomicUsize = AtomicUsize::new(0);
static WANTS_HUGE_PAGES: AtomicBool = AtomicBool::new(false);
static ON_SHORTAGE: OnceLock<fn()> = OnceLock::new();

/// `action` runs inside the allocation that failed, so it must not allocate.
pub fn on_shortage(action: fn()) {
    ON_SHORTAGE.get_or_init(|| action);
}

/// For the command line, which has its process to itself. In an application they would add to its memory.
pub fn prefer_huge_pages() {
    vm::os::allow_huge_pages();
    WANTS_HUGE_PAGES.store(true, Relaxed);
}

#[inline]
fn advise(block: *mut u8, size: usize) {
    if size >= HUGE_BYTES && !block.is_null() && WANTS_HUGE_PAGES.load(Relaxed) {
        vm::os::prefer_huge_pages(block, size);
    }
}

pub fn after_fork_in_child() {
    INHERITED.store(IN_TABLES.load(Relaxed), Relaxed);
    WAITING_THREADS.store(0, Relaxed);
    reserve::unlock();
}

/// Fits the reserve to the tables, and to that many bytes that are about to be added. False if memory is too short.
pub fn fit_reserve(coming: usize) -> bool {
    let own = IN_TABLES.load(Relaxed).saturating_sub(INHERITED.load(Relaxed));
    reserve::resize(own.saturating_add(coming).saturating_mul(RESERVE_PER_BYTE) + SMALLEST_RESERVE)
}

/// The same, for work that starts a thread.
pub fn has_room(coming: usize) -> bool {
    fit_reserve(coming) && Mapping::new(HEADROOM).is_some()
}

pub fn keeps_a_thread_waiting() -> bool {
    WAITING_THREADS.load(Relaxed) != 0
}

/// For output that can be far larger than the tables. On a Ruby thread, a write fails when there is no memory for it.
#[derive(Default)]
pub struct Buffer(pub Vec<u8>);

impl std::io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[inline]
fn count(before: usize, after: usize) {
    let [before, after] = [before, after].map(|size| if size >= LARGE_BYTES { size } else { 0 });
    if before != after {
        IN_TABLES.fetch_add(after.wrapping_sub(before), Relaxed);
    }
}

#[cold]
fn last_resort(layout: Layout) -> *mut u8 {
    ON_SHORTAGE.get().inspect(|action| action());
    loop {
        // SAFETY: the layout is one that `GlobalAlloc` was given.
        let block = reserve::take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) });
        if !block.is_null() || vm::token::is_ruby_thread() {
            return block;
        }
        WAITING_THREADS.fetch_add(1, Relaxed);
        std::thread::sleep(Duration::from_millis(200));
        WAITING_THREADS.fetch_sub(1, Relaxed);
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each block is the system's, the reserve's or the panic room's, and goes back to where it came from.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = panic_room::take_if_panicking(layout).unwrap_or_else(|| {
            // SAFETY: the caller's promises are those that the system asks for.
            let block = unsafe { System.alloc(layout) };
            advise(block, layout.size());
            if block.is_null() { last_resort(layout) } else { block }
        });
        count(0, if block.is_null() { 0 } else { layout.size() });
        block
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`, and a block that is not null has the layout's size.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() {
                vm::os::clear(block, layout.size());
            }
            block
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        if !panic_room::holds(block) {
            // SAFETY: the caller vouches for the block and its layout.
            unsafe {
                if reserve::holds(block) { reserve::give_back(block, layout) } else { System.dealloc(block, layout) }
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and the size. A failure leaves the block as it was.
        unsafe {
            if !panic_room::holds(block) && !reserve::holds(block) {
                let resized = System.realloc(block, layout, size);
                if !resized.is_null() {
                    count(layout.size(), size);
                    advise(resized, size);
                    return resized;
                }
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
