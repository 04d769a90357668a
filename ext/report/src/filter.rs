//! Chooses samples by label, time and the names in their stacks.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use profile::names::labels;
use profile::{LabelSetId, LabelValue, Profile};
use regex_lite::Regex;
use serde::Deserialize;

use crate::input::{Input, Progress};
use crate::{Error, Result};

/// What the user asked to see.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// A sample needs one of the values of every key.
    pub labels: BTreeMap<String, Vec<String>>,
    pub without_labels: BTreeMap<String, Vec<String>>,
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    /// A regular expression that some method or file of the stack must match.
    pub focus: Option<String>,
    pub ignore: Option<String>,
    /// Replaces the application's folder that the profiles name.
    pub app_root: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    EpochNs(i64),
    /// Since the start of the earliest profile.
    ElapsedNs(i64),
}

impl Selection {
    /// Whether each request is either wholly selected or not at all, so that its clocks still describe the samples.
    pub fn keeps_requests_whole(&self) -> bool {
        let mut keys = self.labels.keys().chain(self.without_labels.keys());
        self.focus.is_none() && self.ignore.is_none() && keys.all(|key| key == labels::ENDPOINT)
    }

    /// Whether it selects by time at most.
    pub fn keeps_snapshots_whole(&self) -> bool {
        self.labels.is_empty() && self.without_labels.is_empty() && self.keeps_requests_whole()
    }

    pub fn keeps_everything(&self) -> bool {
        self.keeps_snapshots_whole() && self.from.is_none() && self.to.is_none()
    }
}

pub fn label_text<'a>(profile: &'a Profile, set: LabelSetId, key: &str) -> Option<Cow<'a, str>> {
    Some(match profile.label(set, key)? {
        LabelValue::Text(text) => profile.string(text).into(),
        LabelValue::Number(bits) if key.ends_with(labels::SPAN_ID) => (bits as u64).to_string().into(),
        LabelValue::Number(number) => number.to_string().into(),
    })
}

pub struct Filter<'a> {
    pub selection: &'a Selection,
    window: Range<i64>,
    focus: Option<Regex>,
    ignore: Option<Regex>,
}

fn pattern(source: Option<&str>) -> Result<Option<Regex>> {
    let compile = |source| Regex::new(source).map_err(|error| Error::new(format!("bad pattern /{source}/: {error}")));
    source.map(compile).transpose()
}

impl<'a> Filter<'a> {
    /// Reads the input once if a moment counts from its start.
    pub fn new(selection: &'a Selection, input: &Input, progress: &Progress) -> Result<Self> {
        let (focus, ignore) = (pattern(selection.focus.as_deref())?, pattern(selection.ignore.as_deref())?);
        let mut start = i64::MAX;
        if [selection.from, selection.to].iter().any(|moment| matches!(moment, Some(Moment::ElapsedNs(_)))) {
            input.each(progress, |profile| {
                start = start.min(profile.start_ns);
                Ok(())
            })?;
        }
        let at = |moment| match moment {
            Moment::EpochNs(ns) => ns,
            Moment::ElapsedNs(ns) => start.saturating_add(ns),
        };
        let window = selection.from.map_or(i64::MIN, at)..selection.to.map_or(i64::MAX, at);
        if window.is_empty() {
            return Err(Error::new("the time range ends before it starts"));
        }
        Ok(Self { selection, window, focus, ignore })
    }

    /// The part of a stretch of time that is selected.
    pub fn clip(&self, time: Range<i64>) -> Range<i64> {
        time.start.max(self.window.start)..time.end.min(self.window.end)
    }

    /// The same, from 0 to 1.
    pub fn overlap(&self, time: Range<i64>) -> f64 {
        let inside = self.clip(time.clone());
        match (inside == time, inside.is_empty()) {
            (true, _) => 1.0,
            (_, true) => 0.0,
            _ => inside.end.abs_diff(inside.start) as f64 / time.end.abs_diff(time.start) as f64,
        }
    }

    pub fn allows_endpoint(&self, name: &str) -> bool {
        let listed = |values: &Vec<String>| values.iter().any(|value| value == name);
        self.selection.labels.get(labels::ENDPOINT).is_none_or(listed)
            && !self.selection.without_labels.get(labels::ENDPOINT).is_some_and(listed)
    }

    pub fn allows_labels(&self, profile: &Profile, set: LabelSetId) -> bool {
        let has = |(key, values): (&String, &Vec<String>)| {
            label_text(profile, set, key).is_some_and(|text| values.iter().any(|value| *value == text))
        };
        self.selection.labels.iter().all(has) && !self.selection.without_labels.iter().any(has)
    }

    /// For each stack of the profile, whether it is selected.
    pub fn stacks(&self, profile: &Profile) -> Vec<bool> {
        let mut allowed = vec![true; profile.stacks.len()];
        for (pattern, wanted) in [(&self.focus, true), (&self.ignore, false)] {
            let Some(pattern) = pattern else { continue };
            let strings: Vec<_> =
                profile.strings.iter().map(|text| !text.is_empty() && pattern.is_match(text)).collect();
            let mut matched = vec![false; profile.stacks.len()];
            for (index, node) in profile.stacks.iter().enumerate() {
                let function = profile.function_at(node.location);
                matched[index] =
                    matched[node.parent.index()] || strings[function.name.index()] || strings[function.file.index()];
                allowed[index] &= matched[index] == wanted;
            }
        }
        allowed
    }
}
