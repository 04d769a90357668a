//! Stands in for `lab` in released builds, where every switch is off.

use magnus::{Error, RModule};
use vm::Version;
use vm::private::layout::Layout;

pub enum Switch {
    NoFrameReuse,
    NoLastingDictionary,
    NoSharedWalk,
    EmptyHandler,
    WallClockTimers,
}

#[inline(always)]
pub fn is(_: Switch) -> bool {
    false
}

#[inline(always)]
pub fn after_enqueue() {}

#[inline(always)]
pub fn panic_if_asked(_: u32) {}

pub fn interval() -> Option<u64> {
    None
}

pub fn layout() -> Option<Layout> {
    Layout::of(Version::running())
}

pub fn define(_: RModule) -> Result<(), Error> {
    Ok(())
}
