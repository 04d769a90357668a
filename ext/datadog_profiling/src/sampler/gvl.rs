//! A thread gives up, asks for and gets the GVL. These events can come a million times a second.

use accounting::thread_clock::Wait;
use capture::lab::{self, Switch};
use capture::{SystemClocks, Thread};
use recording::record::RequestId;
use sources::Source;
use vm::gvl_events;
use vm::os::clock;
use vm::thread_key::ThreadKey;
use vm::token::Resumed;

use super::{Sampler, dispatch};

impl Sampler {
    #[inline]
    pub fn thread_of(&self, key: ThreadKey) -> Option<&Thread> {
        if lab::is(Switch::EmptyHandler) { None } else { self.ractor.threads.find(key) }
    }

    #[inline]
    pub fn suspended(&self, thread: &Thread) {
        let now = thread.clock.suspend(self.ractor.rules(), &SystemClocks);
        self.gvl_released(thread, thread.request_id(), now);
        self.triggers.thread_suspended(&self.ractor, thread);
    }

    /// A thread that was preempted may report only this.
    #[inline]
    pub fn ready(&self, thread: &Thread) {
        if !thread.clock.is_waiting() {
            self.suspended(thread);
        }
        thread.clock.make_ready(&SystemClocks);
    }

    #[inline]
    pub fn resumed(&self, resumed: &Resumed, thread: &Thread) {
        let ractor = &self.ractor;
        let last_holder = gvl_events::REPORTS_PREEMPTION_LATE.then(|| ractor.gvl_holder()).flatten();
        let preempted = last_holder.filter(|last| !last.clock.is_waiting());
        ractor.gvl_holder.set(thread.handle());
        let resumption = thread.clock.resume(ractor.rules(), &SystemClocks);
        if let Some(preempted) = preempted {
            self.gvl_released(preempted, preempted.request_id(), resumption.now);
        }
        if resumption.gvl_wait > 0 {
            ractor.counters().gvl_wait_ns.bump(resumption.gvl_wait);
        }
        if let Some(wait) = resumption.sample {
            self.wait_ended(resumed, thread, wait);
        }
    }

    /// Runs `change` on the calling thread, and tells the sources if that makes it go on to another request.
    #[inline]
    pub fn changing_request<T>(&self, thread: &Thread, change: impl FnOnce() -> T) -> T {
        let (before, result) = (thread.request_id(), change());
        if thread.request_id() != before {
            self.gvl_released(thread, before, clock::monotonic());
        }
        result
    }

    #[inline]
    fn gvl_released(&self, thread: &Thread, request: RequestId, now: u64) {
        dispatch!(self, |source| source.gvl_released(thread, request, now));
    }

    #[inline(never)]
    fn wait_ended(&self, resumed: &Resumed, thread: &Thread, wait: Wait) {
        dispatch!(self, |source| {
            source.wait_ended(&self.ractor, resumed, thread, wait);
            source.after_wait(resumed, thread);
        });
    }
}
