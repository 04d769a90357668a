//! CPU time. A tick of a thread's timer, or of the ticker, leaves time pending on it, and the next walk takes that.

use profile::StackId;
use profile::record::{Collection, Event};
use vm::os::timer::Timer;
use vm::os::{self, Tick, clock};
use vm::token::InHandler;
use vm::{gc, gvl_events, jobs};

use super::sweep;
use crate::counters::Loss;
use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::lab::{self, Switch};
use crate::overhead;
use crate::sampling::{Vantage, Walk};
use crate::shared::Word;
use crate::threads::Slot;

/// A signal waits for a system call to end, but few of those burn this much CPU time.
const LONGEST_SILENCE_NS: u64 = 2_000_000_000;
/// How far the count of kernel ticks may stray from the exact clock before weights correct it.
const CHANCE_DRIFT_NS: i64 = 20_000_000;

#[derive(Default)]
pub struct ThreadState {
    /// One more than the timer's number, or 0.
    timer: Word,
    timer_interval: Word,
    /// The reading of the CPU clock up to which ticks have been weighed.
    weighed_until: Word,
    /// The CPU clock when the watchdog last looked, or 0 if a tick has come since.
    silent_since: Word,
    /// Burned with the GVL, and not yet in a sample.
    pub pending: Word,
    /// Burned without it. The stack cannot be walked then, but it stays as it is until the thread has the GVL again.
    pub without_gvl: Word,
    /// The ticker wants a sample, whose weight is how far the clock has come since `sampled_until`.
    pub due: Word,
    sampled_until: Word,
    was_sampled: Word,
    /// How often the thread had blocked when it last ran the ticker's job.
    pub times_blocked: Word,
    /// Under M:N scheduling, what turns the native thread's clock into the Ruby thread's.
    clock_offset: Word,
    clock_at_suspend: Word,
    pub running_on: Word,
}

impl ThreadState {
    pub fn reset(&self, native: u32) {
        let Self { pending, without_gvl, due, sampled_until, was_sampled, clock_offset, clock_at_suspend, .. } = self;
        [pending, without_gvl, due, sampled_until, was_sampled, clock_offset, clock_at_suspend]
            .iter()
            .for_each(|word| word.set(0));
        self.silent_since.set(0);
        self.running_on.set(native.into());
    }

    /// The thread's CPU time. Only the thread itself may ask.
    pub fn clock(&self) -> u64 {
        clock::thread_cpu().wrapping_add(self.clock_offset.get())
    }

    fn arm_timer(&self, interval: u64, phase: u64) {
        self.timer_interval.set(interval);
        if let Some(id) = self.timer.get().checked_sub(1) {
            Timer(id as i32).arm(interval, phase);
        }
    }

    /// Time before this, whose ticks may have been lost, is not charged to the code that runs next.
    pub fn start_timer(&self, interval: u64, phase: u64) {
        self.weighed_until.set(clock::cpu_of(self.running_on.get() as u32));
        self.arm_timer(interval, phase);
    }

    /// The kernel's ticks say where time goes, and the exact clock how much there is. A tick makes up for any drift
    /// between the two beyond what chance explains.
    fn weigh(&self, ticked: u64) -> u64 {
        let (unweighed, ticked) = (clock::thread_cpu().wrapping_sub(self.weighed_until.get()) as i64, ticked as i64);
        let weight = ticked.clamp(unweighed - CHANCE_DRIFT_NS, unweighed + CHANCE_DRIFT_NS).max(ticked / 4) as u64;
        self.weighed_until.bump(weight);
        weight
    }

    /// True if the thread has burned far more than an interval since a look that no tick has followed.
    pub fn has_gone_silent(&self) -> bool {
        let now = clock::cpu_of(self.running_on.get() as u32);
        let since = self.silent_since.get();
        self.silent_since.replace_if(0, now);
        since != 0 && now.saturating_sub(since) > LONGEST_SILENCE_NS + 2 * self.timer_interval.get()
    }

