//! What only single requests show, and so is lost in a merge: who ran beside others, and how many met a collection.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use profile::names::{labels, states, types};
use profile::{LabelSetId, LabelValue, Profile};

use crate::merge::{Choice, Selected};
use crate::tally::Tally;

/// The sums are by endpoint, and the empty name is for the rest.
#[derive(Default)]
pub struct Company {
    /// For how long it held the GVL while another request was under way, where waits for the GVL were not recorded.
    pub ran_beside_others: Tally<String>,
    pub requests_with_collections: Tally<String>,
    /// For how long the requests that an endpoint filter leaves out waited for the GVL behind it.
    pub kept_others_waiting: Tally<String>,
}

/// The labels and the selected time of the samples of those endpoints that the filter leaves out.
fn left_out<'a>(profile: &'a Profile, selected: &'a Choice) -> impl Iterator<Item = (LabelSetId, Range<i64>)> {
    let (filter, selection) = (selected.filter, selected.filter.selection);
    let is_by_endpoint = selection.keeps_requests_whole() && !selection.keeps_snapshots_whole();
    let wall = profile.type_index(types::WALL_TIME.0).filter(|_| is_by_endpoint);
    profile.samples.iter().filter_map(move |sample| {
        let end = Some(sample.end_timestamp_ns).filter(|&end| end != 0)?;
        let time = filter.clip(end.saturating_sub(sample.values[wall?])..end);
        let endpoint = profile.text_label(sample.labels, labels::ENDPOINT)?;
        (!time.is_empty() && !filter.allows_endpoint(endpoint)).then_some((sample.labels, time))
    })
}

impl Company {
    pub fn add(&mut self, profile: &Profile, selected: &Choice, endpoint_label: &str) {
        let text = |one: &Selected, key| profile.text_label(one.sample.labels, key);
        let request = |one: &Selected| profile.label(one.sample.labels, labels::REQUEST_ID);
        let collections = selected.iter().filter(|one| text(one, labels::EVENT) == Some(labels::EVENT_GC));
        let met: HashSet<_> = collections.filter_map(|one| Some((text(one, endpoint_label)?, request(one)?))).collect();
        met.into_iter().for_each(|(endpoint, _)| self.requests_with_collections.add(endpoint.into(), 1.0));
        for (set, time) in left_out(profile, selected) {
            if let Some(holder) = profile.text_label(set, labels::GVL_HOLDER) {
                self.kept_others_waiting.add(holder.into(), time.end.abs_diff(time.start) as f64);
            }
        }
        if profile.metadata.as_ref().is_none_or(|metadata| metadata.audit.gvl_wait_ns.is_some()) {
            return;
        }

        let mut spans = HashMap::<LabelValue, (i64, i64)>::default();
        let others =
            left_out(profile, selected).map(|(set, time)| (profile.label(set, labels::REQUEST_ID), Some(time)));
        let all = selected.iter().map(|one| (request(one), one.time.clone())).chain(others);
        for (id, time) in all.filter_map(|(id, time)| id.zip(time)) {
            let span = spans.entry(id).or_insert((time.start, time.end));
            *span = (span.0.min(time.start), span.1.max(time.end));
        }
        let (mut starts, mut ends): (Vec<_>, Vec<_>) = spans.into_values().unzip();
        starts.sort_unstable();
        ends.sort_unstable();
        let mut beside = Tally::default();
        for one in selected
            .iter()
            .filter(|one| matches!(text(one, labels::STATE), Some(states::HAD_CPU | states::HOLDING_GVL)))
        {
            let Some(time) = &one.time else { continue };
            let middle = time.start.midpoint(time.end);
            let under_way = starts
                .partition_point(|&start| start <= middle)
                .saturating_sub(ends.partition_point(|&end| end < middle));
            if under_way > usize::from(request(one).is_some()) {
                beside.add(text(one, endpoint_label).unwrap_or_default(), time.end.abs_diff(time.start) as f64);
            }
        }
        beside.ranked().into_iter().for_each(|(endpoint, ns)| self.ran_beside_others.add(endpoint.into(), ns));
    }
}
