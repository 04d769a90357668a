//! One recording: the Collector's, or that of one block or one capture. It shares nothing with any other.

use std::sync::Arc;

use accounting::{Random, Resampler};
use foldhash::{HashMap, HashSet};
use profile::dictionary::{Marks, Snapshot};
use profile::metadata::{self, Audit, Metadata, Process};

use crate::closing::Closing;
use crate::ended::{Calibration, Ended, RequestNames};
use crate::endpoints::{self, Displaced, Endpoints, UnfinishedRequest};
use crate::filter::{Filter, Scope};
use crate::kind::{Kind, Measure, PARTS, SampleType};
use crate::period::Period;
use crate::readings::Readings;
use crate::record::{self, Record};
use crate::request::FinishedRequest;

/// Past this many in a period, the name of a request is kept only if a sample has its number.
const MAX_NAMES: usize = 65_536;
/// Estimates that fall further short of the true total have missed something, such as a rush between two ticks. The
/// rest is then left without a stack, and is not given to the lines that happen to have samples.
const LARGEST_SCALE: f64 = 2.0;

const CUT_REQUESTS: &str = "requests were under way as the recording began or ended, so counts for each request are inexact. Record for longer";

#[derive(Clone, Default)]
pub struct Options {
    pub filter: Filter,
    /// The nanoseconds between its samples. The sampler must run at least as often.
    pub interval: u64,
    /// Those of the filter's types whose estimated counts are scaled to the true total.
    pub calibrated_types: Vec<SampleType>,
    /// It goes on period after period.
    pub is_continuous: bool,
}

/// What the sampler knows when a period ends.
pub struct PeriodEnd {
    pub readings: Readings,
    pub unfinished: Vec<UnfinishedRequest>,
    /// Leaves the samples of requests that have no name yet to the next period, which will know it.
    pub postpones_unnamed: bool,
    /// Add this to a monotonic time to get the time since the Unix epoch.
    pub epoch_offset_ns: i64,
    /// The mode, the overhead target and the notes. The recording fills in the rest.
    pub audit: Audit,
}

/// All that the sampler has counted of one sample type in this period, whether in the recording's scope or not.
#[derive(Clone, Copy, Default)]
struct Counted {
    exact: u64,
    estimated: u64,
}

#[derive(Clone, Default)]
pub struct Recording {
    options: Options,
    pub process: Process,
    /// By the monotonic clock.
    opened_at: u64,
    start: Readings,
    /// The readings at which it stopped taking records, if it has.
    stop: Option<Readings>,
    period: Period,
    /// One for each of the filter's types.
    counted: Vec<Counted>,
    cpu_out_of_scope: u64,
    /// By the serial number of a thread and the kind of its records.
    resamplers: HashMap<(u32, &'static Kind), Resampler<Record>>,
    random: Random,
    endpoints: Endpoints,
    /// Of the requests that finished in this period, and in the one before.
    names: RequestNames,
    earlier_names: Arc<RequestNames>,
}

impl Recording {
    pub fn open(options: Options, process: Process, start: Readings) -> Self {
        let (counted, random) = (vec![Counted::default(); options.filter.types.len()], Random::seeded(start.now));
        Self { options, process, opened_at: start.now, start, counted, random, ..Self::default() }
    }

    pub fn scope(&self) -> Scope {
        self.options.filter.scope
    }

    /// The readings at the start of its period.
    pub fn start(&self) -> &Readings {
        &self.start
    }

    /// Takes no more records. Its period will end as of these readings, but for what is alive, which is judged then.
    pub fn stop(&mut self, readings: Readings) {
        self.stop = Some(readings);
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_some()
    }