    pub fn delete_timer(&self) {
        if let Some(id) = self.timer.take().checked_sub(1) {
            Timer(id as i32).delete();
        }
    }

    #[inline]
    pub fn has_pending(&self) -> bool {
        self.pending.get() | self.due.get() != 0
    }

    /// Leaves time that another kind of sample has counted out of the weights of those to come.
    pub fn exclude(&self, time: u64) {
        self.weighed_until.add(time);
        if self.sampled_until.get() != 0 {
            self.sampled_until.bump(time);
        }
    }

    /// With the ticker, there are no ticks without the GVL, so the clock is read at both ends of a wait.
    pub fn suspend(&self) {
        self.clock_at_suspend.set(self.clock());
    }

    pub fn resume(&self, shares_native_threads: bool) {
        let (before, now) = (self.clock_at_suspend.take(), self.clock());
        if shares_native_threads {
            self.running_on.set(os::native_thread_id().into());
        }
        if before == 0 || self.sampled_until.get() == 0 {
            self.sampled_until.set(now);
        } else if shares_native_threads {
            self.clock_offset.bump(before.wrapping_sub(now));
        } else {
            self.without_gvl.add(now.saturating_sub(before));
            self.exclude(now.saturating_sub(before));
        }
    }

    /// What the ticker's next sample will weigh so far.
    pub fn unsampled(&self) -> u64 {
        if self.sampled_until.get() == 0 { 0 } else { self.clock().saturating_sub(self.sampled_until.get()) }
    }

    fn advance(&self) -> u64 {
        let unsampled = self.unsampled();
        match self.sampled_until.get() {
            0 => self.sampled_until.set(self.clock()),
            before => self.sampled_until.set(before + unsampled),
        }
        unsampled
    }
}

/// Starts the ticks of a thread that has just been registered.
pub fn begin(engine: &Engine, slot: &Slot, is_current: bool, phase: u64) {
    if is_current {
        engine.ticker.holder.set(slot.key());
    }
    if !engine.is(on::TIMERS) {
        if is_current {
            slot.cpu.advance();
        }
        return;
    }
    match Timer::create(slot.native.get() as u32, slot.index(), lab::is(Switch::WallClockTimers)) {
        Ok(timer) => {
            slot.cpu.timer.set(timer.0 as u64 + 1);
            slot.cpu.start_timer(engine.interval.get(), phase);
            if !engine.is(on::TIMERS) {
                slot.cpu.delete_timer();
            }
        }
        Err(error) if is_current => {
            engine.counters.lose(Loss::UntrackedThread, 1);
            crate::mode::fall_back(engine, &format!("a thread's CPU timer could not be created: {error}"));
        }
        // It has ended since it was listed.
        Err(_) => {}
    }
}

/// A thread that ends before the ticker has seen it leaves its time to the next young thread, which most likely runs
/// the same code.
pub fn end(engine: &Engine, vantage: &impl Vantage, slot: &Slot) {
    if !engine.is(on::TIMERS) && slot.cpu.was_sampled.get() == 0 && slot.cpu.due.get() == 0 {
        engine.ticker.orphaned_cpu.add(slot.cpu.advance());
    }
    sample_pending(engine, vantage, slot);
}

