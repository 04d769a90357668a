//! Sums the operations of a period: by request while that is under way or among the slowest, and then by endpoint.

use std::sync::Arc;

use foldhash::HashMap;
use profile::dictionary::Marks;
use profile::{LabelSetId, StackId};

use crate::kind::Timing;
use crate::record::{Record, RequestId};

/// Past this many sums, new ones lose their stack and their request. Past twice as many, they lose their name too.
pub const MAX_OPERATION_SUMS: usize = 50_000;
/// How many of them the extra requests may have: those that are listed only as the slowest of their endpoint.
pub const MAX_EXTRA_SUMS: usize = 10_000;

/// The labels include the operation's name.
type Place = (StackId, LabelSetId);
pub type Table = HashMap<Place, Sum>;

#[derive(Clone, Copy)]
pub struct Sum {
    /// In the order of [`profile::names::types::OPERATIONS`].
    pub values: [u64; 5],
    /// By the monotonic clock.
    pub first_start_ns: u64,
    pub last_end_ns: u64,
}

const REQUESTS: usize = 4;

impl Sum {
    const EMPTY: Self = Self { values: [0; 5], first_start_ns: u64::MAX, last_end_ns: 0 };

    fn of(Record { event, end_ns, values: [time, own], .. }: Record, timing: Timing) -> Self {
        let (counted, reach) = match timing {
            Timing::Plain => (time, time),
            Timing::Nested => (0, time),
            Timing::Awaited => (time, own),
        };
        let [count, delay_us] = event.details.map(u64::from);
        let values = [count, counted, own, delay_us * 1_000, 0];
        Self { values, first_start_ns: end_ns.saturating_sub(reach), last_end_ns: end_ns }
    }

    fn add(&mut self, other: Self) {
        self.values.iter_mut().zip(other.values).for_each(|(sum, value)| *sum += value);
        self.first_start_ns = self.first_start_ns.min(other.first_start_ns);
        self.last_end_ns = self.last_end_ns.max(other.last_end_ns);
    }
}

/// A finished request that has made operations, and keeps its own sums only while there is room.
#[derive(Clone)]
struct Extra {
    endpoint: Arc<str>,
    /// Zero once they have gone to its endpoint.
    sums: usize,
}

#[derive(Clone, Default)]
pub struct Operations {
    /// Those outside requests are under 0.
    pub by_request: HashMap<RequestId, Table>,
    pub by_endpoint: HashMap<Arc<str>, Table>,
    sums: usize,
    extras: HashMap<RequestId, Extra>,
    extra_sums: usize,
}

impl Operations {
    pub fn is_empty(&self) -> bool {
        self.sums == 0
    }

    /// False if the period is too full to keep its stack.
    pub fn add(&mut self, record @ Record { origin, .. }: Record, timing: Timing) -> bool {
        if self.sums >= MAX_OPERATION_SUMS && self.extra_sums > 0 {
            self.fit_extras(0, self.extras.keys().copied().collect::<Vec<_>>());
        }
        let place = (origin.stack, origin.labels);
        let is_known = || self.by_request.get(&origin.request).is_some_and(|table| table.contains_key(&place));
        let fits = self.sums < MAX_OPERATION_SUMS || is_known();
        let (request, place) = match self.sums {
            _ if fits => (origin.request, place),
            sums if sums < 2 * MAX_OPERATION_SUMS => (0, (StackId::SKIPPED, origin.labels)),
            _ => (0, (StackId::SKIPPED, LabelSetId::EMPTY)),
        };
        let sum = self.by_request.entry(request).or_default().entry(place).or_insert_with(|| {
            self.sums += 1;
            Sum::EMPTY
        });
        sum.add(Sum::of(record, timing));
        sum.values[REQUESTS] = (request != 0).into();
        fits
    }

    /// For a finished request that the profile does not list.
    pub fn fold(&mut self, request: RequestId, endpoint: &Arc<str>) {
        self.extra_sums -= self.extras.remove(&request).map_or(0, |extra| extra.sums);
        self.move_to_endpoint(request, endpoint);
    }

    /// `by_priority` gives all the extra requests, beginning with the one that should be the last to lose its sums.
    pub fn keep_as_extra<I: Iterator<Item = RequestId>>(
        &mut self,
        request: RequestId,
        endpoint: Arc<str>,
        by_priority: impl FnOnce() -> I,
    ) {
        let Some(sums) = self.by_request.get(&request).map(Table::len) else { return };
        self.extras.insert(request, Extra { endpoint, sums });
        self.extra_sums += sums;
        if self.extra_sums > MAX_EXTRA_SUMS {
            self.fit_extras(MAX_EXTRA_SUMS, by_priority());
        }
    }

    pub fn has_folded_extra(&self, request: RequestId) -> bool {
        self.extras.get(&request).is_some_and(|extra| extra.sums == 0)
    }

    /// Each of those in turn keeps its sums if they fit in what is left of `room`.
    fn fit_extras(&mut self, mut room: usize, requests: impl IntoIterator<Item = RequestId>) {
        for request in requests {
            let Some(extra) = self.extras.get_mut(&request) else { continue };
            if let Some(left) = room.checked_sub(extra.sums) {
                room = left;
            } else {
                self.extra_sums -= std::mem::take(&mut extra.sums);
                let endpoint = extra.endpoint.clone();
                self.move_to_endpoint(request, &endpoint);
            }
        }
    }

    fn move_to_endpoint(&mut self, request: RequestId, endpoint: &Arc<str>) {
        let Some(own) = self.by_request.remove(&request) else { return };
        let table = self.by_endpoint.entry(endpoint.clone()).or_default();
        self.sums -= own.len() + table.len();
        for (place, sum) in own {
            table.entry(place).or_insert(Sum::EMPTY).add(sum);
        }
        self.sums += table.len();
    }

    /// Takes out the sums of the requests for which `is_wanted` is true.
    pub fn withdraw(&mut self, is_wanted: impl Fn(RequestId) -> bool) -> Self {
        let by_request: HashMap<_, _> = self.by_request.extract_if(|&request, _| is_wanted(request)).collect();
        let sums = by_request.values().map(Table::len).sum();
        self.sums -= sums;
        Self { by_request, sums, ..Self::default() }
    }

    pub fn mark(&self, marks: &mut Marks) {
        for &(stack, labels) in self.by_request.values().chain(self.by_endpoint.values()).flat_map(Table::keys) {
            marks.stack(stack);
            marks.labels(labels);
        }
    }
}
