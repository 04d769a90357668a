//! Which profiles have which sample types, for a merge of profiles that differ in that.
//!
//! A cost must be set against the files, the time and the requests of only those profiles that measured it.

use std::collections::BTreeSet;

use profile::names::types;
use profile::{Profile, ValueType};

use crate::cut::Cut;
use crate::filter::Filter;
use crate::run::Run;
use crate::text::{count, counted};

/// How many sample types a sentence lists.
const MAX_LISTED: usize = 6;

/// Columns that the same profiles have, and the sum of those profiles.
struct Group {
    columns: Vec<usize>,
    run: Run,
    /// The default columns of the other profiles.
    instead: BTreeSet<usize>,
}

#[derive(Default)]
pub struct Coverage {
    groups: Vec<Group>,
    defaults: BTreeSet<usize>,
    files: u64,
}

/// A profile has these only if there were operations, so their absence is a true zero.
fn is_optional(kind: &ValueType) -> bool {
    types::OPERATIONS.iter().any(|(name, _)| *name == kind.name)
}

fn listed(names: impl Iterator<Item = String>) -> String {
    let names: Vec<_> = names.take(MAX_LISTED + 1).collect();
    names[..names.len().min(MAX_LISTED)].join(", ") + if names.len() > MAX_LISTED { " and more" } else { "" }
}

impl Coverage {
    /// `columns` are those of the profile's sample types in the merge.
    pub fn add(&mut self, profile: &Profile, columns: impl Iterator<Item = usize>, filter: &Filter, cut: Option<&Cut>) {
        let columns = columns.zip(&profile.sample_types).filter(|(_, kind)| !is_optional(kind));
        let columns: Vec<_> = columns.map(|(column, _)| column).collect();
        let Some(&default) = columns.first().filter(|_| filter.overlap(crate::run::period(profile)) > 0.0) else {
            return;
        };
        let is_new = |column: &usize| self.groups.iter().all(|group| !group.columns.contains(column));
        let new: Vec<_> = columns.iter().copied().filter(is_new).collect();
        if !new.is_empty() {
            self.groups.push(Group { columns: new, run: Run::default(), instead: self.defaults.clone() });
        }
        for at in 0..self.groups.len() {
            let Group { columns: known, run, instead } = &mut self.groups[at];
            let (shared, others): (Vec<_>, Vec<_>) = known.iter().partition(|column| columns.contains(column));
            if shared.is_empty() {
                instead.insert(default);
                continue;
            }
            let split = (!others.is_empty()).then(|| Group {
                columns: others,
                run: run.clone(),
                instead: &*instead | &[default].into(),
            });
            *known = shared;
            run.add(profile, filter, cut);
            self.groups.extend(split);
        }
        self.defaults.insert(default);
        self.files += 1;
    }

    fn partial(&self, column: usize) -> Option<&Group> {
        self.groups.iter().find(|group| group.columns.contains(&column) && group.run.files < self.files)
    }

    /// The first column that the same profiles have as this one, and the sum of those profiles.
    pub fn peers(&self, column: usize) -> Option<(usize, &Run)> {
        self.groups.iter().find(|group| group.columns.contains(&column)).map(|group| (group.columns[0], &group.run))
    }

    /// The sum of the profiles that have a column and a sentence on the others, unless all have it.
    pub fn narrowed(&self, column: usize, kinds: &[ValueType]) -> Option<(Run, String)> {
        let Group { run, instead, .. } = self.partial(column)?;
        let (name, lacking) = (&kinds[column].name, self.files - run.files);
        let others = instead.iter().map(|&other| match &kinds[other] {
            kind if kind.name == *name => format!("{name} in {}", kind.unit),
            kind => kind.name.clone(),
        });
        let sentence = format!(
            "{} of {} profiles {} left out for lack of {name}. {} {} instead: \
             choose with --type, or name files of one kind.",
            count(lacking as f64),
            count(self.files as f64),
            if lacking == 1 { "is" } else { "are" },
            if lacking == 1 { "It has" } else { "They have" },
            listed(others),
        );
        Some((run.clone(), sentence))
    }

    /// For an answer that has every column.
    pub fn warning(&self, kinds: &[ValueType]) -> Option<String> {
        let partial = self.groups.iter().filter(|group| group.run.files < self.files);
        let parts =
            listed(partial.map(|it| format!("{} in {}", kinds[it.columns[0]].name, count(it.run.files as f64))));
        let all = counted(self.files, "profile", "profiles");
        (!parts.is_empty()).then(|| {
            format!(
                "The {all} differ in their sample types, and a figure is of only those that have its type: {parts}."
            )
        })
    }
}
