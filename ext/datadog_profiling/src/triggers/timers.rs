//! The timers on the CPU clocks of native threads.
//!
//! Most Ruby threads have a native thread of their own, and its timer comes and goes with them. Where Ruby threads share
//! native threads, a timer is made when one of them first runs there, and its ticks are for whichever ran there last.

use std::io;

use accounting::TickSchedule;
use accounting::thread_clock::Drift;
use capture::lab::{self, Switch};
use capture::{PerThread, Registry, SystemClocks, Thread, ThreadHandle};
use concurrency::{Atomic, Lock, Reading};
use vm::os::timer::Timer;
use vm::os::{self, clock};

/// A signal waits for a system call to end, but few of those burn this much CPU time.
const LONGEST_SILENCE_NS: u64 = 2_000_000_000;

/// A thread's own timer has the thread's index as its token. Those of shared native threads follow.
const FIRST_SHARED: u16 = Registry::CAPACITY;

#[derive(Default)]
pub struct NativeTimer {
    /// One more than the kernel's number for the timer, or 0 if there is none.
    id: Atomic<i32>,
    native_thread: Atomic<u32>,
    pub thread: Atomic<Option<ThreadHandle>>,
    schedule: TickSchedule,
    /// Of a shared native thread. A Ruby thread with its own has this in its clock.
    drift: Drift,
    /// The CPU clock when the recorder last looked. It is absent if a tick has come since.
    silent_since: Reading,
}

impl NativeTimer {
    fn timer(&self) -> Option<Timer> {
        Some(Timer(self.id.get() - 1)).filter(|timer| timer.0 >= 0)
    }

    #[inline]
    pub fn native_thread(&self) -> u32 {
        self.native_thread.get()
    }

    #[inline]
    fn now(&self) -> u64 {
        if lab::is(Switch::WallClockTimers) { clock::monotonic() } else { clock::ticked_of(self.native_thread()) }
    }

    fn create(&self, native_thread: u32, token: u16, interval: u64) -> io::Result<()> {
        let timer = Timer::create(native_thread, token, lab::is(Switch::WallClockTimers))?;
        self.native_thread.set(native_thread);
        self.silent_since.clear();
        self.id.set(timer.0 + 1);
        self.start(interval);
        Ok(())
    }

    /// The part of the last interval that has passed is not charged to the code that follows. On average its sample has
    /// made up for it.
    fn start(&self, interval: u64) {
        let seed = clock::monotonic() ^ u64::from(self.native_thread()) << 40;
        self.arm(self.schedule.start(self.now(), interval, seed));
    }

    /// It goes on by itself if a tick is lost.
    #[inline]
    fn arm(&self, at: u64) {
        self.timer().inspect(|timer| timer.arm(at, self.schedule.interval()));
    }

    fn delete(&self) {
        Some(self.id.replace(0)).filter(|&id| id != 0).inspect(|id| Timer(id - 1).delete());
    }

    /// Returns the time that it has counted, and makes it go on at the `wanted` interval. It runs in the signal handler.
    #[inline]
    pub fn advance(&self, wanted: u64) -> u64 {
        self.silent_since.clear();
        let (counted, next) = self.schedule.advance(self.now());
        if self.schedule.interval() == wanted {
            self.arm(next)
        } else {
            self.start(wanted)
        }
        counted
    }

    /// The CPU time that a tick stands for on a shared native thread, which must be the calling one.
    pub fn weigh(&self, counted: u64) -> u64 {
        self.drift.weigh(counted, clock::thread_cpu())
    }

    /// True if the thread has burned far more than an interval since a look that no tick has followed.
    fn has_gone_silent(&self) -> bool {
        let (now, since) = (clock::cpu_of(self.native_thread()), self.silent_since.get());
        self.silent_since.set_if_absent(now);
        since.is_some_and(|since| now.saturating_sub(since) > LONGEST_SILENCE_NS + 2 * self.schedule.interval())
    }
}