    /// `sampler_interval` is the interval that the sampler has been asked to run at.
    pub fn add(&mut self, record: Record, sampler_interval: u64) {
        if self.is_stopped() {
            return;
        }
        let Options { filter, interval, .. } = &self.options;
        let (kind, is_in_scope) = (record.event.kind, filter.scope.has(record.origin.thread, record.origin.request));
        if let Some(types) = kind.counted_types() {
            let Some(counted) = filter.position(types[0]).map(|position| &mut self.counted[position]) else { return };
            let is_exact = !matches!(kind.measure, Measure::EstimatedCount(_));
            *(if is_exact { &mut counted.exact } else { &mut counted.estimated }) += record.values[0];
        } else if matches!(kind.measure, Measure::Operation(_)) {
            if !filter.has_operations {
                return;
            }
        } else if !is_in_scope {
            self.cpu_out_of_scope += record.values[0];
        }
        if !is_in_scope {
            return;
        }
        if *interval <= sampler_interval || kind.measure != Measure::SampledTime {
            return self.period.add(record);
        }
        let resampler = self.resamplers.entry((record.origin.thread.serial, kind)).or_default();
        if let Some((record, values)) = resampler.add(record, record.values, *interval, &mut self.random) {
            self.period.add(Record { values, ..record });
        }
    }

    /// `is_sampled` says that some record has its number. Its name is kept even if it is out of scope, since a wait
    /// that is in scope may blame it.
    pub fn add_request(&mut self, request: &FinishedRequest, is_sampled: bool) {
        if self.scope().has(request.thread, request.id) && !self.is_stopped() {
            self.rank(request);
            (request.start_ns < self.opened_at).then(|| self.endpoints.note_cut(&request.name));
        }
        if self.names.len() < MAX_NAMES * if is_sampled { 8 } else { 1 } {
            self.names.insert(request.id, request.name.clone());
        }
    }

    /// Counts a request, and leaves their own operations only to those that the profile will list.
    fn rank(&mut self, request: &FinishedRequest) {
        let (Displaced { unlisted, of_endpoint }, operations) =
            (self.endpoints.add(request), &mut self.period.operations);
        unlisted.iter().flatten().for_each(|(id, endpoint)| operations.fold(*id, endpoint));
        if let Some((id, endpoint)) = of_endpoint {
            operations.keep_as_extra(id, endpoint, || self.endpoints.slowest_of_each().map(|request| request.id));
        }
    }

    /// Keeps the dictionary's entries that it refers to.
    pub fn mark(&self, marks: &mut Marks) {
        self.period.mark(marks);
        let gathered = self.resamplers.values().filter_map(Resampler::chosen);
        gathered.for_each(|Record { origin, event, .. }| record::mark(origin, event, marks));
    }

    /// Ends the period and begins the next. `complete` adds what the sources know only now, and after that takes a
    /// snapshot of the dictionary, which then has every ID that they have given.
    pub fn end_period(
        &mut self,
        end: PeriodEnd,
        complete: impl FnOnce(&mut Closing) -> Option<Snapshot>,
    ) -> Option<Ended> {
        let PeriodEnd { readings, unfinished, postpones_unnamed, epoch_offset_ns, audit } = end;
        let readings = self.stop.take().unwrap_or(readings);
        let mut period = self.take_period(if postpones_unnamed { &unfinished } else { &[] });
        let calibrations = self.take_calibrations(&readings);
        let mut audit = self.audit(&period, &readings, audit);
        let cut = unfinished.iter().filter(|_| !postpones_unnamed).filter_map(|request| request.name.as_ref());
        cut.for_each(|name| self.endpoints.note_cut(name));
        if !self.options.is_continuous && self.scope() == Scope::Process && self.endpoints.has_many_cut() {
            audit.notes.push(CUT_REQUESTS.into());
        }

        let mut closing = Closing {
            is_continuous: self.options.is_continuous,
            now: readings.now,
            unexplained_cpu_ns: audit.actual_cpu_ns.saturating_sub(audit.sampled_cpu_ns + audit.overhead_ns),
            memory: None,
            births: if self.options.is_continuous { 0..=u64::MAX } else { self.start.now..=readings.now },
            filter: &self.options.filter,
            calibrations: &calibrations,
            period: &mut period,
            estimates: Vec::new(),
        };
        let dictionary = complete(&mut closing)?;
        let Closing { estimates, memory, .. } = closing;

        let endpoints = std::mem::take(&mut self.endpoints);
        let describe = |request: &FinishedRequest| metadata::Request {
            operations_folded: period.operations.has_folded_extra(request.id),
            ..request.describe(epoch_offset_ns)
        };
        let metadata = Metadata {
            format: metadata::FORMAT,
            process: self.process.clone(),
            audit,
            endpoints: endpoints.totals(),
            slowest_requests: endpoints.slowest().map(describe).collect(),
            slowest_of_endpoints: endpoints.slowest_of_each().map(describe).collect(),
            unfinished_requests: endpoints::oldest(&unfinished),
            counts_operations: self.options.filter.has_operations,
            memory,
            source_digests: Default::default(),
        };
        let time = self.start.now..readings.now;
        (self.start, self.cpu_out_of_scope) = (readings, 0);
        let (filter, request_names) = (self.options.filter.clone(), self.take_names(unfinished));
        Some(Ended {
            filter,
            period,
            estimates,
            calibrations,
            dictionary,
            request_names,
            time,
            epoch_offset_ns,
            metadata,
        })
    }

