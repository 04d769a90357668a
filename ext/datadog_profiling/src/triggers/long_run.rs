//! Notices a thread that runs on and on, so that the ticker thread can stand in for its timer.
//!
//! CPU timers fire only on the kernel's ticks, so they can find a loop at the same point of each round. A wait breaks
//! that step, and so the ticker's wake-ups are paid for only while a thread does not wait.

use capture::{Runtime, Thread, ThreadHandle};
use concurrency::{Atomic, Counter, Reading};
use vm::os::{self, clock};
use vm::token::Outside;

/// Ruby's time slice, so threads that take turns with the GVL do not reach it.
const LONG_RUN_NS: u64 = 100_000_000;

#[derive(Default)]
pub struct LongRun {
    /// The thread of the last tick, how often it had blocked by then, and for how long it has run since it last did.
    runner: Atomic<Option<ThreadHandle>>,
    times_blocked: Atomic<u64>,
    ran_ns: Counter,
    has_stand_in: Atomic<bool>,
    /// The runner's CPU clock when the ticker last looked.
    cpu_seen: Reading,
}

impl LongRun {
    pub fn has_stand_in(&self) -> bool {
        self.has_stand_in.get()
    }

    /// Counts a tick of the calling thread, which has the GVL. True if the ticker stands in for that tick.
    pub fn note_tick(&self, thread: &Thread, weight: u64, wake_ticker: impl FnOnce() -> bool) -> bool {
        let times_blocked = os::times_blocked().unwrap_or(0);
        let before = (self.runner.replace(thread.handle()), self.times_blocked.replace(times_blocked));
        if before != (thread.handle(), times_blocked) {
            self.end();
        } else if self.has_stand_in() {
            return true;
        } else if self.ran_ns.get() < LONG_RUN_NS {
            self.ran_ns.add(weight);
        } else {
            self.cpu_seen.clear();
            self.has_stand_in.set(true);
            if !wake_ticker() {
                self.end();
            }
        }
        false
    }

    #[inline]
    pub fn end(&self) {
        self.has_stand_in.set(false);
        self.ran_ns.set(0);
    }

    /// For the ticker: the thread, and the CPU time that it has used since the last call. The first call comes right
    /// after a kernel tick, so it gives nothing. A thread that has stopped gets its timer back.
    pub fn stand_in<'a>(&self, runtime: &'a Runtime, outside: &Outside) -> Option<(&'a Thread, u64)> {
        let owner = runtime.private_vm().and_then(|vm| vm.gvl_owner(outside));
        let runner = self.runner.get().and_then(|runner| runtime.threads.get(runner));
        if let Some(thread) = runner.filter(|thread| owner == Some(thread.pointer())) {
            let (before, cpu) = (self.cpu_seen.get(), clock::cpu_of(thread.clock.native_thread()));
            self.cpu_seen.set(cpu);
            let used = cpu.saturating_sub(before?);
            if used > 0 {
                return Some((thread, used));
            }
        }
        self.has_stand_in.set(false);
        None
    }
}
