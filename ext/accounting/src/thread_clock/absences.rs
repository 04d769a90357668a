//! Explains the wall time of a thread that is neither its CPU time nor a wait that Ruby has told of.

use concurrency::{Atomic, Counter};

use crate::Clocks;

/// Chance makes the count of ticks fall short of the time with the GVL by far less than this part of it.
const CHANCE_PART: u64 = 20;
/// What chance and the kernel can explain is kept for this many intervals of later absence, as ticks come in steps.
const KEPT_INTERVALS: u64 = 4;

/// In nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Causes {
    pub by_chance: u64,
    /// The thread was ready to run, and the system ran something else.
    pub for_core: u64,
    /// Most likely a C method has blocked with the GVL.
    pub unexplained: u64,
}

#[derive(Default)]
pub struct Absences {
    /// How often the thread had blocked at its last absence.
    times_blocked: Atomic<u64>,
    /// How often it had blocked, and been preempted, at its last sampled wait.
    switches: [Atomic<u64>; 2],
    /// How long it has run and waited for a core since it last blocked, with the older part fading.
    recent: [Atomic<u64>; 2],
    /// The kernel's totals when they were last read, and whose they were.
    native_thread: Atomic<u32>,
    ran: Atomic<u64>,
    waited: Atomic<u64>,
    /// What chance, and the kernel, can still explain, and what has been taken for the kernel's since it was asked.
    chance: Counter,
    for_core: Counter,
    presumed: Counter,
}

impl Absences {
    pub fn start(&self, interval: u64) {
        self.times_blocked.set(u64::MAX);
        self.switches[0].set(u64::MAX);
        self.native_thread.set(0);
        self.chance.set(KEPT_INTERVALS * interval / 2);
        self.for_core.set(0);
        self.presumed.set(0);
    }

    #[inline]
    pub fn note_cpu(&self, cpu: u64, interval: u64) {
        self.chance.set((KEPT_INTERVALS * interval).min(self.chance.get() + cpu / CHANCE_PART));
    }

    /// A thread that has not blocked since its last absence can only have lacked a core, even if the kernel does not
    /// know because a hypervisor took that. For the thread itself.
    pub fn is_surely_for_core(&self, absent: u64, clocks: &impl Clocks) -> bool {
        let is_sure = clocks.own_switches().is_some_and(|[times, _]| self.times_blocked.replace(times) == times);
        self.presumed.add(if is_sure { absent } else { 0 });
        is_sure
    }

    /// How long the thread has run since the last look, and has waited for a core beyond what was presumed. At the first,
    /// they count from its start.
    fn look(&self, native_thread: u32, clocks: &impl Clocks) -> Option<[u64; 2]> {
        let [ran, waited] = clocks.run_and_wait_of(native_thread)?;
        let before = self.native_thread.replace(native_thread);
        let [ran, waited] = [(&self.ran, ran), (&self.waited, waited)]
            .map(|(last, total)| total.saturating_sub(last.replace(total) * u64::from(before != 0)));
        // A Ruby thread that has changed native threads has had only an unknown part of that one's time.
        Some([ran, waited.saturating_sub(self.presumed.take())]).filter(|_| before == native_thread || before == 0)
    }

    pub fn explain(&self, absent: u64, interval: u64, native_thread: u32, clocks: &impl Clocks) -> Causes {
        let known = self.for_core.take() + self.look(native_thread, clocks).map_or(0, |[_, waited]| waited);
        let for_core = absent.min(known);
        let by_chance = (absent - for_core).min(self.chance.get());
        self.for_core.set((KEPT_INTERVALS * interval).min(known - for_core));
        self.chance.set(self.chance.get().saturating_sub(by_chance));
        Causes { by_chance, for_core, unexplained: absent - for_core - by_chance }
    }

    /// If the thread has not blocked since its last sampled wait, it has only been working without the GVL. Then this is
    /// the part of that time in which it had no core. For the thread itself.
    pub fn share_without_blocking(&self, native_thread: u32, clocks: &impl Clocks) -> Option<f64> {
        let now = clocks.own_switches()?;
        let [has_blocked, was_preempted] = [0, 1].map(|which| self.switches[which].replace(now[which]) != now[which]);
        if has_blocked {
            self.recent.iter().for_each(|time| time.set(0));
            return None;
        }
        let without_waiting = || {
            let cpu = clocks.own_cpu();
            [cpu.saturating_sub(self.ran.replace(cpu)), 0]
        };
        let risen =
            if was_preempted { self.look(native_thread, clocks).unwrap_or_default() } else { without_waiting() };
        // Short waits add up before they are sampled, so a sample has time from before the last look too.
        let [ran, waited] = [0, 1].map(|which| {
            self.recent[which].set(self.recent[which].get() / 8 * 7 + risen[which]);
            self.recent[which].get()
        });
        Some(waited as f64 / (ran + waited).max(1) as f64)
    }

    /// How much of `idle` was a wait for a core, in a stretch without the GVL in which the thread has burned `cpu`.
    pub fn share_of_work(&self, [idle, cpu]: [u64; 2], interval: u64, native_thread: u32, clocks: &impl Clocks) -> u64 {
        let Some([ran, waited]) = self.look(native_thread, clocks) else { return 0 };
        let share = idle.min((waited as f64 * (cpu as f64 / ran.max(cpu).max(1) as f64)) as u64);
        self.for_core.set((KEPT_INTERVALS * interval).min(self.for_core.get() + waited.saturating_sub(share)));
        share
    }
}
