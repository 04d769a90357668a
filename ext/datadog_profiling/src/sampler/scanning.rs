//! Carries out scans of the waiting threads, from wherever their stacks can be walked.

use std::cell::Cell;
use std::time::Duration;

use capture::{CanWalk, Thread, Walk};
use profile::StackId;
use sources::Source;
use vm::os::clock;
use vm::token::Outside;
use vm::{gvl_events, jobs};

use super::{Sampler, dispatch};

/// How long the recorder waits for a scan, in steps.
const STEP: Duration = Duration::from_millis(5);
const STEPS: u32 = 50;

impl Sampler {
    /// Goes on with the scan, if one is wanted. `running` is the calling thread, if that is one of Ruby's.
    #[inline]
    pub(super) fn advance_scan<T: CanWalk>(&self, token: &T, running: Option<&Thread>) {
        self.scan.advance(&self.ractor.threads, running, |thread, now| {
            // Before 3.3 no event says that a thread was killed or raised, so this is where it is noticed.
            // SAFETY: the registry keeps its threads alive.
            let has_ended = |vm: &vm::private::Vm| !unsafe { vm.has_stack(token, thread.pointer()) };
            if !T::IN_SIGNAL && self.ractor.private_vm().is_some_and(has_ended) {
                self.remove_thread(thread);
                return true;
            }
            if !gvl_events::SUPPORTED {
                dispatch!(self, |source| source.after_wait(token, thread));
            }
            self.thread_scanned(thread, now, || Walk::of(&self.ractor, token, thread))
        });
    }

    /// Returns false if a source wanted a walk and could not have one.
    pub(super) fn thread_scanned<'a>(&self, thread: &Thread, now: u64, walk: impl Fn() -> Option<Walk<'a>>) -> bool {
        let has_failed = Cell::new(false);
        let walk = || {
            let walk = walk();
            has_failed.set(has_failed.get() || walk.is_none());
            walk
        };
        dispatch!(self, |source| source.thread_scanned(&self.ractor, thread, now, walk));
        !has_failed.get()
    }

    /// Does what it can of the scan from one of our own threads, which is possible while nobody holds the GVL.
    pub(super) fn advance_scan_while_idle(&self) {
        let ractor = &self.ractor;
        let attempt = |outside: &Outside| {
            ractor.private_vm()?.while_idle(outside, &ractor.gate, |paused| self.advance_scan(paused, None))
        };
        while self.scan.is_wanted() && self.parts.while_running(attempt).flatten().is_some() {
            std::thread::yield_now();
        }
    }

    /// Has every wait so far counted, for a period that the recorder is about to end. It runs on the recorder's thread.
    pub fn scan_from_outside(&self) {
        self.scan.request();
        let needs_ruby_thread = self.ractor.private_vm().is_none();
        if needs_ruby_thread {
            self.parts.while_running(jobs::request);
        }
        for _ in 0..STEPS {
            self.advance_scan_while_idle();
            if !self.scan.is_wanted() || !self.parts.is_running() {
                return;
            }
            std::thread::sleep(STEP);
            if needs_ruby_thread && self.ractor.gvl_holder.get().is_none() {
                break;
            }
        }
        // With public calls alone, no stack can be read while every thread sleeps, so the waits go without one. With
        // the private walker, a C method is blocking with the GVL, and the waits are left to the next period.
        for thread in self.ractor.threads.live().filter(|_| needs_ruby_thread) {
            let walk = || Walk::without_frames(&self.ractor, thread, StackId::UNATTRIBUTED, false);
            self.thread_scanned(thread, clock::monotonic(), walk);
        }
    }
}
