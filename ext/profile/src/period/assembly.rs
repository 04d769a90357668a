//! Copies a period's samples, and the dictionary entries that they use, into a profile.

use foldhash::HashMap;
use smallvec::smallvec;

use super::labelling::Labelling;
use super::sums::Sums;
use super::wait_state::wait_state;
use super::{Contents, Ended};
use crate::dictionary::Snapshot;
use crate::names::{placeholders, states, types};
use crate::record::{Event, Origin, WEIGHT_UNIT};
use crate::{
    Function, FunctionId, LabelSetId, Location, LocationId, Profile, ProfileBuilder, Sample, StackId, StringId,
    ValueType, Values,
};

/// Where each group of types starts in a sample's values.
const ALLOCATIONS: usize = 3;
const HEAP: usize = 5;

pub fn sample_types(contents: Contents) -> Vec<ValueType> {
    let Contents { allocations, heap, heap_size } = contents;
    let all = [
        (types::CPU_TIME, true),
        (types::CPU_SAMPLES, true),
        (types::WALL_TIME, true),
        (types::ALLOC_SAMPLES, allocations),
        (types::ALLOC_SAMPLES_UNSCALED, allocations),
        (types::HEAP_LIVE_SAMPLES, allocations && heap),
        (types::HEAP_LIVE_SIZE, allocations && heap && heap_size),
    ];
    all.into_iter().filter(|(_, on)| *on).map(|(kind, _)| ValueType::new(kind)).collect()
}

pub fn assemble(ended: &Ended) -> Profile {
    let period = &ended.period;
    let mut assembly = Assembly {
        out: ProfileBuilder::new(sample_types(period.contents)),
        stacks: StackCopier::new(&ended.dictionary),
        labelling: Labelling::new(ended),
        states: HashMap::default(),
    };
    for record in &period.timed {
        assembly.add_time(record.origin, record.event, record.values, 1, record.end_ns as i64 + ended.epoch_offset_ns);
    }

    let scale = period.allocation_scale(ended.allocated);
    let mut allocations = Estimates::default();
    for &((_, (origin, event)), sum) in &period.sums.entries {
        let Event::Allocation { exact, .. } = event else {
            assembly.add_time(origin, event, sum.values, sum.records, 0);
            continue;
        };
        let objects = sum.values[0] as f64 / WEIGHT_UNIT as f64 * if exact { 1.0 } else { scale };
        allocations.add(assembly.place(origin, event), [objects, sum.records as f64]);
    }
    let unseen = ended.allocated.saturating_sub(period.totals.exact_objects);
    if period.totals.sampled_weight == 0 && unseen > 0 && period.contents.allocations {
        allocations
            .add((assembly.stacks.copy(&mut assembly.out, StackId::SKIPPED), LabelSetId::EMPTY), [unseen as f64, 0.0]);
    }
    allocations.write(&mut assembly.out, ALLOCATIONS);

    let mut heap = Estimates::default();
    for object in &ended.live_objects {
        let Assembly { out, stacks, labelling, .. } = &mut assembly;
        let place = (stacks.copy(out, object.stack), labelling.of_live_object(out, object));
        heap.add(place, [object.weight, object.weight * object.bytes as f64]);
    }
    heap.write(&mut assembly.out, HEAP);
    assembly.out.finish()
}

struct Assembly<'a> {
    out: ProfileBuilder,
    stacks: StackCopier<'a>,
    labelling: Labelling<'a>,
    states: HashMap<LocationId, &'static str>,
}

