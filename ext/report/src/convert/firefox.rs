//! The Firefox Profiler's processed format, which keeps each thread's samples in order of time.
//!
//! Its weights are 32-bit integers, and it shows them as sample counts, so time is counted in milliseconds.

use std::collections::BTreeMap;

use foldhash::HashMap;
use fxprof_processed_profile as fx;
use profile::StackId;
use profile::names::{labels, types};

use super::{Query, failed, warn_of_stacks};
use crate::filter::label_text;
use crate::input::{Input, Progress};
use crate::merge::Merged;
use crate::sample_types::{full_type_name, is_snapshot};
use crate::source::Owner;
use crate::translate::Keep;
use crate::{Error, Result};

const MAX_SAMPLES: usize = 5_000_000;

/// Process ID, `thread id` and `thread name`.
type Thread = (u32, String, String);

struct Sample {
    start_ns: i64,
    stack: StackId,
    cpu_ns: i64,
    value: i64,
}

pub fn write(input: &Input, query: &Query, progress: &Progress) -> Result<Vec<u8>> {
    let mut name = query.r#type.clone();
    let mut threads = BTreeMap::<Thread, Vec<Sample>>::new();
    let mut count = 0;
    let mut merged = Merged::read_with(input, &query.selection, Keep::Only(&[]), progress, |profile, selected| {
        let (wall, cpu) = (profile.type_index(types::WALL_TIME.0), profile.type_index(types::CPU_TIME.0));
        let name = name.get_or_insert_with(|| profile.sample_types[wall.unwrap_or(0)].name.clone());
        let Some(column) = profile.type_index(full_type_name(profile, name)) else { return Ok(()) };
        let pid = profile.metadata.as_ref().map_or(0, |metadata| metadata.process.pid);
        for selected in selected.iter().filter(|selected| selected.sample.values[column] > 0) {
            let label = |key| label_text(profile, selected.sample.labels, key).unwrap_or_default().into_owned();
            threads.entry((pid, label(labels::THREAD_ID), label(labels::THREAD_NAME))).or_default().push(Sample {
                start_ns: selected.time.as_ref().map_or(profile.start_ns, |time| time.start),
                stack: selected.stack,
                cpu_ns: cpu.map_or(0, |cpu| selected.part_of(selected.sample.values[cpu])),
                value: selected.part_of(selected.sample.values[column]),
            });
            count += 1;
        }
        match count > MAX_SAMPLES {
            true => Err(Error::new(format!("more than {MAX_SAMPLES} samples: select fewer, with --from and --to"))),
            false => Ok(()),
        }
    })?;
    let column = merged.column(name.as_deref())?;
    merged.narrow(column, progress);
    warn_of_stacks(merged.run.audit.origin.as_deref(), progress);
    let kind = &merged.tables.sample_types[column];
    if is_snapshot(kind) && merged.has_history() {
        return Err(Error::new("the Firefox format would add snapshots of live memory together: convert one file"));
    }
    let mut writer = Writer::new(&merged, &kind.unit);
    for (thread, samples) in threads {
        writer.add_thread(&thread, samples);
    }
    serde_json::to_vec(&writer.out).map_err(failed)
}

struct Writer<'a> {
    merged: &'a Merged,
    unit: &'a str,
    out: fx::Profile,
    /// Application, library and placeholder.
    categories: [fx::CategoryHandle; 3],
    processes: HashMap<u32, fx::ProcessHandle>,
}

impl<'a> Writer<'a> {
    fn new(merged: &'a Merged, unit: &'a str) -> Self {
        let start = fx::ReferenceTimestamp::from_millis_since_unix_epoch(merged.tables.start_ns as f64 / 1e6);
        let interval = fx::SamplingInterval::from_nanos(merged.run.audit.interval_ns.max(1_000_000));
        let mut out = fx::Profile::new(merged.run.service().unwrap_or("Profile"), start, interval);
        out.set_symbolicated(true);
        let colours = [fx::CategoryColor::Yellow, fx::CategoryColor::Blue, fx::CategoryColor::Red];
        let categories = [0, 1, 2].map(|at| out.add_category(["Application", "Gems", "Runtime"][at], colours[at]));
        Self { merged, unit, out, categories, processes: HashMap::default() }
    }

    fn add_thread(&mut self, (pid, id, name): &Thread, mut samples: Vec<Sample>) {
        let origin = self.merged.tables.start_ns;
        let time = |ns: i64| fx::Timestamp::from_nanos_since_reference(ns.saturating_sub(origin).max(0) as u64);
        samples.sort_by_key(|sample| sample.start_ns);
        let service = self.merged.run.service().unwrap_or("Process");
        let process = *self.processes.entry(*pid).or_insert_with(|| self.out.add_process(service, *pid, time(origin)));
        let tid = id.split(' ').next().and_then(|tid| tid.parse().ok()).unwrap_or(0);
        let thread = self.out.add_thread(process, tid, time(samples[0].start_ns), false);
        self.out.set_thread_name(thread, if name.is_empty() { "All threads" } else { name });
        let (weight_type, size) = match self.unit {
            "nanoseconds" => (fx::WeightType::TracingMs, 1_000_000),
            "bytes" => (fx::WeightType::Bytes, 1),
            _ => (fx::WeightType::Samples, 1),
        };
        self.out.set_thread_samples_weight_type(thread, weight_type);

        let mut stacks = HashMap::default();
        // What rounding leaves over goes to the next sample, so that short ones still add up.
        let mut carried = 0_i64;
        for sample in samples {
            carried = carried.saturating_add(sample.value);
            let weight = i32::try_from(carried / size).unwrap_or(i32::MAX);
            carried -= i64::from(weight) * size;
            let stack = self.stack(thread, sample.stack, &mut stacks);
            let cpu = fx::CpuDelta::from_nanos(sample.cpu_ns.max(0) as u64);
            self.out.add_sample(thread, time(sample.start_ns), stack, cpu, weight);
        }
    }

    fn stack(
        &mut self,
        thread: fx::ThreadHandle,
        stack: StackId,
        known: &mut HashMap<StackId, fx::StackHandle>,
    ) -> Option<fx::StackHandle> {
        let nodes = &self.merged.tables.stacks;
        let missing: Vec<_> = self.merged.callers(stack).take_while(|stack| !known.contains_key(stack)).collect();
        for stack in missing.into_iter().rev() {
            let node = nodes[stack.index()];
            let category = match self.merged.source(node.location).owner {
                Owner::App if crate::grouping::is_app_code(self.merged, stack) => self.categories[0],
                Owner::App | Owner::Library(_) => self.categories[1],
                Owner::Nobody => self.categories[2],
            };
            let name = fx::Frame::Label(self.out.intern_string(self.merged.name(node.location)));
            let frame = fx::FrameInfo { frame: name, category_pair: category.into(), flags: fx::FrameFlags::empty() };
            let frame = self.out.intern_frame(thread, frame);
            known.insert(stack, self.out.intern_stack(thread, known.get(&node.parent).copied(), frame));
        }
        known.get(&stack).copied()
    }
}
