//! Carries out scans of the waiting threads, from wherever their stacks can be walked.

use std::time::Duration;

use capture::{CanWalk, Thread};
use sources::Source;
use vm::os::clock;
use vm::private::{RactorPointer, Vm};
use vm::token::{Outside, Paused};
use vm::{gvl_events, jobs};

use super::{Sampler, dispatch};

/// How long the recorder waits for a scan, in steps.
const STEP: Duration = Duration::from_millis(5);
const STEPS: u32 = 50;

impl Sampler {
    /// Goes on with the scan in the Ractor of the calling thread. True if it can go on at once.
    #[inline]
    pub(super) fn advance_scan(&self, token: &impl CanWalk, running: &Thread) -> bool {
        self.scan_ractors(token, Some(running), |ractor| ractor == running.ractor())
    }

    /// `is_still` says which Ractors the token is of.
    #[inline]
    pub(super) fn scan_ractors<T: CanWalk>(
        &self,
        token: &T,
        running: Option<&Thread>,
        is_still: impl Fn(RactorPointer) -> bool,
    ) -> bool {
        let visit = |thread: &Thread, now| {
            if running.is_some_and(|running| std::ptr::eq(running, thread)) {
                return true;
            }
            if !is_still(thread.ractor()) {
                return !thread.clock.is_waiting();
            }
            // Before 3.3 no event says that a thread was killed or raised, so this is where it is noticed.
            // SAFETY: the registry keeps its threads alive.
            let has_ended = |vm: &Vm| !unsafe { vm.has_stack(token, thread.pointer()) };
            if !T::IN_SIGNAL && self.runtime.private_vm().is_some_and(has_ended) {
                self.remove_thread(thread);
                return true;
            }
            if !gvl_events::SUPPORTED {
                dispatch!(self, |source| source.after_wait(token, thread));
            }
            self.thread_scanned(Some(token), thread, now)
        };
        self.scan.advance(&self.runtime.threads, visit, |until, deadline| {
            let mut is_done = is_still(RactorPointer::MAIN);
            dispatch!(self, |source| is_done = is_done && source.scan_ending(&self.runtime, token, until, deadline));
            is_done
        })
    }

    /// Returns false if a source wanted a walk and could not have one.
    pub(super) fn thread_scanned(&self, token: Option<&impl CanWalk>, thread: &Thread, now: u64) -> bool {
        let mut is_done = true;
        dispatch!(self, |source| is_done &= source.thread_scanned(&self.runtime, token, thread, now));
        is_done
    }

    /// Does what it can of the scan in the Ractors whose GVL nobody holds. `between_steps` runs while they are free to go on.
    pub(super) fn advance_scan_while_idle(&self, between_steps: impl Fn()) {
        let runtime = &self.runtime;
        let attempt = |outside: &Outside| {
            let vm = runtime.private_vm()?;
            // SAFETY: a thread in the registry keeps its Ractor alive, and nothing is collected while the token lives.
            let is_idle = |ractor| vm.has_single_ractor() || unsafe { vm.gvl_owner_in(outside, ractor) }.is_none();
            vm.while_idle(outside, &runtime.gate, |paused| self.scan_ractors(paused, None, is_idle))
        };
        while self.scan.is_wanted() && self.parts.while_running(attempt).flatten() == Some(true) {
            between_steps();
        }
    }

    /// Has every wait so far counted, for a period that the recorder is about to end. It runs on the recorder's thread.
    pub fn scan_from_outside(&self) {
        self.scan.request_for_end_of_period();
        let needs_ruby_thread = self.runtime.private_vm().is_none();
        if needs_ruby_thread {
            self.parts.while_running(jobs::request);
        }
        for _ in 0..STEPS {
            self.advance_scan_while_idle(std::thread::yield_now);
            if !self.scan.is_wanted() || !self.parts.is_running() {
                return;
            }
            std::thread::sleep(STEP);
            if needs_ruby_thread && self.runtime.gvl_holder.get().is_none() {
                break;
            }
        }
        // With public calls alone, no stack can be read while every thread sleeps, so the waits go without one. With
        // the private walker, a C method is blocking with the GVL, and the waits are left to the next period.
        for thread in self.runtime.threads.live().filter(|_| needs_ruby_thread) {
            self.thread_scanned(None::<&Paused>, thread, clock::monotonic());
        }
    }
}