#[derive(Default)]
pub struct Timers {
    own: PerThread<NativeTimer>,
    shared: PerThread<NativeTimer>,
    shared_count: Atomic<u16>,
    adding_shared: Lock<()>,
    /// For each Ruby thread, the place in `shared` of the native thread that it ran on last.
    last_shared: PerThread<Atomic<u16>>,
}

impl Timers {
    pub fn is_shared(signal: &os::Tick) -> bool {
        signal.token >= FIRST_SHARED
    }

    /// `None` for a late signal of a timer that has been deleted.
    #[inline]
    pub fn of_signal(&self, signal: &os::Tick) -> Option<&NativeTimer> {
        let timer = match signal.token.checked_sub(FIRST_SHARED) {
            Some(place) => self.shared.get(place),
            None => self.own.get(signal.token),
        };
        timer.filter(|timer| timer.id.get() == signal.timer + 1)
    }

    fn shared(&self) -> impl Iterator<Item = (u16, &NativeTimer)> {
        (0..self.shared_count.get()).filter_map(|place| Some((place, self.shared.get(place)?)))
    }

    fn all<'a>(&'a self, threads: &'a Registry) -> impl Iterator<Item = &'a NativeTimer> {
        let own = threads.live().filter_map(|thread| self.own.get(thread.index()));
        own.chain(self.shared().map(|(_, timer)| timer)).filter(|timer| timer.timer().is_some())
    }

    /// For a thread that has a native thread of its own.
    pub fn create(&self, thread: &Thread, interval: u64) -> io::Result<()> {
        let timer = self.own.get_or_create(thread.index());
        timer.thread.set(thread.handle());
        thread.clock.restart_ticks(&SystemClocks);
        timer.create(thread.first_native_thread(), thread.index(), interval)
    }

    /// Leads the ticks of the calling native thread, which is shared, to the Ruby thread that now runs on it.
    pub fn follow(&self, thread: &Thread, interval: u64) -> io::Result<()> {
        let (native, last) = (thread.clock.native_thread(), self.last_shared.get_or_create(thread.index()));
        let is_its = |timer: &NativeTimer| timer.native_thread() == native && timer.timer().is_some();
        if !self.shared.get(last.get()).is_some_and(is_its) {
            let known = self.shared().find(|(_, timer)| is_its(timer));
            last.set(known.map_or_else(|| self.add_shared(native, interval), |(place, _)| Ok(place))?);
        }
        self.shared.get(last.get()).inspect(|timer| timer.thread.set(thread.handle()));
        Ok(())
    }

    /// No event says that such a native thread has ended, so the timers of those that have are deleted here.
    #[cold]
    fn add_shared(&self, native: u32, interval: u64) -> io::Result<u16> {
        let _adding = self.adding_shared.lock();
        self.shared()
            .filter(|(_, timer)| clock::cpu_of(timer.native_thread()) == 0)
            .for_each(|(_, timer)| timer.delete());
        let place = self.shared().find(|(_, timer)| timer.timer().is_none()).map_or(self.shared_count.get(), |it| it.0);
        let token = FIRST_SHARED.checked_add(place).ok_or(io::ErrorKind::QuotaExceeded)?;
        let timer = self.shared.get_or_create(place);
        self.shared_count.set(self.shared_count.get().max(place + 1));
        timer.thread.set(None);
        timer.drift.restart(clock::thread_cpu());
        timer.create(native, token, interval).map(|()| place)
    }

    /// Counts all ticks afresh from now: at another interval, or after nobody had the signal and so they stopped.
    pub fn restart(&self, threads: &Registry, interval: u64) {
        threads.live().for_each(|thread| thread.clock.restart_ticks(&SystemClocks));
        for timer in self.all(threads) {
            timer.drift.restart(clock::cpu_of(timer.native_thread()));
            timer.start(interval);
        }
    }

    pub fn delete(&self, thread: &Thread) {
        self.own.get(thread.index()).inspect(|timer| timer.delete());
    }

    pub fn delete_all(&self, threads: &Registry) {
        self.all(threads).for_each(NativeTimer::delete);
    }

    pub fn any_has_gone_silent(&self, threads: &Registry) -> bool {
        self.all(threads).any(NativeTimer::has_gone_silent)
    }
}
