//! Hands the stacks and frame buffers of sleeping threads to a thread that Ruby does not know, and back.
//!
//! While nobody holds the GVL, no stack changes and nothing is collected. The gate keeps it so: a thread that takes the
//! GVL passes the gate before it runs anything, and waits if the gate is shut.

use crate::fence::fence_after_exchange;
use crate::model_checked::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::model_checked::atomic::{AtomicBool, fence};
use crate::model_checked::yield_now;

#[derive(Default)]
pub struct Gate {
    shut: AtomicBool,
}

/// No Ruby code runs while this lives.
pub struct Shut<'a>(&'a Gate);

impl Gate {
    /// Succeeds only if the GVL is free. Each side writes its own flag and then reads the other's, so at least one of
    /// them sees that it must give way.
    pub fn try_shut(&self, gvl_is_free: impl FnOnce() -> bool) -> Option<Shut<'_>> {
        self.shut.compare_exchange(false, true, Acquire, Relaxed).ok()?;
        let shut = Shut(self);
        fence(SeqCst);
        gvl_is_free().then_some(shut)
    }

    /// For the thread that has just become the owner of the GVL. The caller has taken a lock since then.
    #[inline]
    pub fn pass(&self) {
        fence_after_exchange();
        while self.shut.load(Acquire) {
            yield_now();
        }
    }
}

impl Drop for Shut<'_> {
    fn drop(&mut self) {
        self.0.shut.store(false, Release);
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::cell::UnsafeCell;
    use loom::sync::Arc;

    use super::*;

    /// Loom fails the test if two accesses to the cell are not ordered.
    #[test]
    fn a_buffer_is_never_in_two_hands() {
        loom::model(|| {
            let shared = Arc::new((Gate::default(), AtomicBool::new(false), UnsafeCell::new(())));
            let owner = shared.clone();
            let application = loom::thread::spawn(move || {
                let (gate, gvl_held, buffer) = &*owner;
                for _ in 0..2 {
                    gvl_held.store(true, Relaxed);
                    gate.pass();
                    buffer.with_mut(|_| ());
                    gvl_held.store(false, Release);
                }
            });
            let (gate, gvl_held, buffer) = &*shared;
            if let Some(_shut) = gate.try_shut(|| !gvl_held.load(Acquire)) {
                buffer.with_mut(|_| ());
            }
            application.join().unwrap();
        });
    }
}
