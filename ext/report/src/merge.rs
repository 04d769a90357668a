//! Adds profiles together, one at a time, so that memory follows distinct stacks and not files.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};

use foldhash::HashMap;
use profile::names::{labels, types};
use profile::origin::{CalleeCost, Gap};
use profile::{LabelSetId, LocationId, Profile, Sample, StackId, ValueType, Values};
use smallvec::{SmallVec, smallvec};

use crate::coverage::Coverage;
use crate::cut::Cut;
use crate::filter::{Filter, Selection};
use crate::input::{Input, Progress};
use crate::run::{Run, period, process_key};
use crate::sample_types::{full_type_name, hint, is_snapshot, scaled};
use crate::snapshots::{Live, Series, Snapshot};
use crate::source::Source;
use crate::translate::{Keep, Tables, Translator};
use crate::variance::Variance;
use crate::{Error, Result};

const MAX_SAMPLE_TYPES: usize = 256;

/// A selected sample of one file, for those who need what the merge leaves out.
pub struct Selected<'a> {
    pub sample: &'a Sample,
    /// Its stack and its labels in the merge.
    pub stack: StackId,
    pub labels: LabelSetId,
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

/// The selected samples of one file, and what selected them.
pub struct Choice<'a> {
    samples: Vec<Selected<'a>>,
    pub filter: &'a Filter<'a>,
}

impl<'a> Deref for Choice<'a> {
    type Target = [Selected<'a>];

    fn deref(&self) -> &Self::Target {
        &self.samples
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
    /// For each stack, one more than the place of its first row, or 0. Most have no other, and so need no hashing. The
    /// few rows of one snapshot do without it.
    first: Option<Vec<u32>>,
    others: HashMap<(StackId, LabelSetId), u32>,
}

impl Rows {
    fn at(&mut self, stack: StackId, labels: LabelSetId) -> &mut Row {
        self.first.iter_mut().for_each(|first| first.resize(first.len().max(stack.index() + 1), 0));
        let number = match self.first.as_mut().map(|first| &mut first[stack.index()]) {
            Some(first) if *first == 0 || self.rows[*first as usize - 1].labels == labels => first,
            _ => self.others.entry((stack, labels)).or_default(),
        };
        if *number == 0 {
            self.rows.push(Row { stack, labels, values: smallvec![], variances: smallvec![] });
            *number = self.rows.len() as u32;
        }
        &mut self.rows[*number as usize - 1]
    }

    fn from_live(values: &[Live]) -> Self {
        let mut rows = Self::default();
        for live in values {
            rows.at(live.stack, live.labels).add(live.column as usize, live.value, live.variance);
        }
        rows
    }

    fn to_live(&self) -> Vec<Live> {
        let values = self.rows.iter().flat_map(|&Row { stack, labels, ref values, ref variances }| {
            let columns = (0..).zip(values).zip(variances);
            columns.map(move |((column, &value), &variance)| Live { stack, labels, column, variance, value })
        });
        values.filter(|live| live.value != 0).collect()
    }
}

pub struct Merged {
    /// The tables that the rows refer to. It has no samples.
    pub tables: Profile,
    /// Several may have the same stack and labels. Live types hold the last snapshot of each process.
    pub rows: Vec<Row>,
    /// The snapshots of each process, by its key.
    pub series: BTreeMap<String, Series>,
    /// By function.
    pub sources: Vec<Source>,
    pub run: Run,
    pub coverage: Coverage,
    /// How many profiles `run` leaves out, once it is that of one column.
    pub left_out_files: u64,
    /// For files that have totals in place of stacks, in the merge's stacks and columns. Absent if some are not known.
    pub callee_costs: Option<Vec<CalleeCost>>,
    /// The label that [`Self::endpoint`] reads. A test suite's report puts its examples in the place of endpoints.
    pub endpoint_label: String,
    /// The application's folder, if the user has given another than the profiles.
    pub app_root: Option<String>,
}

struct Merger<'a> {
    filter: Filter<'a>,
    keep: Keep<'a>,
    tables: Tables,
    types: Vec<ValueType>,
    period: Option<(ValueType, i64)>,
    rows: Rows,
    series: BTreeMap<String, Series>,
    run: Run,
    coverage: Coverage,
    callee_costs: Option<Vec<CalleeCost>>,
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
        self.filter.check(profile)?;
        let cut = Cut::of(profile, period(profile), &self.filter);
        self.run.add(profile, &self.filter, cut.as_ref());
        self.period = self.period.take().or_else(|| profile.period.clone());
        let columns = profile.sample_types.iter().map(|kind| Ok((self.column(kind)?, is_snapshot(kind))));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        self.coverage.add(profile, columns.iter().map(|&(column, _)| column), &self.filter, cut.as_ref());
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
            let share = match (&time, &cut) {
                (None, Some(cut)) => cut.share(profile, sample),
                _ => filter.overlap(time.clone().unwrap_or_else(|| period(profile))),
            };
            // What an endpoint has left alive is there even if it was silent in the selected time.
            let is_live = || sample.values.iter().zip(&columns).any(|(&value, &(_, snapshot))| snapshot && value != 0);
            if share == 0.0 && !(has_heap && is_live()) {
                continue;
            }
            let (stack, labels) = (translator.stack(sample.stack), translator.labels(sample.labels, self.keep));
            let chosen = Selected { sample, stack, labels, time: time.map(|time| filter.clip(time)), share };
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
        if let Some(origin) = profile.origin().filter(|origin| origin.gaps.contains(&Gap::Stacks)) {
            let costs = origin.callee_costs.as_ref().filter(|_| filter.selection.keeps_everything());
            self.callee_costs = self.callee_costs.take().zip(costs).map(|(mut all, costs)| {
                all.extend(costs.iter().map(|cost| {
                    let mut values = vec![0; self.types.len()];
                    cost.values.iter().zip(&columns).for_each(|(&value, &(column, _))| values[column] = value);
                    CalleeCost { stack: translator.stack(cost.stack), values, ..*cost }
                }));
                all
            });
        }
        self.tables.add_sources(profile, filter.selection.app_root.as_deref());
        if has_heap {
            let snapshot = Snapshot { end_ns: end, live: heap.to_live() };
            self.series.entry(process_key(profile).into()).or_default().add(profile, snapshot);
        }
        Ok(selected)
    }

