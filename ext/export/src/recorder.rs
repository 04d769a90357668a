//! The thread that drains the sampler, ends each period, and encodes the profile for every destination.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use concurrency::Lock;
use concurrency::panics::contain;
use profile::Profile;

use crate::delivery::Reply;
use crate::destinations::{Destination, DestinationConfig};
use crate::outbox::{Outbox, Turn};
use crate::{Config, Delivery, Stats, Warn, system};

/// Flushes that may wait to be encoded. Further ones are dropped.
const MAX_SUBMITTED: usize = 8;

/// Where profiles come from. Both methods run on the recorder's thread.
pub trait Provider: Send + Sync + 'static {
    /// Drains the sample queue, and says how long until it wants the next poll. The period ends after `period_left`.
    fn poll(&self, period_left: Duration) -> Duration;
    /// Ends the period.
    fn cut(&self) -> Option<Profile>;
}

/// Dropping it is like [`Recorder::finish`] with no profile.
pub struct Recorder {
    orders: Sender<Order>,
    shared: Arc<Shared>,
}

/// Makes a profile on the recorder's thread, which spares the caller's.
type Unbuilt = Box<dyn FnOnce() -> Profile + Send>;

fn unbuilt(profile: impl Into<Profile> + Send + 'static) -> Unbuilt {
    Box::new(|| profile.into())
}

struct Order {
    profile: Option<Unbuilt>,
    reply: Option<Reply>,
    /// For the last order: a run that is shorter than this goes to no remote destination.
    shortest_run: Option<Duration>,
}

#[derive(Default)]
struct Shared {
    outboxes: Vec<Arc<Outbox>>,
    finished: AtomicBool,
    submitted: AtomicUsize,
    cut_by: Lock<Option<Instant>>,
    profiles: AtomicU64,
    cpu_ns: AtomicU64,
    failure: Lock<Option<String>>,
}

impl Recorder {
    /// Without a configuration it only polls, and never cuts. It opens nothing until there is a profile to deliver.
    pub fn start(config: Option<Config>, provider: Arc<dyn Provider>, warn: Warn) -> io::Result<Self> {
        let period = config.as_ref().map(|config| config.upload_period);
        let destinations = config.into_iter().flat_map(|config| config.destinations).map(DestinationConfig::open);
        Self::start_with(period, destinations.collect(), provider, warn)
    }

    fn start_with(
        period: Option<Duration>,
        destinations: Vec<Box<dyn Destination>>,
        provider: Arc<dyn Provider>,
        warn: Warn,
    ) -> io::Result<Self> {
        let outboxes =
            destinations.into_iter().map(|destination| Outbox::new(destination, period.unwrap_or_default(), warn));
        let shared = Arc::new(Shared { outboxes: outboxes.collect(), ..Default::default() });
        let (orders, inbox) = channel();
        let now = Instant::now();
        let worker = Worker {
            shared: Arc::clone(&shared),
            provider: Some(provider),
            warn,
            period,
            began: now,
            next_poll: now,
            seq: 0,
        };
        system::spawn("ddprof-recorder", move || worker.run(&inbox))?;
        Ok(Self { orders, shared })
    }

    /// Delivers a profile that the caller has cut, and restarts the period.
    pub fn submit(&self, profile: impl Into<Profile> + Send + 'static) -> Delivery {
        if self.shared.finished.load(SeqCst) || self.shared.submitted.load(SeqCst) >= MAX_SUBMITTED {
            self.shared.profiles.fetch_add(1, Relaxed);
            self.shared.outboxes.iter().for_each(|outbox| outbox.count_dropped());
            return Delivery::new(self.shared.outboxes.len()).0;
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
        let shared = Arc::clone(&self.shared);
        self.order(last.map(unbuilt), Some(shortest_run))
            .on_timeout(move || shared.outboxes.iter().for_each(|outbox| outbox.note_deadline()))
    }

    pub fn stats(&self) -> Stats {
        let Shared { outboxes, profiles, cpu_ns, failure, .. } = &*self.shared;
        Stats {
            profiles: profiles.load(Relaxed),
            cpu_ns: cpu_ns.load(Relaxed) + outboxes.iter().map(|outbox| outbox.cpu_ns.load(Relaxed)).sum::<u64>(),
            failure: failure.lock().clone(),
            destinations: outboxes.iter().map(|outbox| (outbox.destination.name(), outbox.stats())).collect(),
        }
    }

    fn order(&self, profile: Option<Unbuilt>, shortest_run: Option<Duration>) -> Delivery {
        let (delivery, reply) = Delivery::new(self.shared.outboxes.len());
        self.shared.submitted.fetch_add(1, SeqCst);
        // If the thread has ended, the reply is dropped and the delivery says so at once.
        let _ = self.orders.send(Order { profile, reply: Some(reply), shortest_run });
        delivery
    }
}

struct Worker {
    shared: Arc<Shared>,
    /// Gone once it has panicked.
    provider: Option<Arc<dyn Provider>>,
    warn: Warn,
    period: Option<Duration>,
    began: Instant,
    next_poll: Instant,
    seq: u64,
}

impl Worker {
    fn run(mut self, inbox: &Receiver<Order>) {
        if let Err(panic) = contain(|| while self.step(inbox) {}) {
            self.fail(panic);
        }
    }

