//! How long the slowest requests took, whether or not a profile lists them.
//!
//! A profile lists only a few requests, and a quiet one lists whatever it had. Its histograms tell which of those
//! are really among the slowest.

use std::ops::Range;

use profile::metadata::{Endpoint, Metadata, Request};

/// How many requests count as the slowest.
pub const SLOWEST: usize = 20;
/// How many of each endpoint a profile lists, unless an earlier release wrote it.
const LISTED_OF_EACH: f64 = 5.0;
/// A time in a histogram is within this ratio of the true one.
const PRECISION: f64 = 1.005;

/// The requests that a profile lists. Those of an endpoint are its slowest in that profile.
pub fn listed(metadata: &Metadata) -> impl Iterator<Item = &Request> {
    metadata.slowest_requests.iter().take(SLOWEST).chain(&metadata.slowest_of_endpoints)
}

pub fn span(request: &Request) -> Range<i64> {
    request.start_ns..request.start_ns.saturating_add_unsigned(request.time.wall_ns())
}

#[derive(Clone, Copy, Debug)]
struct Step {
    /// The least that these requests can have taken.
    ns: f64,
    /// Fractional where a time range takes part of a profile.
    count: f64,
    is_listed: bool,
}

/// The slowest first, and no more than it takes to judge the slowest 20.
#[derive(Clone, Debug, Default)]
pub struct Ranking(Vec<Step>);

impl Ranking {
    /// `listed` has the endpoint's listed requests, each with whether it is selected. Of the others, `unlisted` are.
    pub fn of(endpoint: &Endpoint, listed: &[(&Request, bool)], unlisted: u64) -> Self {
        let times = || listed.iter().map(|&(request, is_selected)| (request.time.wall_ns() as f64, is_selected));
        let chosen = times().filter(|(_, is_selected)| *is_selected);
        let mut steps: Vec<_> = chosen.map(|(ns, _)| Step { ns, count: 1.0, is_listed: true }).collect();
        let (mut to_skip, others) = (listed.len() as u64, endpoint.count.saturating_sub(listed.len() as u64) as f64);
        let share = crate::text::share(unlisted as f64, others).min(1.0);
        for (ns, count) in endpoint.histogram.buckets().rev() {
            let skipped = to_skip.min(count);
            to_skip -= skipped;
            steps.push(Step { ns: ns / PRECISION, count: (count - skipped) as f64 * share, is_listed: false });
        }
        // The first release had no histograms, so the mean of the others stands for them.
        if endpoint.histogram.is_empty() {
            let time = endpoint.time.wall_ns() as f64 - times().map(|(ns, _)| ns).sum::<f64>();
            steps.push(Step { ns: crate::text::share(time, others), count: others * share, is_listed: false });
        }
        steps.retain(|step| step.count > 0.0);
        let mut ranking = Self::default();
        ranking.merge(&Self(steps));
        ranking
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.extend(&other.0);
        self.0.sort_by(|a, b| b.ns.total_cmp(&a.ns).then(b.is_listed.cmp(&a.is_listed)));
        self.0.truncate(self.first(SLOWEST as f64).count());
    }

    /// The steps that have the slowest `count`.
    fn first(&self, count: f64) -> impl Iterator<Item = &Step> {
        self.0.iter().scan(count, |left, step| (std::mem::replace(left, *left - step.count) > 0.0).then_some(step))
    }

    pub fn is_among_slowest(&self, request: &Request) -> bool {
        let slower = self.0.iter().take_while(|step| step.ns > request.time.wall_ns() as f64);
        slower.map(|step| step.count).sum::<f64>() < SLOWEST as f64
    }

    /// Whether some of the very slowest are in no profile's lists.
    pub fn lacks_slowest(&self) -> bool {
        self.first(LISTED_OF_EACH).any(|step| !step.is_listed)
    }
}
