//! The last profile: every way out of the process waits here for it, and for those of earlier stops.

use std::time::{Duration, Instant};

use export::Ticket;

use crate::engine::Engine;

/// A run that is shorter uploads nothing: there can be very many, and each would wait for the network.
const SHORTEST_RUN: Duration = Duration::from_secs(1);
/// Job runners end each job with `exit!`. A child that leaves sooner than this has run none.
const SHORTEST_JOB: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub enum Ending {
    /// `stop`, or an exit that runs its hooks.
    Orderly,
    /// `exit!`, `exec`, or the parent's side of `Process.daemon`.
    Abrupt,
}

impl Ending {
    /// Jobs do not each wait for a backend that their parent has found to be down.
    pub fn shortest_upload(self) -> Duration {
        match self {
            Self::Abrupt if !export::is_in_outage() => SHORTEST_JOB,
            _ => SHORTEST_RUN,
        }
    }
}

/// Last profiles on their way, with their deadlines. Whoever stopped the Collector may have been killed as it waited.
#[derive(Default)]
pub struct Deliveries(Vec<(Ticket, Instant)>);

impl Deliveries {
    pub fn add(&mut self, ticket: &Ticket, patience: Duration) {
        self.0.retain(|(ticket, _)| !ticket.settles_within(Duration::ZERO));
        self.0.push((ticket.clone(), Instant::now() + patience));
    }

    /// A destination that has not answered in time is named on standard error.
    pub fn finish(self) {
        for (ticket, deadline) in self.0 {
            ticket.wait(deadline.saturating_duration_since(Instant::now()));
        }
    }
}

/// For when Ruby cannot be used: the VM is ending with the Collector still on, or another Ractor calls `exit!`.
/// The profile has the samples that were already in the queue.
pub fn without_ruby() {
    let Some(engine) = Engine::existing() else { return };
    engine.leave_vm();
    if let Some(mut control) = engine.control.lock_briefly() {
        control.finish_collector(engine, Ending::Orderly);
        std::mem::take(&mut control.deliveries).finish();
    }
    engine.halt();
}
