//! The ticks of a thread's CPU timer, and those of the ticker thread.

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;
use std::time::Duration;

use capture::lab::{self, Switch};
use capture::{SystemClocks, Thread};
use sources::{Source, Tick};
use vm::gc_hold::Hold;
use vm::os::{self, clock};
use vm::token::InHandler;
use vm::{gvl_events, jobs};

use super::{Sampler, dispatch};
use crate::triggers::{TickerThread, Timers, Triggers};

impl Sampler {
    /// Runs in the signal handler of the thread whose timer has fired.
    pub fn timer_fired(&self, handler: &InHandler, signal: os::Tick) -> Option<()> {
        let Self { runtime, triggers, .. } = self;
        let timer = triggers.timers.of_signal(&signal)?;
        let started = clock::monotonic();
        let counted = Some(timer.advance(runtime.interval())).filter(|&counted| counted > 0)?;
        // The thread that ran here last may be running elsewhere, and may end and be collected at any moment.
        let is_shared = Timers::is_shared(&signal);
        let _hold = is_shared.then(Hold::against_next_marking);
        let mut weight = if is_shared { timer.weigh(counted) } else { counted };
        let (thread, vm) = (runtime.threads.get(timer.thread.get()?)?, runtime.private_vm()?);

        // SAFETY: a thread in the registry keeps its Ractor alive.
        let owner = unsafe { vm.gvl_owner_in(handler, thread.ractor()) };
        let has_gvl = owner == Some(thread.pointer()) && !thread.clock.is_ready();
        fence(Acquire);
        (thread.clock.native_thread() == timer.native_thread()).then_some(())?;
        if has_gvl && thread.is_in_main_ractor() {
            triggers.watchdog.feed(started, runtime.interval());
        }
        (!lab::is(Switch::EmptyHandler)).then_some(())?;
        let mut is_timed = false;
        dispatch!(self, |source| is_timed |= has_gvl && source.is_timing(handler, thread));
        if !is_timed {
            weight = if is_shared { weight } else { thread.clock.weigh_tick(weight, &SystemClocks) };
            let tick = Tick { weight, has_gvl, now: started, registers: signal.registers };
            dispatch!(self, |source| source.timer_fired(runtime, handler, thread, tick));
        }

        if !triggers.walks_in_handler() {
            if has_gvl || !gvl_events::SUPPORTED {
                jobs::request(handler);
            }
        } else if has_gvl
            && !is_timed
            && !signal.nested
            // SAFETY: the thread runs on this native thread, and has the GVL.
            && let Some(still) = unsafe { vm.still_in_signal(handler) }
        {
            dispatch!(self, |source| source.can_walk(runtime, &*still, thread));
            self.advance_scan(&*still, thread);
        }

        let now = runtime.counters().charge_tick(started);
        if runtime.needs_watchdog.get() || runtime.suspects_stalls.get() {
            triggers.watchdog.summon(now, runtime.interval());
        }
        if (has_gvl || owner.is_none()) && thread.is_in_main_ractor() && !self.ticker_stands_in(thread, has_gvl, weight)
        {
            dispatch!(self, |source| source.tick_ended(handler, Some(thread), weight, now));
        }
        Some(())
    }

    /// Whether the sources are to hear of this stretch of time from the ticker thread, and not from the timer.
    #[inline]
    fn ticker_stands_in(&self, thread: &Thread, has_gvl: bool, weight: u64) -> bool {
        let Triggers { long_run, ticker, .. } = &self.triggers;
        let mut is_needed = false;
        dispatch!(self, |source| is_needed |= has_gvl && source.needs_uneven_ticks());
        if !is_needed {
            long_run.end();
        }
        is_needed && long_run.note_tick(thread, weight, || ticker.wake())
    }

    /// Runs on the ticker thread. Returns how long that is to sleep, or `None` if it is to end.
    pub fn ticker_woke(&self, ticker_thread: &mut TickerThread) -> Option<Duration> {
        let (wakeup, pause) = self.triggers.ticker_woke(&self.runtime, ticker_thread)?;
        if self.triggers.ticker_polls() {
            self.follow_up();
            self.look_for_stalls(wakeup.elapsed);
        }
        if wakeup.ticks {
            self.parts.while_running(|outside| {
                self.triggers.ticker.tick(&self.runtime, outside, &wakeup, |thread| {
                    let now = clock::monotonic();
                    dispatch!(self, |source| source.tick_ended(outside, thread, wakeup.elapsed, now));
                });
            });
        } else if self.triggers.long_run.has_stand_in() {
            self.parts.while_running(|outside| {
                if let Some((thread, weight)) = self.triggers.long_run.stand_in(&self.runtime, outside) {
                    let now = clock::monotonic();
                    dispatch!(self, |source| source.tick_ended(outside, Some(thread), weight, now));
                }
            });
        }
        if wakeup.wants_scan {
            if !self.scan.is_wanted() {
                self.scan.request();
            }
            self.advance_scan_while_idle(std::thread::yield_now);
        }
        Some(pause)
    }
}
