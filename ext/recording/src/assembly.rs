//! Makes a profile of a period that has ended.

use profile::names::types;
use profile::{LabelSetId, Profile, ProfileBuilder, Sample, StackId, ValueType, Values};
use smallvec::smallvec;

use crate::ended::Ended;
use crate::filter::TIME_TYPES;
use crate::kind::{Kind, Measure, PARTS, SampleType};
use crate::labelling::Labelling;
use crate::operations;
use crate::period::Sum;
use crate::record::{Event, Origin, RequestId};
use crate::stack_copier::StackCopier;
use crate::sums::Sums;

fn builder(counted_types: &[SampleType]) -> ProfileBuilder {
    ProfileBuilder::new(TIME_TYPES.iter().chain(counted_types).copied().map(ValueType::new).collect())
}

/// A profile with no samples and no metadata.
pub fn empty_profile() -> Profile {
    builder(&[]).finish()
}

impl From<Ended> for Profile {
    fn from(ended: Ended) -> Self {
        let mut samples = assemble(&ended);
        symbols::name_native_functions(&mut samples);
        Self {
            start_ns: ended.time.start as i64 + ended.epoch_offset_ns,
            duration_ns: (ended.time.end - ended.time.start) as i64,
            period: Some((ValueType::new(types::CPU_TIME), ended.metadata.audit.interval_ns as i64)),
            metadata: Some(ended.metadata),
            ..samples
        }
    }
}

fn assemble(ended: &Ended) -> Profile {
    let operation_types: &[_] = if ended.period.operations.is_empty() { &[] } else { &types::OPERATIONS };
    let mut assembly = Assembly {
        ended,
        out: builder(&[&ended.filter.types, operation_types].concat()),
        stacks: StackCopier::new(&ended.dictionary),
        labelling: Labelling::new(ended),
        counts: Vec::new(),
    };
    assembly.out.reserve_samples(ended.period.timed.len() + ended.period.sums.entries.len());
    for record in &ended.period.timed {
        let sum = Sum { values: record.values, records: 1 };
        assembly.add_time(record.origin, record.event, sum, record.end_ns as i64 + ended.epoch_offset_ns);
    }
    for &((_, (origin, event)), sum) in &ended.period.sums.entries {
        match event.kind.counted_types() {
            None => assembly.add_time(origin, event, sum, 0),
            Some(types) => assembly.add_count(origin, event, types, sum),
        }
    }
    for (position, calibration) in ended.calibrations.iter().enumerate().filter(|(_, of_type)| of_type.unseen > 0) {
        let place = (assembly.stacks.copy(&mut assembly.out, StackId::SKIPPED), LabelSetId::EMPTY);
        assembly.counts_of(&ended.filter.types[position..=position]).add(place, [calibration.unseen as f64, 0.0, 0.0]);
    }
    for estimate in &ended.estimates {
        let stack = assembly.stack(estimate.stack, estimate.event.kind);
        let place = (stack, assembly.labelling.of_estimate(&mut assembly.out, estimate, stack));
        let [first, second] = estimate.values;
        assembly.counts_of(estimate.event.kind.counted_types().unwrap_or_default()).add(place, [first, second, 0.0]);
    }
    for (&request, table) in &ended.period.operations.by_request {
        assembly.add_operations(table, ended.endpoint_of(request).map(AsRef::as_ref), request);
    }
    for (endpoint, table) in &ended.period.operations.by_endpoint {
        assembly.add_operations(table, Some(endpoint), 0);
    }
    let Assembly { mut out, counts, .. } = assembly;
    counts.into_iter().for_each(|counts| counts.write(&mut out));
    out.finish()
}

struct Assembly<'a> {
    ended: &'a Ended,
    out: ProfileBuilder,
    stacks: StackCopier<'a>,
    labelling: Labelling<'a>,
    counts: Vec<Counts>,
}

