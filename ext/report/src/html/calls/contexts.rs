//! The sets of labels by which the page can choose samples.

use foldhash::HashMap;
use profile::names::{labels, operations::REQUIRE};
use profile::{LabelSetId, LabelValue};

use crate::html::activity::Activity;
use crate::html::numbered::Numbered;
use crate::html::packed::Packed;
use crate::merge::Merged;
use crate::operations::{abridged, load_name, source_of_file};
use crate::tally::Tally;
use crate::text::short;

const MAX_KEYS: usize = 32;
const MAX_VALUES: usize = 4_000;
const LONGEST_OPERATION: usize = 600;
const SMALLER_ONES: &str = "(all the smaller ones)";
/// Labels are merged to save room only once branches of this weight have been.
pub const DRASTIC: f64 = 0.01;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Context {
    /// The numbers of keys and values.
    labels: Vec<(u32, u32)>,
    activity: Activity,
    /// One more than its place among the slowest, or 0.
    request: u32,
}

const EMPTY: Context = Context { labels: Vec::new(), activity: Activity::Other, request: 0 };

pub struct Contexts {
    has_details: bool,
    /// The first is that of endpoints.
    keys: Numbered<String>,
    texts: Numbered<String>,
    all: Numbered<Context>,
}

/// The values of one key, under names that are short and still differ.
struct Names {
    shown: Vec<String>,
    uses: HashMap<String, usize>,
}

impl Names {
    fn new() -> Self {
        Self { shown: vec![String::new()], uses: HashMap::default() }
    }

    fn add(&mut self, key: &str, value: &str) -> u32 {
        let name = match key.starts_with(labels::OPERATION_PREFIX) {
            true if value.len() <= LONGEST_OPERATION => value.into(),
            true => abridged(value),
            false => short(value),
        };
        let uses = *self.uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        self.shown.push(if uses > 1 { format!("{name} ({uses})") } else { name });
        self.shown.len() as u32 - 1
    }
}

impl Contexts {
    pub fn new(endpoint_label: &str, has_details: bool) -> Self {
        let [keys, texts] = [endpoint_label, SMALLER_ONES].map(|first| Numbered::new(first.into()));
        Self { has_details, keys, texts, all: Numbered::new(EMPTY) }
    }

    pub fn count(&self) -> usize {
        self.all.values.len()
    }

    pub fn number(&mut self, merged: &Merged, set: LabelSetId, request: Option<usize>) -> u32 {
        let tables = &merged.tables;
        let mut kept = Vec::new();
        for label in tables.labels(set) {
            let (key, LabelValue::Text(value)) = (tables.string(label.key), label.value) else { continue };
            if key == self.keys.values[0] || (self.has_details && key != labels::RETAINER_PATH) {
                let value = match key.strip_prefix(labels::OPERATION_PREFIX) {
                    Some(REQUIRE) => load_name(&source_of_file(merged, tables.string(value))).into(),
                    _ => tables.string(value).into(),
                };
                kept.push((self.keys.number(key.into()), self.texts.number(value)));
            }
        }
        let activity = Activity::of(tables, set).unwrap_or(Activity::Other);
        self.all.number(Context { labels: kept, activity, request: request.map_or(0, |at| at as u32 + 1) })
    }

    /// Keeps the heaviest keys and values, and all endpoints before any other. Returns each key with its values, and
    /// the new number of each context.
    pub fn pack(&self, weights: &[f64], least: f64, packed: &mut Packed) -> (Vec<(String, Vec<String>)>, Vec<u32>) {
        let weighed = self.all.values.iter().zip(weights);
        let pairs = weighed.flat_map(|(context, &weight)| context.labels.iter().map(move |&pair| (pair, weight)));
        let mut ranked = pairs.collect::<Tally<_>>().ranked();
        ranked.sort_by_key(|&((key, _), _)| key != 0);

        let (mut keys, mut names) = (Numbered::new(0), vec![Names::new()]);
        let (mut kept, mut numbers) = (HashMap::default(), HashMap::default());
        for (rank, ((key, text), weight)) in ranked.into_iter().enumerate() {
            let column = keys.number(key) as usize;
            if column < MAX_KEYS {
                names.resize_with(names.len().max(column + 1), Names::new);
                let shown = if rank < MAX_VALUES && weight + DRASTIC > least { text } else { 0 };
                let add = || names[column].add(&self.keys.values[key as usize], &self.texts.values[shown as usize]);
                kept.insert((key, text), (column as u32, *numbers.entry((key, shown)).or_insert_with(add)));
            }
        }
        let mut merged = Numbered::new(EMPTY);
        let renumbered = self.all.values.iter().map(|context| {
            let labels = context.labels.iter().filter_map(|pair| kept.get(pair).copied()).collect();
            merged.number(Context { labels, ..*context })
        });
        let renumbered = renumbered.collect();

        let contexts = merged.values.iter();
        packed.numbers("context_activity", contexts.clone().map(|context| context.activity as u8));
        packed.numbers("context_request", contexts.clone().map(|context| context.request));
        for column in 0..names.len() as u32 {
            let value =
                |context: &Context| context.labels.iter().find(|pair| pair.0 == column).map_or(0, |pair| pair.1);
            packed.numbers(&format!("context_label_{column}"), contexts.clone().map(value));
        }
        let keys = keys.values.iter().map(|&key| short(&self.keys.values[key as usize]));
        (keys.zip(names.into_iter().map(|names| names.shown)).collect(), renumbered)
    }
}
