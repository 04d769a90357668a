//! Decides which allocations are sampled, and what each stands for.
//!
//! The hook costs more than an allocation, so in a busy program it is on only for a short window after each CPU tick.
//! Windows are uniform in time, so each object is equally likely to be in one, provided that a window's length is
//! counted without the hook's own cost: otherwise code that allocates fastest would be slowed most, and seen least.
//! That cost is measured at the start, and then steered so that the windows add up to Ruby's own count of objects.
//! Steering helps only dense code, so the time that each window loses to the signal and to samples is left out too.

#[cfg(test)]
mod tests;

use crate::{Clocks, Random};

const SAMPLES_PER_TICK: f64 = 2.0;
/// Below this the time that the signal takes to return would be much of a window.
const SHORTEST_WINDOW_NS: f64 = 100_000.0;
/// A window's first object that comes later than this was not just waiting for the signal to return.
const LONGEST_LATENCY_NS: u64 = 40_000;
/// The objects for which the hook stays on at first, so that a short program is seen whole.
const FIRST_OBJECTS: u64 = 100_000;
/// The clock is read once in this many objects.
const CHECK_EVERY: u64 = 32;
/// How quickly the cost of the hook follows an error in the total, in nanoseconds of CPU time.
const STEERING_NS: f64 = 0.2e9;

/// A tick that opens a window.
#[derive(Clone, Copy)]
pub struct Opening {
    pub at: u64,
    /// The CPU time that the tick stands for.
    pub weight: u64,
    pub thread: RunningThread,
    pub thread_cpu: u64,
}

/// A Ruby thread, and the native thread that is running it.
#[derive(Clone, Copy, PartialEq)]
pub struct RunningThread {
    pub key: u64,
    pub native: u32,
}

struct Window {
    opening: Opening,
    objects: u64,
    /// Time in which the program could not allocate.
    lost_ns: u64,
}

/// What has happened since the pace was last set.
#[derive(Default)]
struct Batch {
    began: Progress,
    hooked: u64,
    samples: u64,
    /// The objects that the windows stand for, and how that would change with the cost of the hook.
    estimate: f64,
    sensitivity: f64,
}

/// How far the program has come.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub now: u64,
    /// The running total of the weights of ticks, which is the time in which the program was busy.
    pub ticked_ns: u64,
    /// Ruby's own count of objects.
    pub allocated: u64,
}

#[derive(Default)]
pub struct Pace {
    /// The share of CPU time that the hook may take, or `None` if it cannot be switched.
    budget: Option<f64>,
    /// What the hook added to each object at the start, in nanoseconds.
    measured_cost: f64,
    /// The same as steering has corrected it, and the part of the correction that is yet to be made.
    cost: f64,
    unapplied_cost: f64,
    /// The mean time from a tick until the program runs on.
    latency_ns: u64,
    /// `None` while the hook is always on.
    window_ns: Option<f64>,
    window: Option<Window>,
    /// One object in this many is sampled.
    stride: f64,
    until_sample: u64,
    objects_per_ns: f64,
    sensitivity_per_ns: f64,
    /// The objects that the hook has seen since the start.
    hooked: u64,
    batch: Batch,
    random: Random,
}

pub enum Verdict {
    /// No window is open.
    Closed,
    Pass,
    /// The object stands for this many.
    Sample(f64),
}

impl Pace {
    pub fn new(budget: Option<f64>, cost: f64, began: Progress) -> Self {
        let (batch, random) = (Batch { began, ..Batch::default() }, Random::seeded(began.now));
        Self { budget, measured_cost: cost, cost, stride: 1.0, until_sample: 1, batch, random, ..Self::default() }
    }

    /// False while the hook stays on between ticks.
    pub fn is_windowed(&self) -> bool {
        self.window_ns.is_some()
    }

    /// The nanoseconds that the hook adds to that many objects.
    pub fn cost_of(&self, objects: u64) -> u64 {
        (objects as f64 * self.measured_cost) as u64
    }

    /// How many objects can go by before [`Self::judge`] must see one.
    pub fn next_step(&self) -> u64 {
        self.until_sample.min(if self.is_windowed() { CHECK_EVERY } else { 32 * CHECK_EVERY })
    }

    /// Opens a window, at the first object since the tick. `sampling_ns` of the time between them went into samples.
    pub fn open(&mut self, opening: Opening, sampling_ns: u64, clocks: &impl Clocks) {
        self.close(0);
        let waited = clocks.monotonic().saturating_sub(opening.at + sampling_ns);
        if waited < LONGEST_LATENCY_NS {
            self.latency_ns = (7 * self.latency_ns + waited) / 8;
        }
        let lost_ns = self.latency_ns + sampling_ns;
        self.window = self.is_windowed().then_some(Window { opening, objects: 0, lost_ns });
        self.until_sample = self.random.tries(self.stride);
    }

