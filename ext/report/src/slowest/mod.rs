//! The slowest requests of all the files, each with its operations, its samples and what sets it apart.

mod contrast;
mod parts;

use std::cmp::Reverse;

use foldhash::HashMap;
use profile::metadata::Request;
use profile::names::labels;
use profile::{LabelValue, Profile};

use self::contrast::Usual;
pub use self::parts::{Parts, Spent, operation_key};
use crate::blame::Blame;
use crate::merge::Selected;
use crate::run::process_key;

const KEPT: usize = 20;

pub struct Slow {
    pub request: Request,
    pub pid: u32,
    pub parts: Parts,
    /// What sets it apart from a usual request of its endpoint, in sentences.
    pub difference: String,
    pub is_overall: bool,
}

struct Candidate {
    request: Request,
    pid: u32,
    process: String,
}

#[derive(Default)]
pub struct Slowest {
    candidates: Vec<Candidate>,
    /// By process and number. A request can span files, which come in any order.
    parts: HashMap<(String, u64), Parts>,
}

impl Slowest {
    pub fn add(&mut self, profile: &Profile, selected: &[Selected]) {
        let Some(metadata) = &profile.metadata else { return };
        let least = self.candidates.get(KEPT - 1).map_or(0, |slow| slow.request.time.wall_ns());
        let slower = metadata.slowest_requests.iter().take(KEPT).filter(|it| it.time.wall_ns() > least);
        let (process, is_whole) = (process_key(profile), selected.len() == profile.samples.len());
        let numbers =
            slower.clone().map(|request| request.id).chain(metadata.unfinished_requests.iter().copied().take(KEPT));
        let mut own: HashMap<_, _> = numbers.map(|number| (number, Vec::new())).collect();
        for one in selected {
            if let Some(LabelValue::Number(number)) = profile.label(one.sample.labels, labels::REQUEST_ID) {
                own.get_mut(&(number as u64)).into_iter().for_each(|own| own.push(one));
            }
        }
        let shown = slower.filter(|request| is_whole || !own[&request.id].is_empty()).cloned();
        self.candidates.extend(shown.map(|request| Candidate {
            request,
            pid: metadata.process.pid,
            process: process.into(),
        }));
        for (number, samples) in own {
            self.parts.entry((process.into(), number)).or_default().add(profile, &samples);
        }
        self.candidates.sort_by_key(|slow| Reverse(slow.request.time.wall_ns()));
        for overtaken in self.candidates.drain(KEPT.min(self.candidates.len())..) {
            self.parts.remove(&(overtaken.process, overtaken.request.id));
        }
    }

    /// `by_clocks` says that the merge has whole requests, by their endpoints.
    pub fn finish(mut self, blame: &Blame, by_clocks: bool) -> Vec<Slow> {
        let mut usual = HashMap::default();
        let slow = self.candidates.into_iter().map(|Candidate { request, pid, process }| {
            let parts = self.parts.remove(&(process, request.id)).unwrap_or_default();
            let usual = usual
                .entry(request.endpoint.clone())
                .or_insert_with(|| Usual::of(blame, &request.endpoint).filter(|_| by_clocks));
            let difference = usual.as_ref().map(|usual| usual.against(blame, &request, &parts)).unwrap_or_default();
            Slow { request, pid, parts, difference, is_overall: true }
        });
        slow.collect()
    }
}
