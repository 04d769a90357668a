//! What is done on a Ruby thread at a safe point: in a postponed job, and when Ruby begins or ends a period.

use capture::counters::charge;
use capture::{Thread, naming};
use recording::Scope;
use sources::Source;
use vm::os::clock;
use vm::private::RactorPointer;
use vm::token::Gvl;

use super::{Sampler, dispatch};

impl Sampler {
    /// The postponed job, which runs on whichever thread comes to a safe point first.
    pub fn job(&self, gvl: &Gvl) {
        let runtime = &self.runtime;
        // If it is a thread of a Ractor that is not followed, the next tick asks again.
        let is_followed = |thread: &&Thread| thread.is_in_main_ractor() || runtime.private_vm().is_some();
        let Some(thread) = runtime.threads.current(gvl).filter(is_followed) else { return };
        let started = clock::monotonic();
        runtime.copy_symbols(gvl);
        if let Some(woke_at) = self.triggers.job_began(runtime, thread, started) {
            self.thread_scanned(Some(gvl), thread, woke_at);
        }
        self.safe_point(gvl, thread);
        self.advance_scan(gvl, thread);
        if thread.is_in_main_ractor() {
            self.name_stacks(gvl);
        }
        let took = charge(&runtime.counters().sampling_ns, started) - started;
        dispatch!(self, |source| source.safe_point_ended(took));
    }

    /// Queues all that has happened in that scope up to now. A scope that is narrower than the process is taken to be
    /// the calling thread's, so it needs no scan. `relieve_queue` is called whenever the queue may have filled.
    pub fn flush(&self, gvl: &Gvl, scope: Scope, relieve_queue: impl Fn()) {
        let running = self.runtime.threads.current(gvl);
        self.runtime.copy_symbols(gvl);
        running.inspect(|thread| self.safe_point(gvl, thread));
        if scope == Scope::Process {
            self.scan.request_for_end_of_period();
        }
        // The threads that wait in a busy Ractor are left to its next tick.
        if self.runtime.follows_ractors.get() {
            self.advance_scan_while_idle(&relieve_queue);
        }
        loop {
            let can_go_on = self.scan_ractors(gvl, running, |ractor| ractor == RactorPointer::MAIN);
            self.name_stacks(gvl);
            relieve_queue();
            if !can_go_on {
                break;
            }
        }
        dispatch!(self, |source| source.flush(&self.runtime, gvl));
    }

    pub fn begin_slow_work(&self, gvl: &Gvl) {
        dispatch!(self, |source| source.begin_slow_work(&self.runtime, gvl));
    }

    /// True once no source has slow work left to do before a period ends. Any thread may ask.
    pub fn is_settled(&self) -> bool {
        let mut is_done = true;
        dispatch!(self, |source| is_done &= source.is_settled(&self.runtime));
        is_done
    }

    fn safe_point(&self, gvl: &Gvl, thread: &Thread) {
        self.sample_deferred_blocks(gvl, thread);
        dispatch!(self, |source| {
            source.can_walk(&self.runtime, gvl, thread);
            source.safe_point(&self.runtime, gvl, thread);
        });
    }

    pub(super) fn name_stacks(&self, gvl: &Gvl) {
        naming::name_all(&self.runtime, gvl, |pending, stack| {
            dispatch!(self, |source| source.stack_named(pending, stack))
        });
    }
}