    /// False once the last order is done.
    fn step(&mut self, inbox: &Receiver<Order>) -> bool {
        self.poll_if_due();
        self.cut_if_due();
        self.shared.cpu_ns.store(system::thread_cpu_ns(), Relaxed);
        let Order { profile, reply, shortest_run } = match inbox.recv_timeout(self.time_to_spare()) {
            Ok(order) => {
                self.shared.submitted.fetch_sub(1, SeqCst);
                order
            }
            Err(RecvTimeoutError::Timeout) => return true,
            Err(RecvTimeoutError::Disconnected) => {
                self.provider = None;
                Order { profile: None, reply: None, shortest_run: Some(Duration::ZERO) }
            }
        };
        self.began = Instant::now();
        self.dispatch(profile.map(|build| build()), reply, shortest_run);
        shortest_run.is_none()
    }

    fn time_to_spare(&self) -> Duration {
        if self.provider.is_none() {
            return Duration::MAX;
        }
        self.next_poll.saturating_duration_since(Instant::now()).min(self.period_left())
    }

    fn period_left(&self) -> Duration {
        self.period.map_or(Duration::MAX, |period| period.saturating_sub(self.began.elapsed()))
    }

    fn poll_if_due(&mut self) {
        let period_left = self.period_left();
        if Instant::now() >= self.next_poll
            && let Some(pause) = self.ask(|provider| provider.poll(period_left))
        {
            self.next_poll = Instant::now() + pause;
        }
    }

    fn cut_if_due(&mut self) {
        let is_hastened = self.shared.cut_by.lock().take_if(|time| *time <= Instant::now()).is_some();
        let Some(period) = self.period.filter(|period| is_hastened || self.began.elapsed() >= *period) else { return };
        // Periods do not drift, and those missed while the process was suspended are not made up for.
        self.began = if (period..period + period / 2).contains(&self.began.elapsed()) {
            self.began + period
        } else {
            Instant::now()
        };
        if let Some(Some(profile)) = self.ask(|provider| provider.cut()) {
            self.dispatch(Some(profile), None, None);
        }
    }

    fn ask<T>(&mut self, question: impl FnOnce(&dyn Provider) -> T) -> Option<T> {
        if self.shared.finished.load(SeqCst) {
            self.provider = None;
        }
        let provider = self.provider.as_deref()?;
        contain(|| question(provider)).map_err(|panic| self.fail(panic)).ok()
    }

    fn fail(&mut self, panic: String) {
        self.provider = None;
        (self.warn)(&format!("profiles are no longer recorded, after an {panic}"));
        *self.shared.failure.lock() = Some(panic);
    }

    fn dispatch(&mut self, mut profile: Option<Profile>, reply: Option<Reply>, shortest_run: Option<Duration>) {
        let shortest_ns = shortest_run.unwrap_or_default().as_nanos() as i64;
        let is_brief_run = self.seq == 0 && profile.as_ref().is_some_and(|profile| profile.duration_ns < shortest_ns);
        self.shared.profiles.fetch_add(profile.is_some().into(), Relaxed);
        let outboxes = &Arc::clone(&self.shared).outboxes;
        if outboxes.iter().any(|outbox| !outbox.destination.is_remote()) {
            profile.iter_mut().for_each(digests::add_to);
        }
        for (outbox, outboxes_left) in outboxes.iter().zip((0..outboxes.len()).rev()) {
            let skip = is_brief_run && outbox.destination.is_remote();
            if skip {
                outbox.count_skipped();
            }
            let turn = shortest_run.map_or(Turn::More, |_| if outboxes_left > 0 { Turn::Last } else { Turn::VeryLast });
            outbox.accept(profile.as_ref().filter(|_| !skip), self.seq, reply.clone(), turn);
            self.poll_if_due();
        }
        self.seq += 1;
    }
}

#[cfg(test)]
mod tests;
