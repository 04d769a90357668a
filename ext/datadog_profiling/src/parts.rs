//! Which parts of the profiler are on. A part that fails is switched off alone, and the application never notices.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use capture::notes::{PREFIX, Sentences};
use concurrency::{Atomic, Lock, panics};
use vm::token::Outside;

use crate::faults;

const OUT_OF_MEMORY_LINE: &str =
    "[datadog-profiling] profiling is off and the open period is dropped, because the process is out of memory\n";

type Panic = Box<dyn Any + Send>;

/// A source, the labelling of samples, or profiling as a whole.
#[derive(Clone, Copy)]
pub struct Part(pub usize);

impl Part {
    pub const LABELS: Self = Self(sources::NAMES.len());
    /// While it is off, nothing may touch the VM.
    pub const PROFILING: Self = Self(Self::LABELS.0 + 1);
    const COUNT: usize = Self::PROFILING.0 + 1;

    /// For each part in order, the name of its module and what a message calls it.
    pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
        sources::NAMES.iter().copied().chain([("labels", "labelling"), ("profiling", "profiling")])
    }

    #[inline]
    fn bit(self) -> u32 {
        const { assert!(Self::COUNT <= u32::BITS as usize) };
        1 << self.0
    }
}

/// The parts that were on at one moment.
#[derive(Clone, Copy)]
pub struct PartSet(u32);

impl PartSet {
    #[inline]
    pub fn has(self, part: Part) -> bool {
        self.0 & part.bit() != 0
    }
}

#[derive(Default)]
pub struct Parts {
    on: AtomicU32,
    /// Those that have panicked since the profiler started. They stay off until it starts again.
    failed: AtomicU32,
    /// For each part, a panic that has not been reported yet.
    panics: [Lock<Option<Panic>>; Part::COUNT],
    ran_out_of_memory: Atomic<bool>,
    pub failures: Sentences,
    /// Our own threads hold it while they touch the VM, so that the VM cannot end under them.
    vm_access: Lock<()>,
}

impl Parts {
    #[inline]
    pub fn on(&self) -> PartSet {
        PartSet(self.on.load(Acquire))
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.on().has(Part::PROFILING)
    }

    pub fn has_failed(&self, part: Part) -> bool {
        PartSet(self.failed.load(Acquire)).has(part)
    }

    /// Returns whether the part was on.
    pub fn switch(&self, part: Part, on: bool) -> bool {
        let before = if on { self.on.fetch_or(part.bit(), AcqRel) } else { self.on.fetch_and(!part.bit(), AcqRel) };
        PartSet(before).has(part)
    }

    /// Forgets what went wrong in the last run, which must have been reported, and switches profiling on.
    pub fn start(&self) {
        self.ran_out_of_memory.set(false);
        self.failed.store(0, Release);
        self.on.store(Part::PROFILING.bit() | Part::LABELS.bit(), Release);
    }

    /// Switches profiling off, and waits until none of our threads is touching the VM. The sources stay as they were,
    /// so that a last period can still be ended.
    pub fn leave_vm(&self) {
        self.switch(Part::PROFILING, false);
        drop(self.vm_access.lock());
    }

    /// This is how our own threads touch the VM. It does nothing while profiling is off.
    pub fn while_running<T>(&self, work: impl FnOnce(&Outside) -> T) -> Option<T> {
        let _access = self.vm_access.lock();
        // SAFETY: before the VM ends, `leave_vm` switches profiling off and waits for this lock.
        self.is_running().then(|| work(&unsafe { Outside::assume() }))
    }

    /// Runs work that belongs to a part. A panic switches the part off, and gives `None`.
    #[inline(always)]
    pub fn contain<T>(&self, part: Part, work: impl FnOnce() -> T) -> Option<T> {
        let work = AssertUnwindSafe(|| {
            faults::panic_if_planted_in(part.0);
            work()
        });
        catch_unwind(work).map_err(|panic| self.fail(part, panic)).ok()
    }

    /// It can run in the signal handler, so it leaves the message to [`Self::report_failures`].
    #[cold]
    fn fail(&self, part: Part, panic: Panic) {
        self.switch(part, false);
        self.failed.fetch_or(part.bit(), AcqRel);
        match self.panics[part.0].try_lock() {
            Some(mut unreported) if unreported.is_none() => *unreported = Some(panic),
            _ => std::mem::forget(panic),
        }
    }

    /// Switches profiling off. It allocates nothing and takes no lock, so the allocator can call it.
    pub fn run_out_of_memory(&self) {
        if self.switch(Part::PROFILING, false) {
            self.ran_out_of_memory.set(true);
            vm::os::write_to_stderr(OUT_OF_MEMORY_LINE);
        }
    }

    pub fn ran_out_of_memory(&self) -> bool {
        self.ran_out_of_memory.get()
    }

    /// Puts what has gone wrong since the last call into words, among the failures and the notes.
    pub fn report_failures(&self, notes: &Sentences) {
        if self.ran_out_of_memory() {
            self.failures.add(OUT_OF_MEMORY_LINE[PREFIX.len()..].trim_end());
        }
        for ((_, name), unreported) in Part::names().zip(&self.panics) {
            if let Some(panic) = unreported.lock().take() {
                let note = format!("{name} is off after an {}", panics::message(panic.as_ref()));
                self.failures.add(&note);
                notes.warn(&note);
            }
        }
    }
}

/// The default hook takes locks that a fork can leave held. The extension has a standard library of its own, so this
/// changes nothing for other Rust code in the process.
pub fn silence_panics() {
    std::panic::set_hook(Box::new(|_| ()));
}
