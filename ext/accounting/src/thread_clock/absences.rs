//! Explains the wall time of a thread that is neither its CPU time nor a wait that Ruby has told of.

use concurrency::{Atomic, Counter};

use crate::{Clocks, Scheduling};

/// Chance makes the count of ticks fall short of the time with the GVL by far less than this part of it.
const CHANCE_PART: u64 = 20;
/// What chance and the kernel can explain is kept for this many intervals of later absence, as ticks come in steps.
const KEPT_INTERVALS: u64 = 4;

/// In nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Absence {
    pub by_chance: u64,
    /// The thread was ready to run, and the system ran something else.
    pub for_core: u64,
    /// Most likely a C method has blocked with the GVL.
    pub unexplained: u64,
}

#[derive(Default)]
pub struct Absences {
    /// The kernel's totals when they were last read, and whose they were.
    native_thread: Atomic<u32>,
    ran: Atomic<u64>,
    waited: Atomic<u64>,
    times_blocked: Atomic<u64>,
    /// What chance, and the kernel, can still explain.
    chance: Counter,
    for_core: Counter,
}

impl Absences {
    pub fn start(&self, interval: u64) {
        self.native_thread.set(0);
        self.chance.set(KEPT_INTERVALS * interval / 2);
        self.for_core.set(0);
    }

    /// How the kernel's totals have risen since the last look. At the first, they count from the thread's start.
    fn look(&self, native_thread: u32, clocks: &impl Clocks) -> Option<Scheduling> {
        let now = clocks.own_scheduling()?;
        let before = self.native_thread.replace(native_thread);
        let rise = |last: &Atomic<u64>, total| {
            let last = last.replace(total);
            if before == native_thread { total.saturating_sub(last) } else { total }
        };
        let risen = Scheduling {
            ran: rise(&self.ran, now.ran),
            waited: rise(&self.waited, now.waited),
            times_blocked: rise(&self.times_blocked, now.times_blocked),
        };
        // A Ruby thread that has changed native threads has had only an unknown part of that one's time.
        (before == native_thread || before == 0).then_some(risen)
    }

    /// `absent` has been missed while the thread had the GVL and burned `cpu`.
    #[inline]
    pub fn explain(&self, absent: u64, cpu: u64, interval: u64, native_thread: u32, clocks: &impl Clocks) -> Absence {
        let most = KEPT_INTERVALS * interval;
        self.chance.set(most.min(self.chance.get() + cpu / CHANCE_PART));
        if absent == 0 {
            return Absence::default();
        }
        let known = match self.look(native_thread, clocks) {
            // What the kernel has not seen, a hypervisor has taken.
            Some(risen) if risen.times_blocked == 0 => absent.max(self.for_core.get() + risen.waited),
            risen => self.for_core.get() + risen.map_or(0, |risen| risen.waited),
        };
        let for_core = absent.min(known);
        let by_chance = (absent - for_core).min(self.chance.get());
        self.for_core.set(most.min(known - for_core));
        self.chance.subtract(by_chance);
        Absence { by_chance, for_core, unexplained: absent - for_core - by_chance }
    }

    /// How much of `idle` was a wait for a core, in a stretch without the GVL in which the thread has burned `cpu`.
    pub fn share_of_work(&self, idle: u64, cpu: u64, native_thread: u32, clocks: &impl Clocks) -> u64 {
        let Some(risen) = self.look(native_thread, clocks) else { return 0 };
        let share = idle.min((risen.waited as f64 * (cpu as f64 / risen.ran.max(cpu).max(1) as f64)) as u64);
        self.for_core.add(risen.waited.saturating_sub(share));
        share
    }
}