impl Assembly<'_> {
    fn place(&mut self, origin: Origin, event: Event) -> (StackId, LabelSetId) {
        let mut stack = self.stacks.copy(&mut self.out, origin.stack);
        let mut waiting = states::UNKNOWN;
        match event {
            Event::Gc(_) => {
                let leaf = self.out.frame(placeholders::GARBAGE_COLLECTION, "", 0);
                stack = self.out.stack(stack, leaf);
            }
            Event::Wait | Event::PolledWait => {
                let profile = self.out.profile();
                let leaf = profile.stacks[stack.index()].location;
                waiting = self
                    .states
                    .entry(leaf)
                    .or_insert_with(|| wait_state(profile.string(profile.function_at(leaf).name)));
            }
            _ => {}
        }
        (stack, self.labelling.of_record(&mut self.out, origin, event, waiting))
    }

    fn add_time(&mut self, origin: Origin, event: Event, [cpu, wall]: [u64; 2], records: u64, end_timestamp_ns: i64) {
        let (stack, labels) = self.place(origin, event);
        let mut values: Values = smallvec![0; self.out.profile().sample_types.len()];
        values[..ALLOCATIONS].copy_from_slice(&[cpu as i64, if cpu > 0 { records as i64 } else { 0 }, wall as i64]);
        self.out.add(Sample { stack, labels, end_timestamp_ns, values });
    }
}

/// Pairs of fractional values, by stack and labels.
#[derive(Default)]
struct Estimates(Sums<LabelSetId, [f64; 2]>);

impl Estimates {
    fn add(&mut self, place: (StackId, LabelSetId), values: [f64; 2]) {
        let sum = self.0.sum(place);
        *sum = [sum[0] + values[0], sum[1] + values[1]];
    }

    /// Carries each rounding error to the next sample, so that the totals stay exact.
    fn write(self, out: &mut ProfileBuilder, first_type: usize) {
        let mut carried = [0.0; 2];
        for ((stack, labels), estimates) in self.0.entries {
            let mut values: Values = smallvec![0; out.profile().sample_types.len()];
            for ((value, estimate), carry) in values.iter_mut().skip(first_type).zip(estimates).zip(&mut carried) {
                *value = (estimate + *carry).round().max(0.0) as i64;
                *carry += estimate - *value as f64;
            }
            out.add(Sample { stack, labels, end_timestamp_ns: 0, values });
        }
    }
}

/// Remembers, for each ID of the dictionary, the ID that it has in the profile.
struct StackCopier<'a> {
    from: &'a Snapshot,
    strings: Vec<u32>,
    functions: Vec<u32>,
    locations: Vec<u32>,
    stacks: Vec<u32>,
    path: Vec<StackId>,
}

impl<'a> StackCopier<'a> {
    fn new(from: &'a Snapshot) -> Self {
        Self {
            from,
            strings: vec![0; from.string_ids()],
            functions: vec![0; from.functions.len()],
            locations: vec![0; from.locations.len()],
            stacks: vec![0; from.stacks.len()],
            path: Vec::new(),
        }
    }

    fn copy(&mut self, out: &mut ProfileBuilder, mut stack: StackId) -> StackId {
        while stack != StackId::EMPTY && self.stacks[stack.index()] == 0 {
            self.path.push(stack);
            stack = self.from.stacks[stack.index()].parent;
        }
        let mut copied = StackId(self.stacks[stack.index()]);
        while let Some(next) = self.path.pop() {
            let location = self.location(out, self.from.stacks[next.index()].location);
            copied = out.new_stack(copied, location);
            self.stacks[next.index()] = copied.0;
        }
        copied
    }

    fn location(&mut self, out: &mut ProfileBuilder, id: LocationId) -> LocationId {
        if self.locations[id.index()] == 0 {
            let Location { function, line } = self.from.locations[id.index()];
            let function = self.function(out, function);
            self.locations[id.index()] = out.new_location(Location { function, line }).0;
        }
        LocationId(self.locations[id.index()])
    }

    fn function(&mut self, out: &mut ProfileBuilder, id: FunctionId) -> FunctionId {
        if self.functions[id.index()] == 0 {
            let Function { name, file, start_line } = self.from.functions[id.index()];
            let function = Function { name: self.string(out, name), file: self.string(out, file), start_line };
            self.functions[id.index()] = out.new_function(function).0;
        }
        FunctionId(self.functions[id.index()])
    }

    fn string(&mut self, out: &mut ProfileBuilder, id: StringId) -> StringId {
        if id != StringId::EMPTY && self.strings[id.index()] == 0 {
            self.strings[id.index()] = out.new_string(&self.from.text(id)).0;
        }
        StringId(self.strings[id.index()])
    }
}
