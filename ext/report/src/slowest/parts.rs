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

#[derive(Default)]
pub struct Parts {
    /// CPU and wall time, by stack.
    pub samples: BTreeMap<StackId, [f64; 2]>,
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
        let (columns, times) =
            (Columns::of(profile), [types::CPU_TIME, types::WALL_TIME].map(|(name, _)| profile.type_index(name)));
        for one in samples {
            let (set, value) = (one.sample.labels, |column: usize| one.part_of(one.sample.values[column]));
            if let Some((sums, (kind, name))) =
                columns.and_then(|columns| columns.read(value)).zip(operations::named(profile, set).next())
            {
                let (kind, name) = operation_key(kind, name);
                let (known, stacks) = self.operations.entry((kind.into(), name.into())).or_default();
                *known += sums;
                stacks.add(one.stack, sums.own);
                continue;
            }
            let [cpu, wall] = times.map(|column| column.map_or(0.0, |column| value(column) as f64));
            let sums = self.samples.entry(one.stack).or_default();
            *sums = [sums[0] + cpu, sums[1] + wall];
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
