//! Tells the calling fiber's stack from others, in a fraction of the time that a walk takes.

use super::fibers::Callers;
use super::memory::Direct;
use super::{FiberPointer, Vm};
use crate::hash::mix;
use crate::token::Gvl;
use crate::{Value, object};

impl Vm {
    /// A hash of the frames that a walk would find.
    ///
    /// # Safety
    ///
    /// The fiber must be the running one.
    #[inline]
    pub unsafe fn fingerprint(&self, _: &Gvl, fiber: FiberPointer, callers: Callers) -> Option<u64> {
        // SAFETY: the running fiber is in this call, and its resumers wait for it.
        unsafe {
            // Four hashes take turns, so that the processor need not wait for one multiplication before the next.
            let lanes =
                self.stack_of(&Direct, fiber, callers)?.identities().fold([1, 2, 3, 4], |[first, b, c, d], frame| {
                    [b, c, d, mix(first, (frame.pc ^ frame.entry.rotate_left(17)) as u64)]
                });
            Some(lanes.into_iter().fold(1, mix))
        }
    }

    /// True if only a major collection can give the addresses in that hash to other code.
    ///
    /// # Safety
    ///
    /// As for [`Self::fingerprint`].
    pub unsafe fn has_lasting_fingerprint(&self, gvl: &Gvl, fiber: FiberPointer, callers: Callers) -> bool {
        // SAFETY: as above. The stack keeps its code and its entries alive.
        unsafe {
            let is_old = |address: usize| object::is_old(gvl, address as Value);
            self.stack_of(&Direct, fiber, callers)
                .is_some_and(|stack| stack.identities().all(|frame| is_old(frame.iseq) && is_old(frame.entry)))
        }
    }
}
