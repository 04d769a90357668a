//! The span of a sample, which makes no series. Grafana looks a trace's profile up by the ID of its local root span.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use profile::names::labels;
use profile::{LabelSetId, Profile};

use crate::reduce::{self, Value};

/// In 16 hex digits.
pub const SPAN_ID: &str = "span_id";
/// In 32 hex digits.
pub const TRACE_ID: &str = "trace_id";

pub fn is_of_span(name: &str) -> bool {
    name == SPAN_ID || name == TRACE_ID
}

pub(super) fn labels_of(local: &Profile, set: LabelSetId, needs_trace: bool) -> Vec<(String, Value)> {
    let id = |key| local.number_label(set, key).filter(|id| *id != 0);
    let Some(root) = id(labels::LOCAL_ROOT_SPAN_ID).or_else(|| id(labels::SPAN_ID)) else { return Vec::new() };
    let span = (SPAN_ID.into(), Value::Text(format!("{root:016x}")));
    match local.text_label(set, labels::TRACE_ID) {
        _ if !needs_trace => vec![span],
        Some(trace) => vec![span, (TRACE_ID.into(), Value::Text(trace.into()))],
        None => Vec::new(),
    }
}

pub(super) fn are_in(profile: &Profile) -> bool {
    profile.label_sets.iter().flatten().any(|label| profile.string(label.key) == SPAN_ID)
}

/// Takes the spans off all but about `max_samples` samples. The costliest spans stay, as those are the ones looked up.
pub(super) fn keep_heaviest(profile: &Profile, max_samples: usize) -> Profile {
    let mut spans = HashMap::<&str, (i64, usize)>::default();
    for sample in &profile.samples {
        if let Some(span) = profile.text_label(sample.labels, SPAN_ID) {
            let (cost, samples) = spans.entry(span).or_default();
            *cost = cost.saturating_add(sample.values.last().copied().unwrap_or(0));
            *samples += 1;
        }
    }
    let mut spans: Vec<_> = spans.into_iter().collect();
    spans.sort_unstable_by_key(|(_, (cost, _))| Reverse(*cost));
    let mut taken = 0;
    let fitting = spans.into_iter().take_while(|(_, (_, samples))| {
        taken += samples;
        taken - samples < max_samples
    });
    let kept: HashSet<_> = fitting.map(|(span, _)| span).collect();
    reduce::merge(profile, |set| {
        let mut relabelled = reduce::same_labels(profile, set);
        if !profile.text_label(set, SPAN_ID).is_some_and(|span| kept.contains(span)) {
            relabelled.labels.retain(|(name, _)| !is_of_span(name));
        }
        relabelled
    })
}
