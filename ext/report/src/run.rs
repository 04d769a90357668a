//! The sum of what profiles say beyond their samples.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use profile::metadata::{self, Audit, Endpoint, Memory, Metadata, Process, TimeSplit};
use profile::names::{labels, types};
use profile::origin::Gap;
use profile::{Histogram, Profile, ValueType};

use crate::cut::{Cut, since_start};
use crate::filter::Filter;
use crate::ranking::{Ranking, listed, span};

const MAX_NOTES: usize = 20;

/// Requests to one endpoint, by their clocks.
#[derive(Clone, Debug, Default)]
pub struct Requests {
    /// A whole number, which is an estimate where a time range takes part of a profile.
    pub count: f64,
    pub time: TimeSplit,
    pub cpu_ms_squared: f64,
    /// Of every profile that has any of these requests.
    pub histogram: Histogram,
    pub ranking: Ranking,
    /// How much their CPU time can be off for being estimated, as a variance.
    pub cpu_variance: f64,
}

impl Requests {
    /// The mean CPU time of one, with its garbage collection. Every command takes that figure from here.
    pub fn cpu_each(&self) -> f64 {
        crate::text::share(self.time.cpu_ns as f64 + self.time.gc_ns as f64, self.count)
    }

    pub fn wall_each(&self) -> f64 {
        crate::text::share(self.time.wall_ns() as f64, self.count)
    }

    /// The 50th, 95th and 99th percentile of their wall time, unless the profiles lack those.
    pub fn percentiles(&self) -> Option<[f64; 3]> {
        let [p50, p95, p99] = [50, 95, 99].map(|percent| self.histogram.percentile(percent));
        Some([p50?, p95?, p99?].map(f64::round))
    }
}

/// The memory of one process at the end of its last profile.
#[derive(Clone, Debug)]
pub struct LastMemory {
    end_ns: i64,
    pub pid: u32,
    pub memory: Memory,
}

#[derive(Clone, Debug, Default)]
pub struct Run {
    pub files: u64,
    pub skipped_files: u64,
    pub time: Option<Range<i64>>,
    /// The sum of the durations of the profiles, so twice the elapsed time for two workers.
    pub profiled_ns: f64,
    pub processes: BTreeSet<String>,
    /// The first process that described itself, with the libraries of all.
    pub process: Option<Process>,
    pub newest_format: u32,
    pub modes: BTreeSet<String>,
    pub audit: Audit,
    pub endpoints: BTreeMap<String, Requests>,
    /// Those that the filter leaves out, which compete for the GVL all the same.
    pub other_endpoints: BTreeMap<String, Requests>,
    /// Whether the time range takes only part of some profile that has requests.
    pub is_estimated: bool,
    /// By the key of the process.
    pub memory: BTreeMap<String, LastMemory>,
    /// Whether any heap sample has a retainer, selected or not.
    pub has_retainers: bool,
    /// What a sample stands for, if all are the files of other profilers and agree on that.
    pub common_period: Option<(ValueType, i64)>,
    pub foreign_files: u64,
    /// By the recorded path. `None` stands for the profiles that have frames in that file and no digest of it.
    pub source_digests: BTreeMap<String, BTreeSet<Option<String>>>,
    files_with_operations: u64,
    /// Whether `time` is by the calendar. Some profilers write no date, and their times count from 0.
    is_dated: bool,
}

pub fn period(profile: &Profile) -> Range<i64> {
    profile.start_ns..profile.start_ns.saturating_add(profile.duration_ns.max(0))
}

/// Other producers do not say which process a profile is from, so theirs count as one.
pub fn process_key(profile: &Profile) -> &str {
    profile.metadata.as_ref().map_or("", |metadata| &metadata.process.runtime_id)
}

/// An application may have a label of its own with that key, but not on the heap.
fn has_retainers(profile: &Profile) -> bool {
    profile.type_index(types::HEAP_LIVE_SIZE.0).is_some_and(|column| {
        let mut heap = profile.samples.iter().filter(|sample| sample.values[column] != 0);
        heap.any(|sample| profile.label(sample.labels, labels::RETAINER).is_some())
    })
}

impl Run {
    pub fn add(&mut self, profile: &Profile, filter: &Filter, cut: Option<&Cut>) {
        if filter.overlap(period(profile)) == 0.0 {
            return;
        }
        self.files += 1;
        let time = filter.clip(period(profile));
        self.profiled_ns += time.end.abs_diff(time.start) as f64;
        self.add_time(time, profile.start_ns != 0);
        let own_period = profile.origin().and(profile.period.clone());
        self.common_period = own_period.filter(|own| self.files == 1 || self.common_period.as_ref() == Some(own));
        self.foreign_files += u64::from(profile.origin().is_some());
        self.processes.insert(process_key(profile).into());
        self.has_retainers = self.has_retainers || has_retainers(profile);
        self.add_digests(profile);

        let Some(metadata) = &profile.metadata else { return };
        self.newest_format = self.newest_format.max(metadata.format);
        self.files_with_operations += u64::from(metadata.counts_operations);
        // Other profilers say next to nothing of their process, so the first of our own takes its place.
        if profile.origin().is_none() && self.foreign_files + 1 == self.files {
            self.process = None;
        }
        self.add_process(&metadata.process);
        self.add_audit(cut.map(|cut| cut.audit(&metadata.audit)).as_ref().unwrap_or(&metadata.audit));
        let end_ns = period(profile).end;
        let is_last = self.memory.get(process_key(profile)).is_none_or(|known| known.end_ns <= end_ns);
        if let Some(memory) = metadata.memory.filter(|_| is_last && filter.overlap(end_ns..end_ns) > 0.0) {
            self.memory.insert(process_key(profile).into(), LastMemory { end_ns, pid: metadata.process.pid, memory });
        }
        self.add_endpoints(metadata, filter, cut);
    }

