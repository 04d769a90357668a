//! Decides when the hook stays on in a program that has needed windows.
//!
//! Windows open at CPU ticks, and a thread that mostly sleeps has hardly any. So after a wait the hook stays on for as
//! long as a small allowance lasts. A thread that uses the allowance up is loud, and is left to windows for a while.

use super::Progress;

/// What the hook may cost in one go, what it may begin with in a process that is loud, and the least that is worth
/// turning it on for.
const MOST_CREDIT_NS: f64 = 6e6;
const LOUD_CREDIT_NS: f64 = 0.3e6;
const LEAST_CREDIT_NS: f64 = 0.1e6;
/// Samples that keep to their rate are not charged, as windows would take as many. This many can be saved up.
const MOST_FREE_SAMPLES: f64 = 64.0;
/// A thread is loud for four times as long each time, within these limits.
const SHORTEST_BAN_NS: u64 = 10_000_000;
const LONGEST_BAN_NS: u64 = 64_000_000_000;
/// A process stays loud for up to this long after it has allocated more than the hook could afford to see.
const LONGEST_ECHO_NS: f64 = 200e6;
/// Once it has been quiet at every look for this long, no thread counts as loud.
const CALM_NS: u64 = 20_000_000;
const REMEMBERED_THREADS: u64 = 64;

#[derive(Clone, Copy, Default)]
struct Ban {
    thread: u64,
    length: u64,
    until: u64,
}

#[derive(Default)]
pub struct Quiet {
    pub is_on: bool,
    /// The share of the elapsed time that the hook may take.
    budget: f64,
    credit_ns: f64,
    free_samples: f64,
    samples_earned_at: u64,
    earned_at: u64,
    last_look: Progress,
    /// What seeing every object would have cost beyond the budget.
    debt_ns: f64,
    quiet_since: Option<u64>,
    bans: Vec<Ban>,
}

impl Quiet {
    pub fn new(budget: f64, began: Progress) -> Self {
        let bans = vec![Ban::default(); REMEMBERED_THREADS as usize];
        Self { budget, credit_ns: MOST_CREDIT_NS, earned_at: began.now, last_look: began, bans, ..Self::default() }
    }

    fn earn(&mut self, now: u64) {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.earned_at, now));
        self.credit_ns = MOST_CREDIT_NS.min(self.credit_ns + self.budget * elapsed as f64);
    }

    fn is_calm(&self) -> bool {
        self.quiet_since.is_some_and(|since| self.last_look.now >= since + CALM_NS)
    }

    fn is_loud(&self, thread: u64, now: u64) -> bool {
        let ban = self.bans[(thread % REMEMBERED_THREADS) as usize];
        !self.is_calm() && ban.thread == thread && now < ban.until
    }

    /// For the first object after a wait or a tick. The hook adds `cost` nanoseconds to each object.
    pub fn look(&mut self, progress: Progress, cost: f64, thread: u64, follows_wait: bool) {
        let last = std::mem::replace(&mut self.last_look, progress);
        let objects = progress.allocated.saturating_sub(last.allocated);
        let excess = objects as f64 * cost - self.budget * progress.now.saturating_sub(last.now) as f64;
        self.debt_ns = (self.debt_ns + excess).clamp(0.0, self.budget * LONGEST_ECHO_NS);
        self.quiet_since = (self.debt_ns == 0.0).then(|| self.quiet_since.unwrap_or(progress.now));
        self.earn(progress.now);
        let is_promising = (follows_wait || self.is_calm()) && !self.is_loud(thread, progress.now);
        if is_promising && self.debt_ns > 0.0 {
            self.credit_ns = self.credit_ns.min(LOUD_CREDIT_NS);
        }
        self.is_on = is_promising && self.credit_ns >= LEAST_CREDIT_NS;
    }

    pub fn spend(&mut self, ns: f64) {
        self.credit_ns -= ns;
    }

    pub fn spend_on_sample(&mut self, took_ns: u64, ns_per_sample: f64) {
        let elapsed = self.earned_at.saturating_sub(std::mem::replace(&mut self.samples_earned_at, self.earned_at));
        self.free_samples = MOST_FREE_SAMPLES.min(self.free_samples + elapsed as f64 / ns_per_sample);
        if self.free_samples >= 1.0 { self.free_samples -= 1.0 } else { self.spend(took_ns as f64) }
    }

    /// Goes off if the allowance is used up, or if a loud thread is running.
    pub fn review(&mut self, thread: u64, now: u64) {
        self.earn(now);
        self.is_on = self.credit_ns > 0.0 && !self.is_loud(thread, now);
        if self.credit_ns <= 0.0 {
            let ban = &mut self.bans[(thread % REMEMBERED_THREADS) as usize];
            let is_repeat = ban.thread == thread && now < ban.until + LONGEST_BAN_NS;
            let length = if is_repeat { LONGEST_BAN_NS.min(4 * ban.length) } else { SHORTEST_BAN_NS };
            *ban = Ban { thread, length, until: now + length };
            self.quiet_since = None;
        }
    }
}
