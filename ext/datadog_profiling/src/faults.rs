//! Faults and extreme settings that the specs can plant through `Native::Lab`. A released build has none.

use concurrency::Atomic;
use vm::Version;
use vm::private::layout::Layout;

/// The place of the part that is to panic, where there is one.
pub static PANICKING_PART: Atomic<usize> = Atomic::new(usize::MAX);
/// An interval in nanoseconds that overrides the settings, or 0.
pub static INTERVAL: Atomic<u64> = Atomic::new(0);
/// What is added to each field of the layout, in order.
pub static LAYOUT_ERRORS: [Atomic<usize>; 3] = [const { Atomic::new(0) }; 3];

#[inline(always)]
pub fn panic_if_planted_in(part: usize) {
    assert!(!cfg!(feature = "lab") || PANICKING_PART.get() != part, "a planted fault");
}

pub fn interval() -> Option<u64> {
    Some(INTERVAL.get()).filter(|&interval| interval != 0)
}

pub fn layout() -> Option<Layout> {
    let [context, owner, size] = LAYOUT_ERRORS.each_ref().map(Atomic::get);
    Layout::of(Version::running()).map(|layout| Layout {
        thread_context: layout.thread_context.wrapping_add(context),
        ractor_gvl_owner: layout.ractor_gvl_owner.wrapping_add(owner),
        frame_size: layout.frame_size.wrapping_add(size),
    })
}
