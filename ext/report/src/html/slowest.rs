//! The slowest requests of all the files, with where their time went and who kept them from the GVL.

use profile::metadata::Request;
use profile::names::labels;
use profile::{LabelValue, Profile, StackId};
use serde_json::{Value, json};

use super::blame::{Blame, Tally};
use super::short;
use crate::merge::Selected;

const KEPT: usize = 20;

struct Slow {
    request: Request,
    pid: u32,
    holders: Tally<String>,
    stacks: Tally<StackId>,
}

#[derive(Default)]
pub struct Slowest(Vec<Slow>);

impl Slowest {
    /// Only the samples of the profile in which a request ended are looked at.
    pub fn add(&mut self, profile: &Profile, selected: &[Selected]) {
        let Some(metadata) = &profile.metadata else { return };
        let least = self.0.get(KEPT - 1).map_or(0, |slow| slow.request.time.wall_ns());
        for request in metadata.slowest_requests.iter().take(KEPT).filter(|request| request.time.wall_ns() > least) {
            let (holders, stacks) = Default::default();
            let mut slow = Slow { request: request.clone(), pid: metadata.process.pid, holders, stacks };
            let id = Some(LabelValue::Number(request.id as i64));
            let mut is_selected = selected.len() == profile.samples.len();
            for own in selected.iter().filter(|other| profile.label(other.sample.labels, labels::REQUEST_ID) == id) {
                let length = own.time.as_ref().map_or(0.0, |time| time.end.abs_diff(time.start) as f64);
                match profile.text_label(own.sample.labels, labels::GVL_HOLDER) {
                    Some(holder) => slow.holders.add(short(holder), length),
                    None => slow.stacks.add(own.stack, length),
                }
                is_selected = true;
            }
            self.0.extend(is_selected.then_some(slow));
        }
        self.0.sort_by_key(|slow| std::cmp::Reverse(slow.request.time.wall_ns()));
        self.0.truncate(KEPT);
    }

    pub fn finish(self, blame: &Blame) -> Vec<Value> {
        let requests = self.0.into_iter().map(|Slow { request, pid, holders, stacks }| {
            let lines: Tally<_> = stacks.ranked().into_iter().map(|(stack, ns)| (blame.describe(stack), ns)).collect();
            json!({
                "name": short(&request.endpoint),
                "pid": pid,
                "thread": short(&request.thread_id),
                "start_ms": request.start_ns as f64 / 1e6,
                "cpu": request.time.cpu_ns,
                "gc": request.time.gc_ns,
                "gvl": request.time.gvl_wait_ns,
                "other": request.time.other_wait_ns,
                "holder": holders.largest().map(|(name, _)| name),
                "place": lines.largest().map(|(place, _)| place),
            })
        });
        requests.collect()
    }
}
