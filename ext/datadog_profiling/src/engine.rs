//! All the state of the profiler in one process.
//!
//! It is never freed, so a late signal or hook finds it valid. A forked child abandons its parent's, whose locks may
//! be held by threads that the child lacks, and makes its own.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use profile::gate::Gate;
use profile::queue::Queue;
use profile::record::{Record, WORDS};
use vm::private::Vm;
use vm::token::Outside;

use crate::context::request::Requests;
use crate::counters::{Counters, Loss};
use crate::failure::Notes;
use crate::lab;
use crate::ledger::Ledger;
use crate::lifecycle::Control;
use crate::sampling::{Tables, naming::Backlog};
use crate::shared::{Lock, Word};
use crate::sources::{allocations::Allocations, gvl_holders::Holds, heap::Heap, sweep::Rounds, ticker::Ticker};
use crate::threads::Registry;

const QUEUE_CAPACITY: usize = 8192;

/// What is switched on. The first ones are parts, which a failure switches off one by one.
pub mod on {
    pub const CPU: u32 = 1;
    pub const WALL: u32 = 1 << 1;
    pub const GC: u32 = 1 << 2;
    pub const ALLOCATIONS: u32 = 1 << 3;
    pub const HEAP: u32 = 1 << 4;
    pub const LABELS: u32 = 1 << 5;
    /// Without it, nothing may touch the VM.
    pub const RUNNING: u32 = 1 << 6;

    /// Ticks come from CPU timers, and not from the ticker thread.
    pub const TIMERS: u32 = 1 << 8;
    pub const WALKS_IN_HANDLER: u32 = 1 << 9;
    pub const PRIVATE_WALKER: u32 = 1 << 10;
    /// Ruby threads share native threads.
    pub const MANY_TO_N: u32 = 1 << 11;
    pub const GVL: u32 = 1 << 12;
    pub const EXACT_ALLOCATIONS: u32 = 1 << 13;
    pub const ENDPOINTS: u32 = 1 << 14;
}

/// The outcome of the self-check, which holds for the process and its children.
pub static CHECKED_VM: OnceLock<Result<Vm, String>> = OnceLock::new();

static ENGINE: AtomicPtr<Engine> = AtomicPtr::new(std::ptr::null_mut());

/// Locks are taken in the order of their fields. No Ruby object is allocated under any of them but `control`.
pub struct Engine {
    switches: AtomicU32,
    /// Nanoseconds between samples, after backing off.
    pub interval: Word,
    /// The interval that was asked for.
    pub base_interval: Word,
    /// The bits of an `f64`.
    pub target_percentage: Word,
    pub max_frames: Word,
    pub counters: Counters,
    pub queue: Queue<WORDS>,
    pub gate: Gate,
    pub rounds: Rounds,
    pub holds: Holds,
    pub ticker: Ticker,
    pub control: Lock<Control>,
    pub ledger: Lock<Ledger>,
    /// Held by our threads while they touch the VM, so that it cannot end under them.
    vm_access: Lock<()>,
    pub allocations: Allocations,
    pub tables: Lock<Option<Tables>>,
    pub threads: Registry,
    pub heap: Lock<Heap>,
    pub unnamed: Lock<Backlog>,
    pub requests: Requests,
    pub notes: Notes,
}

impl Engine {
    #[inline]
    pub fn existing() -> Option<&'static Self> {
        // SAFETY: the pointer is null or comes from a leaked box.
        unsafe { ENGINE.load(Acquire).as_ref() }
    }

    pub fn get_or_create() -> &'static Self {
        Self::existing().unwrap_or_else(|| {
            let engine = Box::leak(Box::new(Self {
                switches: AtomicU32::new(0),
                interval: Word::default(),
                base_interval: Word::default(),
                target_percentage: Word::default(),
                max_frames: Word::default(),
                counters: Counters::default(),
                queue: Queue::new(QUEUE_CAPACITY),
                gate: Gate::default(),
                rounds: Rounds::default(),
                holds: Holds::default(),
                ticker: Ticker::default(),
                control: Lock::default(),
                ledger: Lock::default(),
                vm_access: Lock::default(),
                allocations: Allocations::default(),
                tables: Lock::default(),
                threads: Registry::default(),
                heap: Lock::default(),
                unnamed: Lock::default(),
                requests: Requests::default(),
                notes: Notes::default(),
            }));
            ENGINE.store(engine, Release);
            engine
        })
    }

    /// For a child that has just been forked.
    pub fn abandon() {
        ENGINE.store(std::ptr::null_mut(), Release);
    }

    pub fn target_percentage(&self) -> f64 {
        f64::from_bits(self.target_percentage.get())
    }

    /// True if all of `switches` are on.
    #[inline]
    pub fn is(&self, switches: u32) -> bool {
        self.switches.load(Acquire) & switches == switches
    }

    /// Returns true if that changed anything.
    pub fn switch(&self, switches: u32, on: bool) -> bool {
        if on {
            self.switches.fetch_or(switches, AcqRel) & switches != switches
        } else {
            self.switches.fetch_and(!switches, AcqRel) & switches != 0
        }
    }

    /// Switches everything off, and waits until none of our threads is touching the VM.
    pub fn halt(&self) {
        self.switch(u32::MAX, false);
        self.leave_vm();
    }

    /// The same, but the switches still say what was on.
    pub fn leave_vm(&self) {
        self.switch(on::RUNNING, false);
        drop(self.vm_access.lock());
    }

    /// How our own threads touch the VM.
    pub fn while_running<T>(&self, work: impl FnOnce(&Outside) -> T) -> Option<T> {
        let _access = self.vm_access.lock();
        // SAFETY: before the VM ends, `leave_vm` switches off and waits for this lock.
        self.is(on::RUNNING).then(|| work(&unsafe { Outside::assume() }))
    }

    /// The VM, while its private structures may be walked.
    #[inline]
    pub fn private_vm(&self) -> Option<&'static Vm> {
        CHECKED_VM.get()?.as_ref().ok().filter(|vm| self.is(on::PRIVATE_WALKER) && vm.has_single_ractor())
    }

    #[inline]
    pub fn enqueue(&self, record: &Record) {
        if self.queue.push(record.pack()) {
            self.counters.samples.add(1);
            lab::after_enqueue();
        } else {
            self.counters.lose(Loss::QueueFull, 1);
        }
    }
}
