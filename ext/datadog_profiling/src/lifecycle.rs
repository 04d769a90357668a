//! Starts and stops the sources for the engine's users: the Collector, and `DatadogProfiling.profile` blocks.
//!
//! Everything here runs with the GVL and calls no Ruby method, so no other Ruby thread sees a step half done.

use std::sync::Arc;
use std::time::Duration;

use export::{Config, Recorder, Ticket, fork_guard};
use magnus::Ruby;
use profile::metadata::Process;
use profile::period::Ended;
use vm::events::{self, Hook};
use vm::gc::HeapInspector;
use vm::private::{AllocationSwitch, Options};
use vm::token::{Gvl, current_thread};
use vm::{Version, anchor, gvl_events, jobs, os};

use crate::engine::{Engine, on};
use crate::exit::{Deliveries, Ending};
use crate::feed::Feed;
use crate::listener::{self, Events};
use crate::mode::{self, Sampling};
use crate::overhead::Governor;
use crate::sampling::Tables;
use crate::sources::heap::Heap;
use crate::sources::{allocations, safe_point};
use crate::{context, failure, lab, memory, threads};

/// It goes on through forks, so that a block begun in the parent owns nothing in the child.
static LAST_USER: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);

#[derive(Default)]
pub struct Control {
    /// The first one's settings decide how time is sampled.
    users: Vec<(u64, Sampling)>,
    collector: Option<u64>,
    shutdown_timeout: Duration,
    pub recorder: Option<Recorder>,
    pub deliveries: Deliveries,
    /// The periods of blocks that have ended, until Ruby fetches them.
    pub captured: Vec<(u64, Ended)>,
}

pub struct Session<'a> {
    pub engine: &'static Engine,
    pub ruby: &'a Ruby,
    pub gvl: &'a Gvl,
    pub control: &'a mut Control,
}

impl Control {
    pub fn is_collecting(&self) -> bool {
        self.collector.is_some()
    }

    /// Sends the Collector's last period on its way, without touching the VM. Returns its user too.
    pub fn finish_collector(&mut self, engine: &Engine, ending: Ending) -> Option<(u64, Option<Ticket>)> {
        let user = self.collector.take()?;
        let ended = engine.ledger.lock().cut(engine, user, false);
        let ticket = self.recorder.take().map(|recorder| recorder.finish(ended, ending.shortest_upload()));
        ticket.iter().for_each(|ticket| self.deliveries.add(ticket, self.shutdown_timeout));
        Some((user, ticket))
    }
}

