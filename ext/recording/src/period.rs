//! The records that a recording has kept since its period began.

use foldhash::HashMap;
use profile::StackId;
use profile::dictionary::Marks;

use crate::kind::Measure;
use crate::operations::Operations;
use crate::record::{self, Event, Origin, Record, RequestId};
use crate::sums::Sums;

/// Past this many, records lose their timestamps and are summed.
pub const MAX_TIMED: usize = 200_000;
/// Past this many sums, records lose their origin too.
pub const MAX_SUMS: usize = 200_000;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub values: [u64; 2],
    pub records: u64,
}

/// The CPU time in a period's records.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuTotals {
    pub sampled_ns: u64,
    pub samples: u64,
    pub measured_ns: u64,
}

impl CpuTotals {
    /// `combine` adds the record's part to a total, or subtracts it.
    fn apply(&mut self, record: &Record, combine: fn(u64, u64) -> u64) {
        let cpu = record.values[0];
        match record.event.kind.measure {
            Measure::SampledTime | Measure::PolledTime => {
                self.sampled_ns = combine(self.sampled_ns, cpu);
                self.samples = combine(self.samples, (cpu > 0).into());
            }
            Measure::MeasuredTime | Measure::OverlappingTime => self.measured_ns = combine(self.measured_ns, cpu),
            Measure::Count(_) | Measure::ExactCount(_) | Measure::EstimatedCount(_) | Measure::Operation(_) => {}
        }
    }
}

#[derive(Clone, Default)]
pub struct Period {
    pub cpu: CpuTotals,
    /// How many records have lost their stack because the period was full.
    pub overflowed: u64,
    pub timed: Vec<Record>,
    pub sums: Sums<(Origin, Event), Sum>,
    pub operations: Operations,
    /// For each thread whose last record was polled, where in `timed` that is.
    last_polled: HashMap<u32, usize>,
}

impl Period {
    pub fn add(&mut self, record: Record) {
        self.cpu.apply(&record, u64::wrapping_add);
        let kind = record.event.kind;
        if let Measure::Operation(timing) = kind.measure {
            self.overflowed += u64::from(!self.operations.add(record, timing));
        } else if kind.counted_types().is_some()
            || kind.measure == Measure::OverlappingTime
            || self.timed.len() >= MAX_TIMED
        {
            self.add_to_sums(record);
        } else if !self.join_last_polled(&record) {
            self.timed.push(record);
        }
    }

    fn join_last_polled(&mut self, record: &Record) -> bool {
        let thread = record.origin.thread.serial;
        if record.event.kind.measure != Measure::PolledTime {
            self.last_polled.remove(&thread);
            return false;
        }
        match self.last_polled.get(&thread).map(|&index| &mut self.timed[index]) {
            Some(last) if (last.origin, last.event) == (record.origin, record.event) => {
                last.end_ns = record.end_ns;
                last.values = [last.values[0] + record.values[0], last.values[1] + record.values[1]];
                true
            }
            _ => {
                self.last_polled.insert(thread, self.timed.len());
                false
            }
        }
    }

    fn add_to_sums(&mut self, Record { origin, event, values, .. }: Record) {
        let add = |sum: &mut Sum| {
            sum.values = [sum.values[0] + values[0], sum.values[1] + values[1]];
            sum.records += 1;
        };
        if self.sums.sum_within((origin.stack, (origin, event)), MAX_SUMS).map(add).is_none() {
            self.overflowed += 1;
            let origin = Origin { stack: StackId::SKIPPED, ..Origin::default() };
            let event = Event { details: event.kind.without_requests(event.details), ..event };
            add(self.sums.sum((origin.stack, (origin, event))));
        }
    }

    /// Takes out the timed records of the requests for which `is_wanted` is true.
    pub fn withdraw(&mut self, is_wanted: impl Fn(RequestId) -> bool) -> Vec<Record> {
        self.last_polled.clear();
        let withdrawn: Vec<_> = self.timed.extract_if(.., |record| is_wanted(record.origin.request)).collect();
        withdrawn.iter().for_each(|record| self.cpu.apply(record, u64::saturating_sub));
        withdrawn
    }

    pub fn mark(&self, marks: &mut Marks) {
        self.operations.mark(marks);
        self.timed.iter().for_each(|Record { origin, event, .. }| record::mark(origin, event, marks));
        self.sums.entries.iter().for_each(|((_, (origin, event)), _)| record::mark(origin, event, marks));
    }
}
