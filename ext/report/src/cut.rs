//! Estimates how much of a profile's sums falls in a time range that takes only part of it.
//!
//! The counts and clocks of requests, operations and allocations have no timestamps. Time samples do, and they name
//! their endpoint and their request, so the sums follow them.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use profile::metadata::{self, Audit, Endpoint, Metadata, TimeSplit};
use profile::names::{labels, states, types};
use profile::{Profile, Sample};

use crate::filter::Filter;
use crate::ranking::{listed, span};
use crate::text::share;

/// Where about this many requests have a sample of CPU time, those say as much as all the others that have a sample.
const FEW_REQUESTS: f64 = 10.0;

/// What falls in the range, of one endpoint of one profile.
#[derive(Clone, Copy, Debug, Default)]
pub struct Part {
    /// The requests that ended in it.
    pub count: u64,
    pub time: TimeSplit,
    pub cpu_ms_squared: f64,
    /// The shares of its samples that have no timestamp.
    of_operations: f64,
    of_others: f64,
    /// Its requests are longer than the range, so what they did cannot be placed by when they ended.
    is_long: bool,
}

/// An amount, and how much of it is in the range.
#[derive(Clone, Copy, Default)]
struct Portion {
    inside: f64,
    all: f64,
}

impl Portion {
    fn add(&mut self, amount: f64, share: f64) {
        self.inside += amount * share;
        self.all += amount;
    }

    fn share(self) -> Option<f64> {
        (self.all > 0.0).then(|| self.inside / self.all)
    }
}

/// What the samples and the lists of the slowest say of one request.
#[derive(Clone, Copy, Default)]
struct Request {
    end_ns: Option<i64>,
    has_cpu_sample: bool,
    /// They are kept apart from those of its endpoint.
    has_own_operations: bool,
}

/// What they say of one endpoint. The arrays have CPU time, GC, waits for the GVL and other waits.
#[derive(Default)]
struct Seen {
    requests: HashMap<u64, Request>,
    /// Of the requests that began and ended in the profile, whose samples and clocks are therefore of the same time.
    timed: [Portion; 4],
    untimed: [f64; 4],
    /// The time in the range of the other requests.
    straddling: [f64; 4],
    /// The clocks of those that began earlier.
    begun_earlier: TimeSplit,
    wall: Portion,
}

/// The clocks of a request for some part of its time, taken as spread evenly over it.
fn clocks_during(request: &metadata::Request, ns: u64) -> [f64; 4] {
    request.time.parts().map(|clock| clock as f64 * share(ns as f64, request.time.wall_ns() as f64))
}

/// The clocks of an endpoint in a profile that the range has wholly, less what its listed requests did before the range.
pub fn since_start<'a>(
    whole: TimeSplit,
    listed: impl Iterator<Item = &'a metadata::Request>,
    filter: &Filter,
) -> TimeSplit {
    let mut left = whole.parts();
    for request in listed {
        let before = clocks_during(request, filter.clip(span(request)).start.abs_diff(request.start_ns));
        left = [0, 1, 2, 3].map(|at| left[at].saturating_sub(before[at] as u64));
    }
    let [cpu_ns, gc_ns, gvl_wait_ns, other_wait_ns] = left;
    TimeSplit { cpu_ns, gc_ns, gvl_wait_ns, other_wait_ns }
}

fn request_id(profile: &Profile, sample: &Sample) -> Option<u64> {
    Some(profile.number_label(sample.labels, labels::REQUEST_ID)? as u64)
}

impl Seen {
    /// How many of the requests ended in the range. It is exact where each has a sample.
    fn count(&self, all: u64, is_inside: impl Fn(i64) -> bool, elapsed: f64) -> u64 {
        let (mut known, mut by_cpu) = (Portion::default(), Portion::default());
        for (request, end) in self.requests.values().filter_map(|request| Some((request, request.end_ns?))) {
            known.add(1.0, is_inside(end).into());
            by_cpu.add(request.has_cpu_sample.into(), is_inside(end).into());
        }
        // A request is likelier to have a sample while others hold it up, but no likelier to have one of CPU time.
        by_cpu.add(FEW_REQUESTS, known.share().or(self.wall.share()).unwrap_or(elapsed));
        let count = match all as f64 - known.all {
            _ if self.lacks_timestamps() => all as f64 * elapsed,
            unseen if unseen >= 0.0 => known.inside + unseen * by_cpu.inside / by_cpu.all,
            _ => all as f64 * known.inside / known.all,
        };
        count.round() as u64
    }