impl Session<'_> {
    /// Returns the user's number.
    pub fn join(&mut self, sampling: Sampling) -> Result<u64, String> {
        let user = self.add_user(sampling)?;
        if self.control.recorder.is_none() {
            self.start_recorder(None, 0).inspect_err(|_| self.leave(user))?;
        }
        Ok(user)
    }

    pub fn leave(&mut self, user: u64) {
        self.engine.ledger.lock().discard(user);
        self.control.captured.retain(|&(other, _)| other != user);
        self.control.users.retain(|&(other, _)| other != user);
        if self.control.users.is_empty() { self.shut_down() } else { self.follow_memory_settings() }
    }

    pub fn open_period(&self, user: u64, process: Process) {
        if let Some((_, sampling)) = self.control.users.iter().find(|&&(other, _)| other == user) {
            self.settle();
            self.engine.ledger.lock().open(self.engine, user, self.control.collector == Some(user), sampling, process);
        }
    }

    pub fn cut_period(&self, user: u64, more_to_come: bool) -> Option<Ended> {
        self.settle();
        self.engine.ledger.lock().cut(self.engine, user, more_to_come)
    }

    /// The period of a block: as it ended, or else as it is so far.
    pub fn fetch_period(&mut self, user: u64) -> Option<Ended> {
        let captured = self.control.captured.extract_if(.., |&mut (other, _)| other == user).next();
        captured.map(|(_, ended)| ended).or_else(|| {
            self.settle();
            self.engine.ledger.lock().copy(self.engine, user)
        })
    }

    pub fn start_collector(&mut self, sampling: Sampling, config: Config, process: Process) -> Result<(), String> {
        let user = self.add_user(sampling)?;
        (self.control.collector, self.control.shutdown_timeout) = (Some(user), config.shutdown_timeout);
        self.open_period(user, process);
        self.start_recorder(Some(config), user).inspect_err(|_| {
            self.control.collector = None;
            self.leave(user);
        })
    }

    pub fn cut_collector(&self) -> Option<Ended> {
        self.cut_period(self.control.collector?, true)
    }

    pub fn flush_collector(&self) -> Option<Ticket> {
        let ended = self.cut_collector()?;
        Some(self.control.recorder.as_ref()?.submit(ended))
    }

    pub fn stop_collector(&mut self, ending: Ending) -> Option<Ticket> {
        self.control.collector?;
        self.settle();
        let (user, ticket) = self.control.finish_collector(self.engine, ending)?;
        self.leave(user);
        if !self.control.users.is_empty() {
            self.start_recorder(None, 0).unwrap_or_else(|why| failure::warn(&why));
        }
        ticket
    }

    /// Ruby is about to start a Ractor.
    pub fn prepare_for_ractor(&self) {
        if self.engine.is(on::RUNNING) {
            self.settle();
            mode::recheck(self.engine);
            self.follow_gc_setting();
            self.follow_memory_settings();
        }
    }

    fn settle(&self) {
        failure::guard(on::RUNNING, |engine| safe_point::settle(engine, self.gvl));
    }

    fn add_user(&mut self, sampling: Sampling) -> Result<u64, String> {
        let user = LAST_USER.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1;
        self.control.users.push((user, sampling));
        if self.control.users.len() == 1 {
            self.start_up(&sampling).inspect_err(|_| self.leave(user))?;
        }
        self.follow_memory_settings();
        Ok(user)
    }

    fn start_recorder(&mut self, config: Option<Config>, owner: u64) -> Result<(), String> {
        let feed = Arc::new(Feed::new(self.engine, owner));
        let recorder = os::with_signals_blocked(|| Recorder::start(config, feed, failure::warn));
        self.control.recorder = Some(recorder.map_err(|error| format!("the recorder thread did not start: {error}"))?);
        Ok(())
    }

    fn start_up(&self, sampling: &Sampling) -> Result<(), String> {
        let Self { engine, ruby, gvl, .. } = *self;
        prepare_process(gvl)?;
        let plan = mode::plan(ruby, sampling);
        engine.notes.clear();
        plan.warning.iter().for_each(|warning| engine.notes.warn(warning));
        plan.notes.iter().for_each(|note| engine.notes.add(note));

        let interval = lab::interval().unwrap_or((sampling.interval_ms * 1e6) as u64);
        engine.interval.set(interval);
        engine.base_interval.set(interval);
        engine.target_percentage.set(sampling.overhead_target_percentage.to_bits());
        engine.max_frames.set(sampling.max_frames as u64);
        engine.switch(plan.switches, true);
        let options = Options { max_frames: sampling.max_frames, show_classes: sampling.show_classes };
        let mut ledger = engine.ledger.lock();
        ledger.drain(engine);
        ledger.governor = Governor::new(engine);
        *engine.tables.lock() = Some(Tables::new(engine.private_vm(), options));
        drop(ledger);

        engine.switch(on::RUNNING | on::CPU | on::WALL | on::LABELS, true);
        mode::recheck(engine);
        events::set::<Events>(gvl, Hook::Threads, true);
        gvl_events::set::<Events>(gvl, true);
        self.follow_gc_setting();
        let name = listener::thread_name(ruby.thread_current());
        if let Some(slot) = threads::register(engine, gvl, current_thread(gvl), os::native_thread_id(), name) {
            context::load(engine, ruby, gvl, slot);
        }
        if !engine.is(on::TIMERS) || !gvl_events::SUPPORTED {
            engine.ticker.start(engine);
        }
        Ok(())
    }

    fn shut_down(&mut self) {
        let Self { engine, gvl, .. } = *self;
        engine.halt();
        engine.ticker.stop();
        self.control.recorder = None;
        allocations::stop(engine, gvl);
        for hook in [Hook::Threads, Hook::Fibers, Hook::GcSteps, Hook::GcMarked] {
            events::set::<Events>(gvl, hook, false);
        }
        gvl_events::set::<Events>(gvl, false);
        engine.threads.live().for_each(|slot| threads::retire(engine, slot));
        let mut ledger = engine.ledger.lock();
        ledger.drain(engine);
        *ledger = Default::default();
        *engine.tables.lock() = None;
        *engine.heap.lock() = Heap::default();
        *engine.unnamed.lock() = Default::default();
    }

    /// True if the part is wanted and nothing speaks against it.
    fn allows(&self, wanted: bool, what: &str, against: impl FnOnce(&Ruby) -> Option<String>) -> bool {
        wanted
            && against(self.ruby)
                .inspect(|why| self.engine.notes.warn(&format!("{what} is off, because {why}")))
                .is_none()
    }

    fn follow_gc_setting(&self) {
        let wanted = self.control.users.first().is_some_and(|(_, sampling)| sampling.gc_enabled);
        let on = self.allows(wanted, "GC profiling", mode::against_gc_hooks);
        if on && AllocationSwitch::GC_HOOKS_SLOW_ALLOCATION {
            allocations::find_switch(self.engine, self.gvl);
        }
        events::set::<Events>(self.gvl, Hook::GcSteps, on);
        self.engine.switch(on::GC, on);
    }

    /// Allocations and the heap are profiled while any user wants them.
    fn follow_memory_settings(&self) {
        let Self { engine, gvl, .. } = *self;
        let wanting =
            |wants: fn(&Sampling) -> bool| self.control.users.iter().map(|(_, sampling)| sampling).find(|s| wants(s));
        let wanted = wanting(|sampling| sampling.allocation_enabled).is_some();
        let allocating = self.allows(wanted, "allocation profiling", mode::against_allocation_hook);
        let exact = wanting(|sampling| sampling.allocation_exact).is_some();
        if !allocating {
            allocations::stop(engine, gvl);
        } else if !engine.is(on::ALLOCATIONS) || exact != engine.is(on::EXACT_ALLOCATIONS) {
            allocations::start(engine, gvl, exact);
        }

        let heap = wanting(|sampling| sampling.heap_enabled).filter(|_| allocating);
        if heap.is_some() != engine.is(on::HEAP) {
            let heap = heap.and_then(|sampling| {
                let inspector = HeapInspector::find(gvl);
                let missing =
                    |_: &Ruby| inspector.is_none().then(|| "this Ruby does not say which objects are marked".into());
                self.allows(true, "heap profiling", missing);
                Some(Heap::new(gvl, inspector?, sampling.heap_size_enabled, sampling.heap_sample_rate))
            });
            engine.switch(on::HEAP, heap.is_some());
            *engine.heap.lock() = heap.unwrap_or_default();
        }
        events::set::<Events>(gvl, Hook::GcMarked, engine.is(on::HEAP));
    }
}

/// What is set up once, and outlives stops and forks.
fn prepare_process(gvl: &Gvl) -> Result<(), String> {
    extern "C" fn before_fork() {
        fork_guard::before_fork();
        // Our threads make Ruby's race more likely. The pause lets a sleeper reach its wait, which frees the lock.
        if Version::running().forks_can_inherit_a_sleepers_lock() {
            std::thread::sleep(Duration::from_millis(1));
        }
        memory::before_fork();
    }
    extern "C" fn in_parent() {
        memory::after_fork_in_parent();
        fork_guard::after_fork_in_parent();
    }
    extern "C" fn in_child() {
        memory::after_fork_in_child();
        Engine::abandon();
        jobs::after_fork_in_child();
        fork_guard::after_fork_in_child();
    }

    static AT_FORK: std::sync::Once = std::sync::Once::new();
    AT_FORK.call_once(|| os::at_fork(before_fork, in_parent, in_child));
    anchor::install(gvl, listener::ANCHOR);
    jobs::prepare(gvl, safe_point::job).then_some(()).ok_or("Ruby's table of postponed jobs is full".into())
}
