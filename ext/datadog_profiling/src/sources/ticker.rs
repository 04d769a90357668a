//! A native thread that ticks by the wall clock: for CPU samples in the fallback, and for polling waits on 3.1.

use std::time::Duration;

use profile::Random;
use vm::os::{self, clock};
use vm::token::{Gvl, Outside};
use vm::{gvl_events, jobs};

use super::sweep;
use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::sampling::Walk;
use crate::shared::Word;
use crate::threads::Slot;

/// Waits are polled once in this many intervals.
const POLL_INTERVALS: u64 = 2;
/// While no thread seems to run, a job is asked for once in this many ticks, in case one does.
const IDLE_TICKS: u64 = 10;

#[derive(Default)]
pub struct Ticker {
    /// Odd while a thread should run. Each thread ends when this changes.
    run: Word,
    /// The key of the slot whose thread has the GVL, or last had it.
    pub holder: Word,
    pub orphaned_cpu: Word,
    /// On 3.1: some thread has CPU time that it burned without the GVL.
    pub burned_without_gvl: Word,
    /// Where nothing says who runs: the time and the process's CPU time when a job was first asked for.
    asked_at: Word,
    cpu_when_asked: Word,
}

impl Ticker {
    pub fn start(&self, engine: &Engine) {
        let stopped = self.run.get() & !1;
        if !self.run.replace_if(stopped, stopped + 1) {
            return;
        }
        let builder = std::thread::Builder::new().name("ddprof-ticker".into()).stack_size(256 << 10);
        if let Err(error) = os::with_signals_blocked(|| builder.spawn(move || run(stopped + 1))) {
            engine.notes.warn(&format!("some time is not sampled, because the ticker thread did not start: {error}"));
        }
    }

    pub fn stop(&self) {
        self.run.set(self.run.get().next_multiple_of(2));
    }

    fn tick(&self, engine: &Engine, outside: &Outside, count: u64, elapsed: u64) {
        let running = match (gvl_events::SUPPORTED, engine.private_vm()) {
            (true, _) => engine.threads.with_key(self.holder.get()),
            (false, Some(vm)) => {
                vm.gvl_owner(outside).and_then(|owner| engine.threads.live().find(|slot| slot.pointer() == owner))
            }
            (false, None) => {
                if self.asked_at.get() == 0 {
                    self.cpu_when_asked.set(clock::process_cpu());
                    self.asked_at.set(clock::monotonic());
                }
                engine.allocations.count_as_busy(elapsed);
                return jobs::request(outside);
            }
        };
        if let Some(slot) = running {
            slot.cpu.due.set(1);
            engine.allocations.on_tick(engine, outside, slot, elapsed, clock::monotonic());
        }
        if running.is_some() || (gvl_events::SUPPORTED && count.is_multiple_of(IDLE_TICKS)) {
            jobs::request(outside);
        }
    }

    /// A job that comes long after it was asked for, with little CPU burned meanwhile, finds its thread waking. If the
    /// thread has not blocked since its last job, it was only preempted, and its CPU time is due too.
    pub fn on_job(&self, engine: &Engine, gvl: &Gvl, slot: &Slot, now: u64) {
        self.holder.set(slot.key());
        let asked_at = self.asked_at.take();
        if asked_at == 0 {
            return;
        }
        let waited = 2 * clock::process_cpu().saturating_sub(self.cpu_when_asked.get()) < now.saturating_sub(asked_at);
        let kept_running = os::times_blocked().is_some_and(|times| slot.cpu.times_blocked.swap(times) == times);
        if kept_running || !waited {
            slot.cpu.due.set(1);
        }
        if waited
            && engine.is(on::WALL)
            && let Some(mut walk) = Walk::of(engine, gvl, slot)
        {
            let burned = slot.cpu.unsampled();
            sweep::poll(engine, &mut walk, slot, now.saturating_sub(burned));
        }
    }
}

fn run(number: u64) {
    let mut random = Random::seeded(clock::monotonic());
    let (mut count, mut last_tick, mut last_poll, mut cpu) = (0, clock::monotonic(), 0, 0);
    let mut step = |engine: &Engine| {
        let (now, interval) = (clock::monotonic(), engine.interval.get());
        count += 1;
        if !engine.is(on::TIMERS) {
            engine.while_running(|outside| engine.ticker.tick(engine, outside, count, now - last_tick));
        }
        last_tick = now;
        if !gvl_events::SUPPORTED && now - last_poll >= interval {
            last_poll = now;
            if !engine.rounds.is_wanted() {
                engine.rounds.request();
            }
            sweep::advance_if_idle(engine);
        }
        if count.is_multiple_of(16) {
            let before = std::mem::replace(&mut cpu, clock::thread_cpu());
            engine.counters.sampling_ns.add(cpu - before);
        }
        // An uneven pace cannot fall into step with the application.
        let mean = interval * if engine.is(on::TIMERS) { POLL_INTERVALS } else { 1 };
        Duration::from_nanos(mean / 2 + random.below(mean))
    };
    while let Some(Some(pause)) = guard(on::RUNNING, |engine| (engine.ticker.run.get() == number).then(|| step(engine)))
    {
        std::thread::sleep(pause);
    }
}
