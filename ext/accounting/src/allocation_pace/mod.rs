//! Decides which allocations are sampled, and what each stands for.
//!
//! The hook costs more than an allocation, so in a busy program it is on only for a short window after each CPU tick.
//! Windows are uniform in time, so each object is equally likely to be in one, provided that a window's length is
//! counted without the hook's own cost: otherwise code that allocates fastest would be slowed most, and seen least.
//! That cost is measured at the start, and then steered so that the windows add up to Ruby's own count of objects.
//! Steering helps only dense code, so the time that each window loses to the signal and to samples is left out too.
//!
//! At the start, in a program that allocates little, and for threads that mostly sleep, the hook stays on instead.

mod quiet;
mod strata;
#[cfg(test)]
mod tests;

use self::quiet::Quiet;
use self::strata::Strata;
use crate::{Clocks, Random};

const SAMPLES_PER_TICK: f64 = 2.0;
/// Below this the time that the signal takes to return would be much of a window.
const SHORTEST_WINDOW_NS: f64 = 100_000.0;
/// Rather than have windows take more of the time than this, the hook stays on, and so exceeds its budget.
const LARGEST_SHARE: f64 = 0.5;
/// The hook's cost is measured in a loop. In an application, whose caches are cold, it is about this many times that.
const COLD_FACTOR: f64 = 2.0;
/// Windows get this part of the budget. Each begins cold, so that its objects cost more still.
const WINDOWS_PART: f64 = 1.0 / 3.0;
/// A window's first object that comes later than this was not just waiting for the signal to return.
const LONGEST_LATENCY_NS: u64 = 40_000;
/// The objects for which the hook stays on at first, so that a short program is seen whole.
const FIRST_OBJECTS: u64 = 100_000;
/// The clock is read once in this many objects.
const CHECK_EVERY: u64 = 32;
/// A program that is busy for less than this share of the time has few ticks, so its windows are made longer, by up to
/// this factor.
const IDLE_BELOW: f64 = 0.25;
const MOST_IDLE_FACTOR: f64 = 8.0;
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
    /// Those of them that were seen outside windows, while the hook stayed on.
    watched: u64,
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
    /// `None` while the hook is cheap enough to be always on.
    window_ns: Option<f64>,
    window: Option<Window>,
    /// In a window, one object in this many is sampled.
    stride: f64,
    until_sample: u64,
    strata: Strata,
    quiet: Quiet,
    interval: u64,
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
    Sample(Weight),
}

#[derive(Clone, Copy)]
pub struct Weight {
    /// How many objects the sample stands for.
    pub objects: f64,
    /// It is an estimate, to be scaled to Ruby's count of the objects that the other samples do not stand for.
    pub needs_scaling: bool,
}

impl Pace {
    pub fn new(budget: Option<f64>, cost: f64, began: Progress, interval: u64) -> Self {
        Self {
            budget,
            measured_cost: cost,
            cost,
            strata: Strata::new(began.now),
            quiet: Quiet::new(budget.unwrap_or(0.0) / LARGEST_SHARE, began),
            interval,
            batch: Batch { began, ..Batch::default() },
            random: Random::seeded(began.now),
            ..Self::default()
        }
    }

    /// False while the hook stays on between ticks.
    pub fn is_windowed(&self) -> bool {
        self.window_ns.is_some() && !self.quiet.is_on
    }

    /// The nanoseconds that the hook adds to that many objects in an application.
    pub fn cost_of(&self, objects: u64) -> u64 {
        (objects as f64 * self.measured_cost * COLD_FACTOR) as u64
    }

    /// How many objects can go by before [`Self::judge`] must see one.
    pub fn next_step(&self) -> u64 {
        let until_sample = if self.is_windowed() { self.until_sample } else { self.strata.until_sample() };
        until_sample.min(if self.window_ns.is_some() { CHECK_EVERY } else { 32 * CHECK_EVERY })
    }

