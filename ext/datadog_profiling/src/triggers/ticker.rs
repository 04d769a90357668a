//! A native thread that ticks by the wall clock. It asks for CPU samples in the fallback and for scans on Ruby 3.1, and
//! stands in for the timer of a thread that runs long.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;
use std::time::Duration;

use accounting::Random;
use capture::notes::Sentences;
use capture::{PerThread, Runtime, SystemClocks, Thread};
use concurrency::{Atomic, Lock, Reading};
use vm::os::{self, clock};
use vm::token::Outside;
use vm::{gvl_events, jobs};

/// While no thread seems to run, a job is asked for once in this many ticks, in case one does.
const IDLE_TICKS: u64 = 10;
/// After this many ticks with no thread running and hardly any CPU time used, it dozes until a thread gets the GVL.
const TICKS_BEFORE_DOZING: u64 = 3;
/// After this many uneven pauses, where the first began no longer matters.
const TICKS_TO_FORGET: u64 = 16;
/// The ticker counts its own cost once in this many wake-ups.
const COST_EVERY: u64 = 16;

/// What the ticker thread has to do at one wake-up.
#[derive(Default)]
pub struct Wakeup {
    /// The nanoseconds since the last one.
    pub elapsed: u64,
    pub ticks: bool,
    pub wants_scan: bool,
    count: u64,
}

/// What one ticker thread keeps for itself.
#[derive(Default)]
pub struct TickerThread {
    run: u64,
    random: Random,
    count: u64,
    woke_at: u64,
    scanned_at: u64,
    cpu_counted: u64,
    /// The ticks in a row that have found no thread running, and the process's CPU clock at the last.
    idle_ticks: u64,
    idle_cpu: u64,
    is_dozing: bool,
}

impl TickerThread {
    /// Once a doze has ended: the pause until the next of the ticks that would have come without it. So the code that
    /// ends a doze is sampled like any other.
    pub(super) fn end_doze(&mut self, interval: u64) -> Option<Duration> {
        std::mem::take(&mut self.is_dozing).then(|| {
            let now = clock::monotonic();
            self.idle_ticks = 0;
            self.woke_at = self.woke_at.max(now.saturating_sub(TICKS_TO_FORGET * interval));
            loop {
                match self.woke_at + self.pause(interval).as_nanos() as u64 {
                    next if next > now => break Duration::from_nanos(next - now),
                    next => self.woke_at = next,
                }
            }
        })
    }

    pub(super) fn wake(&mut self, runtime: &Runtime, ticks: bool) -> Wakeup {
        let now = clock::monotonic();
        let elapsed = now - std::mem::replace(&mut self.woke_at, now);
        let wants_scan = !gvl_events::SUPPORTED && now - self.scanned_at >= runtime.interval();
        if wants_scan {
            self.scanned_at = now;
        }
        self.count += 1;
        if self.count.is_multiple_of(COST_EVERY) {
            let before = std::mem::replace(&mut self.cpu_counted, clock::thread_cpu());
            runtime.counters().sampling_ns.add(self.cpu_counted - before);
        }
        Wakeup { elapsed, ticks, wants_scan, count: self.count }
    }

    /// An uneven pace cannot fall into step with the application.
    pub(super) fn pause(&mut self, mean: u64) -> Duration {
        Duration::from_nanos(mean / 2 + self.random.below(mean))
    }
}

#[derive(Default)]
pub struct Ticker {
    /// Each thread ends when it changes.
    run: Atomic<u64>,
    thread: Lock<Option<std::thread::Thread>>,
    /// Where nothing says who runs: the time, and the process's CPU time, when a job was first asked for.
    asked_at: Reading,
    cpu_when_asked: Atomic<u64>,
    /// How often each thread had blocked when it last ran such a job.
    times_blocked: PerThread<Atomic<u64>>,
    is_dozing: Atomic<bool>,
}

