//! What each thread did when, in slots that widen as more time or threads come in, so that its size is bounded.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use profile::names::{labels, states, types};
use profile::{LabelSetId, Profile, StackId};
use serde_json::{Value, json};

use super::flame::Numbered;
use crate::blame::Blame;
use crate::merge::Selected;
use crate::text::short;

/// Slots last two to the power of this many nanoseconds at first, about a millisecond.
const FINEST: u32 = 20;
const MAX_SLOTS: i64 = 300_000;
const MAX_RUNS: usize = 60_000;
const MAX_LANES: usize = 128;
const MAX_NAMES: usize = 2_000;

/// In the order in which the page stacks them.
#[derive(Clone, Copy)]
enum Activity {
    Cpu,
    Gc,
    Gvl,
    Waiting,
    Idle,
}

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

#[derive(Clone, Copy, Default)]
struct Slot {
    ns: [f32; 5],
    endpoint: Majority,
    stack: Majority,
}

impl Slot {
    fn add(&mut self, other: &Self) {
        self.ns.iter_mut().zip(other.ns).for_each(|(sum, ns)| *sum += ns);
        self.endpoint.add(other.endpoint);
        self.stack.add(other.stack);
    }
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
                let mut shares = [0.0; 5];
                match activity {
                    Activity::Gc => shares[activity as usize] = 1.0,
                    Activity::Cpu if profile.origin().is_some() => shares[activity as usize] = 1.0,
                    Activity::Cpu => [shares[0], shares[Activity::Waiting as usize]] = [on_cpu, 1.0 - on_cpu],
                    _ => [shares[0], shares[activity as usize]] = [on_cpu, 1.0 - on_cpu],
                }
                lane.fill(time, self.shift, shares, endpoint, selected.stack);
            }
        }
    }

    fn meaning(&mut self, profile: &Profile, set: LabelSetId) -> (Activity, u32) {
        let endpoint = profile.text_label(set, self.endpoint_label);
        let activity = match (profile.text_label(set, labels::STATE), endpoint) {
            _ if profile.text_label(set, labels::EVENT) == Some(labels::EVENT_GC) => Activity::Gc,
            (Some(states::HAD_CPU | states::RUNNING), _) => Activity::Cpu,
            (Some(states::WAITING_FOR_GVL), _) => Activity::Gvl,
            (Some(states::NETWORK | states::IO | states::CONNECTION_POOL), _) => Activity::Waiting,
            (Some(states::WAITING_FOR_CPU | states::HOLDING_GVL), _) | (_, Some(_)) => Activity::Waiting,
            _ => Activity::Idle,
        };
        (activity, self.endpoints.number(endpoint.map(short).unwrap_or_default()))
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

    pub fn finish(mut self, blame: &Blame) -> Value {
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
            let runs: Vec<_> = self.lanes.values().map(|lane| lane.runs(first, self.shift, &mut describe)).collect();
            if runs.iter().map(Vec::len).sum::<usize>() > MAX_RUNS {
                self.widen();
                continue;
            }
            let mut lanes: Vec<_> = self.lanes.iter().zip(runs).collect();
            lanes.sort_by_key(|(((pid, ..), lane), _)| (*pid, lane.name != "main", &lane.name));
            let lanes = lanes.into_iter().map(|(((pid, _, id), lane), runs)| {
                json!({ "pid": pid, "id": id, "name": lane.name, "busy": lane.busy_ns, "runs": runs.concat() })
            });
            let slot_ms = (1_u64 << self.shift) as f64 / 1e6;
            return json!({
                "start_ms": first as f64 * slot_ms,
                "slot_ms": slot_ms,
                "names": names.values,
                "lanes": lanes.collect::<Vec<_>>(),
                "has_dropped_lanes": self.has_dropped_lanes,
            });
        }
    }
}

impl Lane {
    fn fill(&mut self, time: Range<i64>, shift: u32, shares: [f32; 5], endpoint: u32, stack: StackId) {
        for index in time.start >> shift..=(time.end - 1) >> shift {
            let start = index << shift;
            let ns = (time.end.min(start.saturating_add(1 << shift)) - time.start.max(start)) as f32;
            let (endpoint, stack) = (Majority(endpoint, ns), Majority(stack.0, ns));
            self.slots.entry(index).or_default().add(&Slot { ns: shares.map(|share| share * ns), endpoint, stack });
        }
    }

    /// Equal slots in a row: the first, how many, the percentage of each activity, the endpoint and the place.
    fn runs(&self, first: i64, shift: u32, describe: &mut impl FnMut(&Slot) -> [u32; 2]) -> Vec<[i64; 9]> {
        let mut runs = Vec::<[i64; 9]>::new();
        for (index, slot) in &self.slots {
            let whole = slot.ns.iter().sum::<f32>().max((1_u64 << shift) as f32);
            let mut run = [index - first, 1, 0, 0, 0, 0, 0, 0, 0];
            run[2..7].copy_from_slice(&slot.ns.map(|ns| (100.0 * ns / whole).round() as i64));
            run[7..].copy_from_slice(&describe(slot).map(i64::from));
            match runs.last_mut() {
                Some(last) if last[0] + last[1] == run[0] && last[2..] == run[2..] => last[1] += 1,
                _ => runs.push(run),
            }
        }
        runs
    }
}
