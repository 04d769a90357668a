//! The samples and operations of one request.

use std::collections::BTreeMap;

use profile::names::operations::REQUIRE;
use profile::names::{labels, states, types};
use profile::{LabelSetId, Profile, StackId};

use crate::merge::Selected;
use crate::operations::{self, Columns, Sums};
use crate::tally::Tally;
use crate::text::short;

/// All the files that a request loads count as one operation.
pub const LOADED_FILES: &str = "(files)";

/// The samples of a request that have one stack and one set of labels.
#[derive(Default)]
pub struct Spent {
    /// In the order of [`Self::TYPES`].
    pub values: [f64; 4],
    /// Of operations, where the profile says: the start of the first and the end of the last, since the Unix epoch.
    pub span: Option<[i64; 2]>,
}

impl Spent {
    pub const TYPES: [(&str, &str); 4] =
        [types::CPU_TIME, types::WALL_TIME, types::OPERATION_COUNT, types::OPERATION_SELF_TIME];

    pub fn add(&mut self, other: &Self) {
        self.values.iter_mut().zip(other.values).for_each(|(sum, value)| *sum += value);
        let spans = [self.span, other.span].into_iter().flatten();
        self.span = spans.reduce(|[start, end], [other_start, other_end]| [start.min(other_start), end.max(other_end)]);
    }
}

fn span(profile: &Profile, set: LabelSetId) -> Option<[i64; 2]> {
    Some([profile.number_label(set, labels::FIRST_START_NS)?, profile.number_label(set, labels::LAST_END_NS)?])
}

#[derive(Default)]
pub struct Parts {
    /// By their stack and labels in the merge.
    pub samples: BTreeMap<(StackId, LabelSetId), Spent>,
    /// By kind and name, with the count from each stack.
    pub operations: BTreeMap<(String, String), (Sums, Tally<StackId>)>,
    /// Wall time by state and stack, of the samples for which [`plain_state`] has one.
    pub states: Tally<(String, StackId)>,
    /// Its wall time but for waits for the GVL.
    pub own: Tally<StackId>,
    pub gvl_holders: Tally<String>,
    pub lock_holders: Tally<String>,
}

/// The state of a sample whose time no clock of an operation, a collection or the GVL accounts for.
pub fn plain_state(profile: &Profile, set: LabelSetId) -> Option<&str> {
    let is_timed = operations::named(profile, set).next().is_some() || profile.label(set, labels::EVENT).is_some();
    profile.text_label(set, labels::STATE).filter(|&state| !is_timed && state != states::WAITING_FOR_GVL)
}

pub fn operation_key<'a>(kind: &'a str, name: &'a str) -> (&'a str, &'a str) {
    (kind, if kind == REQUIRE { LOADED_FILES } else { name })
}

impl Parts {
    pub fn add(&mut self, profile: &Profile, samples: &[&Selected]) {
        let (columns, kept) = (Columns::of(profile), Spent::TYPES.map(|(name, _)| profile.type_index(name)));
        for one in samples {
            let (set, value) = (one.sample.labels, |column: usize| one.part_of(one.sample.values[column]));
            let values @ [_, wall, ..] = kept.map(|column| column.map_or(0.0, |column| value(column) as f64));
            self.samples.entry((one.stack, one.labels)).or_default().add(&Spent { values, span: span(profile, set) });
            if let Some((sums, (kind, name))) =
                columns.and_then(|columns| columns.read(value)).zip(operations::named(profile, set).next())
            {
                let (kind, name) = operation_key(kind, name);
                let (known, stacks) = self.operations.entry((kind.into(), name.into())).or_default();
                *known += sums;
                stacks.add(one.stack, sums.own);
                continue;
            }
            match profile.text_label(set, labels::GVL_HOLDER) {
                Some(holder) => self.gvl_holders.add(short(holder), wall),
                None => self.own.add(one.stack, wall),
            }
            profile.text_label(set, labels::LOCK_HOLDER).inspect(|holder| self.lock_holders.add(short(holder), wall));
            plain_state(profile, set).inspect(|&state| self.states.add((state.into(), one.stack), wall));
        }
    }

    /// The costliest first.
    pub fn ranked_operations(&self) -> Vec<(&str, &str, Sums)> {
        let mut all: Vec<_> =
            self.operations.iter().map(|((kind, name), (sums, _))| (&**kind, &**name, *sums)).collect();
        all.sort_by(|a, b| b.2.own.total_cmp(&a.2.own));
        all
    }
}
