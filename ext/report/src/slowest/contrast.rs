//! Says what sets one request apart from the others of its endpoint.

use foldhash::HashMap;
use profile::metadata::Request;
use profile::names::operations::{CACHED_QUERY, REQUIRE};
use profile::names::{states, types};

use super::parts::{Parts, operation_key, plain_state};
use crate::blame::Blame;
use crate::operations::{self, Sums, abridged};
use crate::run::Requests;
use crate::tally::Tally;
use crate::text::{count, time};

/// A request under this many times the usual one is not unusual.
const MIN_RATIO: f64 = 1.25;
/// Of the time by which it is slower.
const MIN_CAUSE_SHARE: f64 = 0.15;
const MAX_CAUSES: usize = 3;
/// As much as can be said where waits for the GVL were not recorded.
const BESIDE_OTHERS: &str = "while other threads ran";

/// The sums of all the requests of one endpoint.
pub struct Usual<'a> {
    requests: &'a Requests,
    operations: HashMap<(&'a str, &'a str), Sums>,
    /// By state and line.
    states: Tally<(&'a str, String)>,
}

impl<'a> Usual<'a> {
    /// One for each of these endpoints whose requests were counted.
    pub fn of<'e>(blame: &Blame<'a>, endpoints: impl Iterator<Item = &'e str>) -> HashMap<&'a str, Self> {
        let merged = blame.merged;
        let empty = |requests| Self { requests, operations: HashMap::default(), states: Tally::default() };
        let counted = endpoints.filter_map(|name| merged.run.endpoints.get_key_value(name));
        let mut all: HashMap<_, _> = counted.map(|(name, requests)| (name.as_str(), empty(requests))).collect();
        for one in operations::all(merged) {
            if let Some(usual) = merged.endpoint(one.row).and_then(|name| all.get_mut(name)) {
                *usual.operations.entry(operation_key(one.kind, one.name)).or_default() += one.sums;
            }
        }
        for (row, ns) in blame.costs(types::WALL_TIME) {
            let usual = merged.endpoint(row).and_then(|name| all.get_mut(name));
            if let Some((usual, state)) = usual.zip(plain_state(&merged.tables, row.labels)) {
                usual.states.add((state, blame.describe(row.stack)), ns);
            }
        }
        all
    }

    /// The mean of the other requests, given the sum of all and this one's part.
    fn of_others(&self, all: f64, own: f64) -> f64 {
        (all - own).max(0.0) / (self.requests.count - 1.0)
    }

    /// Each thing that it spent more on than the others do, in words that follow the time.
    fn causes(&self, blame: &Blame, request: &Request, parts: &Parts) -> Tally<String> {
        let more = |all: f64, own: f64| own - self.of_others(all, own);
        let behind =
            |holders: &Tally<String>| holders.largest().map(|(name, _)| format!(" behind {name}")).unwrap_or_default();
        let (all, own, mut causes) = (self.requests.time, request.time, Tally::default());
        causes.add("in garbage collection".into(), more(all.gc_ns as f64, own.gc_ns as f64));
        causes.add(
            format!("waiting for the GVL{}", behind(&parts.gvl_holders)),
            more(all.gvl_wait_ns as f64, own.gvl_wait_ns as f64),
        );
        if blame.merged.run.audit.gvl_wait_ns.is_none() {
            let all_delay = self.operations.values().map(|sums| sums.delay).sum::<f64>() - all.gc_ns as f64;
            let own_delay = parts.operations.values().map(|(sums, _)| sums.delay).sum::<f64>() - own.gc_ns as f64;
            causes.add(BESIDE_OTHERS.into(), more(all_delay, own_delay));
        }
        for ((kind, name), (sums, stacks)) in parts.operations.iter().filter(|((kind, _), _)| kind != CACHED_QUERY) {
            let all = self.operations.get(&(&**kind, &**name)).copied().unwrap_or_default();
            let usual = (10.0 * self.of_others(all.count, sums.count)).round() / 10.0;
            let counts = Some(format!(", {} times against the usual {}", count(sums.count), count(usual)))
                .filter(|_| (sums.count - usual).abs() >= 1.0);
            let place = stacks.largest().map(|(stack, _)| format!(" at {}", blame.describe(stack))).unwrap_or_default();
            let words = match &**kind {
                REQUIRE => "loading files".into(),
                _ => format!("in `{}`{place}{}", abridged(name), counts.unwrap_or_default()),
            };
            causes.add(words, more(all.net(), sums.net()));
        }
        let ranked = parts.states.ranked();
        let by_line: Tally<_> =
            ranked.iter().map(|((state, stack), ns)| ((&**state, blame.describe(*stack)), *ns)).collect();
        for (key, ns) in by_line.ranked() {
            let (state, place) = &key;
            let words = match *state {
                states::HAD_CPU => format!("running {place}"),
                states::BLOCKED => format!("blocked{} at {place}", behind(&parts.lock_holders)),
                states::UNKNOWN if blame.merged.run.hides_gvl_waits() => BESIDE_OTHERS.into(),
                states::UNKNOWN | states::WAITING => format!("waiting at {place}"),
                states::SLEEPING | states::WAITING_FOR_CPU | states::HOLDING_GVL => format!("{state} at {place}"),
                _ => format!("waiting ({state}) at {place}"),
            };
            causes.add(words, more(self.states.get(&key), ns));
        }
        causes
    }

    pub fn against(&self, blame: &Blame, request: &Request, parts: &Parts) -> String {
        if self.requests.count < 2.0 {
            let when = if blame.merged.run.is_estimated { " that ended in the selected time" } else { "" };
            return format!("It is the only request of its endpoint{when}.");
        }
        let (own, mean) = (
            request.time.wall_ns() as f64,
            self.of_others(self.requests.time.wall_ns() as f64, request.time.wall_ns() as f64),
        );
        let usual = self.requests.percentiles().map_or(mean, |[median, ..]| median);
        if own < MIN_RATIO * usual {
            return format!("It is like the usual request of its endpoint, which takes {}.", time(usual));
        }
        let causes = self.causes(blame, request, parts).ranked().into_iter();
        let causes = causes.take_while(|&(_, ns)| ns >= MIN_CAUSE_SHARE * (own - mean).max(0.1 * own)).take(MAX_CAUSES);
        let causes: Vec<_> = causes.map(|(words, ns)| format!("{} more {words}", time(ns))).collect();
        let why = if causes.is_empty() {
            "No one thing explains that.".into()
        } else {
            format!("It spent {}.", causes.join("; "))
        };
        format!("It took {:.1} times the usual {}. {why}", own / usual.max(1.0), time(usual))
    }
}
