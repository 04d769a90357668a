//! Starts the recorder's thread, and gives it orders.

mod handover;
mod jobs;
mod route;
mod worker;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use profile::Profile;

use self::route::{Outboxes, Route};
use self::worker::{Order, Shared, Unbuilt, Worker};
pub use self::worker::{Provider, SHORTEST_JOB, SHORTEST_RUN};
use crate::{Config, Delivery, Stats, Warn, system};

/// Flushes that may wait to be encoded. Further ones are dropped.
const MAX_SUBMITTED: usize = 8;

/// Dropping it is like [`Recorder::finish`] with no profile.
pub struct Recorder {
    orders: Sender<Order>,
    shared: Arc<Shared>,
    outboxes: Outboxes,
    warn: Warn,
}

fn unbuilt(profile: impl Into<Profile> + Send + 'static) -> Unbuilt {
    Box::new(|| profile.into())
}

impl Recorder {
    /// Without a configuration it only polls, and never cuts. It opens nothing until there is a profile to deliver.
    pub fn start(config: Option<Config>, provider: Arc<dyn Provider>, warn: Warn) -> io::Result<Self> {
        Self::start_with(config.map(|config| Route::open(config, warn)).unwrap_or_default(), provider, warn)
    }

    fn start_with(route: Route, provider: Arc<dyn Provider>, warn: Warn) -> io::Result<Self> {
        let (shared, outboxes) = (Arc::default(), Arc::clone(&route.outboxes));
        let (orders, inbox) = channel();
        let worker = Worker::new(route, provider, Arc::clone(&shared), warn);
        system::spawn("ddprof-recorder", move || worker.run(&inbox))?;
        Ok(Self { orders, shared, outboxes, warn })
    }

    /// The open period and later ones go to these destinations. What waits for the old ones gets one more try.
    pub fn redirect(&mut self, config: Config) {
        let route = Route::open(config, self.warn);
        self.outboxes = Arc::clone(&route.outboxes);
        let _ = self.orders.send(Order::Redirect(route));
    }

    /// Delivers a profile that the caller has cut, and restarts the period.
    pub fn submit(&self, profile: impl Into<Profile> + Send + 'static) -> Delivery {
        if self.shared.finished.load(SeqCst) || self.shared.submitted.load(SeqCst) >= MAX_SUBMITTED {
            self.shared.profiles.fetch_add(1, Relaxed);
            self.outboxes.iter().for_each(|outbox| outbox.count_dropped());
            return Delivery::new(self.outboxes.len()).0;
        }
        self.order(Some(unbuilt(profile)), None)
    }

    /// Ends the period at the first poll after that time, if it is still open.
    pub fn cut_within(&self, time: Duration) {
        *self.shared.cut_by.lock() = Some(Instant::now() + time);
    }

    /// Gives each backlog one more try, and lets the threads end. It never blocks, so a poll or cut that the
    /// recorder has already set out on can still be running.
    pub fn finish(&self, last: Option<impl Into<Profile> + Send + 'static>, shortest_run: Duration) -> Delivery {
        self.shared.finished.store(true, SeqCst);
        let outboxes = Arc::clone(&self.outboxes);
        self.order(last.map(unbuilt), Some(shortest_run))
            .on_timeout(move || outboxes.iter().for_each(|outbox| outbox.note_deadline()))
    }

    pub fn stats(&self) -> Stats {
        let (Shared { profiles, handed_over, cpu_ns, failure, .. }, outboxes) = (&*self.shared, &self.outboxes);
        Stats {
            profiles: profiles.load(Relaxed),
            handed_over: handed_over.load(Relaxed),
            cpu_ns: cpu_ns.load(Relaxed) + outboxes.iter().map(|outbox| outbox.cpu_ns.load(Relaxed)).sum::<u64>(),
            failure: failure.lock().clone(),
            destinations: outboxes.iter().map(|outbox| (outbox.destination.name(), outbox.stats())).collect(),
        }
    }

    fn order(&self, profile: Option<Unbuilt>, shortest_run: Option<Duration>) -> Delivery {
        let (delivery, reply) = Delivery::new(self.outboxes.len());
        self.shared.submitted.fetch_add(1, SeqCst);
        // If the thread has ended, the reply is dropped and the delivery says so at once.
        let _ = self.orders.send(Order::Deliver { profile, reply: Some(reply), shortest_run });
        delivery
    }
}

#[cfg(test)]
mod tests;
