//! Starts and stops the profiler for its users, and opens and ends their recordings.
//!
//! Everything here runs with the GVL and calls no Ruby method, so no other Ruby thread sees a step half done.

use std::sync::Arc;

use capture::{StackReader, Tables, notes};
use export::{Config, Delivery, Recorder};
use magnus::Ruby;
use profile::metadata::Process;
use recording::{Ended, Filter, Options, RecordingId, Scope};
use sources::Source;
use vm::os;
use vm::token::Gvl;

use crate::control::{Control, Ending, User};
use crate::parts::Part;
use crate::periods::{Next, Periods};
use crate::profiler::Profiler;
use crate::recorder_task::RecorderTask;
use crate::sampler::{Sampler, dispatch};
use crate::sampling::Sampling;
use crate::{environment, fibers, hooks, listener, plan, standby, thread_names};

/// One step of the lifecycle, under the lock of the profiler's [`Control`].
pub struct Session<'a> {
    pub profiler: &'static Profiler,
    pub ruby: &'a Ruby,
    pub gvl: &'a Gvl,
    pub control: &'a mut Control,
}

impl Session<'_> {
    /// Adds a user that has no destination. Its recording is yet to be opened.
    pub fn join(&mut self, sampling: Sampling) -> Result<RecordingId, String> {
        let id = self.add_user(sampling)?;
        if self.control.recorder.is_none() {
            self.start_recorder(None).inspect_err(|_| self.leave(id))?;
        }
        Ok(id)
    }

    pub fn leave(&mut self, id: RecordingId) {
        self.profiler.periods.lock().recordings.remove(id);
        self.control.users.retain(|user| user.id != id);
        if !self.control.users.is_empty() {
            self.follow_users();
        } else if self.control.standby.is_some() {
            standby::rest(&self.profiler.sampler, self.control);
            standby::clear(self.profiler, self.gvl);
        } else {
            self.shut_down();
        }
    }

    pub fn stand_by(&mut self, sampling: Sampling, process: Process) -> Result<(), String> {
        let sampling = Arc::new(sampling);
        if self.control.started_with.is_none() {
            self.profiler.sampler.triggers.rest(&self.profiler.sampler.runtime);
            self.start_up(&sampling).inspect_err(|_| self.shut_down())?;
            self.control.started_with = Some(sampling.clone());
        }
        (self.control.standby, self.control.process) = (Some(sampling), process);
        Ok(())
    }

    /// For a profiler that a failure has switched off, so that the next user starts it afresh.
    pub fn clear_failure(&mut self) {
        self.control.standby = None;
        drop(self.stop_collector(Ending::Orderly));
        if self.control.users.is_empty() && self.control.started_with.is_some() {
            self.shut_down();
        }
    }

    pub fn open_recording(&mut self, id: RecordingId, scope: Scope, process: Process) {
        let is_continuous = self.control.collector == Some(id);
        let Some(user) = self.control.user(id) else { return };
        let (filter, interval) = (Filter { scope, ..Filter::default() }, user.sampling.interval());
        let (sampler, mut options) =
            (&self.profiler.sampler, Options { filter, interval, is_continuous, ..Options::default() });
        dispatch!(sampler, |source| source.plan_recording(&user.sampling.for_sources, &mut options));
        self.flush_scope(scope);
        self.profiler.periods.lock().open(sampler, id, options, process);
    }

    /// A block has returned. Its recording takes no more, and waits for [`Self::fetch_period`].
    pub fn stop_recording(&mut self, id: RecordingId) {
        self.flush(id);
        self.profiler.periods.lock().stop(&self.profiler.sampler, id);
    }

    /// The period of a block: as it ended, or else as it is so far.
    pub fn fetch_period(&mut self, id: RecordingId) -> Option<Ended> {
        self.flush(id);
        let (sampler, mut periods) = (&self.profiler.sampler, self.profiler.periods.lock());
        if periods.recordings.get_mut(id)?.is_stopped() {
            periods.end(sampler, id, Next::Nothing)
        } else {
            periods.copy(sampler, id)
        }
    }

    pub fn start_collector(&mut self, sampling: Sampling, config: Config, process: Process) -> Result<(), String> {
        let id = self.add_user(sampling)?;
        (self.control.collector, self.control.shutdown_timeout) = (Some(id), config.shutdown_timeout);
        self.control.process = process.clone();
        self.open_recording(id, Scope::Process, process);
        self.start_recorder(Some(config)).inspect_err(|_| {
            self.control.collector = None;
            self.leave(id);
        })
    }

    pub fn redirect_collector(&mut self, config: Config) {
        if let (Some(_), Some(recorder)) = (self.control.collector, &mut self.control.recorder) {
            self.control.shutdown_timeout = config.shutdown_timeout;
            recorder.redirect(config);
        }
    }

    pub fn end_collectors_period(&mut self) -> Option<Ended> {
        self.end_period(self.control.collector?, Next::AnotherPeriod)
    }

    pub fn flush_collector(&mut self) -> Option<Delivery> {
        let ended = self.end_collectors_period()?;
        Some(self.control.recorder.as_ref()?.submit(ended))
    }

    pub fn stop_collector(&mut self, ending: Ending) -> Option<Delivery> {
        let id = self.control.collector.take()?;
        let last = self.end_period(id, Next::Nothing);
        let delivery = self.control.deliver_last(last, ending);
        self.leave(id);
        self.control.channel.take_if(|_| self.control.standby.is_none());
        if !self.control.users.is_empty() {
            self.start_recorder(None).unwrap_or_else(|why| notes::log(&why));
        }
        delivery
    }

    /// Ruby is about to start a Ractor.
    pub fn prepare_for_ractor(&self) {
        if self.profiler.sampler.parts.is_running() {
            self.flush_scope(Scope::Process);
            self.profiler.sampler.recheck();
            self.profiler.sampler.runtime.copy_symbols(self.gvl);
            self.follow_users();
        }
    }

    fn end_period(&mut self, id: RecordingId, next: Next) -> Option<Ended> {
        self.flush(id);
        self.profiler.periods.lock().end(&self.profiler.sampler, id, next)
    }

    /// Queues all that has happened so far in the scope of that recording, if it is open.
    pub fn flush(&self, id: RecordingId) {
        // Flushing can drain the queue, so the lock must be free by then.
        let scope = self.profiler.periods.lock().recordings.get_mut(id).map(|recording| recording.scope());
        scope.inspect(|&scope| self.flush_scope(scope));
    }

    pub fn flush_scope(&self, scope: Scope) {
        let Sampler { parts, .. } = &self.profiler.sampler;
        let flush = || self.profiler.sampler.flush(self.gvl, scope, || self.profiler.relieve_queue());
        parts.is_running().then(|| parts.contain(Part::PROFILING, flush));
    }

    fn add_user(&mut self, sampling: Sampling) -> Result<RecordingId, String> {
        let (id, sampling) = (RecordingId::unused(), Arc::new(sampling));
        self.control.users.push(User { id, sampling: sampling.clone(), is_remote: false });
        if self.control.started_with.is_none() {
            self.start_up(&sampling).inspect_err(|_| self.leave(id))?;
            self.control.started_with = Some(sampling);
        } else if self.profiler.sampler.triggers.is_resting() {
            standby::wake(self.profiler, self.gvl, &sampling);
        }
        self.follow_users();
        Ok(id)
    }

    /// Each source runs while some user wants it, and the sampler runs at the shortest of the users' intervals.
    fn follow_users(&self) {
        let (Control { users, started_with, .. }, sampler) = (&*self.control, &self.profiler.sampler);
        let (Some(first), Some(interval)) = (started_with, users.iter().map(|user| user.sampling.interval()).min())
        else {
            return;
        };
        hooks::configure_sources(self.ruby, self.gvl, sampler, first, users);
        let Sampler { runtime, triggers, .. } = sampler;
        if self.profiler.periods.lock().request_interval(runtime, interval) {
            triggers.timers.restart(&runtime.threads, runtime.interval());
        }
    }

    /// Without a configuration, the recorder only drains the queue.
    fn start_recorder(&mut self, config: Option<Config>) -> Result<(), String> {
        let task = Arc::new(RecorderTask::new(&self.profiler.sampler, &self.profiler.periods, self.control.collector));
        let recorder = os::with_signals_blocked(|| Recorder::start(config, task, notes::log));
        self.control.recorder = Some(recorder.map_err(|error| format!("the recorder thread did not start: {error}"))?);
        Ok(())
    }

    fn start_up(&self, sampling: &Sampling) -> Result<(), String> {
        let Self { profiler, ruby, gvl, .. } = *self;
        let sampler @ Sampler { parts, runtime, triggers, .. } = &profiler.sampler;
        listener::prepare_process(gvl)?;
        let (plan, notes) = (plan::plan(ruby, sampling), &runtime.process.notes);
        parts.report_failures(notes);
        notes.clear();
        plan.warning.iter().for_each(|warning| notes.warn(warning));
        plan.notes.iter().for_each(|note| _ = notes.add(note));

        runtime.has_mn_threads.set(environment::has_feature(ruby, "+MN"));
        triggers.choose(runtime, plan.trigger);
        runtime.reader.set(plan.reader);
        // A Ractor that is older than the profiler is found only when it next gets its GVL.
        if environment::has_ractors() {
            runtime.process.has_unseen_threads.set(true);
        }
        runtime.splits_gvl_waits.set(plan.splits_gvl_waits);
        runtime.max_frames.set(sampling.max_frames);
        sampler.collects_endpoints.set(sampling.endpoint_collection_enabled);
        let options = vm::private::Options { max_frames: sampling.max_frames, show_classes: sampling.show_classes };
        let mut periods = profiler.periods.lock();
        periods.drain(runtime);
        *periods = Periods::new(runtime, sampling.interval(), sampling.overhead_target_percentage);
        *runtime.tables.lock() = Some(Tables::new(runtime.chosen_vm(), options));
        parts.start();
        drop(periods);

        sampler.recheck();
        runtime.copy_symbols(gvl);
        listener::watch_threads(gvl, true);
        if runtime.private_vm().is_some() && !listener::watch_polls(true) {
            notes.add("the peers of C libraries' sockets are not named, because Ruby's imports cannot be changed");
        }
        // SAFETY: it is the calling thread.
        let thread =
            unsafe { sampler.add_thread(gvl, thread_names::new_thread(ruby.thread_current(), os::native_thread_id())) };
        if thread.is_some_and(|thread| fibers::resume(ruby, runtime, thread)) {
            sampler.fiber_watch.keep();
        }
        listener::watch_fibers(gvl, sampler.fiber_watch.is_wanted(runtime));
        triggers.start(runtime);
        Ok(())
    }

    fn shut_down(&mut self) {
        let sampler @ Sampler { parts, runtime, triggers, .. } = &self.profiler.sampler;
        parts.leave_vm();
        triggers.stop(runtime);
        sampler.fiber_watch.reset();
        runtime.reader.set(StackReader::Public);
        runtime.follows_ractors.set(false);
        (self.control.recorder, self.control.started_with, self.control.channel) = (None, None, None);
        listener::watch_threads(self.gvl, false);
        listener::watch_fibers(self.gvl, false);
        listener::watch_polls(false);
        runtime.threads.live().for_each(|thread| sampler.remove_thread(thread));
        *runtime.tables.lock() = None;
        standby::clear(self.profiler, self.gvl);
    }
}
