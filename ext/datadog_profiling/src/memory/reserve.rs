//! Address space that is set aside, and touched only when `malloc` has failed.

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use vm::os::Mapping;

/// What there is before the first [`resize`], for loading the extension and for saying that it cannot start.
const FIRST_BYTES: usize = 256 << 10;
const NONE_FREE: [*mut u8; usize::BITS as usize] = [std::ptr::null_mut(); usize::BITS as usize];

struct Region {
    mapping: Option<Mapping>,
    first: [u8; FIRST_BYTES],
    used: usize,
    /// Blocks have the size of a power of two. For each power, a list through the first words of the free ones.
    free: [*mut u8; usize::BITS as usize],
}

/// It spins, since a mutex may allocate.
struct Reserve {
    is_locked: AtomicBool,
    blocks_in_use: AtomicUsize,
    region: UnsafeCell<Region>,
}

// SAFETY: the region is reached only under the lock.
unsafe impl Sync for Reserve {}

static RESERVE: Reserve = Reserve {
    is_locked: AtomicBool::new(false),
    blocks_in_use: AtomicUsize::new(0),
    region: UnsafeCell::new(Region { mapping: None, first: [0; FIRST_BYTES], used: 0, free: NONE_FREE }),
};

/// A fork holds the lock, so that the child finds the region whole.
pub fn lock() {
    while RESERVE.is_locked.swap(true, Acquire) {
        std::thread::yield_now();
    }
}

pub fn unlock() {
    RESERVE.is_locked.store(false, Release);
}

fn with_region<T>(work: impl FnOnce(&mut Region) -> T) -> T {
    lock();
    // SAFETY: we have the lock, and no `work` allocates or panics.
    let result = work(unsafe { &mut *RESERVE.region.get() });
    unlock();
    result
}

fn power_for(layout: Layout) -> Option<usize> {
    Some(layout.size().max(size_of::<u128>()).max(layout.align()).checked_next_power_of_two()?.ilog2() as usize)
}

impl Region {
    fn bounds(&mut self) -> (*mut u8, usize) {
        self.mapping
            .as_ref()
            .map_or(((&raw mut self.first).cast(), FIRST_BYTES), |mapping| (mapping.start(), mapping.size()))
    }

    fn take(&mut self, layout: Layout) -> Option<*mut u8> {
        let power = power_for(layout)?;
        let reused = self.free[power];
        if !reused.is_null() && reused.addr().is_multiple_of(layout.align()) {
            // SAFETY: `give_back` wrote the next block of the list there.
            self.free[power] = unsafe { reused.cast::<*mut u8>().read() };
            return Some(reused);
        }
        let (start, size) = self.bounds();
        let offset = (start.addr() + self.used).next_multiple_of(layout.align().max(size_of::<u128>())) - start.addr();
        self.used = offset.checked_add(1 << power).filter(|&end| end <= size)?;
        Some(start.wrapping_add(offset))
    }
}

pub fn take(layout: Layout) -> Option<*mut u8> {
    with_region(|region| region.take(layout).inspect(|_| _ = RESERVE.blocks_in_use.fetch_add(1, Relaxed)))
}

#[inline]
pub fn holds(block: *mut u8) -> bool {
    RESERVE.blocks_in_use.load(Relaxed) != 0
        && with_region(|region| {
            let (start, size) = region.bounds();
            block.addr().wrapping_sub(start.addr()) < size
        })
}

/// # Safety
///
/// The block must have come from [`take`] with this layout, and must not be used again.
pub unsafe fn give_back(block: *mut u8, layout: Layout) {
    with_region(|region| {
        if RESERVE.blocks_in_use.fetch_sub(1, Relaxed) == 1 {
            (region.used, region.free) = (0, NONE_FREE);
        } else if let Some(power) = power_for(layout) {
            // SAFETY: the caller has given up the block, which is aligned and large enough for a pointer.
            unsafe { block.cast::<*mut u8>().write(std::mem::replace(&mut region.free[power], block)) };
        }
    });
}

/// True if it now has at least that much room. It cannot change its size while a block is in use.
pub fn resize(wanted: usize) -> bool {
    with_region(|region| {
        let room = region.bounds().1 - region.used;
        let fits = (wanted..wanted.saturating_mul(4)).contains(&room);
        if !fits
            && region.used == 0
            && let Some(mapping) = Mapping::new(wanted.saturating_add(wanted / 4))
        {
            region.mapping = Some(mapping);
            return true;
        }
        room >= wanted
    })
}

/// Gives the address space back, unless a block is in use.
pub fn release() {
    with_region(|region| drop(region.mapping.take_if(|_| region.used == 0)));
}
