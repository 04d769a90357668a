//! What is done on a Ruby thread at a safe point: in a postponed job, and when Ruby begins or ends a period.

use capture::counters::charge;
use capture::{Thread, Walk, naming};
use recording::Scope;
use sources::Source;
use vm::os::clock;
use vm::token::Gvl;

use super::{Sampler, dispatch};

impl Sampler {
    /// The postponed job, which runs on whichever thread comes to a safe point first.
    pub fn job(&self, gvl: &Gvl) {
        let ractor = &self.ractor;
        // A thread of another Ractor is not in the registry, and the next tick asks again.
        let Some(thread) = ractor.threads.current(gvl) else { return };
        let started = clock::monotonic();
        if let Some(woke_at) = self.triggers.job_began(ractor, thread, started) {
            self.thread_scanned(thread, woke_at, || Walk::of(ractor, gvl, thread));
        }
        self.safe_point(gvl, thread);
        self.advance_scan(gvl, Some(thread));
        self.name_stacks(gvl);
        let took = charge(&ractor.counters().sampling_ns, started) - started;
        dispatch!(self, |source| source.safe_point_ended(took));
    }

    /// Queues all that has happened in that scope up to now. A scope that is narrower than the process is taken to be
    /// the calling thread's, so it needs no scan. `relieve_queue` is called whenever the queue may have filled.
    pub fn flush(&self, gvl: &Gvl, scope: Scope, relieve_queue: impl Fn()) {
        let running = self.ractor.threads.current(gvl);
        running.inspect(|thread| self.safe_point(gvl, thread));
        if scope == Scope::Process {
            self.scan.request();
        }
        loop {
            self.advance_scan(gvl, running);
            self.name_stacks(gvl);
            relieve_queue();
            if !self.scan.is_wanted() {
                break;
            }
        }
        dispatch!(self, |source| source.flush(&self.ractor, gvl));
    }

    /// True once no source has slow work left to do before a period ends.
    pub fn settle(&self, gvl: &Gvl, is_first_call: bool) -> bool {
        let mut is_done = true;
        dispatch!(self, |source| is_done &= source.settle(&self.ractor, gvl, is_first_call));
        is_done
    }

    fn safe_point(&self, gvl: &Gvl, thread: &Thread) {
        self.sample_deferred_blocks(gvl);
        dispatch!(self, |source| {
            source.can_walk(&self.ractor, gvl, thread);
            source.safe_point(&self.ractor, gvl, thread);
        });
    }

    pub(super) fn name_stacks(&self, gvl: &Gvl) {
        naming::name_all(&self.ractor, gvl, |pending, stack| {
            dispatch!(self, |source| source.stack_named(pending, stack))
        });
    }
}