    /// Considers leaving the hook on, at the first object after a wait or a tick.
    pub fn look(&mut self, progress: Progress, thread: RunningThread, follows_wait: bool) {
        if self.is_windowed() {
            self.quiet.look(progress, self.measured_cost * COLD_FACTOR, thread.key, follows_wait);
            if self.quiet.is_on {
                self.close(0);
                self.strata.restart();
            }
        }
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
        let Some(length) = self.window_ns.filter(|_| !self.quiet.is_on) else {
            return self.judge_outside_windows(objects, thread, clocks.monotonic());
        };
        let Some(window) = &mut self.window else { return Verdict::Closed };
        window.objects += objects;
        if window.has_lasted(length, self.cost, thread, clocks) {
            self.close(objects.div_ceil(2));
            return Verdict::Closed;
        }
        self.until_sample = self.until_sample.saturating_sub(objects);
        if self.until_sample > 0 {
            return Verdict::Pass;
        }
        self.until_sample = self.random.tries(self.stride);
        Verdict::Sample(Weight { objects: self.stride * window.opening.weight as f64 / length, needs_scaling: true })
    }

    fn ns_per_sample(&self) -> f64 {
        self.interval as f64 / SAMPLES_PER_TICK
    }

    fn judge_outside_windows(&mut self, objects: u64, thread: RunningThread, now: u64) -> Verdict {
        self.batch.watched += objects;
        let weight = self.strata.judge(objects, now, self.ns_per_sample(), &mut self.random);
        if self.quiet.is_on {
            self.quiet.spend(self.cost_of(objects) as f64);
            self.quiet.review(thread.key, now);
        }
        // Without windows, scaling only evens out the runs that the ends of a period cut.
        let weigh =
            |objects: u64| Weight { objects: objects as f64, needs_scaling: self.budget.is_none() && objects > 1 };
        weight.map(weigh).map_or(Verdict::Pass, Verdict::Sample)
    }

    /// The sample that [`Self::judge`] asked for took that long.
    pub fn note_sample(&mut self, took_ns: u64) {
        self.note_lost_time(took_ns);
        if self.quiet.is_on {
            self.quiet.spend_on_sample(took_ns, self.ns_per_sample());
        }
    }

    /// Leaves time that the profiler took out of the open window.
    pub fn note_lost_time(&mut self, took_ns: u64) {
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
        self.interval = interval;
        let Batch { began, hooked, watched, estimate, sensitivity } = self.batch;
        let elapsed = progress.now - began.now;
        let ticked = elapsed.min(progress.ticked_ns - began.ticked_ns + interval).max(1) as f64;
        let busy = (IDLE_BELOW * elapsed as f64).clamp(ticked, MOST_IDLE_FACTOR * ticked);
        if self.window.is_some() || (busy < 10.0 * interval as f64 && hooked < FIRST_OBJECTS / 2) {
            return;
        }
        self.batch = Batch { began: progress, ..Batch::default() };
        let allocated = progress.allocated.saturating_sub(began.allocated) as f64;
        let follow = |slow: f64, new: f64| new.max(0.8 * slow + 0.2 * new);
        self.objects_per_ns = follow(self.objects_per_ns, allocated / busy);
        self.sensitivity_per_ns = follow(self.sensitivity_per_ns, sensitivity / busy);
        if self.window_ns.is_some() && watched < hooked {
            self.steer((allocated - watched as f64).max(0.0), estimate);
        }

        let interval = interval as f64;
        let affordable = self.budget.filter(|_| self.hooked >= FIRST_OBJECTS).map(|budget| budget / self.measured_cost);
        let share =
            affordable.map(|affordable| affordable / self.objects_per_ns).filter(|&share| share < LARGEST_SHARE);
        if self.is_windowed() && share.is_none() {
            self.strata.restart();
        }
        self.window_ns = share.map(|share| (WINDOWS_PART * share * interval).max(SHORTEST_WINDOW_NS));
        self.quiet.is_on &= self.window_ns.is_some();
        self.stride = (self.objects_per_ns * self.window_ns.unwrap_or(interval) / SAMPLES_PER_TICK).max(1.0);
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
