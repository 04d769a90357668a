//! Runs a dense and a sparse allocator under a hook that costs time, and compares their weights with the truth.

use super::*;
use crate::clocks::fake::FakeClocks;

const INTERVAL: u64 = 10_000_000;
const HOOK_NS: u64 = 80;
const SAMPLE_NS: u64 = 5_000;
const BUDGET: f64 = 0.006;
const THREAD: RunningThread = RunningThread { key: 1, native: 1 };

struct Program {
    clocks: FakeClocks,
    pace: Pace,
    is_hooked: bool,
    opening: Option<Opening>,
    follows_wait: bool,
    /// The objects since the pace last judged one, and after how many it wants to again.
    unjudged: u64,
    step: u64,
    next_tick: u64,
    ticks: u64,
    hook_ns: u64,
    truth: [u64; 2],
    seen: [f64; 2],
}

impl Program {
    fn new(seed: u64, budget: Option<f64>, assumed_cost: f64) -> Self {
        let clocks = FakeClocks::at(1 + seed);
        let pace =
            Pace::new(budget, assumed_cost, Progress { now: clocks.monotonic(), ..Progress::default() }, INTERVAL);
        let (opening, follows_wait, unjudged, ticks, hook_ns, truth, seen) = Default::default();
        let (is_hooked, step, next_tick) = (true, 1, INTERVAL);
        Self { clocks, pace, is_hooked, opening, follows_wait, unjudged, step, next_tick, ticks, hook_ns, truth, seen }
    }

    /// Allocates `objects` at one place, each after `gap` nanoseconds of other work.
    fn allocate(&mut self, place: usize, mut objects: u64, gap: u64) {
        while objects > 0 {
            let until_tick = self.next_tick.saturating_sub(self.clocks.monotonic()).div_ceil(gap);
            let count = if self.is_hooked { 1 } else { until_tick.clamp(1, objects) };
            self.clocks.run(count * gap);
            self.truth[place] += count;
            objects -= count;
            if self.is_hooked {
                self.hook(place);
            }
            if self.clocks.monotonic() >= self.next_tick {
                self.tick();
            }
        }
    }

    fn tick(&mut self) {
        (self.next_tick, self.ticks) = (self.next_tick + INTERVAL, self.ticks + 1);
        if self.pace.is_windowed() {
            let (at, thread_cpu) = (self.clocks.monotonic(), self.clocks.own_cpu());
            self.opening = Some(Opening { at, weight: INTERVAL, thread: THREAD, thread_cpu });
            (self.is_hooked, self.unjudged, self.step) = (true, 0, 1);
        }
    }

    /// Ticks come with CPU time, so a wait puts the next one off.
    fn sleep(&mut self, ns: u64) {
        self.clocks.idle(ns);
        self.next_tick += ns;
        (self.is_hooked, self.follows_wait, self.step) = (true, true, self.unjudged + 1);
    }

    fn progress(&self) -> Progress {
        Progress { now: self.clocks.monotonic(), ticked_ns: self.ticks * INTERVAL, allocated: self.truth.iter().sum() }
    }

    fn hook(&mut self, place: usize) {
        self.clocks.run(HOOK_NS);
        (self.hook_ns, self.unjudged) = (self.hook_ns + HOOK_NS, self.unjudged + 1);
        if self.unjudged < self.step {
            return;
        }
        if self.follows_wait || self.opening.is_some() {
            self.pace.look(self.progress(), THREAD, std::mem::take(&mut self.follows_wait));
        }
        if let Some(opening) = self.opening.take() {
            self.pace.open(opening, 0, &self.clocks);
        }
        let verdict = self.pace.judge(std::mem::take(&mut self.unjudged), THREAD, &self.clocks);
        if let Verdict::Sample(weight) = verdict {
            self.seen[place] += weight.objects;
            self.clocks.run(SAMPLE_NS);
            self.pace.note_sample(SAMPLE_NS);
        }
        if !matches!(verdict, Verdict::Pass) {
            self.pace.adapt(self.progress(), INTERVAL);
        }
        self.is_hooked = !(matches!(verdict, Verdict::Closed) && self.pace.is_windowed());
        self.step = self.pace.next_step();
    }

    /// The places take turns of up to `turn` objects, so they allocate alike in number. One is ten times as dense.
    fn run(&mut self, seconds: u64, turn: u64, dense_gap: u64, random: &mut Random) {
        while self.clocks.monotonic() < seconds * 1_000_000_000 {
            self.allocate(0, 1 + random.below(turn), dense_gap);
            self.allocate(1, 1 + random.below(turn), 10 * dense_gap);
        }
    }