    /// As in a merge, and late in a period that has filled up.
    fn lacks_timestamps(&self) -> bool {
        self.untimed[0] > 0.0
    }

    fn part(&self, whole: &Endpoint, range: &Range<i64>, is_inside: impl Fn(i64) -> bool, elapsed: f64) -> Part {
        let (all, count) = (whole.count as f64, self.count(whole.count, &is_inside, elapsed));
        let is_long = whole.count == 0 || whole.time.wall_ns() / whole.count > range.end.abs_diff(range.start);
        let of_time = self.wall.share().filter(|_| !self.lacks_timestamps()).unwrap_or(elapsed);
        let of_others = if is_long { of_time } else { count as f64 / all };
        let mut apart = Portion::default();
        for end in self.requests.values().filter(|it| it.has_own_operations).filter_map(|it| it.end_ns) {
            apart.add(1.0, is_inside(end).into());
        }
        let rest = Portion { inside: count as f64 - apart.inside, all: all - apart.all };
        let of_operations = rest.share().filter(|_| !is_long).unwrap_or(of_others).clamp(0.0, 1.0);

        let (clocks, earlier) = (whole.time.parts(), self.begun_earlier.parts());
        let [cpu_ns, gc_ns, gvl_wait_ns, other_wait_ns] = [0, 1, 2, 3].map(|at| {
            let mut sampled = self.timed[at];
            sampled.add(self.untimed[at], of_others);
            let clock = clocks[at].saturating_sub(earlier[at]) as f64;
            (clock * sampled.share().unwrap_or(of_others) + self.straddling[at]) as u64
        });
        // The requests are taken to differ from their mean by as large a part as in the whole profile.
        let of_cpu = share(cpu_ns as f64 + gc_ns as f64, clocks[0] as f64 + clocks[1] as f64);
        let cpu_ms_squared = whole.cpu_ms_squared * of_cpu * of_cpu * all / count.max(1) as f64;
        let time = TimeSplit { cpu_ns, gc_ns, gvl_wait_ns, other_wait_ns };
        Part { count, time, cpu_ms_squared, of_operations, of_others, is_long }
    }
}

#[derive(Default)]
pub struct Cut<'a> {
    /// The share of the profile's duration.
    elapsed: f64,
    pub endpoints: HashMap<&'a str, Part>,
    /// Whether a request ended in the range, by its number.
    has_ended_inside: HashMap<u64, bool>,
    operation_count: Option<usize>,
    /// Of all threads.
    cpu: Portion,
    waits_for_gvl: Portion,
    waits_for_cpu: Portion,
}

impl<'a> Cut<'a> {
    /// `None` if the range takes all of the profile or none of it.
    pub fn of(profile: &'a Profile, period: Range<i64>, filter: &Filter) -> Option<Self> {
        let elapsed = Some(filter.overlap(period.clone())).filter(|&share| share > 0.0 && share < 1.0)?;
        let mut cut =
            Self { elapsed, operation_count: profile.type_index(types::OPERATION_COUNT.0), ..Self::default() };
        let Some(metadata) = &profile.metadata else { return Some(cut) };
        let mut seen = cut.look(profile, metadata, filter);
        let wholes: HashMap<_, _> = metadata.endpoints.iter().map(|whole| (&*whole.name, whole)).collect();
        wholes.keys().for_each(|name| _ = seen.entry(name).or_default());
        let (range, is_inside, none) = (filter.clip(period), |end| filter.has_end(end), Endpoint::default());
        for (name, seen) in seen {
            let part = seen.part(wholes.get(name).copied().unwrap_or(&none), &range, is_inside, elapsed);
            let placed = seen.requests.iter().filter(|_| !part.is_long && !seen.lacks_timestamps());
            cut.has_ended_inside.extend(placed.filter_map(|(&id, request)| Some((id, is_inside(request.end_ns?)))));
            cut.endpoints.insert(name, part);
        }
        Some(cut)
    }

