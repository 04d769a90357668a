//! The open periods: the Collector's, and one for each `DatadogProfiling.profile` block. All get every record.

use std::collections::HashMap;
use std::sync::Arc;

use profile::StackId;
use profile::metadata::{self, Audit, Metadata, Process};
use profile::period::{Contents, Ended, Period};
use profile::record::{Event, Origin, Record, RequestId};
use vm::os::clock;

use crate::context::request::InFlight;
use crate::counters::{Loss, Losses};
use crate::engine::{Engine, on};
use crate::lab::{self, Switch};
use crate::overhead::Governor;
use crate::{failure, memory, mode};

/// Past this many in a period, the name of a request is kept only if a sample has its number.
const MAX_NAMES: usize = 65_536;

/// Clocks and counters at the start of a period.
#[derive(Clone)]
struct Start {
    at: u64,
    process_cpu: u64,
    overhead: u64,
    gvl_wait: u64,
    allocated: u64,
    samples: u64,
    losses: Losses,
}

impl Start {
    fn now(engine: &Engine) -> Self {
        Self {
            at: clock::monotonic(),
            process_cpu: clock::process_cpu(),
            overhead: engine.counters.overhead_ns(),
            gvl_wait: engine.counters.gvl_wait_ns.get(),
            allocated: engine.allocations.count.get(),
            samples: engine.counters.samples.get(),
            losses: engine.counters.losses(),
        }
    }
}

#[derive(Clone)]
struct Open {
    owner: u64,
    is_main: bool,
    counts_exactly: bool,
    process: Process,
    start: Start,
    period: Period,
    /// Of the requests that finished in this period, and in the one before.
    names: Names,
    earlier_names: Arc<Names>,
}

type Names = HashMap<RequestId, Arc<str>>;

#[derive(Default)]
pub struct Ledger {
    open: Vec<Open>,
    in_flight: InFlight,
    pub governor: Governor,
}

/// For producers that can outrun the recorder. It must be called with no other lock held.
#[inline]
pub fn relieve_queue(engine: &Engine) {
    if engine.queue.backlog() > engine.queue.capacity() / 2 {
        let started = clock::thread_cpu();
        engine.ledger.lock().drain(engine);
        engine.counters.recorder_ns.add(clock::thread_cpu() - started);
    }
}

impl Ledger {
    pub fn open(&mut self, engine: &Engine, owner: u64, is_main: bool, sampling: &mode::Sampling, process: Process) {
        self.drain(engine);
        let allocations = sampling.allocation_enabled && engine.is(on::ALLOCATIONS);
        let heap = sampling.heap_enabled && engine.is(on::HEAP);
        let period = Period::new(Contents { allocations, heap, heap_size: sampling.heap_size_enabled });
        let (start, counts_exactly) = (Start::now(engine), sampling.allocation_exact);
        let (names, earlier_names) = Default::default();
        self.open.push(Open { owner, is_main, counts_exactly, process, start, period, names, earlier_names });
    }

    pub fn describe_process(&mut self, process: &Process) {
        self.open.iter_mut().for_each(|open| open.process = process.clone());
    }

    pub fn discard(&mut self, owner: u64) {
        self.open.retain(|open| open.owner != owner);
    }

    /// Gives the application back what the tables hold, if memory has run out since the start.
    pub fn give_up(&mut self, engine: &Engine) {
        if engine.notes.ran_out_of_memory() {
            let oldest = std::mem::take(self).open.iter().map(|open| open.start.samples).min();
            engine.counters.lose(Loss::OutOfMemory, oldest.map_or(0, |before| engine.counters.samples.get() - before));
            *engine.tables.lock() = None;
            *engine.heap.lock() = Default::default();
        }
    }

    /// Every way to a profile comes through here.
    fn prepare_to_close(&mut self, engine: &Engine) {
        if !memory::has_room(0) {
            failure::run_out_of_memory();
        }
        self.give_up(engine);
        self.drain(engine);
    }

    /// The owner's period so far, which goes on.
    pub fn copy(&mut self, engine: &Engine, owner: u64) -> Option<Ended> {
        self.prepare_to_close(engine);
        let mut copy = self.open.iter().find(|open| open.owner == owner)?.clone();
        copy.close(engine, &self.in_flight, &Start::now(engine))
    }

    /// Returns how many records there were.
    pub fn drain(&mut self, engine: &Engine) -> usize {
        let records = std::iter::from_fn(|| engine.queue.pop()).take(engine.queue.capacity()).map(Record::unpack);
        let drained = records.map(|record| self.open.iter_mut().for_each(|open| open.period.add(record))).count();
        self.in_flight.update(engine, |request, is_sampled| {
            for open in &mut self.open {
                open.period.endpoints.add(request);
                if open.names.len() < MAX_NAMES * if is_sampled { 8 } else { 1 } {
                    open.names.insert(request.id, request.name.clone());
                }
            }
        });
        drained
    }

