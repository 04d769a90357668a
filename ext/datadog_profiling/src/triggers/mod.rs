//! What sets samples off: a CPU timer for each thread, or the ticker thread. It also retreats from the timers to the
//! ticker when the application makes them unsafe.

mod long_run;
mod ticker;
mod timers;
mod watchdog;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;
use std::time::Duration;

use accounting::thread_clock::CpuMeter;
use capture::counters::Loss;
use capture::{Runtime, Thread};
use concurrency::Atomic;
use vm::gvl_events;
use vm::os::{self, Claim, timer};

pub use self::long_run::LongRun;
pub use self::ticker::{Ticker, TickerThread, Wakeup};
pub use self::timers::Timers;
pub use self::watchdog::{Sight, Watchdog, WatchdogThread};

pub const FOREIGN_HANDLER: &str = "the application has its own handler for SIGURG";

/// While timers tick, the ticker thread only polls waits, once in this many intervals.
const POLL_INTERVALS: u64 = 2;

/// Where ticks come from, and where the stack is then walked. Only this file tells the choices apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// A timer's signal, in whose handler the stack is walked.
    Signal,
    /// A timer's signal, whose handler asks for a job at the next safe point.
    SafePoint,
    /// The ticker thread, which asks for such a job.
    Ticker,
}

impl Trigger {
    /// The name of the mode, as the user sees it.
    pub fn mode(self) -> &'static str {
        match self {
            Self::Signal => "signal",
            Self::SafePoint => "safe-point",
            Self::Ticker => "fallback",
        }
    }

    fn cpu_meter(self) -> CpuMeter {
        match self {
            Self::Signal | Self::SafePoint => CpuMeter::Timer,
            Self::Ticker => CpuMeter::Clock,
        }
    }
}

pub fn fallback_note(reason: &str) -> String {
    format!("sampling in the fallback mode, which is slower and less exact, because {reason}")
}

/// Where the signal handler and our threads go on.
pub struct Callbacks {
    pub on_signal: fn(os::Tick),
    pub run_ticker: fn(TickerThread),
    pub run_watchdog: fn(WatchdogThread),
}

pub struct Triggers {
    trigger: Atomic<Trigger>,
    /// On standby the trigger stays chosen, and nothing ticks.
    is_resting: Atomic<bool>,
    callbacks: &'static Callbacks,
    pub timers: Timers,
    pub ticker: Ticker,
    pub long_run: LongRun,
    pub watchdog: Watchdog,
}

impl Triggers {
    pub fn new(callbacks: &'static Callbacks) -> Self {
        let (is_resting, timers, ticker, long_run, watchdog) = Default::default();
        Self { trigger: Atomic::new(Trigger::Ticker), is_resting, callbacks, timers, ticker, long_run, watchdog }
    }

