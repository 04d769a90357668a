//! What the profiler has done, cost and dropped since the process began.

use std::collections::BTreeMap;

use crate::shared::Word;

#[derive(Clone, Copy)]
pub enum Loss {
    QueueFull,
    DictionaryFull,
    PeriodFull,
    TornStack,
    LockBusy,
    MachineStackFull,
    NamingBacklogFull,
    UntrackedThread,
    UntrackedRequest,
    HeapUntracked,
    OutOfMemory,
}

const LOSSES: [&str; 11] = [
    "queue_full",
    "dictionary_full",
    "period_full",
    "torn_stack",
    "lock_busy",
    "machine_stack_full",
    "naming_backlog_full",
    "untracked_thread",
    "untracked_request",
    "heap_untracked",
    "out_of_memory",
];

#[derive(Default)]
pub struct Counters {
    pub samples: Word,
    pub cpu_samples: Word,
    pub allocation_samples: Word,
    pub shared_walks: Word,
    /// Spent on samples, which a longer interval makes fewer.
    pub sampling_ns: Word,
    /// Spent in the allocation and heap hooks, whatever the interval.
    pub hooks_ns: Word,
    /// Spent by the recorder, and by threads that drain the queue in its place.
    pub recorder_ns: Word,
    pub gvl_wait_ns: Word,
    losses: [Word; LOSSES.len()],
}

#[derive(Clone, Copy, Default)]
pub struct Losses([u64; LOSSES.len()]);

impl Counters {
    pub fn lose(&self, loss: Loss, count: u64) {
        self.losses[loss as usize].add(count);
    }

    pub fn losses(&self) -> Losses {
        Losses(std::array::from_fn(|index| self.losses[index].get()))
    }

    pub fn overhead_ns(&self) -> u64 {
        self.sampling_ns.get() + self.hooks_ns.get() + self.recorder_ns.get()
    }
}

impl Losses {
    pub fn since(self, earlier: Self) -> BTreeMap<String, u64> {
        let counts = self.0.into_iter().zip(earlier.0).map(|(now, before)| now - before);
        LOSSES
            .into_iter()
            .zip(counts)
            .filter(|&(_, count)| count > 0)
            .map(|(name, count)| (name.into(), count))
            .collect()
    }
}
