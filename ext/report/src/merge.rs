//! Adds profiles together, one at a time, so that memory follows distinct stacks and not files.

use std::ops::Range;

use foldhash::HashMap;
use profile::names::{labels, types};
use profile::{LabelSetId, LocationId, Profile, Sample, StackId, ValueType, Values};
use smallvec::{SmallVec, smallvec};

use crate::filter::{Filter, Selection};
use crate::input::{Input, Progress};
use crate::run::{Run, period, process_key};
use crate::source::Source;
use crate::translate::{Keep, Tables, Translator};
use crate::variance::Variance;
use crate::{Error, Result};

const MAX_SAMPLE_TYPES: usize = 256;

/// A selected sample of one file, for those who need what the merge leaves out.
pub struct Selected<'a> {
    pub sample: &'a Sample,
    /// Its stack in the merge.
    pub stack: StackId,
    /// When it ran, within the selected time. Absent for a sum over the profile.
    pub time: Option<Range<i64>>,
    share: f64,
}

impl Selected<'_> {
    /// How much of one of its values falls in the selected time.
    pub fn part_of(&self, value: i64) -> i64 {
        if self.share == 1.0 { value } else { (value as f64 * self.share).round() as i64 }
    }
}

/// The sum of the samples with one stack and one set of labels.
#[derive(Clone, Default)]
pub struct Row {
    pub stack: StackId,
    pub labels: LabelSetId,
    values: Values,
    variances: SmallVec<[f32; 7]>,
}

impl Row {
    pub fn value(&self, column: usize) -> i64 {
        self.values.get(column).copied().unwrap_or(0)
    }

    /// How much sampling alone makes the value vary.
    pub fn variance(&self, column: usize) -> f64 {
        self.variances.get(column).copied().unwrap_or(0.0).into()
    }

    fn add(&mut self, column: usize, value: i64, variance: f32) {
        if column >= self.values.len() {
            self.values.resize(column + 1, 0);
            self.variances.resize(column + 1, 0.0);
        }
        self.values[column] = self.values[column].saturating_add(value);
        self.variances[column] += variance;
    }
}

#[derive(Clone, Default)]
struct Rows {
    rows: Vec<Row>,
    index: HashMap<(StackId, LabelSetId), u32>,
}

impl Rows {
    fn at(&mut self, stack: StackId, labels: LabelSetId) -> &mut Row {
        let index = *self.index.entry((stack, labels)).or_insert_with(|| {
            self.rows.push(Row { stack, labels, values: smallvec![], variances: smallvec![] });
            self.rows.len() as u32 - 1
        });
        &mut self.rows[index as usize]
    }
}

/// The earliest and the latest live heap of a process, each with its time.
struct Heaps {
    first: (i64, Vec<Row>),
    last: (i64, Vec<Row>),
}

pub struct Merged {
    /// The tables that the rows refer to. It has no samples.
    pub tables: Profile,
    /// Several may have the same stack and labels. Heap types hold the last snapshot of each process.
    pub rows: Vec<Row>,
    /// The first snapshot of each process. Absent unless one of them has a later one.
    pub first_heap: Option<Vec<Row>>,
    /// By function.
    pub sources: Vec<Source>,
    pub run: Run,
    /// The label that [`Self::endpoint`] reads. A test suite's report puts its examples in the place of endpoints.
    pub endpoint_label: String,
}

struct Merger<'a> {
    filter: Filter<'a>,
    keep: Keep<'a>,
    tables: Tables,
    types: Vec<ValueType>,
    period: Option<(ValueType, i64)>,
    rows: Rows,
    heaps: std::collections::BTreeMap<String, Heaps>,
    run: Run,
}

pub fn is_snapshot(kind: &ValueType) -> bool {
    [types::HEAP_LIVE_SAMPLES.0, types::HEAP_LIVE_SIZE.0].contains(&kind.name.as_str())
}

/// Spells out the short names of sample types, unless the profile has a type of that very name.
pub fn full_type_name<'a>(profile: &Profile, name: &'a str) -> &'a str {
    match name {
        _ if profile.type_index(name).is_some() => name,
        "cpu" => types::CPU_TIME.0,
        "wall" => types::WALL_TIME.0,
        "allocations" => types::ALLOC_SAMPLES.0,
        "heap" if profile.type_index(types::HEAP_LIVE_SIZE.0).is_some() => types::HEAP_LIVE_SIZE.0,
        "heap" => types::HEAP_LIVE_SAMPLES.0,
        _ => name,
    }
}