    /// Decides on the last of the `objects` that have been allocated since the previous call.
    pub fn judge(&mut self, objects: u64, thread: RunningThread, clocks: &impl Clocks) -> Verdict {
        self.hooked += objects;
        self.batch.hooked += objects;
        let mut share = 1.0;
        if let Some(length) = self.window_ns {
            let Some(window) = &mut self.window else { return Verdict::Closed };
            window.objects += objects;
            if window.has_lasted(length, self.cost, thread, clocks) {
                self.close(objects.div_ceil(2));
                return Verdict::Closed;
            }
            share = length / window.opening.weight as f64;
        }
        self.until_sample = self.until_sample.saturating_sub(objects);
        if self.until_sample > 0 {
            return Verdict::Pass;
        }
        self.until_sample = self.random.tries(self.stride);
        self.batch.samples += 1;
        Verdict::Sample(self.stride / share)
    }

    /// Leaves the time that a sample took out of the open window.
    pub fn note_sampling(&mut self, took_ns: u64) {
        self.window.iter_mut().for_each(|window| window.lost_ns += took_ns);
    }

    fn close(&mut self, late_objects: u64) {
        if let (Some(window), Some(length)) = (self.window.take(), self.window_ns) {
            let objects = window.objects.saturating_sub(late_objects) as f64;
            let estimate = objects * window.opening.weight as f64 / length;
            self.batch.estimate += estimate;
            self.batch.sensitivity += estimate * objects / length;
        }
    }

    /// Sets the length of windows and the stride from what has been seen. Weights follow, so nothing is biased.
    pub fn adapt(&mut self, progress: Progress, interval: u64) {
        let Batch { began, hooked, samples, estimate, sensitivity } = self.batch;
        let busy = (progress.now - began.now).min(progress.ticked_ns - began.ticked_ns + interval).max(1) as f64;
        if self.window.is_some() || (busy < 10.0 * interval as f64 && hooked < FIRST_OBJECTS / 2 && samples < 256) {
            return;
        }
        self.batch = Batch { began: progress, ..Batch::default() };
        let allocated = progress.allocated.saturating_sub(began.allocated) as f64;
        let follow = |slow: f64, new: f64| new.max(0.8 * slow + 0.2 * new);
        self.objects_per_ns = follow(self.objects_per_ns, allocated / busy);
        self.sensitivity_per_ns = follow(self.sensitivity_per_ns, sensitivity / busy);
        if self.is_windowed() {
            self.steer(allocated, estimate);
        }

        let interval = interval as f64;
        let affordable = self.budget.filter(|_| self.hooked >= FIRST_OBJECTS).map(|budget| budget / self.measured_cost);
        let share = affordable.map(|affordable| affordable / self.objects_per_ns).filter(|&share| share < 0.5);
        self.window_ns = share.map(|share| (share * interval).max(SHORTEST_WINDOW_NS));
        let steady = self.objects_per_ns * self.window_ns.unwrap_or(interval) / SAMPLES_PER_TICK;
        // At first the stride grows by steps, so that a short program gets more than a few samples.
        self.stride = if self.hooked < FIRST_OBJECTS { steady.min(4.0 * self.stride) } else { steady }.max(1.0);
        self.until_sample = self.random.tries(self.stride);
    }

    /// Objects that the windows have missed make the next ones longer, most of all where objects are dense. Where
    /// they are sparse, the cost of the hook hardly matters, and the error says little about it.
    fn steer(&mut self, allocated: f64, estimate: f64) {
        // A cost that is too high, as when a shared core has become faster, inflates the sensitivity with the estimate.
        let missed = (allocated - estimate) * (estimate / allocated.max(1.0)).clamp(1.0, 4.0);
        let sensitivity = self.sensitivity_per_ns.max((4.0 * self.measured_cost).powi(-2));
        let range = self.measured_cost * 4.0;
        self.unapplied_cost = (self.unapplied_cost + missed / (sensitivity * STEERING_NS)).clamp(-range, range);
        let step = self.unapplied_cost.clamp(-self.cost / 4.0, self.cost / 4.0);
        self.unapplied_cost -= step;
        self.cost = (self.cost + step).clamp(self.measured_cost / 4.0, range);
    }
}

impl Window {
    /// A window lasts for CPU time. The monotonic clock is cheaper, and is enough to tell that it has not ended.
    fn has_lasted(&mut self, length: f64, cost: f64, thread: RunningThread, clocks: &impl Clocks) -> bool {
        let overhead = self.objects as f64 * cost + self.lost_ns as f64;
        let is_over = |passed: u64| (passed as f64 - overhead).max(passed as f64 / 8.0) >= length;
        let (now, opening) = (clocks.monotonic(), &mut self.opening);
        let passed = now.saturating_sub(opening.at);
        if thread == opening.thread && !is_over(passed) {
            return false;
        }
        let used =
            clocks.cpu_of(opening.thread.native).checked_sub(opening.thread_cpu).map_or(passed, |cpu| cpu.min(passed));
        opening.at = now - used;
        if thread != opening.thread {
            (opening.thread, opening.thread_cpu) = (thread, clocks.own_cpu().saturating_sub(used));
        }
        is_over(used)
    }
}
