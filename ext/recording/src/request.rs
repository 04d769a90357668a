//! A request or a job that has ended.

use std::sync::Arc;

use profile::metadata::{Request, TimeSplit};

use crate::record::{RequestId, ThreadId};

/// The number of a request, and its endpoint.
pub type Named = (RequestId, Arc<str>);

#[derive(Clone)]
pub struct FinishedRequest {
    pub id: RequestId,
    pub name: Arc<str>,
    /// The application's own ID for it.
    pub given_id: Option<Arc<str>>,
    pub thread: ThreadId,
    /// By the monotonic clock.
    pub start_ns: u64,
    pub time: TimeSplit,
}

impl FinishedRequest {
    pub(crate) fn named(&self) -> Named {
        (self.id, self.name.clone())
    }

    pub(crate) fn describe(&self, epoch_offset_ns: i64) -> Request {
        Request {
            id: self.id.into(),
            request_id: self.given_id.as_deref().map(String::from),
            endpoint: self.name.to_string(),
            thread_id: self.thread.to_string(),
            start_ns: self.start_ns as i64 + epoch_offset_ns,
            time: self.time,
            operations_folded: false,
        }
    }
}