impl Merger<'_> {
    fn column(&mut self, kind: &ValueType) -> Result<usize> {
        if !self.types.contains(kind) {
            self.types.push(kind.clone());
        }
        let column = self.types.iter().take(MAX_SAMPLE_TYPES).position(|known| known == kind);
        column.ok_or_else(|| Error::new(format!("the profiles have more than {MAX_SAMPLE_TYPES} sample types")))
    }

    fn add<'p>(&mut self, profile: &'p Profile) -> Result<Vec<Selected<'p>>> {
        self.run.add(profile, &self.filter);
        self.period = self.period.take().or_else(|| profile.period.clone());
        let columns = profile.sample_types.iter().map(|kind| Ok((self.column(kind)?, is_snapshot(kind))));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let (filter, end) = (&self.filter, period(profile).end);
        let has_heap = columns.iter().any(|&(_, snapshot)| snapshot) && filter.overlap(end..end) > 0.0;
        let (stacks, variance) = (filter.stacks(profile), Variance::new(profile));
        let wall = profile.type_index(types::WALL_TIME.0);
        let mut translator = Translator::new(profile, &mut self.tables.builder);
        let (mut heap, mut selected) = (Rows::default(), Vec::new());

        for sample in &profile.samples {
            if !stacks[sample.stack.index()] || !filter.allows_labels(profile, sample.labels) {
                continue;
            }
            let length = wall.map_or(0, |wall| sample.values[wall].max(0));
            let time = Some(sample.end_timestamp_ns).filter(|&end| end != 0).map(|end| end.saturating_sub(length)..end);
            let share = filter.overlap(time.clone().unwrap_or_else(|| period(profile)));
            if share == 0.0 {
                continue;
            }
            let (stack, labels) = (translator.stack(sample.stack), translator.labels(sample.labels, self.keep));
            let chosen = Selected { sample, stack, time: time.map(|time| filter.clip(time)), share };
            for (index, (&value, &(column, snapshot))) in sample.values.iter().zip(&columns).enumerate() {
                if value == 0 {
                    continue;
                }
                let variance = variance.of(sample, index);
                if snapshot {
                    heap.at(stack, labels).add(column, value, variance as f32);
                } else {
                    self.rows.at(stack, labels).add(column, chosen.part_of(value), (variance * share) as f32);
                }
            }
            selected.push(chosen);
        }
        self.tables.add_sources(profile, filter.selection.app_root.as_deref());
        if has_heap {
            self.add_heap(process_key(profile), (end, heap.rows));
        }
        Ok(selected)
    }

    fn add_heap(&mut self, process: &str, snapshot: (i64, Vec<Row>)) {
        match self.heaps.get_mut(process) {
            None => drop(self.heaps.insert(process.into(), Heaps { first: snapshot.clone(), last: snapshot })),
            Some(heaps) if snapshot.0 >= heaps.last.0 => heaps.last = snapshot,
            Some(heaps) if snapshot.0 < heaps.first.0 => heaps.first = snapshot,
            Some(_) => {}
        }
    }

    fn finish(self) -> Merged {
        let (mut rows, mut first_heap) = (self.rows.rows, Vec::new());
        let has_history = self.heaps.values().any(|heaps| heaps.first.0 < heaps.last.0);
        for heaps in self.heaps.into_values() {
            first_heap.extend(heaps.first.1);
            rows.extend(heaps.last.1);
        }
        let tables = Profile {
            sample_types: self.types,
            start_ns: self.run.time.as_ref().map_or(0, |time| time.start),
            duration_ns: self.run.duration_ns(),
            period: self.period,
            ..self.tables.builder.finish()
        };
        Merged {
            tables,
            rows,
            first_heap: has_history.then_some(first_heap),
            sources: self.tables.sources,
            run: self.run,
            endpoint_label: labels::ENDPOINT.into(),
        }
    }
}

impl Merged {
    pub fn read(input: &Input, selection: &Selection, keep: Keep, progress: &Progress) -> Result<Self> {
        Self::read_with(input, selection, keep, progress, |_, _| Ok(()))
    }

    /// Also shows each file and its selected samples to `observe`.
    pub fn read_with(
        input: &Input,
        selection: &Selection,
        keep: Keep,
        progress: &Progress,
        mut observe: impl FnMut(&Profile, &[Selected]) -> Result<()>,
    ) -> Result<Self> {
        let mut merger = Merger {
            filter: Filter::new(selection, input, progress)?,
            keep,
            tables: Tables::new(),
            types: Vec::new(),
            period: None,
            rows: Rows::default(),
            heaps: Default::default(),
            run: Run::default(),
        };
        let skipped = input.each(progress, |profile| observe(&profile, &merger.add(&profile)?))?;
        merger.run.skipped_files = skipped as u64;
        Ok(merger.finish())
    }

    /// The column of a sample type, by its name or a short one. The default is CPU time, or else the profile's own.
    pub fn column(&self, name: Option<&str>) -> Result<usize> {
        let Some(name) = name else { return Ok(self.tables.type_index(types::CPU_TIME.0).unwrap_or(0)) };
        let full = full_type_name(&self.tables, name);
        self.tables.type_index(full).ok_or_else(|| {
            let known: Vec<_> = self.tables.sample_types.iter().map(|kind| kind.name.as_str()).collect();
            let hint = match full {
                _ if full == types::ALLOC_SAMPLES.0 => " (DD_PROFILING_ALLOCATION_ENABLED=true records allocations)",
                _ if full.starts_with("heap-") => " (DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED=true records the heap)",
                _ => "",
            };
            Error::new(format!("there is no sample type {name:?}, only {}{hint}", known.join(", ")))
        })
    }

    /// The rows that have a value in a column, with that value.
    pub fn values(&self, column: usize) -> impl Iterator<Item = (&Row, i64)> {
        self.rows.iter().map(move |row| (row, row.value(column))).filter(|&(_, value)| value != 0)
    }

    pub fn total(&self, column: usize) -> i64 {
        self.values(column).fold(0, |sum, (_, value)| sum.saturating_add(value))
    }

    /// A stack and then each shorter one that it was called from.
    pub fn callers(&self, stack: StackId) -> impl Iterator<Item = StackId> {
        let parents = std::iter::successors(Some(stack), |stack| Some(self.tables.stacks[stack.index()].parent));
        parents.take_while(|&stack| stack != StackId::EMPTY)
    }

    pub fn name(&self, location: LocationId) -> &str {
        self.tables.string(self.tables.function_at(location).name)
    }

    pub fn source(&self, location: LocationId) -> &Source {
        &self.sources[self.tables.locations[location.index()].function.index()]
    }

    pub fn line(&self, location: LocationId) -> i32 {
        self.tables.locations[location.index()].line
    }

    pub fn endpoint(&self, row: &Row) -> Option<&str> {
        self.tables.text_label(row.labels, &self.endpoint_label)
    }
}