    fn finish(self) -> Merged {
        let mut rows = self.rows.rows;
        for last in self.series.values().filter_map(|series| series.snapshots().last()) {
            rows.extend(Rows::from_live(&last.live).rows);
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
            series: self.series,
            sources: self.tables.sources,
            run: self.run,
            coverage: self.coverage,
            left_out_files: 0,
            callee_costs: self.callee_costs,
            endpoint_label: labels::ENDPOINT.into(),
            app_root: self.filter.selection.app_root.clone(),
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
        mut observe: impl FnMut(&Profile, &Choice) -> Result<()>,
    ) -> Result<Self> {
        let mut merger = Merger {
            filter: Filter::new(selection, input, progress)?,
            keep,
            tables: Tables::new(),
            types: Vec::new(),
            period: None,
            rows: Rows { first: Some(Vec::new()), ..Rows::default() },
            series: BTreeMap::new(),
            run: Run::default(),
            coverage: Coverage::default(),
            callee_costs: Some(Vec::new()),
        };
        let skipped = input.each(progress, |profile| {
            let samples = merger.add(&profile)?;
            observe(&profile, &Choice { samples, filter: &merger.filter })
        })?;
        merger.run.skipped_files = skipped as u64;
        Ok(merger.finish())
    }

    /// CPU time, or else the first profile's own default, in an amount that adds up whatever the intervals.
    pub fn weighed_column(&self) -> usize {
        let first = self.tables.sample_types.first().filter(|_| self.run.foreign_files > 0);
        let weighed = first.and_then(|kind| self.tables.type_index(scaled(&kind.name)?));
        self.tables.type_index(types::CPU_TIME.0).or(weighed).unwrap_or(0)
    }

    /// If that column is from another profiler's files, all of one interval: the count that it prints, and the interval.
    pub fn counted_column(&self) -> Option<(usize, &(ValueType, i64))> {
        let (column, run) = self.coverage.peers(self.weighed_column())?;
        Some((column, run.common_period.as_ref()?))
    }

    /// From here on, `run` is that of only the profiles that have this column. Warns if there are others.
    pub fn narrow(&mut self, column: usize, progress: &Progress) {
        if let Some((run, warning)) = self.coverage.narrowed(column, &self.tables.sample_types) {
            progress.warn(&warning);
            self.left_out_files = self.run.files - run.files;
            self.run = run.within(&self.run);
        }
    }

    /// The column of a sample type, by its name or a short one.
    pub fn column(&self, name: Option<&str>) -> Result<usize> {
        let Some(name) = name else {
            return Ok(self.counted_column().map_or_else(|| self.weighed_column(), |(column, _)| column));
        };
        let full = full_type_name(&self.tables, name);
        self.tables.type_index(full).ok_or_else(|| {
            let known: Vec<_> = self.tables.sample_types.iter().map(|kind| kind.name.as_str()).collect();
            let hint = hint(&self.tables, full).filter(|_| self.run.foreign_files == 0);
            let hint = hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
            Error::new(format!("there is no sample type {name:?}, only {}{hint}", known.join(", ")))
        })
    }

    /// Whether some process has more than one snapshot.
    pub fn has_history(&self) -> bool {
        self.series.values().any(|series| series.snapshots().len() > 1)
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
