//! What each thread did when, in slots that widen as more time or threads come in, so that its size is bounded.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use profile::names::{labels, types};
use profile::{LabelSetId, Profile, StackId};
use serde_json::json;

use super::activity::Activity;
use super::numbered::Numbered;
use super::packed::Packed;
use crate::blame::Blame;
use crate::merge::Selected;
use crate::text::short;

/// Slots last two to the power of this many nanoseconds at first, about a millisecond.
const FINEST: u32 = 20;
const MAX_SLOTS: i64 = 300_000;
const MAX_RUNS: usize = 60_000;
const MAX_LANES: usize = 128;
const MAX_NAMES: usize = 2_000;

/// The value with a majority of the weight, if there is one, by Boyer and Moore's vote.
#[derive(Clone, Copy, Default)]
struct Majority(u32, f32);

impl Majority {
    fn add(&mut self, Self(value, weight): Self) {
        self.1 += if self.0 == value { weight } else { -weight };
        if self.1 < 0.0 {
            *self = Self(value, -self.1);
        }
    }
}

type Shares = [f32; Activity::ALL.len()];

#[derive(Clone, Copy, Default)]
struct Slot {
    /// By activity, outside requests and then in them.
    ns: [Shares; 2],
    endpoint: Majority,
    stack: Majority,
}

impl Slot {
    fn add(&mut self, other: &Self) {
        self.ns.as_flattened_mut().iter_mut().zip(other.ns.as_flattened()).for_each(|(sum, ns)| *sum += ns);
        self.endpoint.add(other.endpoint);
        self.stack.add(other.stack);
    }

    /// In a server, a thread that is in no request and waits for work is idle. A script has no such threads.
    fn percentages(&self, shift: u32, is_server: bool) -> [u8; Activity::ALL.len()] {
        let [outside, mut ns] = self.ns;
        for (activity, outside) in Activity::ALL.into_iter().zip(outside) {
            ns[if is_server && activity.may_be_idle() { Activity::Idle } else { activity } as usize] += outside;
        }
        let whole = ns.iter().sum::<f32>().max((1_u64 << shift) as f32);
        ns.map(|ns| (100.0 * ns / whole).round() as u8)
    }
}

/// Equal slots in a row.
struct Run {
    first: i64,
    slots: i64,
    percentages: [u8; Activity::ALL.len()],
    /// The endpoint and the place, by their numbers among the names.
    names: [u32; 2],
}

struct Lane {
    name: String,
    time: Range<i64>,
    /// Time on the CPU or in a request.
    busy_ns: f64,
    slots: BTreeMap<i64, Slot>,
}

/// Process ID, runtime ID and `thread id`.
type Thread = (u32, String, String);

pub struct Timeline<'a> {
    endpoint_label: &'a str,
    shift: u32,
    lanes: BTreeMap<Thread, Lane>,
    endpoints: Numbered<String>,
    has_dropped_lanes: bool,
}

impl<'a> Timeline<'a> {
    pub fn new(endpoint_label: &'a str) -> Self {
        let endpoints = Numbered::new(String::new());
        Self { endpoint_label, shift: FINEST, lanes: BTreeMap::new(), endpoints, has_dropped_lanes: false }
    }

