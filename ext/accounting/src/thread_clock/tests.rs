//! Plays random histories of a thread, as the kernel and Ruby would report them, and compares samples with the truth.

use super::drift::CHANCE_DRIFT_NS;
use super::*;
use crate::clocks::fake::{FakeClocks, KERNEL_TICK};

const MS: u64 = 1_000_000;
const INTERVAL: u64 = 10 * MS;

/// Nanoseconds at each of two places in a program.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    cpu: [u64; 2],
    blocked: [u64; 2],
    for_gvl: [u64; 2],
    wall: u64,
    for_core: u64,
    unexplained: u64,
}

struct Simulation {
    clocks: FakeClocks,
    clock: ThreadClock,
    rules: Rules,
    random: Random,
    /// What the timer has yet to count before it fires, or the ticker has yet to sleep.
    until_tick: u64,
    orphaned: Counter,
    truth: Tally,
    seen: Tally,
}

impl Simulation {
    fn new(seed: u64, cpu: CpuMeter, waits: WaitDetection) -> Self {
        let mut random = Random::seeded(seed);
        let clocks = FakeClocks::at(1_000 * MS + random.below(KERNEL_TICK));
        let (clock, rules) = (ThreadClock::default(), Rules { interval: INTERVAL, cpu, waits, splits_gvl_waits: true });
        clock.start(1, true, rules, &mut random, &clocks);
        clock.restart_ticks(&clocks);
        let (until_tick, (orphaned, truth, seen)) = (1 + random.below(INTERVAL), Default::default());
        Self { clocks, clock, rules, random, until_tick, orphaned, truth, seen }
    }

    /// Burns CPU time, and calls `on_tick` at each kernel tick at which the timer fires or the ticker wakes.
    fn burn(&mut self, mut time: u64, mut on_tick: impl FnMut(&mut Self)) {
        self.truth.wall += time;
        while time > 0 {
            let step = time.min(KERNEL_TICK - self.clocks.monotonic() % KERNEL_TICK);
            self.clocks.run(step);
            time -= step;
            if self.clocks.monotonic().is_multiple_of(KERNEL_TICK) {
                if self.until_tick <= KERNEL_TICK {
                    self.until_tick += INTERVAL;
                    on_tick(self);
                }
                self.until_tick -= KERNEL_TICK;
            }
        }
    }

    fn idle(&mut self, time: u64) {
        self.clocks.idle(time);
        self.truth.wall += time;
    }

    fn run(&mut self, place: usize, time: u64) {
        self.truth.cpu[place] += time;
        self.burn(time, |thread| {
            match thread.rules.cpu {
                CpuMeter::Timer => thread.clock.add_cpu(thread.clock.weigh_tick(INTERVAL, &thread.clocks)),
                _ => thread.clock.request_cpu_sample(),
            }
            thread.sample_cpu(place);
        });
    }

    fn sample_cpu(&mut self, place: usize) {
        if let Some(running) = self.clock.take_cpu(&self.orphaned, self.rules, &self.clocks) {
            self.seen.cpu[place] += running.cpu;
            let Causes { by_chance, for_core, unexplained } = match running.absence {
                None => Causes::default(),
                Some(Absence { length, is_surely_for_core: true }) => Causes { for_core: length, ..Causes::default() },
                Some(Absence { length, .. }) => self.clock.explain(length, self.rules, &self.clocks),
            };
            self.seen.wall += running.cpu + by_chance + for_core + unexplained;
            self.seen.for_core += for_core;
            self.seen.unexplained += unexplained;
        }
    }

    fn collect_garbage(&mut self, time: u64) {
        self.burn(time, |_| ());
        self.clock.count_gc(time);
        self.seen.wall += time;
    }