/// Runs in the signal handler.
pub fn on_tick(tick: Tick) {
    guard(on::RUNNING, |engine| {
        // SAFETY: this is the handler, and the VM ends only once the engine has stopped running.
        let handler = &unsafe { InHandler::assume() };
        let slot = engine.threads.at(tick.token)?;
        slot.cpu.silent_since.set(0);
        let vm = engine.private_vm().filter(|_| !lab::is(Switch::EmptyHandler))?;
        (slot.native.get() == u64::from(os::native_thread_id())).then_some(())?;
        let started = clock::monotonic();
        let (armed, interval) = (slot.cpu.timer_interval.get(), engine.interval.get());
        if armed != interval {
            slot.cpu.arm_timer(interval, interval);
        }

        let (mut weight, owner) = (armed * tick.intervals, vm.gvl_owner(handler));
        let has_gvl = owner == Some(slot.pointer()) && !slot.waits.is_ready();
        if !(has_gvl && is_in_timed_collection(engine, handler, slot)) {
            weight = slot.cpu.weigh(weight);
            guard(on::CPU, |engine| count(engine, handler, slot, weight, has_gvl, started));
        }
        if !engine.is(on::WALKS_IN_HANDLER) {
            if has_gvl || !gvl_events::SUPPORTED {
                jobs::request(handler);
            }
        } else if let Some(still) =
            vm.still_in_signal(handler, slot.pointer()).filter(|_| has_gvl && !tick.nested && !slot.gc.is_measuring())
        {
            guard(on::CPU, |engine| sample_pending(engine, &still, slot));
            guard(on::WALL, |engine| sweep::advance(engine, &still, Some(slot)));
        }
        let now = overhead::charge(&engine.counters.sampling_ns, started);
        if has_gvl || owner.is_none() {
            engine.allocations.on_tick(engine, handler, slot, weight, now);
        }
        Some(())
    });
}

/// Where the GC hooks time the collector, its ticks are left out, so that its time appears once. That goes for a tick
/// in the hooks themselves too: the clock has the step by then, and `exclude` may not have been told of it.
fn is_in_timed_collection(engine: &Engine, handler: &InHandler, slot: &Slot) -> bool {
    slot.gc.is_measuring() || (engine.is(on::GC) && gc::is_running(handler))
}

fn count(engine: &Engine, handler: &InHandler, slot: &Slot, weight: u64, has_gvl: bool, now: u64) {
    if !has_gvl {
        slot.cpu.without_gvl.add(weight);
        engine.ticker.burned_without_gvl.set(1);
    } else if gc::is_running(handler) {
        tick_in_untimed_collection(engine, slot, weight, now);
    } else {
        slot.cpu.pending.add(weight);
    }
}

fn tick_in_untimed_collection(engine: &Engine, slot: &Slot, weight: u64, now: u64) {
    match Walk::without_frames(engine, slot, StackId::EMPTY, true) {
        Some(mut walk) => {
            slot.accounted.add(weight);
            walk.emit(Event::Gc(Collection::default()), now, [weight; 2]);
        }
        None => _ = slot.cpu.pending.add(weight),
    }
}

/// For the slot's own thread.
#[inline]
pub fn sample_pending(engine: &Engine, vantage: &impl Vantage, slot: &Slot) {
    if slot.cpu.has_pending()
        && let Some(mut walk) = Walk::of(engine, vantage, slot)
    {
        take_pending(engine, &mut walk, slot);
    }
}

/// Gives the thread's pending time to a walk of its own stack. False if there was none.
#[inline]
pub fn take_pending(engine: &Engine, walk: &mut Walk, slot: &Slot) -> bool {
    let mut cpu = slot.cpu.pending.take();
    let mut own = cpu;
    if slot.cpu.due.take() != 0 {
        own += slot.cpu.advance();
        cpu = own + if slot.cpu.was_sampled.swap(1) == 0 { engine.ticker.orphaned_cpu.take() } else { 0 };
    }
    if cpu == 0 {
        return false;
    }
    let now = clock::monotonic();
    slot.waits.note_running(now);
    walk.emit(Event::Cpu, now, [cpu, cpu + stalled(engine, slot, slot.accounted.add(own), now)]);
    engine.counters.cpu_samples.add(1);
    true
}

/// Wall time that is neither CPU time nor a wait: the system ran something else, or a C method blocked with the GVL.
#[inline]
fn stalled(engine: &Engine, slot: &Slot, accounted: u64, now: u64) -> u64 {
    if !gvl_events::SUPPORTED && !engine.is(on::PRIVATE_WALKER) {
        return 0;
    }
    // Ticks come in steps, and polls see waits late, so a small difference means nothing.
    let slack = engine.interval.get() * if gvl_events::SUPPORTED { 2 } else { 8 };
    let stalled = now.saturating_sub(accounted + slack);
    if stalled > 0 {
        slot.accounted.add(stalled);
    }
    stalled
}
