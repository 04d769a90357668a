//! Who is using the profiler, and the last profiles that the process must wait for before it ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use channel::Channel;
use export::{Delivery, Recorder, SHORTEST_JOB, SHORTEST_RUN};
use profile::metadata::Process;
use recording::{Ended, RecordingId};

use crate::sampling::Sampling;

#[derive(Clone, Copy)]
pub enum Ending {
    /// `stop`, or an exit that runs its hooks.
    Orderly,
    /// `exit!`, `exec`, or the parent's side of `Process.daemon`.
    Abrupt,
}

impl Ending {
    /// Job runners end each job with `exit!`. One whose profile the parent cannot take uploads it, but jobs do not
    /// each wait for a backend that their parent has found to be down.
    fn shortest_upload(self) -> Duration {
        match self {
            Self::Abrupt if !export::is_in_outage() => SHORTEST_JOB,
            _ => SHORTEST_RUN,
        }
    }
}

/// The Collector, one `DatadogProfiling.profile` block, or one capture. The profiler samples while it has any user.
pub struct User {
    /// That of its recording, which opens a little after it has joined.
    pub id: RecordingId,
    pub sampling: Arc<Sampling>,
    /// It has come through the channel.
    pub is_remote: bool,
}

#[derive(Default)]
pub struct Control {
    pub users: Vec<User>,
    /// The settings of the user that started the profiler. They decide how stacks are read, for all.
    pub started_with: Option<Arc<Sampling>>,
    pub collector: Option<RecordingId>,
    /// With these, the profiler stands by while it has no user.
    pub standby: Option<Arc<Sampling>>,
    pub channel: Option<Channel>,
    /// As Ruby has last described it.
    pub process: Process,
    pub shutdown_timeout: Duration,
    pub recorder: Option<Recorder>,
    /// The last profiles that are on their way, with their deadlines. They are kept here because the thread that
    /// stopped the Collector may be killed as it waits.
    deliveries: Vec<(Delivery, Instant)>,
}

impl Control {
    pub fn user(&mut self, id: RecordingId) -> Option<&mut User> {
        self.users.iter_mut().find(|user| user.id == id)
    }

    /// The settings of the Collector, or else of standby.
    pub fn usual_sampling(&self) -> Option<&Sampling> {
        let collector = self.users.iter().find(|user| Some(user.id) == self.collector);
        collector.map(|user| &*user.sampling).or(self.standby.as_deref())
    }

    /// Sends the Collector's last period on its way, and lets the recorder end.
    pub fn deliver_last(&mut self, last: Option<Ended>, ending: Ending) -> Option<Delivery> {
        let delivery = self.recorder.take()?.finish(last, ending.shortest_upload());
        self.deliveries.retain(|(earlier, _)| !earlier.settles_within(Duration::ZERO));
        self.deliveries.push((delivery.clone(), Instant::now() + self.shutdown_timeout));
        Some(delivery)
    }

    /// Every way out of the process waits here. A destination that has not answered in time is named on standard error.
    pub fn wait_for_deliveries(&mut self) {
        for (delivery, deadline) in std::mem::take(&mut self.deliveries) {
            delivery.wait(deadline.saturating_duration_since(Instant::now()));
        }
    }
}