impl Ticker {
    /// A thread that is running already is only woken, to see what it has to do.
    pub(super) fn start(&self, body: fn(TickerThread), notes: &Sentences) {
        let mut running = self.thread.lock();
        if let Some(running) = running.as_ref() {
            return running.unpark();
        }
        let run = self.run.get() + 1;
        self.run.set(run);
        let (woke_at, random) = (clock::monotonic(), Random::seeded(clock::monotonic()));
        let thread = TickerThread { run, random, woke_at, ..TickerThread::default() };
        let builder = std::thread::Builder::new().name("ddprof-ticker".into()).stack_size(256 << 10);
        match os::with_signals_blocked(|| builder.spawn(move || body(thread))) {
            Ok(spawned) => *running = Some(spawned.thread().clone()),
            Err(error) => {
                notes.warn(&format!("some time is not sampled, because the ticker thread did not start: {error}"));
            }
        }
    }

    pub(super) fn stop(&self) {
        let mut running = self.thread.lock();
        self.run.set(self.run.get() + 1);
        running.take().inspect(std::thread::Thread::unpark);
    }

    /// False if there is no thread to wake. On Linux it is one system call, so a signal handler can make it.
    pub fn wake(&self) -> bool {
        self.thread.try_lock().is_some_and(|running| running.as_ref().inspect(|running| running.unpark()).is_some())
    }

    /// True if the process is idle, so that its thread may sleep until it is roused. It needs the events of the GVL.
    pub(super) fn doze(&self, runtime: &Runtime, thread: &mut TickerThread, elapsed: u64) -> bool {
        let is_idle = runtime.gvl_holder.get().is_none() && {
            let before = std::mem::replace(&mut thread.idle_cpu, clock::process_cpu());
            thread.idle_cpu.saturating_sub(before) < elapsed.max(runtime.interval()) / 10
        };
        thread.idle_ticks = if is_idle { thread.idle_ticks + 1 } else { 0 };
        self.is_dozing.set(thread.idle_ticks >= TICKS_BEFORE_DOZING);
        // A thread that gets the GVL now either sees that, or is seen here.
        fence(SeqCst);
        thread.is_dozing = self.is_dozing.get() && runtime.gvl_holder.get().is_none();
        thread.is_dozing
    }

    /// A thread has become the holder of the GVL, or the process is using CPU time.
    #[inline]
    pub fn rouse(&self) {
        fence(SeqCst);
        if self.is_dozing.get() && self.is_dozing.replace(false) {
            self.wake();
        }
    }

    pub(super) fn is_current(&self, thread: &TickerThread) -> bool {
        self.run.get() == thread.run
    }

    /// Asks the thread that is running for a CPU sample. Before that it calls `on_busy` if Ruby may be running, with
    /// the thread if it is known.
    pub fn tick(&self, runtime: &Runtime, outside: &Outside, wakeup: &Wakeup, on_busy: impl FnOnce(Option<&Thread>)) {
        let running = if gvl_events::SUPPORTED {
            runtime.gvl_holder()
        } else if let Some(vm) = runtime.private_vm() {
            vm.gvl_owner(outside).and_then(|owner| runtime.threads.of_pointer(owner))
        } else {
            if !self.asked_at.is_set() {
                self.cpu_when_asked.set(clock::process_cpu());
                self.asked_at.set(clock::monotonic());
            }
            on_busy(None);
            return jobs::request(outside);
        };
        if let Some(thread) = running {
            thread.clock.request_cpu_sample();
            on_busy(Some(thread));
        }
        if running.is_some() || (gvl_events::SUPPORTED && wakeup.count.is_multiple_of(IDLE_TICKS)) {
            jobs::request(outside);
        }
    }

    /// A job that comes long after it was asked for, with little CPU burned meanwhile, finds its thread waking, and
    /// then this returns when the wait ended. If the thread has not blocked since its last job, it was only preempted,
    /// and its CPU time is due too.
    pub(super) fn job_began(&self, runtime: &Runtime, thread: &Thread, now: u64) -> Option<u64> {
        runtime.gvl_holder.set(thread.handle());
        self.rouse();
        let late = now.saturating_sub(self.asked_at.take()?);
        let has_waited = 2 * clock::process_cpu().saturating_sub(self.cpu_when_asked.get()) < late;
        let blocked_before = self.times_blocked.get_or_create(thread.index());
        let kept_running = os::times_blocked().is_some_and(|times| blocked_before.replace(times) == times);
        if kept_running || !has_waited {
            thread.clock.request_cpu_sample();
        }
        has_waited.then(|| now.saturating_sub(thread.clock.unsampled_cpu(&SystemClocks)))
    }
}