    pub fn add(&mut self, profile: &Profile, selected: &[Selected]) {
        // Of other profilers, only vernier says whether a thread ran. The samples of the rest would all look idle.
        if profile.origin().is_some()
            && (profile.start_ns == 0 || !profile.strings.iter().any(|it| it == labels::STATE))
        {
            return;
        }
        let mut threads = HashMap::<_, Vec<_>>::default();
        let mut meanings = HashMap::default();
        for selected in selected {
            let Some(time) = selected.time.clone().filter(|time| !time.is_empty()) else { continue };
            let set = selected.sample.labels;
            let (thread, meaning) = *meanings
                .entry(set)
                .or_insert_with(|| (profile.text_label(set, labels::THREAD_ID), self.meaning(profile, set)));
            threads.entry(thread.unwrap_or("")).or_default().push((time, meaning, selected));
        }
        let process = profile.metadata.as_ref().map(|metadata| &metadata.process);
        let key = |id| (process.map_or(0, |process| process.pid), crate::run::process_key(profile).into(), short(id));
        for (id, samples) in &threads {
            let lane = self.lanes.entry(key(id)).or_insert_with(|| Lane {
                name: String::new(),
                time: samples[0].0.clone(),
                busy_ns: 0.0,
                slots: BTreeMap::new(),
            });
            // Threads are often named after they start.
            let last = samples[samples.len() - 1].2.sample.labels;
            lane.name = short(profile.text_label(last, labels::THREAD_NAME).unwrap_or(id));
            for (time, (activity, endpoint), _) in samples {
                lane.time = lane.time.start.min(time.start)..lane.time.end.max(time.end);
                let is_busy = *endpoint != 0 || matches!(activity, Activity::Cpu | Activity::Gc);
                lane.busy_ns += if is_busy { time.end.abs_diff(time.start) as f64 } else { 0.0 };
            }
        }
        self.make_room();

        let cpu = profile.type_index(types::CPU_TIME.0);
        for (id, samples) in threads {
            let Some(lane) = self.lanes.get_mut(&key(id)) else { continue };
            for (time, (activity, endpoint), selected) in samples {
                let cpu = cpu.map_or(0, |cpu| selected.part_of(selected.sample.values[cpu]));
                let on_cpu = (cpu as f32 / time.end.abs_diff(time.start) as f32).clamp(0.0, 1.0);
                let mut shares = Shares::default();
                let waiting = if activity == Activity::Cpu { Activity::Other } else { activity };
                match activity {
                    Activity::Gc => shares[activity as usize] = 1.0,
                    Activity::Cpu if profile.origin().is_some() => shares[activity as usize] = 1.0,
                    _ => [shares[Activity::Cpu as usize], shares[waiting as usize]] = [on_cpu, 1.0 - on_cpu],
                }
                lane.fill(time, self.shift, shares, endpoint, selected.stack);
            }
        }
    }