    fn add_endpoints(&mut self, metadata: &Metadata, filter: &Filter, cut: Option<&Cut>) {
        self.is_estimated |= cut.is_some() && !metadata.endpoints.is_empty();
        let mut lists = HashMap::<_, Vec<_>>::default();
        for request in listed(metadata) {
            lists.entry(&request.endpoint).or_default().push((request, filter.overlap(span(request)) > 0.0));
        }
        // A cut profile can have time of an endpoint whose requests all ended later.
        let names: HashSet<_> = metadata.endpoints.iter().map(|endpoint| &*endpoint.name).collect();
        let unfinished = cut.iter().flat_map(|cut| cut.endpoints.keys()).filter(|name| !names.contains(*name));
        let unfinished: Vec<_> =
            unfinished.map(|&name| Endpoint { name: name.into(), ..Endpoint::default() }).collect();
        for whole in metadata.endpoints.iter().chain(&unfinished) {
            let part = cut.and_then(|cut| cut.endpoints.get(&*whole.name));
            let list = lists.get(&whole.name).map_or(&[][..], Vec::as_slice);
            let (count, time, squared) = match part {
                Some(part) => (part.count, part.time, part.cpu_ms_squared),
                None => {
                    (whole.count, since_start(whole.time, list.iter().map(|it| it.0), filter), whole.cpu_ms_squared)
                }
            };
            if part.is_some() && count == 0 && time.wall_ns() == 0 {
                continue;
            }
            let sums =
                if filter.allows_endpoint(&whole.name) { &mut self.endpoints } else { &mut self.other_endpoints };
            let sum = sums.entry(whole.name.clone()).or_default();
            sum.count += count as f64;
            sum.time += time;
            sum.cpu_ms_squared += squared;
            if count > 0 {
                sum.histogram.merge(&whole.histogram);
            }
            let counted = list.iter().filter(|(request, _)| cut.is_none() || filter.has_end(span(request).end));
            sum.ranking.merge(&Ranking::of(whole, list, count.saturating_sub(counted.count() as u64)));
            if part.is_some() {
                // The time rests on samples, and a request at an end of the range is counted wholly or not at all.
                let cpu = time.cpu_ns as f64 + time.gc_ns as f64;
                sum.cpu_variance += cpu * metadata.audit.interval_ns as f64 + (cpu / count.max(1) as f64).powi(2);
            }
        }
    }

    fn add_time(&mut self, time: Range<i64>, is_dated: bool) {
        if is_dated || !self.is_dated {
            let known = self.time.take().filter(|_| is_dated == self.is_dated).unwrap_or(time.clone());
            self.time = Some(known.start.min(time.start)..known.end.max(time.end));
            self.is_dated = is_dated;
        }
    }

    fn add_digests(&mut self, profile: &Profile) {
        let files: HashSet<_> = profile.functions.iter().map(|function| function.file).collect();
        for file in files.into_iter().map(|file| profile.string(file)) {
            let digest = profile.metadata.as_ref().and_then(|metadata| metadata.source_digests.get(file));
            self.source_digests.entry(file.into()).or_default().insert(digest.cloned());
        }
    }

    fn add_process(&mut self, process: &Process) {
        let known = std::sync::Arc::make_mut(&mut self.process.get_or_insert_with(|| process.clone()).libraries);
        for library in process.libraries.iter() {
            if !known.contains(library) {
                known.push(library.clone());
            }
        }
    }