    /// The next period begins with the samples of those of the `unfinished` that began in this one and have no name.
    /// It also gets the operations of those that have one, so that a profile's counts divide by its requests.
    fn take_period(&mut self, unfinished: &[UnfinishedRequest]) -> Period {
        let mut period = std::mem::take(&mut self.period);
        let gathered = self.resamplers.drain().filter_map(|(_, mut resampler)| resampler.take());
        gathered.for_each(|(record, values)| period.add(Record { values, ..record }));

        let young = unfinished.iter().filter(|request| request.start_ns >= self.start.now);
        let all: HashSet<_> = young.clone().map(|request| request.id).collect();
        self.period.operations = period.operations.withdraw(|request| all.contains(&request));
        let unnamed: HashSet<_> = young.filter(|request| request.name.is_none()).map(|request| request.id).collect();
        if !unnamed.is_empty() {
            let postponed = period.withdraw(|request| unnamed.contains(&request));
            postponed.into_iter().for_each(|record| self.period.add(record));
        }
        period
    }

    fn take_calibrations(&mut self, end: &Readings) -> Vec<Calibration> {
        let Options { filter: Filter { scope, types, .. }, calibrated_types, .. } = &self.options;
        let calibrate = |(&sample_type, counted): (_, &mut Counted)| {
            let Counted { exact, estimated } = std::mem::take(counted);
            let total =
                end.true_total_since(&self.start, sample_type).filter(|_| calibrated_types.contains(&sample_type));
            let Some(rest) = total.map(|total| total.saturating_sub(exact / PARTS) as f64) else {
                return Calibration { scale: 1.0, unseen: 0 };
            };
            let estimated = estimated as f64 / PARTS as f64;
            let scale = if estimated > 0.0 { LARGEST_SCALE.min(rest / estimated) } else { 1.0 };
            let unseen = if *scope == Scope::Process { (rest - scale * estimated).round() as u64 } else { 0 };
            Calibration { scale, unseen }
        };
        types.iter().zip(&mut self.counted).map(calibrate).collect()
    }

    fn take_names(&mut self, unfinished: Vec<UnfinishedRequest>) -> [Arc<RequestNames>; 3] {
        let finished = Arc::new(std::mem::take(&mut self.names));
        let earlier = std::mem::replace(&mut self.earlier_names, finished.clone());
        let unfinished = unfinished.into_iter().filter_map(|request| Some((request.id, request.name?)));
        [finished, earlier, Arc::new(unfinished.collect())]
    }

    fn audit(&self, period: &Period, end: &Readings, given: Audit) -> Audit {
        let mut dropped = end.dropped_since(&self.start);
        dropped.insert("period_full".into(), period.overflowed);
        dropped.retain(|_, count| *count > 0);
        Audit {
            interval_ns: self.options.interval,
            achieved_hz: period.cpu.samples as f64 * 1e9 / period.cpu.sampled_ns.max(1) as f64,
            sampled_cpu_ns: period.cpu.sampled_ns + period.cpu.measured_ns + self.cpu_out_of_scope,
            actual_cpu_ns: end.process_cpu - self.start.process_cpu,
            overhead_ns: end.overhead - self.start.overhead,
            gvl_wait_ns: end.gvl_wait.map(|total| total.saturating_sub(self.start.gvl_wait.unwrap_or(0))),
            throttled_ns: end.throttled.zip(self.start.throttled).map(|(end, start)| end.saturating_sub(start)),
            dropped,
            ..given
        }
    }
}
