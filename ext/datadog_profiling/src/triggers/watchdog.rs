//! A native thread that looks for C methods which block with the GVL. Those get no ticks, and Ruby tells of no wait.
//!
//! Each tick, and each thread that gets the GVL, puts its alarm off. So it sleeps while Ruby runs, and while nothing
//! does. Once it has found such a call, it looks about once an interval, until it has found none for a while.

use std::time::Duration;

use accounting::Random;
use capture::notes::Sentences;
use concurrency::{Atomic, Counter, Lock};
use vm::os::timer::Timer;
use vm::os::{self, Alarm, clock};

/// It goes back to sleep after this many looks that have found nothing.
const FRUITLESS_LOOKS: u64 = 50;
/// Taking the alarm back and setting it again costs two system calls, which only idle time pays for.
const IDLE_NS_PER_CANCELLATION: u64 = 4_000_000;
const MAX_CANCELLATIONS: u64 = 500;
const LONGEST_KERNEL_TICK_NS: u64 = 10_000_000;

/// What a look has found the owners of the GVL doing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    Nobody,
    Running,
    /// Or there are signs of stalls that are too short to let the alarm ring.
    Stalled,
}

/// What one watchdog thread keeps for itself.
pub struct WatchdogThread {
    run: u64,
    alarm: Alarm,
    random: Random,
    looked_at: u64,
    cpu_counted: u64,
}

impl WatchdogThread {
    pub fn sleep(&self, at_most: Option<Duration>) {
        self.alarm.wait(at_most);
    }

    /// The CPU time that it has used since the last call.
    pub fn take_cost(&mut self) -> u64 {
        let before = std::mem::replace(&mut self.cpu_counted, clock::thread_cpu());
        self.cpu_counted - before
    }
}

impl Drop for WatchdogThread {
    fn drop(&mut self) {
        self.alarm.0.delete();
    }
}

#[derive(Default)]
pub struct Watchdog {
    /// Each thread ends when it changes. Whoever changes the alarm holds this lock.
    run: Lock<u64>,
    /// One more than the kernel's number for the alarm, or 0 if there is none.
    alarm: Atomic<i32>,
    /// When a thread was last known to run, and when the alarm rings.
    fed_at: Atomic<u64>,
    rings_at: Atomic<u64>,
    /// How many more times the alarm is taken back when a thread gives up the GVL.
    cancellations: Counter,
    looks_left: Counter,
}

impl Watchdog {
    #[inline]
    fn alarm(&self) -> Option<Alarm> {
        Some(Alarm(Timer(self.alarm.get() - 1))).filter(|alarm| alarm.0.0 >= 0)
    }

    pub(super) fn start(&'static self, body: fn(WatchdogThread), notes: &'static Sentences) {
        let run = *self.run.lock();
        let refuse = |error: std::io::Error| {
            notes.warn(&format!(
                "C methods that block with the GVL are not seen, because the watchdog did not start: {error}"
            ));
        };
        let begin = move || match Alarm::for_calling_thread() {
            Ok(alarm) => {
                Some(self.run.lock()).filter(|current| **current == run).inspect(|_| self.alarm.set(alarm.0.0 + 1));
                body(WatchdogThread {
                    run,
                    alarm,
                    random: Random::seeded(clock::monotonic()),
                    looked_at: 0,
                    cpu_counted: 0,
                });
            }
            Err(error) => refuse(error),
        };
        self.looks_left.set(0);
        self.rings_at.set(0);
        self.fed_at.set(clock::monotonic());
        let builder = std::thread::Builder::new().name("ddprof-watchdog".into()).stack_size(256 << 10);
        os::with_signals_blocked(|| builder.spawn(begin)).err().map(refuse);
    }

    pub(super) fn stop(&self) {
        let mut run = self.run.lock();
        *run += 1;
        // An interval keeps a late change by another thread from putting it off for good.
        self.alarm().inspect(|alarm| alarm.0.arm(1, LONGEST_KERNEL_TICK_NS));
        self.alarm.set(0);
    }

    /// Some thread is running now. Two ticks can be two intervals apart. It runs in the signal handler too.
    #[inline]
    pub fn feed(&self, now: u64, interval: u64) {
        let patience = 2 * interval + LONGEST_KERNEL_TICK_NS / 2;
        if self.rings_at.get() < now + patience {
            self.put_off(now, patience, interval);
        }
        // When waits are rapid their clock is coarse, and this then stays in the cache of every core.
        (self.fed_at.get() != now).then(|| self.fed_at.set(now));
    }

    #[inline(never)]
    fn put_off(&self, now: u64, patience: u64, interval: u64) {
        if let Some(alarm) = self.alarm().filter(|_| self.looks_left.get() == 0) {
            if let Some(idle) = Some(now.saturating_sub(self.fed_at.get())).filter(|&idle| idle > patience) {
                self.cancellations.set((idle / IDLE_NS_PER_CANCELLATION).min(MAX_CANCELLATIONS));
            }
            self.rings_at.set(now + patience + interval);
            alarm.ring_at(now + patience + interval);
        }
    }

    /// A thread has given up the GVL. A process that has been idle is likely to be so again, and then the alarm would
    /// ring for nothing.
    #[inline]
    pub fn rest(&self) {
        if self.cancellations.get() > 0 && self.looks_left.get() == 0 {
            self.cancellations.set(self.cancellations.get().saturating_sub(1));
            self.rings_at.set(0);
            self.alarm().inspect(|alarm| alarm.cancel());
        }
    }

    /// Has it look once, after a pause in which more work for it can gather. It runs in the signal handler.
    pub fn summon(&self, now: u64, interval: u64) {
        if self.looks_left.get() == 0 {
            self.looks_left.set(1);
            self.rings_at.set(0);
            self.alarm().inspect(|alarm| alarm.ring_at(now + 3 * interval));
        }
    }

    /// `look` is given the time that its sight stands for. Returns for how long the thread is to sleep at most, or
    /// `None` if it is to end.
    pub fn woke(
        &self,
        thread: &mut WatchdogThread,
        interval: u64,
        look: impl FnOnce(u64) -> Sight,
    ) -> Option<Option<Duration>> {
        (*self.run.lock() == thread.run).then_some(())?;
        // The first look is set off by the stall itself, and the later ones are samples of the time between them.
        let (now, was_looking) = (clock::monotonic(), thread.looked_at != 0);
        let sight = look(now.saturating_sub(if was_looking { thread.looked_at } else { self.fed_at.get() }));
        let looks_left =
            if sight == Sight::Stalled { FRUITLESS_LOOKS } else { self.looks_left.get().saturating_sub(1) };
        self.looks_left.set(looks_left);
        thread.looked_at = if looks_left > 0 { now } else { 0 };
        if looks_left == 0 && sight == Sight::Running {
            self.fed_at.set(now);
            self.feed(now, interval);
        }
        Some((looks_left > 0).then(|| Duration::from_nanos(interval / 2 + thread.random.below(interval))))
    }
}
