//! The thread that drains the sampler, ends each period, and encodes the profile for every destination.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use concurrency::Lock;
use concurrency::panics::contain;
use profile::Profile;

use super::jobs::Jobs;
use super::route::Route;
use crate::delivery::Reply;
use crate::outbox::Turn;
use crate::{Warn, system};

/// A run that is shorter makes no upload of its own: there can be very many, and each would wait for the network.
pub const SHORTEST_RUN: Duration = Duration::from_secs(1);
/// A process that leaves sooner than this has run no job.
pub const SHORTEST_JOB: Duration = Duration::from_millis(50);
/// While children hand over profiles, it looks for more this often.
const BETWEEN_HANDOVERS: Duration = Duration::from_millis(100);

/// Where profiles come from. Both methods run on the recorder's thread.
pub trait Provider: Send + Sync + 'static {
    /// Drains the sample queue, and says how long until it wants the next poll. The period ends after `period_left`.
    fn poll(&self, period_left: Duration) -> Duration;
    /// Ends the period.
    fn cut(&self) -> Option<Profile>;
}

/// Makes a profile on the recorder's thread, which spares the caller's.
pub type Unbuilt = Box<dyn FnOnce() -> Profile + Send>;

pub enum Order {
    Deliver {
        profile: Option<Unbuilt>,
        reply: Option<Reply>,
        /// For the last order: a run that is shorter than this goes to no remote destination.
        shortest_run: Option<Duration>,
    },
    Redirect(Route),
}

#[derive(Default)]
pub struct Shared {
    pub finished: AtomicBool,
    pub submitted: AtomicUsize,
    pub cut_by: Lock<Option<Instant>>,
    pub profiles: AtomicU64,
    pub handed_over: AtomicU64,
    pub cpu_ns: AtomicU64,
    pub failure: Lock<Option<String>>,
}

pub struct Worker {
    shared: Arc<Shared>,
    /// Gone once it has panicked.
    provider: Option<Arc<dyn Provider>>,
    warn: Warn,
    route: Route,
    jobs: Option<Jobs>,
    began: Instant,
    next_poll: Instant,
    seq: u64,
}

impl Worker {
    pub fn new(route: Route, provider: Arc<dyn Provider>, shared: Arc<Shared>, warn: Warn) -> Self {
        let now = Instant::now();
        Self { shared, provider: Some(provider), warn, route, jobs: None, began: now, next_poll: now, seq: 0 }
    }

    pub fn run(mut self, inbox: &Receiver<Order>) {
        if let Err(panic) = contain(|| while self.step(inbox) {}) {
            self.fail(panic);
        }
    }

