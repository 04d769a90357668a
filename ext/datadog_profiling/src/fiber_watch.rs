//! Decides whether the hook for switches of fibers is needed, so that programs which do not need it do not pay for it.
//!
//! It is needed once a fiber has a context or a thread has a scheduler. It is also on from the start until a fiber has
//! been resumed, in which the walker finds out where a fiber has its resumer.

use capture::Runtime;
use concurrency::{Atomic, Counter};
use vm::os::clock;
use vm::public_frames;
use vm::token::Gvl;

/// After so many switches without a find, that is no longer a reason to keep the hook.
const SWITCHES_TO_TRY: u64 = 64;

const NO_LINK: &str =
    "the work of fibers is not shown under their callers, because the self-check found no link to those";

#[derive(Default)]
pub struct FiberWatch {
    is_kept: Atomic<bool>,
    switches: Counter,
    searched_at: Atomic<u64>,
}

impl FiberWatch {
    pub fn keep(&self) {
        self.is_kept.set(true);
    }

    pub fn reset(&self) {
        self.is_kept.set(false);
        self.switches.set(0);
    }

    #[inline]
    pub fn is_wanted(&self, runtime: &Runtime) -> bool {
        let is_unknown = || runtime.private_vm().is_some_and(|vm| !vm.knows_resumers());
        self.is_kept.get() || (is_unknown() && self.switches.get() < SWITCHES_TO_TRY)
    }

    /// A search makes a hundred system calls, so later ones are made only as a fiber begins, and at most once a second.
    #[inline]
    pub fn switched(&self, runtime: &Runtime, gvl: &Gvl) {
        let Some(vm) = runtime.private_vm().filter(|vm| !vm.knows_resumers()) else { return };
        let (count, now) = (self.switches.bump(1), clock::coarse());
        if count > SWITCHES_TO_TRY
            && (now < self.searched_at.get() + 1_000_000_000 || !public_frames::stack_is_empty(gvl))
        {
            return;
        }
        self.searched_at.set(now);
        if vm.look_for_resumer_link(gvl).is_none() && !self.is_wanted(runtime) {
            runtime.process.notes.add(NO_LINK);
        }
    }
}
