//! Counts the requests that ended in a period, and keeps the slowest.

use std::sync::Arc;

use foldhash::HashMap;
use profile::metadata::Endpoint;
use profile::names::labels::OVERFLOW;

use crate::record::RequestId;
use crate::request::{FinishedRequest, Named};
use crate::slowest_of_each::SlowestOfEach;

/// The distinct values that a profile keeps of each label, and of endpoints.
pub const MAX_LABEL_VALUES: usize = 1_000;
const SLOWEST: usize = 20;

/// A request that is under way when a period ends.
pub struct UnfinishedRequest {
    pub id: RequestId,
    pub name: Option<Arc<str>>,
    /// By the monotonic clock.
    pub start_ns: u64,
}

/// The numbers of those that are likeliest to end up among the slowest.
pub fn oldest(unfinished: &[UnfinishedRequest]) -> Vec<u64> {
    let mut by_age: Vec<_> = unfinished.iter().map(|request| (request.start_ns, request.id)).collect();
    by_age.sort_unstable();
    by_age.into_iter().take(SLOWEST).map(|(_, id)| id.into()).collect()
}

/// The requests whose standing a new one has settled or lowered. It can be among them itself.
pub struct Displaced {
    /// These are listed nowhere.
    pub unlisted: [Option<Named>; 2],
    /// This one is listed only for its endpoint.
    pub of_endpoint: Option<Named>,
}

#[derive(Clone, Default)]
pub struct Endpoints {
    by_name: HashMap<Arc<str>, Endpoint>,
    slowest: Vec<FinishedRequest>,
    slowest_of_each: SlowestOfEach,
    /// How many of each have been recorded only in part.
    cut: HashMap<Arc<str>, u64>,
}

impl Endpoints {
    pub fn add(&mut self, request: &FinishedRequest) -> Displaced {
        let name = if self.keeps(&request.name) { request.name.clone() } else { OVERFLOW.into() };
        let endpoint = self.by_name.entry(name).or_default();
        endpoint.count += 1;
        endpoint.time += request.time;
        endpoint.cpu_ms_squared += ((request.time.cpu_ns + request.time.gc_ns) as f64 / 1e6).powi(2);
        endpoint.histogram.add(request.time.wall_ns());

        let (of_all, of_own) = (self.rank(request), self.slowest_of_each.add(request));
        let of_own = of_own.filter(|(id, _)| !self.is_among_slowest(*id));
        match of_all {
            Some(named) if self.slowest_of_each.has(&named) => {
                Displaced { unlisted: [None, of_own], of_endpoint: Some(named) }
            }
            _ => Displaced { unlisted: [of_all, of_own], of_endpoint: None },
        }
    }

    /// Returns the request that is no longer among the slowest of all, or never was.
    fn rank(&mut self, request: &FinishedRequest) -> Option<Named> {
        let rank = self.slowest.partition_point(|slower| slower.time.wall_ns() >= request.time.wall_ns());
        if rank == SLOWEST {
            return Some(request.named());
        }
        self.slowest.insert(rank, request.clone());
        let overtaken = (self.slowest.len() > SLOWEST).then(|| self.slowest.pop())??;
        Some((overtaken.id, overtaken.name))
    }

    /// For a request that was under way when the recording began or ended.
    pub fn note_cut(&mut self, name: &Arc<str>) {
        self.by_name.contains_key(name).then(|| *self.cut.entry(name.clone()).or_default() += 1);
    }

    /// Whether such requests can put some endpoint's figures for each request off by a tenth.
    pub fn has_many_cut(&self) -> bool {
        self.cut.iter().any(|(name, cut)| 10 * cut > self.by_name[name].count)
    }

    /// False for a name that comes after the limit is reached.
    fn keeps(&self, name: &str) -> bool {
        self.by_name.len() < MAX_LABEL_VALUES || self.by_name.contains_key(name)
    }

    pub fn totals(&self) -> Vec<Endpoint> {
        let named = self.by_name.iter().map(|(name, endpoint)| Endpoint { name: name.to_string(), ..endpoint.clone() });
        let mut totals: Vec<_> = named.collect();
        totals.sort_by(|a, b| a.name.cmp(&b.name));
        totals
    }

    /// Slowest first.
    pub fn slowest(&self) -> impl Iterator<Item = &FinishedRequest> {
        self.slowest.iter()
    }

    /// Those that are not among the slowest of all. Every endpoint's first comes before any second.
    pub fn slowest_of_each(&self) -> impl Iterator<Item = &FinishedRequest> + use<'_> {
        self.slowest_of_each.in_turns().filter(|request| !self.is_among_slowest(request.id))
    }

    fn is_among_slowest(&self, id: RequestId) -> bool {
        self.slowest.iter().any(|request| request.id == id)
    }
}
