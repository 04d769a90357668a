//! Delivers one destination's backlog on a thread of its own, so that no destination holds up another.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use concurrency::Lock;
use concurrency::panics::contain;
use profile::Profile;

use crate::backlog::{Backlog, Parcel};
use crate::delivery::Reply;
use crate::destinations::Destination;
use crate::failure::Failure;
use crate::outage::Outage;
use crate::{DestinationStats, Warn, system};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
/// Workers that were forked together end their periods together. Their uploads are spread over this long.
const LONGEST_SPREAD: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    More,
    /// The recorder has finished.
    Last,
    /// Nor has it another outbox to serve, so its thread can deliver, which saves a job the start of one.
    VeryLast,
}

pub struct Outbox {
    pub destination: Box<dyn Destination>,
    pub cpu_ns: AtomicU64,
    period: Duration,
    warn: Warn,
    state: Lock<State>,
    wake: Condvar,
}

#[derive(Default)]
struct State {
    backlog: Backlog,
    stats: DestinationStats,
    waiters: Vec<Waiter>,
    has_thread: bool,
    /// The recorder has finished: what fails now is dropped.
    closed: bool,
    failures_in_a_row: u32,
    outage: Option<Outage>,
    dropped_in_outage: u64,
    /// The log says that the last profiles were not delivered.
    has_said_so: bool,
    /// Our own backoff, which a flush cuts short.
    rest_until: Option<Instant>,
    /// The server's `Retry-After`, which nothing cuts short.
    barred_until: Option<Instant>,
    /// Said once the lock is released, because writing to the log can block.
    warnings: Vec<String>,
    answers: Vec<(Reply, bool)>,
}

/// Answered when the backlog is empty or an attempt has failed.
struct Waiter {
    reply: Reply,
    seq: u64,
    lost: bool,
}

impl Outbox {
    pub fn new(destination: Box<dyn Destination>, period: Duration, warn: Warn) -> Arc<Self> {
        let (cpu_ns, state, wake) = Default::default();
        Arc::new(Self { destination, cpu_ns, period, warn, state, wake })
    }

    pub fn stats(&self) -> DestinationStats {
        self.state.lock().stats.clone()
    }

    pub fn count_skipped(&self) {
        self.state.lock().stats.skipped += 1;
    }

    pub fn count_dropped(&self) {
        self.state.lock().stats.dropped += 1;
    }

    /// The process may end now, before the attempt in progress can fail and say so.
    pub fn note_deadline(&self) {
        let mut state = self.state.lock();
        if state.stats.waiting > 0 || !state.closed {
            let cause = if state.closed { "no answer" } else { "it was not encoded" };
            let cause = format!("{cause} within DD_PROFILING_SHUTDOWN_TIMEOUT");
            self.note_failure(&mut state, &cause, "The profile may be lost", true);
        }
        // Ruby does not exit while another thread waits in a flush.
        state.answer(false);
        self.release(state);
    }

    /// Encodes on the calling thread, so that only compressed bytes ever wait. Somebody who wants a reply is waiting.
    pub fn accept(self: &Arc<Self>, profile: Option<&Profile>, seq: u64, reply: Option<Reply>, turn: Turn) {
        let is_last = turn != Turn::More;
        let encoded = profile.map(|profile| contain(|| self.destination.encode(profile, seq)).and_then(|parts| parts));
        let mut state = self.state.lock();
        state.closed |= is_last;
        if reply.is_some() || is_last {
            state.rest_until = None;
        } else if self.destination.is_remote() && !state.has_thread {
            let spread = LONGEST_SPREAD.min(self.period / 20);
            state.rest_until = Some(Instant::now() + spread.mul_f64(system::random().f64()));
        }
        state.waiters.extend(reply.map(|reply| Waiter { reply, seq, lost: false }));
        state.stats.waiting += u64::from(encoded.is_some());
        match encoded {
            Some(Ok(parts)) => state.keep(Parcel::new(seq, parts)),
            Some(Err(cause)) => {
                self.note_failure(&mut state, &cause, "The profile is dropped", is_last);
                state.lose(seq);
            }
            None => {}
        }
        let takes_over = turn == Turn::VeryLast && !std::mem::replace(&mut state.has_thread, true);
        self.ensure_thread(&mut state);
        self.release(state);
        if takes_over { self.run() } else { self.wake.notify_one() }
    }