    /// False once the last order is done.
    fn step(&mut self, inbox: &Receiver<Order>) -> bool {
        self.poll_if_due();
        self.cut_if_due();
        self.shared.cpu_ns.store(system::thread_cpu_ns(), Relaxed);
        let (profile, reply, shortest_run) = match inbox.recv_timeout(self.time_to_spare()) {
            Ok(Order::Deliver { profile, reply, shortest_run }) => {
                self.shared.submitted.fetch_sub(1, SeqCst);
                (profile, reply, shortest_run)
            }
            Ok(Order::Redirect(route)) => {
                self.close_mailbox();
                let old = std::mem::replace(&mut self.route, route);
                old.outboxes.iter().for_each(|outbox| outbox.accept(None, self.seq, None, Turn::Last));
                return true;
            }
            Err(RecvTimeoutError::Timeout) => return true,
            Err(RecvTimeoutError::Disconnected) => {
                self.provider = None;
                (None, None, Some(Duration::ZERO))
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
        self.route.period.map_or(Duration::MAX, |period| period.saturating_sub(self.began.elapsed()))
    }

    fn poll_if_due(&mut self) {
        let period_left = self.period_left();
        if Instant::now() >= self.next_poll
            && let Some(pause) = self.ask(|provider| provider.poll(period_left))
        {
            let has_mail = self.read_mailbox();
            self.next_poll = Instant::now() + if has_mail { pause.min(BETWEEN_HANDOVERS) } else { pause };
        }
    }

    /// True if there was anything. While there is no room it leaves all, and children soon deliver for themselves.
    fn read_mailbox(&mut self) -> bool {
        let (mut count, mut mail) = (0, self.route.handover.receive());
        while !self.jobs.as_ref().is_some_and(Jobs::is_full)
            && let Some(job) = mail.next()
        {
            count += add_job(&mut self.jobs, job, self.warn);
        }
        self.shared.handed_over.fetch_add(count, Relaxed);
        count > 0
    }

    fn close_mailbox(&mut self) {
        let count = self.route.handover.close().map(|job| add_job(&mut self.jobs, job, self.warn)).sum();
        self.shared.handed_over.fetch_add(count, Relaxed);
    }

    fn cut_if_due(&mut self) {
        let is_hastened = self.shared.cut_by.lock().take_if(|time| *time <= Instant::now()).is_some()
            || self.jobs.as_ref().is_some_and(Jobs::is_full);
        let Some(period) = self.route.period.filter(|period| is_hastened || self.began.elapsed() >= *period) else {
            return;
        };
        // Periods do not drift, and those missed while the process was suspended are not made up for.
        self.began = if (period..period + period / 2).contains(&self.began.elapsed()) {
            self.began + period
        } else {
            Instant::now()
        };
        let profile = self.ask(|provider| provider.cut()).flatten();
        if profile.is_some() || self.jobs.is_some() {
            self.dispatch(profile, None, None);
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

    /// Jobs write their own files, so only the remote destinations get theirs from here.
    fn dispatch(&mut self, mut profile: Option<Profile>, reply: Option<Reply>, shortest_run: Option<Duration>) {
        if shortest_run.is_some() {
            self.close_mailbox()
        } else {
            _ = self.read_mailbox()
        }
        let has_run_jobs = self.jobs.as_ref().is_some_and(|jobs| jobs.run_ns >= SHORTEST_JOB.as_nanos() as i64);
        let with_jobs = self.jobs.take().map(|jobs| jobs.join(profile.as_ref()));
        let is_withheld = shortest_run.zip(with_jobs.as_ref().or(profile.as_ref())).is_some_and(|(shortest, whole)| {
            self.seq == 0 && self.withholds(whole, if has_run_jobs { Duration::ZERO } else { shortest })
        });
        self.shared.profiles.fetch_add(profile.is_some().into(), Relaxed);
        let outboxes = Arc::clone(&self.route.outboxes);
        if outboxes.iter().any(|outbox| !outbox.destination.is_remote()) {
            profile.iter_mut().for_each(digests::add_to);
        }
        for (outbox, outboxes_left) in outboxes.iter().zip((0..outboxes.len()).rev()) {
            let is_remote = outbox.destination.is_remote();
            let skip = is_withheld && is_remote;
            if skip {
                outbox.count_skipped();
            }
            let profile = with_jobs.as_ref().filter(|_| is_remote).or(profile.as_ref()).filter(|_| !skip);
            let turn = shortest_run.map_or(Turn::More, |_| if outboxes_left > 0 { Turn::Last } else { Turn::VeryLast });
            outbox.accept(profile, self.seq, reply.clone(), turn);
            self.poll_if_due();
        }
        self.seq += 1;
    }

    /// Whether the profile of a whole run needs no upload, because the parent has taken it or it is too short.
    fn withholds(&self, whole: &Profile, shortest_run: Duration) -> bool {
        let is_taken = whole.duration_ns < SHORTEST_RUN.as_nanos() as i64 && self.route.handover.give(whole);
        is_taken || whole.duration_ns < shortest_run.as_nanos() as i64
    }
}

/// Returns how many it has added.
fn add_job(jobs: &mut Option<Jobs>, job: Result<Profile, String>, warn: Warn) -> u64 {
    let added = job.map(|job| jobs.get_or_insert_with(|| Jobs::new(&job)).add(&job));
    added
        .inspect_err(|cause| warn(&format!("the profile of a forked job is dropped, because it {cause}")))
        .is_ok()
        .into()
}
