//! A thread gives up, asks for and gets the GVL. These events can come a million times a second.

use accounting::thread_clock::Wait;
use capture::lab::{self, Switch};
use capture::{SystemClocks, Thread};
use recording::record::RequestId;
use sources::Source;
use vm::gvl_events;
use vm::os::clock;
use vm::thread_key::ThreadKey;
use vm::token::{Resumed, Suspending};

use super::{Sampler, dispatch};

impl Sampler {
    #[inline]
    pub fn thread_of(&self, key: ThreadKey) -> Option<&Thread> {
        if lab::is(Switch::EmptyHandler) { None } else { self.runtime.threads.find(key) }
    }

    #[inline]
    pub fn suspended(&self, suspending: &Suspending, thread: &Thread) {
        thread.polled.set(Default::default());
        // SAFETY: it is the calling thread.
        if unsafe { thread.lock_sign.get().is_up() } || thread.awaits_lock.get() {
            self.lock_wait_began(suspending, thread);
        }
        self.begin_wait(thread);
    }

    /// It is also for the wait after one for a lock that Ruby has announced and then left out.
    #[cold]
    fn lock_wait_began(&self, suspending: &Suspending, thread: &Thread) {
        thread.awaits_lock.set(true);
        dispatch!(self, |source| source.lock_wait_began(&self.runtime, suspending, thread));
    }

    #[cold]
    fn lock_wait_ended(&self, resumed: &Resumed, thread: &Thread, now: u64) {
        thread.awaits_lock.set(false);
        dispatch!(self, |source| source.lock_wait_ended(&self.runtime, resumed, thread, now));
    }

    #[inline(always)]
    fn begin_wait(&self, thread: &Thread) {
        let now = thread.clock.suspend(self.runtime.rules(thread), &SystemClocks);
        thread.changed_at.set(now);
        self.gvl_released(thread, thread.request_id(), now);
        self.triggers.thread_suspended(&self.runtime, thread);
    }

    /// A thread that was preempted may report only this.
    #[inline]
    pub fn ready(&self, thread: &Thread) {
        if !thread.clock.is_waiting() {
            self.begin_wait(thread);
        }
        thread.clock.make_ready(&SystemClocks);
    }

    #[inline]
    pub fn resumed(&self, resumed: &Resumed, thread: &Thread) {
        let runtime = &self.runtime;
        let last_holder = gvl_events::REPORTS_PREEMPTION_LATE.then(|| runtime.gvl_holder()).flatten();
        let preempted = last_holder.filter(|last| !last.clock.is_waiting());
        let resumption = thread.clock.resume(runtime.rules(thread), &SystemClocks);
        thread.changed_at.set(resumption.now);
        if thread.is_in_main_ractor() {
            runtime.gvl_holder.set(thread.handle());
            (resumption.gvl_wait > 0).then(|| runtime.counters().gvl_wait_ns.bump(resumption.gvl_wait));
        }
        runtime.counters().charge_gvl_turn(thread.turns.bump(1));
        self.triggers.thread_resumed(runtime, thread, resumption.now);
        if let Some(preempted) = preempted {
            self.gvl_released(preempted, preempted.request_id(), resumption.now);
        }
        if let Some(wait) = resumption.sample {
            self.wait_ended(resumed, thread, wait);
        }
        if thread.awaits_lock.get() {
            self.lock_wait_ended(resumed, thread, resumption.now);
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

    /// The same for a caller that has made the change itself, and knows the time.
    #[inline]
    pub fn left_request(&self, thread: &Thread, before: RequestId, now: u64) {
        if thread.request_id() != before {
            self.gvl_released(thread, before, now);
        }
    }

    #[inline(always)]
    fn gvl_released(&self, thread: &Thread, request: RequestId, now: u64) {
        if thread.is_in_main_ractor() {
            dispatch!(self, |source| source.gvl_released(thread, request, now));
        }
    }

    #[inline(never)]
    fn wait_ended(&self, resumed: &Resumed, thread: &Thread, wait: Wait) {
        dispatch!(self, |source| {
            source.wait_ended(&self.runtime, resumed, thread, wait);
            source.after_wait(resumed, thread);
        });
    }
}
