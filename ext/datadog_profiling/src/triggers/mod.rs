//! What sets samples off: a CPU timer for each thread, or the ticker thread. It also retreats from the timers to the
//! ticker when the application makes them unsafe.

mod long_run;
mod ticker;
mod timers;

use std::time::Duration;

use accounting::thread_clock::CpuMeter;
use capture::counters::Loss;
use capture::{Ractor, Thread};
use concurrency::Atomic;
use vm::gvl_events;
use vm::os::{self, Claim, timer};

pub use self::long_run::LongRun;
pub use self::ticker::{Ticker, TickerThread, Wakeup};
pub use self::timers::Timers;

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
    /// The same, where Ruby threads share native threads.
    TickerOnSharedThreads,
}

impl Trigger {
    /// The name of the mode, as the user sees it.
    pub fn mode(self) -> &'static str {
        match self {
            Self::Signal => "signal",
            Self::SafePoint => "safe-point",
            Self::Ticker | Self::TickerOnSharedThreads => "fallback",
        }
    }

    fn cpu_meter(self) -> CpuMeter {
        match self {
            Self::Signal | Self::SafePoint => CpuMeter::Timer,
            Self::Ticker => CpuMeter::Clock,
            Self::TickerOnSharedThreads => CpuMeter::SharedClock,
        }
    }
}

pub fn fallback_note(reason: &str) -> String {
    format!("sampling in the fallback mode, which is slower and less exact, because {reason}")
}

/// Where the signal handler and the ticker thread go on.
pub struct Callbacks {
    pub on_signal: fn(os::Tick),
    pub run_ticker: fn(TickerThread),
}

pub struct Triggers {
    trigger: Atomic<Trigger>,
    callbacks: &'static Callbacks,
    pub timers: Timers,
    pub ticker: Ticker,
    pub long_run: LongRun,
}

impl Triggers {
    pub fn new(callbacks: &'static Callbacks) -> Self {
        let (timers, ticker, long_run) = Default::default();
        Self { trigger: Atomic::new(Trigger::Ticker), callbacks, timers, ticker, long_run }
    }

    pub fn mode(&self) -> &'static str {
        self.trigger.get().mode()
    }

    #[inline]
    fn uses_timers(&self) -> bool {
        matches!(self.trigger.get(), Trigger::Signal | Trigger::SafePoint)
    }

    /// Whether the handler of a tick walks the stack itself, or else asks for a job.
    #[inline]
    pub fn walks_in_handler(&self) -> bool {
        self.trigger.get() == Trigger::Signal
    }

    /// It comes before any thread is added.
    pub fn choose(&self, ractor: &Ractor, trigger: Trigger) {
        self.trigger.set(trigger);
        ractor.cpu_meter.set(trigger.cpu_meter());
        if trigger == Trigger::TickerOnSharedThreads {
            ractor.process.has_unseen_threads.set(true);
        }
    }

    /// Without GVL events, waits must be polled even while timers tick.
    pub fn start_ticker_if_needed(&self, ractor: &Ractor) {
        if !self.uses_timers() || !gvl_events::SUPPORTED {
            self.start_ticker(ractor);
        }
    }

    /// The thread sleeps for as long as it has nothing to do.
    pub fn start_ticker(&self, ractor: &Ractor) {
        self.ticker.start(self.callbacks.run_ticker, &ractor.process.notes);
    }

    /// The timers go with their threads.
    pub fn stop(&self) {
        self.trigger.set(Trigger::Ticker);
        self.long_run.end();
        self.ticker.stop();
    }

    /// Starts the ticks of a thread that has just been added.
    pub fn thread_added(&self, ractor: &Ractor, thread: &Thread, is_caller: bool) {
        if !self.uses_timers() {
            return;
        }
        match self.timers.create(thread, ractor.interval()) {
            // Another thread has fallen back meanwhile, and may have missed this timer.
            Ok(()) if !self.uses_timers() => self.timers.delete(thread),
            Ok(()) => {}
            Err(error) if is_caller => {
                ractor.counters().lose(Loss::UntrackedThread, 1);
                self.fall_back(ractor, &format!("a thread's CPU timer could not be created: {error}"));
            }
            // The thread has ended since it was listed.
            Err(_) => {}
        }
    }

    /// The ticker must not take a thread that has given up the GVL for a running one.
    #[inline]
    pub fn thread_suspended(&self, ractor: &Ractor, thread: &Thread) {
        if !self.uses_timers() {
            ractor.gvl_holder.replace_if(thread.handle(), None);
        }
    }

    /// The calling thread is running a job. If that shows that it has been waiting, returns when the wait ended.
    pub fn job_began(&self, ractor: &Ractor, thread: &Thread, now: u64) -> Option<u64> {
        if self.uses_timers() { None } else { self.ticker.job_began(ractor, thread, now) }
    }

    /// What the ticker thread is to do now, and how long it is to sleep after that. `None` if it is to end.
    pub fn ticker_woke(&self, ractor: &Ractor, thread: &mut TickerThread) -> Option<(Wakeup, Duration)> {
        self.ticker.is_current(thread).then_some(())?;
        let ticks = !self.uses_timers();
        let pause = if ticks || self.long_run.has_stand_in() {
            thread.pause(ractor.interval())
        } else if gvl_events::SUPPORTED {
            Duration::MAX
        } else {
            thread.pause(POLL_INTERVALS * ractor.interval())
        };
        Some((thread.wake(ractor, ticks), pause))
    }

    /// Goes over from timers to the ticker. Any thread may call it.
    pub fn fall_back(&self, ractor: &Ractor, reason: &str) {
        if [Trigger::Signal, Trigger::SafePoint].into_iter().any(|from| self.trigger.replace_if(from, Trigger::Ticker))
        {
            ractor.cpu_meter.set(Trigger::Ticker.cpu_meter());
            ractor.threads.live().for_each(|thread| self.timers.delete(thread));
            ractor.process.notes.warn(&fallback_note(reason));
            self.start_ticker_if_needed(ractor);
        }
    }

    /// Stops walking stacks in the signal handler.
    pub fn leave_handler(&self, ractor: &Ractor, note: &str) {
        if self.trigger.replace_if(Trigger::Signal, Trigger::SafePoint) {
            ractor.process.notes.warn(note);
        }
    }

    /// Takes the signal if nobody has it, as after a reset, and leaves it to a handler of the application's.
    pub fn claim_signal(&self, ractor: &Ractor) {
        match self.uses_timers().then(|| timer::claim_signal(self.callbacks.on_signal)) {
            Some(Claim::Foreign) => self.fall_back(ractor, FOREIGN_HANDLER),
            Some(Claim::Taken) => {
                ractor.threads.live().for_each(|thread| self.timers.restart(thread, ractor.interval()))
            }
            Some(Claim::Kept) | None => {}
        }
    }

    /// Leaves the timers if a thread burns CPU time and gets no tick, as when something has blocked the signal.
    pub fn watch_for_silence(&self, ractor: &Ractor) {
        if self.uses_timers() && ractor.threads.live().any(|thread| self.timers.has_gone_silent(thread)) {
            self.fall_back(ractor, "SIGURG does not reach one of the threads");
        }
    }
}
