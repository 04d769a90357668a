//! Carries requests from the threads that begin them to the recorder, which watches them until they finish.

use std::collections::HashMap;
use std::sync::Arc;

use concurrency::Lock;
use recording::record::RequestId;
use recording::{FinishedRequest, UnfinishedRequest};

use super::request::Request;
use crate::counters::{Counters, Loss};

/// How many requests can be under way, and how many can wait for the recorder, at once.
const MAX_OPEN: usize = 65_536;

/// The requests that have begun since the recorder last looked.
#[derive(Default)]
pub struct NewRequests(Lock<Vec<Arc<Request>>>);

impl NewRequests {
    pub fn add(&self, request: &Arc<Request>, counters: &Counters) {
        match self.0.lock_briefly().filter(|begun| begun.len() < MAX_OPEN) {
            Some(mut begun) => begun.push(request.clone()),
            None => counters.lose(Loss::UntrackedRequest, 1),
        }
    }
}

/// The requests that the recorder knows to be under way.
#[derive(Default)]
pub struct InFlight(HashMap<RequestId, Arc<Request>>);

impl InFlight {
    pub fn unfinished(&self) -> Vec<UnfinishedRequest> {
        self.0.values().map(|request| request.as_unfinished()).collect()
    }

    /// Takes in the new requests, and hands over each named one that has finished, with whether it was sampled.
    pub fn update(&mut self, new: &NewRequests, counters: &Counters, mut finished: impl FnMut(FinishedRequest, bool)) {
        let mut is_open = |request: &Arc<Request>| {
            if !request.is_finished() {
                // If nobody else has it, nobody will finish it.
                return Arc::strong_count(request) > 1;
            }
            request.as_finished().into_iter().for_each(|summary| finished(summary, request.is_sampled()));
            false
        };
        self.0.retain(|_, request| is_open(request));
        let begun = std::mem::take(&mut *new.0.lock());
        for request in begun.into_iter().filter(is_open) {
            if self.0.len() < MAX_OPEN {
                self.0.insert(request.id, request);
            } else {
                counters.lose(Loss::UntrackedRequest, 1);
            }
        }
    }
}
