//! The ticks of a thread's CPU timer, and those of the ticker thread.

use std::time::Duration;

use capture::counters::charge;
use capture::lab::{self, Switch};
use capture::{SystemClocks, Thread};
use sources::{Source, Tick};
use vm::os::{self, clock};
use vm::token::InHandler;
use vm::{gvl_events, jobs};

use super::{Sampler, dispatch};
use crate::triggers::{TickerThread, Triggers};

impl Sampler {
    /// Runs in the signal handler of the thread whose timer has fired.
    pub fn timer_fired(&self, handler: &InHandler, signal: os::Tick) -> Option<()> {
        let Self { ractor, triggers, .. } = self;
        let thread = ractor.threads.at(signal.token)?;
        triggers.timers.note_tick(thread);
        let vm = ractor.private_vm().filter(|_| !lab::is(Switch::EmptyHandler))?;
        (thread.first_native_thread() == os::native_thread_id()).then_some(())?;
        let started = clock::monotonic();
        let mut weight = triggers.timers.follow_interval(thread, ractor.interval())? * signal.intervals;

        let owner = vm.gvl_owner(handler);
        let has_gvl = owner == Some(thread.pointer()) && !thread.clock.is_ready();
        let mut is_timed = false;
        dispatch!(self, |source| is_timed |= has_gvl && source.is_timing(handler, thread));
        if !is_timed {
            weight = thread.clock.weigh_tick(weight, &SystemClocks);
            dispatch!(self, |source| source.timer_fired(
                ractor,
                handler,
                thread,
                Tick { weight, has_gvl, now: started }
            ));
        }

        if !triggers.walks_in_handler() {
            if has_gvl || !gvl_events::SUPPORTED {
                jobs::request(handler);
            }
        } else if has_gvl
            && !is_timed
            && !signal.nested
            && let Some(still) = vm.still_in_signal(handler, thread.pointer())
        {
            dispatch!(self, |source| source.can_walk(ractor, &still, thread));
            self.advance_scan(&still, Some(thread));
        }

        let now = charge(&ractor.counters().sampling_ns, started);
        if (has_gvl || owner.is_none()) && !self.ticker_stands_in(thread, has_gvl, weight) {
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
        let (wakeup, pause) = self.triggers.ticker_woke(&self.ractor, ticker_thread)?;
        if let Some(elapsed) = wakeup.tick {
            self.parts.while_running(|outside| {
                self.triggers.ticker.tick(&self.ractor, outside, &wakeup, |thread| {
                    let now = clock::monotonic();
                    dispatch!(self, |source| source.tick_ended(outside, thread, elapsed, now));
                });
            });
        } else if self.triggers.long_run.has_stand_in() {
            self.parts.while_running(|outside| {
                if let Some((thread, weight)) = self.triggers.long_run.stand_in(&self.ractor, outside) {
                    let now = clock::monotonic();
                    dispatch!(self, |source| source.tick_ended(outside, Some(thread), weight, now));
                }
            });
        }
        if wakeup.wants_scan {
            if !self.scan.is_wanted() {
                self.scan.request();
            }
            self.advance_scan_while_idle();
        }
        Some(pause)
    }
}
