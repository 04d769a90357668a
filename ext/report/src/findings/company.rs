//! What only single requests show, and so is lost in a merge: who ran beside others, and how many met a collection.

use foldhash::{HashMap, HashSet};
use profile::names::{labels, states};
use profile::{LabelValue, Profile};

use crate::merge::Selected;
use crate::tally::Tally;

/// Both sums are by endpoint, and the empty name is for the rest.
#[derive(Default)]
pub struct Company {
    /// For how long it held the GVL while another request was under way, where waits for the GVL were not recorded.
    pub ran_beside_others: Tally<String>,
    pub requests_with_collections: Tally<String>,
}

impl Company {
    pub fn add(&mut self, profile: &Profile, selected: &[Selected], endpoint_label: &str) {
        let text = |one: &Selected, key| profile.text_label(one.sample.labels, key);
        let request = |one: &Selected| profile.label(one.sample.labels, labels::REQUEST_ID);
        let collections = selected.iter().filter(|one| text(one, labels::EVENT) == Some(labels::EVENT_GC));
        let met: HashSet<_> = collections.filter_map(|one| Some((text(one, endpoint_label)?, request(one)?))).collect();
        met.into_iter().for_each(|(endpoint, _)| self.requests_with_collections.add(endpoint.into(), 1.0));
        if profile.metadata.as_ref().is_none_or(|metadata| metadata.audit.gvl_wait_ns.is_some()) {
            return;
        }

        let mut spans = HashMap::<LabelValue, (i64, i64)>::default();
        for (id, time) in selected.iter().filter_map(|one| request(one).zip(one.time.as_ref())) {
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