    /// Gives up the GVL, works, blocks, and then waits for the GVL. Half way through, another thread may look.
    fn wait(&mut self, place: usize, Wait { cpu, blocked, for_gvl }: Wait, is_looked_at: bool) {
        let has_events = self.rules.waits.has_events();
        if has_events {
            self.clock.suspend(self.rules, &self.clocks);
        }
        if self.rules.cpu == CpuMeter::SharedClock {
            // The thread comes back on a native thread whose clock has nothing to do with its own.
            self.clocks.cpu.set(1 + self.random.below(1 << 40));
        } else {
            self.truth.cpu[place] += cpu;
            self.burn(cpu, |thread| {
                if thread.rules.cpu == CpuMeter::Timer {
                    thread.clock.add_cpu_without_gvl(thread.clock.weigh_tick(INTERVAL, &thread.clocks));
                }
            });
        }
        self.idle(blocked);
        if is_looked_at {
            self.look(place);
        }
        if has_events {
            self.clock.make_ready(&self.clocks);
        }
        self.idle(for_gvl);
        self.truth.blocked[place] += blocked;
        self.truth.for_gvl[place] += for_gvl;
        if let Some(wait) = has_events.then(|| self.clock.resume(self.rules, &self.clocks).sample).flatten() {
            self.sample_wait(place, wait);
        }
    }

    fn look(&mut self, place: usize) {
        let now = self.clocks.monotonic();
        if self.rules.waits.has_events() {
            let wait = self.clock.claim_wait(now, self.rules).expect("the thread is waiting");
            self.sample_wait(place, wait);
        } else {
            self.sample_wait(place, self.clock.take_cpu_without_gvl());
            self.sample_wait(place, Wait { blocked: self.clock.take_uncounted(now), ..Wait::default() });
        }
    }

    fn sample_wait(&mut self, place: usize, wait: Wait) {
        self.seen.cpu[place] += wait.cpu;
        self.seen.blocked[place] += wait.blocked - wait.working();
        self.seen.for_gvl[place] += wait.for_gvl;
        self.seen.wall += wait.blocked + wait.for_gvl;
    }

    /// From a microsecond to 30 ms, with as many short times as long ones.
    fn any_time(&mut self) -> u64 {
        let bound = 1 << (10 + self.random.below(16));
        1 + self.random.below(bound)
    }

    fn do_anything(&mut self) {
        let (place, time) = (self.random.below(2) as usize, self.any_time());
        match self.random.below(10) {
            0 => self.collect_garbage(time),
            1 => self.idle(time),
            2..6 => self.run(place, time),
            _ => {
                let wait = Wait { cpu: self.any_time() / 4, blocked: time, for_gvl: self.any_time() };
                let is_looked_at = self.random.below(4) == 0;
                self.wait(place, wait, is_looked_at);
            }
        }
    }
}

fn sum(places: [u64; 2]) -> u64 {
    places[0] + places[1]
}

fn assert_near(seen: u64, truth: u64, tolerance: u64, what: impl std::fmt::Debug) {
    assert!(seen.abs_diff(truth) <= tolerance, "{what:?}: saw {seen} of {truth}");
}

const MODES: [(CpuMeter, WaitDetection); 5] = [
    (CpuMeter::Timer, WaitDetection::Events),
    (CpuMeter::Timer, WaitDetection::Polls),
    (CpuMeter::Clock, WaitDetection::Events),
    (CpuMeter::Clock, WaitDetection::UnguardedEvents),
    (CpuMeter::SharedClock, WaitDetection::UnguardedEvents),
];

/// A history lasts some 20 s. What is missing at its end is what has not yet filled a sample, however long it was.
#[test]
fn time_is_conserved() {
    for (seed, mode @ (cpu, waits)) in (0..20).flat_map(|seed| MODES.map(|mode| (seed, mode))) {
        let mut thread = Simulation::new(seed, cpu, waits);
        (0..5_000).for_each(|_| thread.do_anything());
        thread.wait(0, Wait::default(), true);
        thread.run(0, 2 * INTERVAL);
        let Simulation { truth, seen, .. } = thread;
        assert!(truth.wall > 1_000 * INTERVAL);
        assert_near(sum(seen.cpu), sum(truth.cpu), CHANCE_DRIFT_NS as u64 + 2 * INTERVAL, (seed, mode, "CPU"));
        assert_near(seen.wall, truth.wall, 10 * INTERVAL, (seed, mode, "wall"));
        if waits.has_events() {
            assert_near(sum(seen.for_gvl), sum(truth.for_gvl), INTERVAL, (seed, mode, "GVL"));
            assert_eq!(thread.clock.totals(&thread.clocks).gvl_wait, sum(truth.for_gvl));
        }
    }
}

