//! The kernel's ticks say where time goes, and the exact clock says how much there is.

use concurrency::Counter;

/// How far the count of kernel ticks may stray from the exact clock before weights correct it.
pub(super) const CHANCE_DRIFT_NS: i64 = 20_000_000;

/// For one native thread. Every `cpu` is a reading of its exact clock.
#[derive(Default)]
pub struct Drift {
    weighed_until: Counter,
}

impl Drift {
    pub fn restart(&self, cpu: u64) {
        self.weighed_until.set(cpu);
    }

    /// A tick makes up for any drift between the two clocks beyond what chance explains.
    #[inline]
    pub fn weigh(&self, ticked: u64, cpu: u64) -> u64 {
        let (unweighed, ticked) = (cpu.wrapping_sub(self.weighed_until.get()) as i64, ticked as i64);
        let weight = ticked.clamp(unweighed - CHANCE_DRIFT_NS, unweighed + CHANCE_DRIFT_NS).max(ticked / 4) as u64;
        self.weighed_until.bump(weight);
        weight
    }

    /// Leaves time that another kind of sample has counted out of the weights of those to come.
    pub fn exclude(&self, time: u64) {
        self.weighed_until.add(time);
    }
}
