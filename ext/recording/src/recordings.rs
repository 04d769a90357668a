//! The recordings that are open, to which the sampler's records are offered.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::record::Record;
use crate::recording::Recording;
use crate::request::FinishedRequest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordingId(pub u64);

impl RecordingId {
    /// The count goes on through forks, so that a block which began in the parent owns nothing in the child.
    pub fn unused() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Relaxed) + 1)
    }
}

#[derive(Default)]
pub struct Recordings(Vec<(RecordingId, Recording)>);

impl Recordings {
    pub fn insert(&mut self, id: RecordingId, recording: Recording) {
        self.0.push((id, recording));
    }

    pub fn remove(&mut self, id: RecordingId) {
        self.0.retain(|&(other, _)| other != id);
    }

    pub fn get_mut(&mut self, id: RecordingId) -> Option<&mut Recording> {
        self.0.iter_mut().find(|(other, _)| *other == id).map(|(_, recording)| recording)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Recording> {
        self.0.iter_mut().map(|(_, recording)| recording)
    }

    /// `sampler_interval` is the interval that the sampler has been asked to run at.
    pub fn offer(&mut self, record: Record, sampler_interval: u64) {
        self.iter_mut().for_each(|recording| recording.add(record, sampler_interval));
    }

    pub fn offer_request(&mut self, request: &FinishedRequest, is_sampled: bool) {
        self.iter_mut().for_each(|recording| recording.add_request(request, is_sampled));
    }
}