    fn add_audit(&mut self, audit: &Audit) {
        let sum = &mut self.audit;
        self.modes.extend((!audit.mode.is_empty()).then(|| audit.mode.clone()));
        let (before, added) = (sum.sampled_cpu_ns as f64, audit.sampled_cpu_ns as f64);
        sum.achieved_hz = crate::text::share(sum.achieved_hz * before + audit.achieved_hz * added, before + added);
        sum.interval_ns = sum.interval_ns.max(audit.interval_ns);
        sum.bytes_per_sample = sum.bytes_per_sample.max(audit.bytes_per_sample);
        sum.overhead_target_percentage = sum.overhead_target_percentage.max(audit.overhead_target_percentage);
        sum.sampled_cpu_ns = sum.sampled_cpu_ns.saturating_add(audit.sampled_cpu_ns);
        sum.actual_cpu_ns = sum.actual_cpu_ns.saturating_add(audit.actual_cpu_ns);
        sum.overhead_ns = sum.overhead_ns.saturating_add(audit.overhead_ns);
        sum.gvl_wait_ns = [sum.gvl_wait_ns, audit.gvl_wait_ns].into_iter().flatten().reduce(u64::saturating_add);
        sum.throttled_ns = [sum.throttled_ns, audit.throttled_ns].into_iter().flatten().reduce(u64::saturating_add);
        for (reason, &count) in &audit.dropped {
            let dropped = sum.dropped.entry(reason.clone()).or_default();
            *dropped = dropped.saturating_add(count);
        }
        if let Some(origin) = &audit.origin {
            sum.origin.get_or_insert_default().add(origin);
        }
        for note in &audit.notes {
            if sum.notes.len() < MAX_NOTES && !sum.notes.contains(note) {
                sum.notes.push(note.clone());
            }
        }
    }

    pub fn lacks(&self, gap: Gap) -> bool {
        self.audit.origin.as_ref().is_some_and(|origin| origin.gaps.contains(&gap))
    }

    /// Takes the place of `whole`, of whose profiles it is the sum of some.
    pub fn within(self, whole: &Self) -> Self {
        // The rows of operations are still those of all, so they could not be divided by these requests.
        let files_with_operations =
            if self.files_with_operations == whole.files_with_operations { self.files_with_operations } else { 0 };
        Self { skipped_files: whole.skipped_files, files_with_operations, ..self }
    }

    /// Whether every profile has counted its operations, so that they can be divided by the requests.
    pub fn counts_operations(&self) -> bool {
        self.files > 0 && self.files_with_operations == self.files
    }

    /// Whether threads are likely to have waited for the GVL, in a way that reads as any other waiting.
    pub fn hides_gvl_waits(&self) -> bool {
        let in_requests = self.time_of_all_endpoints().wall_ns() as f64;
        let is_busy = self.audit.actual_cpu_ns as f64 > 0.5 * self.profiled_ns && in_requests > self.profiled_ns;
        self.audit.gvl_wait_ns.is_none() && is_busy
    }

    pub fn service(&self) -> Option<&str> {
        self.process.as_ref().map(|process| process.service.as_str()).filter(|service| !service.is_empty())
    }

    pub fn requests(&self) -> f64 {
        self.endpoints.values().fold(0.0, |sum, requests| sum + requests.count)
    }

    /// With those that the filter leaves out.
    pub fn all_endpoints(&self) -> impl Iterator<Item = (&String, &Requests)> {
        self.endpoints.iter().chain(&self.other_endpoints)
    }

    pub fn time_of_all_endpoints(&self) -> TimeSplit {
        let mut sum = TimeSplit::default();
        self.all_endpoints().for_each(|(_, requests)| sum += requests.time);
        sum
    }

    /// Whether the filter takes only some of the requests of a profile.
    pub fn leaves_out_requests(&self) -> bool {
        self.is_estimated || !self.other_endpoints.is_empty()
    }

    /// Of the selected requests of all endpoints together.
    pub fn ranking(&self) -> Ranking {
        let mut ranking = Ranking::default();
        self.endpoints.values().for_each(|requests| ranking.merge(&requests.ranking));
        ranking
    }

    /// When the selected time began, since the Unix epoch, if the profiles say.
    pub fn date(&self) -> Option<i64> {
        self.time.as_ref().filter(|_| self.is_dated).map(|time| time.start)
    }

    pub fn duration_ns(&self) -> i64 {
        self.time.as_ref().map_or(0, |time| time.end.saturating_sub(time.start))
    }

    /// For a merged profile. It lists no slowest requests, because merged samples have no request IDs. It has
    /// the resident memory only if it is of one process.
    pub fn metadata(&self) -> Option<Metadata> {
        let endpoints =
            self.endpoints.iter().filter(|(_, requests)| requests.count > 0.0).map(|(name, requests)| Endpoint {
                name: name.clone(),
                count: requests.count.round() as u64,
                time: requests.time,
                cpu_ms_squared: requests.cpu_ms_squared,
                histogram: requests.histogram.clone(),
            });
        let agreed = self.source_digests.iter().filter(|(_, digests)| digests.len() == 1);
        let digests = agreed.filter_map(|(file, digests)| Some((file.clone(), digests.first()?.clone()?)));
        Some(Metadata {
            format: metadata::FORMAT,
            process: self.process.clone()?,
            audit: Audit { mode: self.modes.first().cloned().unwrap_or_default(), ..self.audit.clone() },
            endpoints: endpoints.collect(),
            slowest_requests: Vec::new(),
            slowest_of_endpoints: Vec::new(),
            source_digests: digests.collect(),
            unfinished_requests: Vec::new(),
            counts_operations: self.counts_operations(),
            memory: self.memory.values().next().filter(|_| self.processes.len() == 1).map(|last| last.memory),
        })
    }
}
