//! Sums the operations of a period: by request while that is under way or among the slowest, and then by endpoint.

use std::sync::Arc;

use foldhash::HashMap;
use profile::dictionary::Marks;
use profile::{LabelSetId, StackId};

use crate::record::{Record, RequestId};

/// Past this many sums, new ones lose their stack and their request. Past twice as many, they lose their name too.
pub const MAX_OPERATION_SUMS: usize = 50_000;

/// The labels include the operation's name.
type Place = (StackId, LabelSetId);
/// In the order of [`profile::names::types::OPERATIONS`].
pub type Sum = [u64; 5];
pub type Table = HashMap<Place, Sum>;

const REQUESTS: usize = 4;

#[derive(Clone, Default)]
pub struct Operations {
    /// Those outside requests are under 0.
    pub by_request: HashMap<RequestId, Table>,
    pub by_endpoint: HashMap<Arc<str>, Table>,
    sums: usize,
}

impl Operations {
    pub fn is_empty(&self) -> bool {
        self.sums == 0
    }

    /// False if the period is too full to keep its stack.
    pub fn add(&mut self, Record { origin, event, values: [time, own], .. }: Record) -> bool {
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
            Sum::default()
        });
        let [count, delay_us] = event.details.map(u64::from);
        sum.iter_mut().zip([count, time, own, delay_us * 1_000]).for_each(|(sum, value)| *sum += value);
        sum[REQUESTS] = (request != 0).into();
        fits
    }

    /// Adds a finished request's sums to those of its endpoint.
    pub fn fold(&mut self, request: RequestId, endpoint: &Arc<str>) {
        let Some(own) = self.by_request.remove(&request) else { return };
        let table = self.by_endpoint.entry(endpoint.clone()).or_default();
        self.sums -= own.len() + table.len();
        for (place, values) in own {
            table.entry(place).or_default().iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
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