    /// It sees every sample, since no other filter moves a request in time.
    fn look(&mut self, profile: &'a Profile, metadata: &'a Metadata, filter: &Filter) -> HashMap<&'a str, Seen> {
        let mut seen = HashMap::<_, Seen>::default();
        let unfinished: HashSet<_> = metadata.unfinished_requests.iter().copied().collect();
        let begun_earlier = || listed(metadata).filter(|request| request.start_ns < profile.start_ns);
        let straddling: HashSet<_> = begun_earlier().map(|request| request.id).chain(unfinished.clone()).collect();
        let columns = [types::CPU_TIME, types::WALL_TIME].map(|(name, _)| profile.type_index(name));
        // A later profile then has the clocks of the unfinished requests.
        let goes_on = filter.has_end(profile.start_ns.saturating_add(profile.duration_ns));
        for sample in &profile.samples {
            let [cpu, wall] = columns.map(|column| column.map_or(0, |column| sample.values[column].max(0)));
            let (label, end) = (|key| profile.text_label(sample.labels, key), sample.end_timestamp_ns);
            let share = if end == 0 { self.elapsed } else { filter.overlap(end.saturating_sub(wall)..end) };
            let (cpu, wait, state) = (cpu as f64, (wall - cpu).max(0) as f64, label(labels::STATE));
            let is_for_gvl = state == Some(states::WAITING_FOR_GVL);
            self.cpu.add(cpu, share);
            self.waits_for_gvl.add(if is_for_gvl { wait } else { 0.0 }, share);
            self.waits_for_cpu.add(if state == Some(states::WAITING_FOR_CPU) { wait } else { 0.0 }, share);

            let Some(endpoint) = label(labels::ENDPOINT) else { continue };
            let (seen, id) = (seen.entry(endpoint).or_default(), request_id(profile, sample));
            if let Some(id) = id.filter(|id| !unfinished.contains(id)) {
                let request = seen.requests.entry(id).or_default();
                request.end_ns = request.end_ns.max(Some(end).filter(|&end| end != 0));
                request.has_cpu_sample |= cpu > 0.0;
                request.has_own_operations |= self.is_operation(sample);
            }
            let is_gc = label(labels::EVENT) == Some(labels::EVENT_GC);
            for (at, ns) in [(usize::from(is_gc), cpu), (if is_for_gvl { 2 } else { 3 }, wait)] {
                match id {
                    _ if end == 0 => seen.untimed[at] += ns,
                    Some(id) if goes_on && unfinished.contains(&id) => {}
                    Some(id) if straddling.contains(&id) => seen.straddling[at] += ns * share,
                    _ => seen.timed[at].add(ns, share),
                }
            }
            seen.wall.add(if end == 0 { 0.0 } else { cpu + wait }, share);
        }
        for request in listed(metadata) {
            let requests = &mut seen.entry(&request.endpoint).or_default().requests;
            requests.entry(request.id).or_default().end_ns = Some(span(request).end);
        }
        for request in begun_earlier() {
            let (seen, before) =
                (seen.entry(&request.endpoint).or_default(), filter.clip(request.start_ns..profile.start_ns));
            let before = clocks_during(request, if before.is_empty() { 0 } else { before.end.abs_diff(before.start) });
            seen.straddling = [0, 1, 2, 3].map(|at| seen.straddling[at] + before[at]);
            seen.begun_earlier += request.time;
        }
        seen
    }

    fn is_operation(&self, sample: &Sample) -> bool {
        self.operation_count.is_some_and(|column| sample.values[column] != 0)
    }

    /// How much of a sample without a timestamp falls in the range.
    pub fn share(&self, profile: &Profile, sample: &Sample) -> f64 {
        if let Some(&is_inside) = request_id(profile, sample).and_then(|id| self.has_ended_inside.get(&id)) {
            return is_inside.into();
        }
        let part = profile.text_label(sample.labels, labels::ENDPOINT).and_then(|name| self.endpoints.get(name));
        part.map_or(self.elapsed, |part| if self.is_operation(sample) { part.of_operations } else { part.of_others })
    }

    /// The clocks of the process, for the range.
    pub fn audit(&self, whole: &Audit) -> Audit {
        let part = |ns: u64, like: Portion| (ns as f64 * like.share().unwrap_or(self.elapsed)) as u64;
        Audit {
            sampled_cpu_ns: part(whole.sampled_cpu_ns, self.cpu),
            actual_cpu_ns: part(whole.actual_cpu_ns, self.cpu),
            overhead_ns: part(whole.overhead_ns, self.cpu),
            gvl_wait_ns: whole.gvl_wait_ns.map(|ns| part(ns, self.waits_for_gvl)),
            throttled_ns: whole.throttled_ns.map(|ns| part(ns, self.waits_for_cpu)),
            ..whole.clone()
        }
    }
}