    fn ensure_thread(self: &Arc<Self>, state: &mut State) {
        if state.has_thread {
            return;
        }
        if state.backlog.is_empty() {
            return state.answer(true);
        }
        let outbox = Arc::clone(self);
        match system::spawn("ddprof-send", move || outbox.run()) {
            Ok(()) => state.has_thread = true,
            Err(error) => {
                self.note_setback(state, &format!("no thread could be started: {error}"));
                state.give_up_for_now();
            }
        }
    }

    fn run(&self) {
        let mut counted_ns = system::thread_cpu_ns();
        while let Some(mut parcel) = self.next_parcel() {
            let delivered_before = parcel.delivered_bytes;
            let outcome = contain(|| self.send(&mut parcel)).unwrap_or_else(|panic| Err(Failure::Final(panic)));
            let used_ns = system::thread_cpu_ns();
            self.cpu_ns.fetch_add(used_ns - std::mem::replace(&mut counted_ns, used_ns), Relaxed);

            let mut state = self.state.lock();
            state.stats.delivered_bytes += (parcel.delivered_bytes - delivered_before) as u64;
            self.settle(&mut state, parcel, outcome);
            self.release(state);
        }
    }

    /// Sleeps until an attempt is due. `None` ends the thread.
    fn next_parcel(&self) -> Option<Parcel> {
        let mut state = self.state.lock();
        loop {
            let now = Instant::now();
            if state.barred_until.is_some_and(|until| until > now) {
                if state.closed && !state.backlog.is_empty() {
                    self.note_setback(&mut state, "it has asked for a pause");
                }
                state.give_up_for_now();
            }
            match state.rest_until.max(state.barred_until).filter(|until| *until > now) {
                Some(_) if !state.answers.is_empty() => {
                    self.release(state);
                    state = self.state.lock();
                }
                Some(until) if !state.backlog.is_empty() => {
                    state = self.wake.wait_timeout(state, until - now).unwrap_or_else(PoisonError::into_inner).0;
                }
                _ => break,
            }
        }
        let parcel = state.backlog.take_next();
        match &parcel {
            Some(parcel) => state.stats.retried += u64::from(parcel.failures > 0),
            None => {
                state.has_thread = false;
                state.answer(true);
            }
        }
        self.release(state);
        parcel
    }

    fn send(&self, parcel: &mut Parcel) -> Result<(), Failure> {
        while let Some(part) = parcel.parts.front() {
            std::thread::sleep(part.pause);
            match self.destination.send(part) {
                Ok(()) => parcel.delivered_bytes += part.body.len(),
                Err(Failure::OfPart(cause)) => parcel.refusal = parcel.refusal.take().or(Some(cause)),
                Err(failure) => return Err(failure),
            }
            parcel.parts.pop_front();
            // Under a rate limit each part may fail once, which says nothing against the profile.
            parcel.failures = parcel.failures.min(1);
        }
        parcel.refusal.take().map_or(Ok(()), |cause| Err(Failure::Final(cause)))
    }

    fn settle(&self, state: &mut State, mut parcel: Parcel, outcome: Result<(), Failure>) {
        match outcome {
            Ok(()) => self.note_delivery(state, parcel.seq),
            Err(Failure::Passing { cause, retry_after }) if !parcel.overtaken => {
                self.note_setback(state, &cause);
                let now = Instant::now();
                state.rest_until = Some(now + backoff(state.failures_in_a_row, self.period));
                state.barred_until = retry_after.map(|wait| now + wait.min(LONGEST_RETRY_AFTER));
                state.failures_in_a_row += 1;
                parcel.failures += 1;
                state.keep(parcel);
                state.give_up_for_now();
            }
            Err(failure) => {
                let what = if parcel.delivered_bytes > 0 { "Part of the profile" } else { "The profile" };
                self.note_failure(state, &failure.into_cause(), &format!("{what} is dropped"), state.closed);
                state.lose(parcel.seq);
            }
        }
    }

