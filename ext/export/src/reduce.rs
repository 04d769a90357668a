//! Makes a profile smaller without changing its totals, for backends with limits.

use foldhash::HashMap;
use profile::{
    Copier, Function, FunctionId, Label, LabelSetId, LabelValue, Location, LocationId, Profile, ProfileBuilder, Sample,
    StackId, StringId, Values,
};

use crate::system;

/// A sample type of a dialect, with the local type that it is made from.
pub struct Column {
    pub from: (&'static str, &'static str),
    pub name: &'static str,
}

/// A label with its text spelled out, so that it belongs to no profile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Text(String),
    Number(i64),
}

/// What the samples of one label set become.
#[derive(Default)]
pub struct Relabelled {
    pub labels: Vec<(String, Value)>,
    /// Frames to put on top of their stacks, with the leaf last.
    pub frames: Vec<String>,
}

/// A profile as it is sent.
#[derive(Debug, PartialEq)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    /// What the backend counts against its limit.
    pub size: usize,
}

impl From<Vec<u8>> for Encoded {
    fn from(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len(), bytes }
    }
}

/// The labels of a set, spelled out.
pub fn spelled(profile: &Profile, set: LabelSetId) -> impl Iterator<Item = (&str, Value)> {
    profile.labels(set).iter().map(|label| {
        let value = match label.value {
            LabelValue::Text(text) => Value::Text(profile.string(text).into()),
            LabelValue::Number(number) => Value::Number(number),
        };
        (profile.string(label.key), value)
    })
}

pub fn same_labels(profile: &Profile, set: LabelSetId) -> Relabelled {
    Relabelled { labels: spelled(profile, set).map(|(key, value)| (key.into(), value)).collect(), frames: Vec::new() }
}

/// A new profile of some columns, without timestamps or metadata, in which equal samples are merged and the tables
/// hold only what is used. Columns that the source lacks are left out.
pub fn project(source: &Profile, columns: &[Column], relabel: impl FnMut(LabelSetId) -> Relabelled) -> Profile {
    let found = columns.iter().filter_map(|column| Some((source.type_index(column.from.0)?, column)));
    let (indices, types): (Vec<_>, _) =
        found.map(|(index, column)| (index, profile::ValueType::new((column.name, column.from.1)))).unzip();
    let samples = source.samples.iter().map(|sample| {
        (sample.stack, sample.labels, indices.iter().map(|index| sample.values[*index]).collect::<Values>())
    });
    rebuild(source, types, samples, relabel)
}

/// Like [`project`], with every column as it is.
pub fn merge(source: &Profile, relabel: impl FnMut(LabelSetId) -> Relabelled) -> Profile {
    let samples = source.samples.iter().map(|sample| (sample.stack, sample.labels, sample.values.clone()));
    rebuild(source, source.sample_types.clone(), samples, relabel)
}

/// Leaves about `target` samples, as if the sampling rate had been lower, and at least one for each label set.
///
/// Light samples with the same labels are pooled, and each pool's values go to one of its stacks, drawn by weight. So
/// totals by label are exact, heavy stacks are exact, and the rest are right on average.
pub fn thin(source: &Profile, target: usize) -> Profile {
    let total = |column: usize| source.samples.iter().map(|sample| sample.values[column].abs() as f64).sum::<f64>();
    let totals: Vec<_> = (0..source.sample_types.len()).map(|column| total(column).max(1.0)).collect();
    let share =
        |sample: &Sample| sample.values.iter().zip(&totals).map(|(value, total)| value.abs() as f64 / total).sum();
    let mut weighted: Vec<(f64, &Sample)> = source.samples.iter().map(|sample| (share(sample), sample)).collect();
    let threshold = pool_weight(weighted.iter().map(|(weight, _)| *weight).collect(), target);
    // Neighbours in this order tend to have the same callers.
    weighted.sort_unstable_by_key(|(_, sample)| (sample.labels, sample.stack));

    let mut random = system::random();
    let (mut kept, mut pools) = (Vec::new(), Vec::<(f64, (StackId, LabelSetId, Values))>::new());
    for (weight, sample) in weighted {
        let entry = || (sample.stack, sample.labels, sample.values.clone());
        match pools.last_mut() {
            _ if weight >= threshold => kept.push(entry()),
            Some((pooled, (stack, labels, values))) if *labels == sample.labels && *pooled < threshold => {
                *pooled += weight;
                add(values, &sample.values);
                if random.f64() * *pooled < weight {
                    *stack = sample.stack;
                }
            }
            _ => pools.push((weight, entry())),
        }
    }
    let samples = kept.into_iter().chain(pools.into_iter().map(|(_, entry)| entry));
    rebuild(source, source.sample_types.clone(), samples, |set| same_labels(source, set))
}

