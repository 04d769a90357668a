//! A panic allocates, and in the signal handler `malloc` may be the very code that was interrupted. So a thread that
//! is panicking takes its memory from here, with no lock, and never gives it back.

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A panic takes little more than its message, and each part panics once: it is then off.
const BYTES: usize = 16 << 10;

struct Room {
    bytes: UnsafeCell<[u8; BYTES]>,
    used: AtomicUsize,
}

// SAFETY: `used` gives each byte to one caller.
unsafe impl Sync for Room {}

static ROOM: Room = Room { bytes: UnsafeCell::new([0; BYTES]), used: AtomicUsize::new(0) };

/// The block is zeroed.
#[inline]
pub fn take_if_panicking(layout: Layout) -> Option<*mut u8> {
    std::thread::panicking().then_some(())?;
    let advance = |used| Some(used + layout.size() + layout.align()).filter(|&end| end <= BYTES);
    let start = ROOM.bytes.get().cast::<u8>().wrapping_add(ROOM.used.fetch_update(Relaxed, Relaxed, advance).ok()?);
    Some(start.wrapping_add(start.align_offset(layout.align())))
}

#[inline]
pub fn holds(block: *mut u8) -> bool {
    block.addr().wrapping_sub(ROOM.bytes.get().addr()) < BYTES
}