impl Assembly<'_> {
    fn stack(&mut self, stack: StackId, kind: &Kind) -> StackId {
        let stack = self.stacks.copy(&mut self.out, stack);
        let leaf = kind.leaf.map(|name| self.out.frame(name, "", 0));
        leaf.map_or(stack, |leaf| self.out.stack(stack, leaf))
    }

    fn place(&mut self, origin: Origin, event: Event) -> (StackId, LabelSetId) {
        let stack = self.stack(origin.stack, event.kind);
        (stack, self.labelling.of_record(&mut self.out, origin, event, stack))
    }

    fn add_time(&mut self, origin: Origin, event: Event, sum: Sum, end_timestamp_ns: i64) {
        let ((stack, labels), [cpu, wall]) = (self.place(origin, event), sum.values);
        let mut values: Values = smallvec![0; self.out.profile().sample_types.len()];
        let cpu_samples = if cpu > 0 { sum.records } else { 0 };
        values[..TIME_TYPES.len()].copy_from_slice(&[cpu, cpu_samples, wall].map(|value| value as i64));
        self.out.add(Sample { stack, labels, end_timestamp_ns, values });
    }

    fn add_count(&mut self, origin: Origin, event: Event, types: &[SampleType], sum: Sum) {
        let scale = match (event.kind.measure, self.ended.filter.position(types[0])) {
            (Measure::EstimatedCount(_), Some(position)) => self.ended.calibrations[position].scale,
            _ => 1.0,
        };
        let [first, second] = sum.values.map(|value| scale * value as f64 / PARTS as f64);
        let place = self.place(origin, event);
        let records = if matches!(event.kind.measure, Measure::ExactCount(_)) { first } else { sum.records as f64 };
        self.counts_of(types).add(place, [first, second, records]);
    }

    /// Their columns are the last.
    fn add_operations(&mut self, table: &operations::Table, endpoint: Option<&str>, request: RequestId) {
        for (&(stack, own), sum) in table {
            let stack = self.stacks.copy(&mut self.out, stack);
            let labels = self.labelling.of_operation(&mut self.out, own, endpoint, request, sum);
            let mut values: Values = smallvec![0; self.out.profile().sample_types.len() - sum.values.len()];
            values.extend(sum.values.map(|value| value as i64));
            self.out.add(Sample { stack, labels, end_timestamp_ns: 0, values });
        }
    }

    fn counts_of(&mut self, types: &[SampleType]) -> &mut Counts {
        let column = |value: usize| Some(TIME_TYPES.len() + self.ended.filter.position(*types.get(value)?)?);
        let columns = [0, 1, 2].map(column);
        let known = self.counts.iter().position(|counts| counts.columns == columns).unwrap_or(self.counts.len());
        if known == self.counts.len() {
            self.counts.push(Counts { columns, sums: Sums::default() });
        }
        &mut self.counts[known]
    }
}

/// Fractional amounts, by stack and labels.
struct Counts {
    /// Where each amount goes in a sample's values, if the recording has its type.
    columns: [Option<usize>; 3],
    sums: Sums<LabelSetId, [f64; 3]>,
}

impl Counts {
    fn add(&mut self, place: (StackId, LabelSetId), values: [f64; 3]) {
        self.sums.sum(place).iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }

    /// Carries each rounding error to the next sample, so that the totals stay exact.
    fn write(self, out: &mut ProfileBuilder) {
        let mut carried = [0.0; 3];
        for ((stack, labels), amounts) in self.sums.entries {
            let mut values: Values = smallvec![0; out.profile().sample_types.len()];
            for ((column, amount), carry) in self.columns.into_iter().zip(amounts).zip(&mut carried) {
                let Some(column) = column else { continue };
                values[column] = (amount + *carry).round().max(0.0) as i64;
                *carry += amount - values[column] as f64;
            }
            out.add(Sample { stack, labels, end_timestamp_ns: 0, values });
        }
    }
}
