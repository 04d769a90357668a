//! The timer that each thread has on its own CPU clock.

use std::io;

use accounting::Random;
use capture::lab::{self, Switch};
use capture::{PerThread, SystemClocks, Thread};
use concurrency::{Atomic, Reading};
use vm::os::clock;
use vm::os::timer::Timer;

/// A signal waits for a system call to end, but few of those burn this much CPU time.
const LONGEST_SILENCE_NS: u64 = 2_000_000_000;

/// The kernel numbers timers from zero upwards.
const NO_TIMER: i32 = -1;

struct ThreadTimer {
    id: Atomic<i32>,
    interval: Atomic<u64>,
    /// The CPU clock when the watchdog last looked. It is absent if a tick has come since.
    silent_since: Reading,
}

impl Default for ThreadTimer {
    fn default() -> Self {
        Self { id: Atomic::new(NO_TIMER), interval: Atomic::default(), silent_since: Reading::default() }
    }
}

impl ThreadTimer {
    /// The first tick comes after `phase`.
    fn arm(&self, interval: u64, phase: u64) {
        self.interval.set(interval);
        match self.id.get() {
            NO_TIMER => {}
            id => Timer(id).arm(interval, phase),
        }
    }
}

/// A first tick at a random point of the interval weighs even the shortest thread rightly on average.
fn random_phase(thread: &Thread, interval: u64) -> u64 {
    Random::seeded(clock::monotonic() ^ u64::from(thread.id().serial) << 32).below(interval)
}

#[derive(Default)]
pub struct Timers(PerThread<ThreadTimer>);

impl Timers {
    pub fn create(&self, thread: &Thread, interval: u64) -> io::Result<()> {
        let state = self.0.get_or_create(thread.index());
        let timer = Timer::create(thread.first_native_thread(), thread.index(), lab::is(Switch::WallClockTimers))?;
        state.silent_since.clear();
        state.id.set(timer.0);
        self.start(thread, interval, random_phase(thread, interval));
        Ok(())
    }

    /// For a timer that has stopped because nobody had its signal.
    pub fn restart(&self, thread: &Thread, interval: u64) {
        self.start(thread, interval, 0);
    }

    /// Goes over to another interval at once, as a recording begins or ends. The part of the old interval that has
    /// passed is not charged to the code that follows, and the random phase makes up for it on average.
    pub fn change_interval(&self, thread: &Thread, interval: u64) {
        self.start(thread, interval, random_phase(thread, interval));
    }

    /// Counts the thread's ticks afresh from now. The first comes after `phase`.
    fn start(&self, thread: &Thread, interval: u64, phase: u64) {
        thread.clock.restart_ticks(&SystemClocks);
        self.0.get(thread.index()).inspect(|state| state.arm(interval, phase));
    }

    pub fn delete(&self, thread: &Thread) {
        if let Some(id) =
            self.0.get(thread.index()).map(|state| state.id.replace(NO_TIMER)).filter(|&id| id != NO_TIMER)
        {
            Timer(id).delete();
        }
    }

    /// Notes that the thread's timer is alive. It runs in the signal handler.
    #[inline]
    pub fn note_tick(&self, thread: &Thread) {
        self.0.get(thread.index()).inspect(|state| state.silent_since.clear());
    }

    /// Returns the interval that the timer has just counted, and makes it go on with `wanted`. It runs in the signal
    /// handler.
    #[inline]
    pub fn follow_interval(&self, thread: &Thread, wanted: u64) -> Option<u64> {
        let state = self.0.get(thread.index())?;
        let counted = state.interval.get();
        if counted != wanted {
            state.arm(wanted, wanted);
        }
        Some(counted)
    }

    /// True if the thread has burned far more than an interval since a look that no tick has followed.
    pub fn has_gone_silent(&self, thread: &Thread) -> bool {
        let Some(state) = self.0.get(thread.index()) else { return false };
        let (now, since) = (clock::cpu_of(thread.clock.native_thread()), state.silent_since.get());
        state.silent_since.set_if_absent(now);
        since.is_some_and(|since| now.saturating_sub(since) > LONGEST_SILENCE_NS + 2 * state.interval.get())
    }
}
