//! Chooses samples by label, time and the names in their stacks.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use profile::metadata::Request;
use profile::names::labels;
use profile::origin::Gap;
use profile::{LabelSetId, LabelValue, Profile};
use regex_lite::Regex;
use serde::Deserialize;

use crate::input::{Input, Progress};
use crate::ranking::{listed, span};
use crate::{Error, Result};

/// What the user asked to see.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// A sample needs one of the values of every key.
    pub labels: BTreeMap<String, Vec<String>>,
    pub without_labels: BTreeMap<String, Vec<String>>,
    /// The application's ID for one of the slowest requests.
    pub request: Option<String>,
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
        self.request.is_none() && !self.cuts_into_requests()
    }

    fn cuts_into_requests(&self) -> bool {
        let mut keys = self.labels.keys().chain(self.without_labels.keys());
        self.focus.is_some() || self.ignore.is_some() || keys.any(|key| key != labels::ENDPOINT)
    }

    pub fn has_endpoints(&self) -> bool {
        self.labels.contains_key(labels::ENDPOINT)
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

/// Whether a value is what `top` calls the samples that lack the label, as `(no endpoint)` is.
fn means_absent(key: &str, value: &str) -> bool {
    let title = value.strip_prefix("(no ").and_then(|rest| rest.strip_suffix(')'));
    matches!((key, title), (labels::ENDPOINT, Some("endpoint")) | (labels::THREAD_NAME, Some("thread")))
        || title == Some(key)
}

/// The process and the number of each slow request that has that ID.
fn find_requests(id: &str, input: &Input, progress: &Progress) -> Result<Vec<(String, LabelValue)>> {
    let mut found = Vec::new();
    input.each(progress, |profile| {
        if let Some(metadata) = &profile.metadata {
            let named = listed(metadata).filter(|request| request.request_id.as_deref() == Some(id));
            found.extend(
                named.map(|request| (metadata.process.runtime_id.clone(), LabelValue::Number(request.id as i64))),
            );
        }
        Ok(())
    })?;
    let unknown = || Error::new(format!("no request has the ID {id:?}: a profile keeps those of its slowest only"));
    if found.is_empty() { Err(unknown()) } else { Ok(found) }
}

pub struct Filter<'a> {
    pub selection: &'a Selection,
    requests: Option<Vec<(String, LabelValue)>>,
    window: Range<i64>,
    /// That of the earliest profile, if a moment counts from it.
    start_ns: Option<i64>,
    focus: Option<Regex>,
    ignore: Option<Regex>,
}

fn pattern(source: Option<&str>) -> Result<Option<Regex>> {
    let compile = |source| Regex::new(source).map_err(|error| Error::new(format!("bad pattern /{source}/: {error}")));
    source.map(compile).transpose()
}

impl<'a> Filter<'a> {
    /// Reads the input once if a moment counts from its start, and once to find a request.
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
        let requests = selection.request.as_deref().map(|id| find_requests(id, input, progress)).transpose()?;
        Ok(Self { selection, requests, window, start_ns: (start != i64::MAX).then_some(start), focus, ignore })
    }

    /// Fails if another profiler's file lacks what the selection asks about, which would otherwise drop it unnoticed.
    pub fn check(&self, profile: &Profile) -> Result<()> {
        let moments = || [self.selection.from, self.selection.to].into_iter().flatten();
        let is_undated = profile.origin().is_some() && profile.start_ns == 0;
        let has_pattern = self.focus.is_some() || self.ignore.is_some();
        let fault = if has_pattern && profile.origin().is_some_and(|origin| origin.gaps.contains(&Gap::Stacks)) {
            "--focus and --ignore need stacks, which a stackprof dump has only with `raw: true`"
        } else if moments().next().is_none() {
            return Ok(());
        } else if is_undated && profile.samples.iter().any(|sample| sample.end_timestamp_ns == 0) {
            "--from and --to need the times of the samples, which a profile lacks"
        } else if is_undated && moments().any(|moment| matches!(moment, Moment::EpochNs(_))) {
            "a profile has no date, so --from and --to must count from its start, as in 2s"
        } else if self.start_ns == Some(0) && profile.start_ns != 0 {
            "some profiles have no date, so --from and --to cannot place them beside the others"
        } else {
            return Ok(());
        };
        Err(Error::new(fault))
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

    /// Whether what ended at that moment falls in the selected time. It is in only one of two ranges that meet there.
    pub fn has_end(&self, end_ns: i64) -> bool {
        self.window.start < end_ns && end_ns <= self.window.end
    }

    /// Whether any part of a request is selected. `None` if only its samples can tell.
    pub fn allows_request(&self, request: &Request) -> Option<bool> {
        let is_wanted = self.selection.request.is_none() || self.selection.request == request.request_id;
        let is_allowed = is_wanted && self.allows_endpoint(&request.endpoint) && self.overlap(span(request)) > 0.0;
        (!self.selection.cuts_into_requests()).then_some(is_allowed)
    }

    pub fn allows_endpoint(&self, name: &str) -> bool {
        let listed = |values: &Vec<String>| values.iter().any(|value| value == name);
        self.selection.labels.get(labels::ENDPOINT).is_none_or(listed)
            && !self.selection.without_labels.get(labels::ENDPOINT).is_some_and(listed)
    }

    pub fn allows_labels(&self, profile: &Profile, set: LabelSetId) -> bool {
        let has = |(key, values): (&String, &Vec<String>)| {
            let text = label_text(profile, set, key);
            values.iter().any(|value| text.as_ref().map_or_else(|| means_absent(key, value), |text| value == text))
        };
        let is_this = |(process, number): &(String, LabelValue)| {
            profile.label(set, labels::REQUEST_ID) == Some(*number)
                && profile.metadata.as_ref().is_some_and(|metadata| metadata.process.runtime_id == *process)
        };
        self.requests.as_ref().is_none_or(|requests| requests.iter().any(is_this))
            && self.selection.labels.iter().all(has)
            && !self.selection.without_labels.iter().any(has)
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