    fn errors(&self) -> [f64; 2] {
        [0, 1].map(|place| self.seen[place] / self.truth[place] as f64 - 1.0)
    }
}

/// The cost of the hook as it was measured at the start: rightly, too low and too high.
const ASSUMED_COSTS: [(u64, f64); 3] = [(1, HOOK_NS as f64), (2, 50.0), (3, 140.0)];

#[test]
fn windows_weigh_without_bias_and_keep_to_the_budget() {
    for (seed, assumed_cost) in ASSUMED_COSTS {
        let mut program = Program::new(seed, Some(BUDGET), assumed_cost);
        program.run(400, 800, 50, &mut Random::seeded(seed));
        assert!(program.pace.is_windowed());
        assert!(program.errors().iter().all(|error| error.abs() < 0.02), "{seed}: {:?}", program.errors());
        let assumed_share = (program.hook_ns / HOOK_NS) as f64 * assumed_cost / program.clocks.monotonic() as f64;
        assert!(assumed_share < 1.1 * BUDGET, "{seed}: {assumed_share}");
    }
}

/// When a window sees only one of the places, chance disturbs the steering, which shifts up to 3 points between them.
/// Without steering, a wrong cost would shift 9 to 22. The total does not matter, as it is scaled to Ruby's count.
#[test]
fn turns_that_outlast_a_window_shift_the_shares_by_a_few_points_at_most() {
    for (turn, (seed, assumed_cost)) in
        [40_000, 4_000_000].into_iter().flat_map(|turn| ASSUMED_COSTS.map(|c| (turn, c)))
    {
        let mut program = Program::new(seed, Some(BUDGET), assumed_cost);
        program.run(400, turn, 50, &mut Random::seeded(seed));
        let [seen, truth] = [program.seen, program.truth.map(|count| count as f64)].map(|[a, b]| a / (a + b));
        assert!((seen - truth).abs() < 0.04, "{turn}, {seed}: {seen} for {truth}");
    }
}

#[test]
fn a_hook_that_stays_on_weighs_without_bias() {
    for (seed, budget, dense_gap) in [(1, None, 2_000), (2, Some(BUDGET), 20_000)] {
        let mut program = Program::new(seed, budget, HOOK_NS as f64);
        program.run(100, 2_000_000 / dense_gap, dense_gap, &mut Random::seeded(seed));
        assert!(!program.pace.is_windowed());
        assert!(program.errors().iter().all(|error| error.abs() < 0.04), "{seed}: {:?}", program.errors());
    }
}

#[test]
fn a_thread_that_mostly_sleeps_after_a_rush_is_counted_as_it_is() {
    for (seed, objects, pause_ms) in [(1, 1, 100), (2, 8, 4), (3, 400, 10), (4, 2_000, 200)] {
        let mut program = Program::new(seed, Some(BUDGET), HOOK_NS as f64);
        program.allocate(0, 3_000_000, 50);
        assert!(program.pace.is_windowed());
        for _ in 0..20_000 / pause_ms {
            program.sleep(pause_ms * 1_000_000);
            program.allocate(1, objects, 50);
        }
        assert!(program.errors()[1].abs() < 0.03, "{objects} objects: {:?}", program.errors());
    }
}

#[test]
fn requests_that_allocate_much_are_soon_left_to_windows() {
    let mut program = Program::new(1, Some(BUDGET), HOOK_NS as f64);
    for _ in 0..1_000 {
        program.sleep(50_000_000);
        program.allocate(0, 50_000, 1_000);
    }
    assert!((program.hook_ns as f64) < 1.3 * BUDGET * program.clocks.own_cpu() as f64, "{}", program.hook_ns);
    assert!(program.errors()[0].abs() < 0.1, "{:?}", program.errors());
}

#[test]
fn a_server_with_a_light_and_steady_load_does_not_pay_for_every_object() {
    let mut program = Program::new(1, Some(BUDGET), HOOK_NS as f64);
    for _ in 0..2_000 {
        program.sleep(25_000_000);
        program.allocate(0, 3_000, 1_500);
    }
    assert!(program.hook_ns / HOOK_NS < program.truth[0] / 4, "{}", program.hook_ns / HOOK_NS);
    assert!(program.errors()[0].abs() < 0.1, "{:?}", program.errors());
}