/// The weight at which the samples above it and the pools of the others come to `target`.
fn pool_weight(mut weights: Vec<f64>, target: usize) -> f64 {
    weights.sort_unstable_by(|a, b| b.total_cmp(a));
    let (mut light, mut slots) = (weights.iter().sum::<f64>(), target.max(1) as f64);
    for weight in weights {
        if slots <= 1.0 || weight < light / slots {
            break;
        }
        light -= weight;
        slots -= 1.0;
    }
    light / slots
}

/// Thins a profile until `encode` gives at most `max_bytes` for at most `max_samples`. `None` if its labels are too many.
pub fn fit(
    mut profile: Profile,
    max_samples: usize,
    max_bytes: usize,
    mut encode: impl FnMut(&Profile) -> Result<Encoded, String>,
) -> Result<Option<Encoded>, String> {
    loop {
        let count = profile.samples.len();
        let mut target = max_samples;
        if count <= max_samples {
            let encoded = encode(&profile)?;
            if encoded.size <= max_bytes {
                return Ok(Some(encoded));
            }
            target = (count as f64 * max_bytes as f64 / encoded.size as f64) as usize;
        }
        // Each label set can end in a pool that is not full.
        let sets = profile.label_sets.len();
        profile = thin(&profile, (target * 9 / 10).saturating_sub(sets / 2));
        if profile.samples.len() >= count {
            return Ok(None);
        }
    }
}

/// Returns the index of the new entry.
pub fn append<T>(table: &mut Vec<T>, entry: T) -> u32 {
    table.push(entry);
    (table.len() - 1) as u32
}

/// Adds a frame that has no file to a finished profile.
pub fn append_placeholder(profile: &mut Profile, name: &str) -> LocationId {
    let name = StringId(append(&mut profile.strings, name.into()));
    let function = FunctionId(append(&mut profile.functions, Function { name, ..Function::default() }));
    LocationId(append(&mut profile.locations, Location { function, line: 0 }))
}

fn add(sums: &mut Values, values: &[i64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum = sum.saturating_add(*value));
}

fn rebuild(
    source: &Profile,
    types: Vec<profile::ValueType>,
    samples: impl Iterator<Item = (StackId, LabelSetId, Values)>,
    mut relabel: impl FnMut(LabelSetId) -> Relabelled,
) -> Profile {
    let (mut copier, mut builder) = (Copier::new(source), ProfileBuilder::new(types));
    let mut sets = vec![None; source.label_sets.len()];
    let (mut merged, mut places) = (Vec::<Sample>::new(), HashMap::default());
    for (stack, set, values) in samples.filter(|(_, _, values)| values.iter().any(|value| *value != 0)) {
        let (labels, frames) = sets[set.index()].get_or_insert_with(|| intern(&mut builder, relabel(set)));
        let stack = copier.stack(&mut builder, stack);
        let (stack, labels) = (frames.iter().fold(stack, |stack, frame| builder.stack(stack, *frame)), *labels);
        let place = *places.entry((stack, labels)).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(sample) => add(&mut sample.values, &values),
            None => merged.push(Sample { stack, labels, end_timestamp_ns: 0, values }),
        }
    }
    let Profile { start_ns, duration_ns, .. } = *source;
    Profile { start_ns, duration_ns, period: source.period.clone(), samples: merged, ..builder.finish() }
}

fn intern(
    builder: &mut ProfileBuilder,
    Relabelled { mut labels, frames }: Relabelled,
) -> (LabelSetId, Vec<LocationId>) {
    labels.sort_by(|(a, _), (b, _)| a.cmp(b));
    let label = |(key, value): &(String, Value)| match value {
        Value::Text(text) => builder.text_label(key, text),
        Value::Number(number) => builder.number_label(key, *number),
    };
    let labels: Vec<Label> = labels.iter().map(label).collect();
    (builder.label_set(&labels), frames.iter().map(|name| builder.frame(name, "", 0)).collect())
}

#[cfg(test)]
mod tests;
