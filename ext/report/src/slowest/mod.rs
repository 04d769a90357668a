//! The slowest requests of all the files, each with its operations, its samples and what sets it apart.

mod contrast;
mod parts;

use std::cmp::Reverse;

use foldhash::HashMap;
use profile::Profile;
use profile::metadata::Request;
use profile::names::labels;

use self::contrast::Usual;
pub use self::parts::{Parts, Spent, operation_key};
use crate::blame::Blame;
use crate::merge::Choice;
use crate::ranking::{SLOWEST, listed, span};
use crate::run::process_key;

/// Beside the slowest of all.
const MORE_OF_EACH_ENDPOINT: usize = 3;
const MAX_MORE: usize = 100;
const PARTLY_SELECTED: &str = "Only part of it is in the selected time, so it is not compared with the others.";

pub struct Slow {
    pub request: Request,
    pub pid: u32,
    pub parts: Parts,
    /// What sets it apart from a usual request of its endpoint, in sentences.
    pub difference: String,
    /// It is among the slowest of all selected requests, and not only of its endpoint.
    pub is_overall: bool,
}

struct Candidate {
    request: Request,
    pid: u32,
    process: String,
    /// Whether the time range has all of it.
    is_whole: bool,
}

#[derive(Default)]
pub struct Slowest {
    /// The slowest first.
    candidates: Vec<Candidate>,
    /// By process and number. A request can span files, which come in any order.
    parts: HashMap<(String, u64), Parts>,
    /// Whether the filter keeps requests whole, so that the histograms describe those that it selects.
    has_histograms: bool,
}

impl Slowest {
    pub fn add(&mut self, profile: &Profile, selected: &Choice) {
        let Some(metadata) = &profile.metadata else { return };
        let (filter, selection, process) = (selected.filter, selected.filter.selection, process_key(profile));
        self.has_histograms = selection.keeps_requests_whole();
        let unfinished = || metadata.unfinished_requests.iter().copied().take(SLOWEST);
        let numbers = listed(metadata).map(|request| request.id).chain(unfinished());
        let mut own: HashMap<_, _> = numbers.map(|number| (number, Vec::new())).collect();
        for one in selected.iter() {
            if let Some(number) = profile.number_label(one.sample.labels, labels::REQUEST_ID) {
                own.get_mut(&(number as u64)).into_iter().for_each(|own| own.push(one));
            }
        }
        let has_every_sample = selected.len() == profile.samples.len();
        let is_shown = |request: &&Request| {
            filter.allows_request(request).unwrap_or_else(|| has_every_sample || !own[&request.id].is_empty())
        };
        // Among the requests with some label, those of a quick endpoint would pass for the slowest.
        let has_each = self.has_histograms || selection.request.is_some() || selection.has_endpoints();
        let offered = listed(metadata).take(if has_each { usize::MAX } else { metadata.slowest_requests.len() });
        self.candidates.extend(offered.filter(is_shown).map(|request| Candidate {
            request: request.clone(),
            pid: metadata.process.pid,
            process: process.into(),
            is_whole: filter.overlap(span(request)) == 1.0,
        }));
        self.candidates.sort_by_key(|slow| Reverse(slow.request.time.wall_ns()));
        self.keep(SLOWEST);
        let kept = self.candidates.iter().filter(|slow| slow.process == process).map(|slow| slow.request.id);
        for number in kept.chain(unfinished()) {
            if let Some(samples) = own.remove(&number) {
                self.parts.entry((process.into(), number)).or_default().add(profile, &samples);
            }
        }
    }

    /// Keeps that many candidates, and a few more of each endpoint.
    fn keep(&mut self, overall: usize) {
        let rest = self.candidates.split_off(overall.min(self.candidates.len()));
        let room = self.candidates.len() + if self.has_histograms { MAX_MORE } else { 0 };
        let mut counts = HashMap::<_, usize>::default();
        for slow in rest {
            let count = counts.entry(slow.request.endpoint.clone()).or_default();
            *count += 1;
            if *count <= MORE_OF_EACH_ENDPOINT && self.candidates.len() < room {
                self.candidates.push(slow);
            } else {
                self.parts.remove(&(slow.process, slow.request.id));
            }
        }
    }

    /// The slowest of all, and then the next few of each endpoint. `by_clocks` says that the merge has whole requests,
    /// by their endpoints.
    pub fn finish(mut self, blame: &Blame, by_clocks: bool) -> Vec<Slow> {
        let run = &blame.merged.run;
        // The lists of unfiltered profiles have the slowest of all for certain.
        let ranking = (self.has_histograms && run.leaves_out_requests()).then(|| run.ranking());
        let is_overall = |slow: &&Candidate| ranking.as_ref().is_none_or(|all| all.is_among_slowest(&slow.request));
        let overall = self.candidates.iter().take(SLOWEST).take_while(is_overall).count();
        self.keep(overall);
        let mut more = self.candidates.split_off(overall);
        more.retain(|Candidate { request, .. }| {
            run.endpoints.get(&request.endpoint).is_some_and(|requests| requests.ranking.is_among_slowest(request))
        });
        self.candidates.extend(more);

        let usual = Usual::of(blame, self.candidates.iter().filter(|_| by_clocks).map(|slow| &*slow.request.endpoint));
        let slow =
            self.candidates.into_iter().enumerate().map(|(at, Candidate { request, pid, process, is_whole })| {
                let parts = self.parts.remove(&(process, request.id)).unwrap_or_default();
                let difference = match usual.get(&*request.endpoint) {
                    Some(usual) if is_whole => usual.against(blame, &request, &parts),
                    Some(_) => PARTLY_SELECTED.into(),
                    None => String::new(),
                };
                Slow { request, pid, parts, difference, is_overall: at < overall }
            });
        slow.collect()
    }
}
