//! Counts the remote destinations whose last attempt failed. A forked child inherits the count.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

static OUTAGES: AtomicUsize = AtomicUsize::new(0);

/// True if a destination is failing here, or was in the parent when it forked.
pub fn is_in_outage() -> bool {
    OUTAGES.load(Relaxed) > 0
}

/// It lasts until it is dropped.
pub struct Outage(());

impl Outage {
    pub fn begin() -> Self {
        OUTAGES.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        OUTAGES.fetch_sub(1, Relaxed);
    }
}
