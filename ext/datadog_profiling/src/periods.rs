//! Drains the queue into the open recordings, and ends their periods.

use accounting::governor::Governor;
use capture::context::InFlight;
use capture::counters::Loss;
use capture::lab::{self, Switch};
use capture::{Runtime, Tables};
use profile::metadata::{Audit, Process};
use recording::{Ended, Options, PeriodEnd, Recording, RecordingId, Recordings};
use sources::Source;
use vm::os::clock;

use crate::memory;
use crate::sampler::{Sampler, dispatch};

/// Whether a recording goes on after the period that is ending.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    AnotherPeriod,
    Nothing,
}

/// Whoever holds its lock is the only one who drains the queue or reclaims IDs.
#[derive(Default)]
pub struct Periods {
    pub recordings: Recordings,
    in_flight: InFlight,
    governor: Governor,
    overhead_target_percentage: f64,
}

impl Periods {
    pub fn new(runtime: &Runtime, interval: u64, overhead_target_percentage: f64) -> Self {
        runtime.process.interval.set(interval);
        let governor = Governor::new(interval, clock::monotonic(), runtime.counters().sampling_ns.get());
        Self { governor, overhead_target_percentage, ..Self::default() }
    }

    pub fn open(&mut self, sampler: &Sampler, id: RecordingId, options: Options, process: Process) {
        self.drain(&sampler.runtime);
        self.recordings.insert(id, Recording::open(options, process, sampler.readings()));
    }

    pub fn stop(&mut self, sampler: &Sampler, id: RecordingId) {
        self.drain(&sampler.runtime);
        self.recordings.get_mut(id).into_iter().for_each(|recording| recording.stop(sampler.readings()));
    }

    /// Returns how many records there were.
    pub fn drain(&mut self, Runtime { queue, process, .. }: &Runtime) -> usize {
        let (recordings, interval) = (&mut self.recordings, self.governor.requested_interval());
        // Those that have finished by now have all their operations in the queue.
        let mut finished = Vec::new();
        self.in_flight.update(&process.new_requests, &process.counters, |request, is_sampled| {
            finished.push((request, is_sampled));
        });
        let records = std::iter::from_fn(|| queue.pop()).take(queue.capacity());
        let drained = records.map(|record| recordings.offer(record, interval)).count();
        finished.iter().for_each(|(request, is_sampled)| recordings.offer_request(request, *is_sampled));
        drained
    }

    /// Asks the sampler to run at that interval from now on. Returns true if that changes its pace.
    pub fn request_interval(&mut self, runtime: &Runtime, interval: u64) -> bool {
        if interval == self.governor.requested_interval() {
            return false;
        }
        // A recording thins a record by the interval that was in force for it.
        self.drain(runtime);
        self.governor.request(interval);
        self.governor.interval() != runtime.process.interval.replace(self.governor.interval())
    }

    /// Stretches or shortens the interval, so that sampling keeps within that share of the overhead target.
    pub fn govern(&mut self, runtime: &Runtime, share: f64) {
        let allowed = share * self.overhead_target_percentage / 100.0;
        self.governor.adjust(clock::monotonic(), runtime.counters().sampling_ns.get(), allowed);
        runtime.process.interval.set(self.governor.interval());
    }

    /// If memory has run out since the start, gives the application back all that the profiler holds.
    pub fn give_up_if_out_of_memory(&mut self, sampler: &Sampler) {
        if sampler.parts.ran_out_of_memory() {
            let counters = sampler.runtime.counters();
            let oldest = std::mem::take(self).recordings.iter_mut().map(|recording| recording.start().samples).min();
            counters.lose(Loss::OutOfMemory, oldest.map_or(0, |before| counters.samples.get() - before));
            *sampler.runtime.tables.lock() = None;
            sources::each!(sampler.sources, |_PLACE, source| source.stop());
        }
    }

    /// Ends a recording's period. If another follows, the samples of requests that have no name yet are left to it.
    pub fn end(&mut self, sampler: &Sampler, id: RecordingId, next: Next) -> Option<Ended> {
        let end = self.prepare_to_end(sampler, next);
        let ended = end_period(sampler, self.recordings.get_mut(id)?, end)?;
        sampler.runtime.counters().lose(Loss::PeriodFull, ended.overflowed());
        if next == Next::AnotherPeriod {
            self.reclaim(sampler, &ended);
        }
        Some(ended)
    }

    /// A recording's period as it is so far, while that goes on.
    pub fn copy(&mut self, sampler: &Sampler, id: RecordingId) -> Option<Ended> {
        let end = self.prepare_to_end(sampler, Next::Nothing);
        end_period(sampler, &mut self.recordings.get_mut(id)?.clone(), end)
    }

    /// Every way to a profile comes through here.
    fn prepare_to_end(&mut self, sampler: &Sampler, next: Next) -> PeriodEnd {
        if !memory::has_room(0) {
            sampler.parts.run_out_of_memory();
        }
        self.give_up_if_out_of_memory(sampler);
        self.drain(&sampler.runtime);
        let (mode, overhead_target_percentage) = (sampler.triggers.mode().into(), self.overhead_target_percentage);
        PeriodEnd {
            readings: sampler.readings(),
            unfinished: self.in_flight.unfinished(),
            postpones_unnamed: next == Next::AnotherPeriod,
            epoch_offset_ns: clock::epoch_offset(),
            audit: Audit {
                mode,
                overhead_target_percentage,
                notes: sampler.notes(),
                bytes_per_sample: sampler.mallocs.stride(),
                ..Audit::default()
            },
        }
    }

    /// Frees the dictionary's entries that neither the last period nor anything since has used.
    fn reclaim(&mut self, sampler: &Sampler, last: &Ended) {
        let runtime = &sampler.runtime;
        let begin = |tables: &mut Tables| {
            let starts_afresh = tables.dictionary.is_crowded() || lab::is(Switch::NoLastingDictionary);
            (starts_afresh || tables.dictionary.has_doubled_since_reclaim()).then_some(())?;
            // Whoever puts IDs in the queue holds the lock that we have now.
            self.drain(runtime);
            let mut marks = tables.begin_reclaim();
            dispatch!(sampler, |source| source.mark_ids(runtime, &mut marks));
            runtime.unnamed.lock().mark_ids(&mut marks);
            Some((marks, starts_afresh))
        };
        let Some((mut marks, starts_afresh)) = runtime.tables.lock().as_mut().and_then(begin) else { return };
        self.recordings.iter_mut().for_each(|recording| recording.mark(&mut marks));
        if !starts_afresh {
            last.mark(&mut marks);
        }
        marks.prepare();
        runtime.tables.lock().iter_mut().for_each(|tables| tables.dictionary.finish_reclaim(&mut marks));
    }
}

fn end_period(sampler: &Sampler, recording: &mut Recording, end: PeriodEnd) -> Option<Ended> {
    recording.end_period(end, |closing| {
        dispatch!(sampler, |source| source.period_ending(&sampler.runtime, closing));
        Some(sampler.runtime.tables.lock().as_ref()?.dictionary.snapshot())
    })
}
