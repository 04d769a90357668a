//! The few slowest requests of each endpoint, within one limit for all endpoints.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use crate::request::{FinishedRequest, Named};

const OF_EACH: usize = 5;
const IN_ALL: usize = 200;

/// A request's place in its endpoint, and its time. Lower turns are kept first, so every endpoint gets its slowest
/// before any gets its second.
type Turn = (usize, Reverse<u64>);

fn turn(place: usize, request: &FinishedRequest) -> Turn {
    (place, Reverse(request.time.wall_ns()))
}

#[derive(Clone, Default)]
pub struct SlowestOfEach {
    /// Each list has its slowest first, and none is empty.
    by_name: HashMap<Arc<str>, Vec<FinishedRequest>>,
    count: usize,
    /// The last turn for which there was no room. The turns that are kept only get lower, so none from here on can be.
    refused: Option<Turn>,
}

impl SlowestOfEach {
    /// Returns the request that is no longer kept, or never was.
    pub fn add(&mut self, request: &FinishedRequest) -> Option<Named> {
        let is_slower = |other: &FinishedRequest| other.time.wall_ns() >= request.time.wall_ns();
        let place = self.by_name.get(&request.name).map_or(0, |own| own.partition_point(is_slower));
        if place == OF_EACH || self.refused.is_some_and(|refused| turn(place, request) >= refused) {
            return Some(request.named());
        }
        let own = self.by_name.entry(request.name.clone()).or_default();
        own.insert(place, request.clone());
        if own.len() > OF_EACH {
            return own.pop().map(|overtaken| overtaken.named());
        }
        self.count += 1;
        if self.count > IN_ALL { self.drop_last_turn() } else { None }
    }

    fn drop_last_turn(&mut self) -> Option<Named> {
        let last_turn = |own: &[FinishedRequest]| own.last().map(|last| turn(own.len() - 1, last));
        let own = self.by_name.values_mut().max_by_key(|own| last_turn(own))?;
        self.refused = last_turn(own);
        let dropped = own.pop()?;
        if own.is_empty() {
            self.by_name.remove(&dropped.name);
        }
        self.count -= 1;
        Some((dropped.id, dropped.name))
    }

    pub fn has(&self, (id, name): &Named) -> bool {
        self.by_name.get(name).is_some_and(|own| own.iter().any(|request| request.id == *id))
    }

    pub fn in_turns(&self) -> impl Iterator<Item = &FinishedRequest> {
        let mut all: Vec<_> = self.by_name.values().flat_map(|own| own.iter().enumerate()).collect();
        all.sort_unstable_by_key(|&(place, request)| (turn(place, request), request.id));
        all.into_iter().map(|(_, request)| request)
    }
}