    fn note_delivery(&self, state: &mut State, seq: u64) {
        state.stats.delivered += 1;
        state.stats.waiting -= 1;
        (state.stats.error, state.outage) = (None, None);
        state.failures_in_a_row = 0;
        state.backlog.note_delivery(seq);
        let dropped = std::mem::take(&mut state.dropped_in_outage);
        if dropped > 0 {
            let place = self.destination.describe();
            state.warnings.push(format!("{place} is taking profiles again. Profiles dropped meanwhile: {dropped}."));
        }
    }

    /// A failure that another try may mend, if there is time for one.
    fn note_setback(&self, state: &mut State, cause: &str) {
        let sequel = match state.stats.waiting {
            _ if !state.closed => "It will be tried again".into(),
            0 | 1 => "The profile is dropped".into(),
            waiting => format!("The {waiting} profiles that were waiting are dropped"),
        };
        self.note_failure(state, cause, &sequel, state.closed);
    }

    /// Warns at the start of an outage, and once more if the process ends in it.
    fn note_failure(&self, state: &mut State, cause: &str, sequel: &str, is_the_end: bool) {
        state.outage = self.destination.is_remote().then(Outage::begin);
        let is_news = is_the_end && !std::mem::replace(&mut state.has_said_so, true);
        if state.stats.error.replace(cause.into()).is_none() || is_news {
            let place = self.destination.describe();
            state.warnings.push(format!("could not deliver a profile to {place}: {cause}. {sequel}."));
        }
    }

    fn release(&self, mut state: MutexGuard<'_, State>) {
        let warnings = std::mem::take(&mut state.warnings);
        // A waiter may end the process as soon as it hears, so it hears only after the warnings are out.
        let answers = std::mem::take(&mut state.answers);
        drop(state);
        warnings.iter().for_each(|warning| (self.warn)(warning));
        answers.into_iter().for_each(|(reply, taken)| reply.send(taken));
    }
}

impl State {
    fn keep(&mut self, parcel: Parcel) {
        self.backlog.add(parcel).into_iter().for_each(|evicted| self.lose(evicted));
    }

    fn lose(&mut self, seq: u64) {
        self.stats.dropped += 1;
        self.stats.waiting -= 1;
        self.dropped_in_outage += 1;
        self.waiters.iter_mut().for_each(|waiter| waiter.lost |= waiter.seq == seq);
    }

    /// Nothing can be delivered at present. After the recorder has finished, that is the end.
    fn give_up_for_now(&mut self) {
        while self.closed
            && let Some(parcel) = self.backlog.take_next()
        {
            self.lose(parcel.seq);
        }
        self.answer(false);
    }

    fn answer(&mut self, drained: bool) {
        self.answers.extend(self.waiters.drain(..).map(|waiter| (waiter.reply, drained && !waiter.lost)));
    }
}

/// Doubles with each failure, less a random part of up to half. A short period keeps it short, to match the backlog.
fn backoff(earlier_failures: u32, period: Duration) -> Duration {
    let longest = LONGEST_BACKOFF.min(period.saturating_mul(4));
    (FIRST_BACKOFF * (1 << earlier_failures.min(8))).min(longest).mul_f64(1.0 - system::random().f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_a_limit_with_jitter() {
        for (failures, period, seconds) in [(0, 60, 1.0), (1, 60, 2.0), (5, 60, 32.0), (99, 60, 60.0), (99, 1, 4.0)] {
            let draw = || backoff(failures, Duration::from_secs(period)).as_secs_f64();
            let waits: Vec<_> = std::iter::repeat_with(draw).take(50).collect();
            assert!(waits.iter().all(|wait| (seconds / 2.0..=seconds).contains(wait)), "{waits:?}");
            assert!(waits.iter().any(|wait| *wait != waits[0]));
        }
    }
}