    /// Ends the owner's period and begins its next. With `more_to_come`, the samples of requests that have no name
    /// yet are left to that one.
    pub fn cut(&mut self, engine: &Engine, owner: u64, more_to_come: bool) -> Option<Ended> {
        self.prepare_to_close(engine);
        let open = self.open.iter_mut().find(|open| open.owner == owner)?;
        let end = Start::now(engine);
        let began = open.start.at;
        let is_nameless =
            |id| self.in_flight.get(id).is_some_and(|request| request.started >= began && request.name().is_none());
        let postponed = open.period.withdraw(|request| more_to_come && request != 0 && is_nameless(request));
        let ended = open.close(engine, &self.in_flight, &end)?;

        postponed.into_iter().for_each(|record| open.period.add(record));
        open.start = Start { losses: engine.counters.losses(), ..end };
        if more_to_come {
            self.reclaim(engine, &ended.period);
        }
        Some(ended)
    }

    /// Frees the dictionary's entries that neither the last period nor anything since has used.
    fn reclaim(&mut self, engine: &Engine, closed: &Period) {
        let mut tables = engine.tables.lock();
        let Some(tables) = tables.as_mut() else { return };
        let start_afresh = tables.dictionary.is_crowded() || lab::is(Switch::NoLastingDictionary);
        if !start_afresh && !tables.dictionary.has_doubled_since_reclaim() {
            return;
        }
        // Whoever puts IDs in the queue holds the lock that we have now.
        self.drain(engine);
        tables.dictionary.reclaim(|marks| {
            self.open
                .iter()
                .map(|open| &open.period)
                .chain((!start_afresh).then_some(closed))
                .for_each(|period| period.mark(marks));
            engine.heap.lock().mark_ids(marks);
            engine.unnamed.lock().mark_ids(marks);
        });
        tables.generation = tables.generation.wrapping_add(1);
        tables.walker.iter_mut().for_each(|walker| walker.forget_ids());
    }
}

impl Open {
    /// Leaves an empty period in its place.
    fn close(&mut self, engine: &Engine, in_flight: &InFlight, end: &Start) -> Option<Ended> {
        engine.counters.lose(Loss::PeriodFull, self.period.totals.overflowed);
        let allocated = match self.counts_exactly || !engine.is(on::ALLOCATIONS) {
            true => self.period.totals.objects_seen(),
            false => end.allocated.saturating_sub(self.start.allocated),
        };
        let live_objects = match self.period.contents.heap && engine.is(on::HEAP) {
            true => engine.heap.lock().live_objects(self.period.allocation_scale(allocated), self.is_main),
            false => Vec::new(),
        };
        self.add_unattributed_cpu(engine, end);
        let dictionary = engine.tables.lock().as_ref()?.dictionary.snapshot();
        let epoch_offset_ns = clock::epoch_offset();
        let metadata = Metadata {
            format: metadata::FORMAT,
            process: self.process.clone(),
            audit: self.audit(engine, end),
            endpoints: self.period.endpoints.totals(),
            slowest_requests: self.period.endpoints.slowest(epoch_offset_ns),
        };
        let finished = Arc::new(std::mem::take(&mut self.names));
        let earlier = std::mem::replace(&mut self.earlier_names, finished.clone());
        let names = [finished, earlier, Arc::new(in_flight.names().collect())];
        let next = Period::new(self.period.contents);
        Some(Ended {
            period: std::mem::replace(&mut self.period, next),
            dictionary,
            endpoint_of: Box::new(move |id| names.iter().find_map(|names| names.get(&id)).cloned()),
            time: self.start.at..end.at,
            epoch_offset_ns,
            allocated,
            live_objects,
            metadata,
        })
    }

    /// The threads of other Ractors are not sampled, and under M:N nor is time without the GVL. What the process has
    /// burned beyond the samples stands for them.
    fn add_unattributed_cpu(&mut self, engine: &Engine, end: &Start) {
        let totals = self.period.totals;
        let known = totals.cpu_ns + totals.gc_ns + (end.overhead - self.start.overhead);
        let rest = (end.process_cpu - self.start.process_cpu).saturating_sub(known);
        if (mode::HAS_RACTORS.get().is_some() || engine.is(on::MANY_TO_N)) && rest > engine.interval.get() {
            let origin = Origin { stack: StackId::UNATTRIBUTED, ..Origin::default() };
            self.period.add(Record { origin, event: Event::Cpu, end_ns: end.at, values: [rest, 0] });
            self.period.totals = totals;
        }
    }

    fn audit(&self, engine: &Engine, end: &Start) -> Audit {
        let totals = self.period.totals;
        Audit {
            mode: mode::name(|switch| engine.is(switch)).into(),
            interval_ns: engine.base_interval.get(),
            achieved_hz: totals.cpu_samples as f64 * 1e9 / totals.cpu_ns.max(1) as f64,
            sampled_cpu_ns: totals.cpu_ns + totals.gc_ns,
            actual_cpu_ns: end.process_cpu - self.start.process_cpu,
            overhead_ns: end.overhead - self.start.overhead,
            overhead_target_percentage: engine.target_percentage(),
            gvl_wait_ns: engine.is(on::GVL).then(|| end.gvl_wait.saturating_sub(self.start.gvl_wait)),
            dropped: engine.counters.losses().since(self.start.losses),
            notes: engine.notes.current(),
        }
    }
}