#[test]
fn time_without_a_core_is_told_from_blocking_with_the_gvl() {
    for (seed, [preempted, stolen, blocked]) in
        [[0, 0, 0], [3, 0, 0], [0, 3, 0], [0, 0, 3], [2, 0, 5]].into_iter().enumerate()
    {
        let mut thread = Simulation::new(seed as u64, CpuMeter::Timer, WaitDetection::Events);
        for _ in 0..5_000 {
            let [work, preempted, stolen, blocked] =
                [4, preempted, stolen, blocked].map(|most| thread.random.below(most * MS));
            thread.run(0, work);
            thread.idle(preempted + stolen + blocked);
            thread.clocks.waited.set(thread.clocks.waited.get() + preempted);
            thread.clocks.times_blocked.set(thread.clocks.times_blocked.get() + blocked.min(1));
            thread.truth.for_core += preempted + stolen;
            thread.truth.unexplained += blocked;
        }
        let Simulation { truth, seen, .. } = thread;
        assert_near(seen.for_core, truth.for_core, truth.for_core / 50 + 5 * INTERVAL, (seed, "core"));
        assert_near(seen.unexplained, truth.unexplained, truth.unexplained / 10, (seed, "unexplained"));
    }
}

#[test]
fn short_work_and_short_waits_are_weighed_without_bias() {
    for (seed, cpu) in (0..3).flat_map(|seed| [(seed, CpuMeter::Timer), (seed, CpuMeter::Clock)]) {
        let mut thread = Simulation::new(seed, cpu, WaitDetection::Events);
        // The first place is visited ten times as often, for a twentieth of the time.
        for (place, bound) in (0..1_000_000).map(|turn| if turn % 11 < 10 { (0, MS / 5) } else { (1, 4 * MS) }) {
            let [work, blocked, for_gvl] = [(); 3].map(|()| thread.random.below(bound));
            thread.run(place, work);
            thread.wait(place, Wait { cpu: 0, blocked, for_gvl }, false);
        }
        let Simulation { truth, seen, .. } = thread;
        // A sample that is weighed by the clock takes all the time since the last one, so it can lean towards long
        // runs. That is how the fallback is less exact, and only timers are held to the truth for each place.
        let ticked = (cpu == CpuMeter::Timer).then_some((seen.cpu, truth.cpu));
        for (seen, truth) in [(seen.blocked, truth.blocked), (seen.for_gvl, truth.for_gvl)].into_iter().chain(ticked) {
            (0..2).for_each(|place| assert_near(seen[place], truth[place], truth[place] / 25, (seed, cpu, place)));
        }
    }
}

#[test]
fn rapid_waits_are_timed_by_the_coarse_clock_without_bias() {
    let mut thread = Simulation::new(1, CpuMeter::Timer, WaitDetection::Events);
    for _ in 0..2_000_000 {
        let [work, blocked] = [(); 2].map(|()| thread.random.below(40_000));
        thread.run(0, work);
        thread.wait(0, Wait { blocked, ..Wait::default() }, false);
    }
    let Simulation { truth, seen, .. } = thread;
    assert_eq!(thread.clock.suspend(thread.rules, &thread.clocks), thread.clocks.coarse());
    assert_near(seen.blocked[0], truth.blocked[0], truth.blocked[0] / 25, "blocked");
}

#[test]
fn threads_that_live_for_less_than_an_interval_count_in_full() {
    for cpu in [CpuMeter::Timer, CpuMeter::Clock] {
        let (mut seen, mut truth, mut orphaned) = ([0; 2], [0; 2], 0);
        for seed in 0..50_000 {
            let mut thread = Simulation::new(seed, cpu, WaitDetection::Events);
            thread.orphaned.set(orphaned);
            thread.wait(0, Wait { blocked: 2 * MS, ..Wait::default() }, false);
            thread.run(0, 3 * MS);
            // A thread that has been sampled loses the time since, so the ticker's last request finds this one ending.
            if cpu == CpuMeter::Clock && thread.seen.cpu[0] > 0 {
                thread.clock.request_cpu_sample();
            }
            thread.orphaned.add(thread.clock.take_orphaned_cpu(thread.rules, &thread.clocks));
            thread.sample_cpu(0);
            orphaned = thread.orphaned.get();
            seen = [seen[0] + thread.seen.cpu[0], seen[1] + thread.seen.blocked[0]];
            truth = [truth[0] + thread.truth.cpu[0], truth[1] + thread.truth.blocked[0]];
        }
        (0..2).for_each(|which| assert_near(seen[which], truth[which], truth[which] / 25, (cpu, which)));
    }
}