    pub fn mode(&self) -> &'static str {
        self.trigger.get().mode()
    }

    #[inline]
    pub fn uses_timers(&self) -> bool {
        matches!(self.trigger.get(), Trigger::Signal | Trigger::SafePoint)
    }

    #[inline]
    pub fn is_resting(&self) -> bool {
        self.is_resting.get()
    }

    #[inline]
    fn timers_run(&self) -> bool {
        self.uses_timers() && !self.is_resting()
    }

    /// Whether the handler of a tick walks the stack itself, or else asks for a job.
    #[inline]
    pub fn walks_in_handler(&self) -> bool {
        self.trigger.get() == Trigger::Signal
    }

    /// It comes before any thread is added.
    pub fn choose(&self, runtime: &Runtime, trigger: Trigger) {
        self.trigger.set(trigger);
        runtime.cpu_meter.set(trigger.cpu_meter());
        runtime.process.has_unseen_threads.set(trigger == Trigger::Ticker && runtime.has_mn_threads.get());
    }

    /// Starts the thread that the mode needs.
    pub fn start(&'static self, runtime: &Runtime) {
        if self.ticker_polls() {
            self.start_ticker(runtime);
        } else if !self.is_resting() {
            self.watchdog.start(self.callbacks.run_watchdog, &runtime.process.notes);
        }
    }

    /// Without GVL events, waits must be polled even while timers tick. A ticker that polls is the watchdog too.
    pub fn ticker_polls(&self) -> bool {
        !self.uses_timers() || !gvl_events::SUPPORTED
    }

    /// The thread sleeps for as long as it has nothing to do.
    pub fn start_ticker(&self, runtime: &Runtime) {
        if !self.is_resting() {
            self.ticker.start(self.callbacks.run_ticker, &runtime.process.notes);
        }
    }

    pub fn stop(&self, runtime: &Runtime) {
        self.trigger.set(Trigger::Ticker);
        self.rest(runtime);
        self.wake();
    }

    /// Timers and threads may be started again.
    pub fn wake(&self) {
        self.is_resting.set(false);
    }

    /// Any thread may call it.
    pub fn rest(&self, runtime: &Runtime) {
        self.is_resting.set(true);
        // A thread that makes its timer now either sees that, or has the timer deleted here.
        fence(SeqCst);
        self.timers.delete_all(&runtime.threads);
        self.watchdog.stop();
        self.long_run.end();
        self.ticker.stop();
    }

    /// Starts the ticks of a thread that has just been added.
    pub fn thread_added(&self, runtime: &Runtime, thread: &Thread, is_caller: bool) {
        self.ticker.rouse();
        match thread.shares_native_threads() {
            true if is_caller => self.follow(runtime, thread),
            false if self.timers_run() => {
                self.check(runtime, self.timers.create(thread, runtime.interval()), is_caller)
            }
            _ => {}
        }
    }

    /// For the calling thread, which shares native threads and has just got one.
    #[inline(never)]
    fn follow(&self, runtime: &Runtime, thread: &Thread) {
        if self.timers_run() {
            self.check(runtime, self.timers.follow(thread, runtime.interval()), true);
        }
    }

    fn check(&self, runtime: &Runtime, created: std::io::Result<()>, is_caller: bool) {
        match created {
            // Another thread has fallen back or gone to rest meanwhile, and may have missed this timer.
            Ok(()) if !self.timers_run() => self.timers.delete_all(&runtime.threads),
            Ok(()) => {}
            Err(error) if is_caller => {
                runtime.counters().lose(Loss::UntrackedThread, 1);
                self.fall_back(runtime, &format!("a thread's CPU timer could not be created: {error}"));
            }
            // The thread has ended since it was listed.
            Err(_) => {}
        }
    }

    /// The ticker must not take a thread that has given up the GVL for a running one.
    #[inline]
    pub fn thread_suspended(&self, runtime: &Runtime, thread: &Thread) {
        if !self.uses_timers() {
            runtime.gvl_holder.replace_if(thread.handle(), None);
        } else if thread.is_in_main_ractor() {
            self.watchdog.rest();
        }
    }

    #[inline]
    pub fn thread_resumed(&self, runtime: &Runtime, thread: &Thread, now: u64) {
        if thread.shares_native_threads() {
            self.follow(runtime, thread);
        }
        if !self.uses_timers() {
            self.ticker.rouse();
        } else if thread.is_in_main_ractor() {
            self.watchdog.feed(now, runtime.interval());
        }
    }

    /// The calling thread is running a job. If that shows that it has been waiting, returns when the wait ended.
    pub fn job_began(&self, runtime: &Runtime, thread: &Thread, now: u64) -> Option<u64> {
        if self.uses_timers() { None } else { self.ticker.job_began(runtime, thread, now) }
    }

    /// What the ticker thread is to do now, and how long it is to sleep after that. `None` if it is to end.
    pub fn ticker_woke(&self, runtime: &Runtime, thread: &mut TickerThread) -> Option<(Wakeup, Duration)> {
        self.ticker.is_current(thread).then_some(())?;
        if let Some(pause) = thread.end_doze(runtime.interval()) {
            return Some((Wakeup::default(), pause));
        }
        let ticks = !self.uses_timers();
        let wakeup = thread.wake(runtime, ticks);
        if ticks && gvl_events::SUPPORTED && self.ticker.doze(runtime, thread, wakeup.elapsed) {
            return Some((wakeup, Duration::MAX));
        }
        let pause = if ticks || self.long_run.has_stand_in() {
            thread.pause(runtime.interval())
        } else if gvl_events::SUPPORTED {
            Duration::MAX
        } else {
            thread.pause(POLL_INTERVALS * runtime.interval())
        };
        Some((wakeup, pause))
    }

    /// Goes over from timers to the ticker. Any thread may call it.
    pub fn fall_back(&self, runtime: &Runtime, reason: &str) {
        if [Trigger::Signal, Trigger::SafePoint].into_iter().any(|from| self.trigger.replace_if(from, Trigger::Ticker))
        {
            runtime.cpu_meter.set(Trigger::Ticker.cpu_meter());
            self.timers.delete_all(&runtime.threads);
            self.watchdog.stop();
            if runtime.has_mn_threads.get() {
                runtime.process.has_unseen_threads.set(true);
            }
            runtime.process.notes.warn(&fallback_note(reason));
            self.start_ticker(runtime);
        }
    }

    /// Stops walking stacks in the signal handler.
    pub fn leave_handler(&self, runtime: &Runtime, note: &str) {
        if self.trigger.replace_if(Trigger::Signal, Trigger::SafePoint) {
            runtime.process.notes.warn(note);
        }
    }

    /// Takes the signal if nobody has it, as after a reset, and leaves it to a handler of the application's.
    pub fn claim_signal(&self, runtime: &Runtime) {
        match self.timers_run().then(|| timer::claim_signal(self.callbacks.on_signal)) {
            Some(Claim::Foreign) => self.fall_back(runtime, FOREIGN_HANDLER),
            Some(Claim::Taken) => self.timers.restart(&runtime.threads, runtime.interval()),
            Some(Claim::Kept) | None => {}
        }
    }

    /// Leaves the timers if a thread burns CPU time and gets no tick, as when something has blocked the signal.
    pub fn watch_for_silence(&self, runtime: &Runtime) {
        if self.uses_timers() && self.timers.any_has_gone_silent(&runtime.threads) {
            self.fall_back(runtime, "SIGURG does not reach one of the threads");
        }
    }
}