    fn meaning(&mut self, profile: &Profile, set: LabelSetId) -> (Activity, u32) {
        let endpoint = profile.text_label(set, self.endpoint_label).map(short).unwrap_or_default();
        (Activity::of(profile, set).unwrap_or(Activity::Other), self.endpoints.number(endpoint))
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    fn make_room(&mut self) {
        if self.lanes.len() > MAX_LANES {
            let mut lanes: Vec<_> = std::mem::take(&mut self.lanes).into_iter().collect();
            lanes.sort_by(|a, b| b.1.busy_ns.total_cmp(&a.1.busy_ns));
            self.lanes = lanes.into_iter().take(MAX_LANES).collect();
            self.has_dropped_lanes = true;
        }
        let slots = |lane: &Lane, shift: u32| (lane.time.end >> shift) - (lane.time.start >> shift) + 1;
        while self.lanes.values().map(|lane| slots(lane, self.shift)).sum::<i64>() > MAX_SLOTS {
            self.widen();
        }
    }

    fn widen(&mut self) {
        self.shift += 1;
        for lane in self.lanes.values_mut() {
            for (index, slot) in std::mem::take(&mut lane.slots) {
                lane.slots.entry(index >> 1).or_default().add(&slot);
            }
        }
    }

    pub fn pack(mut self, blame: &Blame, packed: &mut Packed) {
        let is_server = self.endpoints.values.len() > 1;
        loop {
            let first = self.lanes.values().map(|lane| lane.time.start >> self.shift).min().unwrap_or(0);
            let mut names = Numbered::new(String::new());
            let mut number = |name| if names.values.len() < MAX_NAMES { names.number(name) } else { 0 };
            let (mut endpoints, mut places) = (HashMap::default(), HashMap::default());
            let mut describe = |slot: &Slot| {
                let (endpoint, stack) = (slot.endpoint.0, slot.stack.0);
                let endpoint = *endpoints
                    .entry(endpoint)
                    .or_insert_with(|| number(self.endpoints.values[endpoint as usize].clone()));
                let (line, leaf) =
                    (blame.lines.charged(StackId(stack)), blame.merged.tables.stacks[stack as usize].location);
                let place = places.entry((line, (line == 0).then_some(leaf)));
                [endpoint, *place.or_insert_with(|| number(blame.describe(StackId(stack))))]
            };
            let runs: Vec<_> =
                self.lanes.values().map(|lane| lane.runs(self.shift, is_server, &mut describe)).collect();
            if runs.iter().map(Vec::len).sum::<usize>() > MAX_RUNS {
                self.widen();
                continue;
            }
            let mut lanes: Vec<_> = self.lanes.iter().zip(runs).collect();
            lanes.sort_by_key(|(((pid, ..), lane), _)| (*pid, lane.name != "main", &lane.name));
            let activities = pack_runs(&lanes.iter().flat_map(|(_, runs)| runs).collect::<Vec<_>>(), first, packed);
            let lanes = lanes.into_iter().map(|(((pid, _, id), lane), runs)| {
                json!({ "pid": pid, "id": id, "name": lane.name, "busy": lane.busy_ns, "runs": runs.len() })
            });
            let slot_ms = (1_u64 << self.shift) as f64 / 1e6;
            let timeline = json!({
                "start_ms": first as f64 * slot_ms,
                "slot_ms": slot_ms,
                "names": names.values,
                "activities": activities,
                "lanes": lanes.collect::<Vec<_>>(),
                "has_dropped_lanes": self.has_dropped_lanes,
            });
            return packed.json("timeline", &timeline);
        }
    }
}

/// Returns the activities that occur, each of which has a column.
fn pack_runs(runs: &[&Run], first_slot: i64, packed: &mut Packed) -> Vec<Activity> {
    let mut column = |name: &str, value: &dyn Fn(&Run) -> f64| packed.numbers(name, runs.iter().map(|run| value(run)));
    column("run_first", &|run| (run.first - first_slot) as f64);
    column("run_slots", &|run| run.slots as f64);
    column("run_endpoint", &|run| run.names[0].into());
    column("run_place", &|run| run.names[1].into());
    let occurs = |activity: &Activity| runs.iter().any(|run| run.percentages[*activity as usize] > 0);
    let activities: Vec<_> = Activity::ALL.into_iter().filter(occurs).collect();
    for (at, &activity) in activities.iter().enumerate() {
        column(&format!("run_share_{at}"), &|run| run.percentages[activity as usize].into());
    }
    activities
}

impl Lane {
    fn fill(&mut self, time: Range<i64>, shift: u32, shares: Shares, endpoint: u32, stack: StackId) {
        for index in time.start >> shift..=(time.end - 1) >> shift {
            let start = index << shift;
            let ns = (time.end.min(start.saturating_add(1 << shift)) - time.start.max(start)) as f32;
            let mut slot = Slot { endpoint: Majority(endpoint, ns), stack: Majority(stack.0, ns), ..Slot::default() };
            slot.ns[usize::from(endpoint != 0)] = shares.map(|share| share * ns);
            self.slots.entry(index).or_default().add(&slot);
        }
    }

    fn runs(&self, shift: u32, is_server: bool, describe: &mut impl FnMut(&Slot) -> [u32; 2]) -> Vec<Run> {
        let mut runs = Vec::<Run>::new();
        for (&first, slot) in &self.slots {
            let (percentages, names) = (slot.percentages(shift, is_server), describe(slot));
            match runs.last_mut() {
                Some(last)
                    if (last.first + last.slots, last.percentages, last.names) == (first, percentages, names) =>
                {
                    last.slots += 1
                }
                _ => runs.push(Run { first, slots: 1, percentages, names }),
            }
        }
        runs
    }
}
