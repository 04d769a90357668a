//! One call of `malloc` or its kin, as those who watch it see it.

/// Who has called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Ruby itself, also for an extension that asks it through `ruby_xmalloc`.
    Ruby,
    Native,
}

/// Whose imports are changed. Ruby frees some of what libraries allocate, so it is watched whenever they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    Nothing,
    Ruby,
    Everything,
}

/// None of these may unwind. The first two run for every call, and must be cheap.
pub trait Listener {
    /// True if there is nothing to do for these bytes. `lane` mostly differs between threads.
    fn skips(domain: Domain, lane: usize, bytes: u64) -> bool;
    /// False if [`Self::released`] has nothing to do for this address.
    fn may_follow(address: usize) -> bool;
    /// The block at this address is about to be freed, or has been freed unseen.
    fn released(address: usize);
    /// For a call that is not skipped, and for one that resizes a block which may be followed.
    fn called(call: &mut dyn Call);
}

pub trait Call {
    fn domain(&self) -> Domain;
    fn lane(&self) -> usize;
    /// The block that is about to be resized. It is 0 for a new block, and once the call has been performed.
    fn old_address(&self) -> usize;
    /// The size that is asked for.
    fn size(&self) -> u64;
    /// The bytes that the call adds. Unless Ruby's stack cannot be read right after the call, this performs it.
    fn growth(&mut self) -> u64;
    /// Calls the real function, unless that has been done. Returns the address, which is 0 if the call failed.
    fn perform(&mut self) -> usize;
}
