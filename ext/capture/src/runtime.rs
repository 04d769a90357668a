//! The state that walks need. All Ractors share it, so that their samples have one dictionary.

use accounting::Random;
use accounting::thread_clock::{CpuMeter, Rules, WaitDetection};
use concurrency::gate::Gate;
use concurrency::{Apart, Atomic, Counter, Lock, Queue};
use recording::record::Record;
use vm::os::clock;
use vm::private::{FrameBuffer, Vm};
use vm::token::{Gvl, OnThread, current_thread};
use vm::{gvl_events, public_frames};

use crate::blocks::Blocks;
use crate::clocks::SystemClocks;
use crate::context::NewRequests;
use crate::counters::{Counters, Loss};
use crate::lab;
use crate::notes::Sentences;
use crate::ractors::RactorNames;
use crate::registry::{NewThread, Registry};
use crate::tables::Tables;
use crate::thread::{Thread, ThreadHandle};
use crate::unnamed::Backlog;

const QUEUE_CAPACITY: usize = 8192;

/// What needs no walk.
#[derive(Default)]
pub struct ProcessState {
    /// The nanoseconds between samples, after any stretching to meet the overhead target.
    pub interval: Atomic<u64>,
    /// Some of the process's Ruby threads burn CPU time that no tick or clock of ours can see.
    pub has_unseen_threads: Atomic<bool>,
    pub blocks: Blocks,
    pub counters: Counters,
    pub notes: Sentences,
    pub new_requests: NewRequests,
}

/// How stacks are read. Only this file tells the choices apart.
#[derive(Clone, Copy)]
pub enum StackReader {
    /// Our own walker reads the structures of a VM that has passed the self-check.
    Private(&'static Vm),
    /// `rb_profile_frames` gives the frames, and they are named at the next safe point.
    Public,
}

/// Locks are taken in this order: `tables`, a thread's data, a context, `unnamed`. No Ruby object is allocated while
/// one of them is held.
pub struct Runtime {
    pub process: &'static ProcessState,
    pub reader: Atomic<StackReader>,
    pub cpu_meter: Atomic<CpuMeter>,
    /// Whether waiting for the GVL is told apart from other waiting.
    pub splits_gvl_waits: Atomic<bool>,
    /// The thread that has the main Ractor's GVL. While timers tick, it stays the one that had it last.
    pub gvl_holder: Apart<Atomic<Option<ThreadHandle>>>,
    /// The threads of other Ractors are profiled too, and the private walker stays in use beside them.
    pub follows_ractors: Atomic<bool>,
    pub ractor_names: RactorNames,
    /// The threads of the main Ractor share native threads, as those of the others do by default.
    pub has_mn_threads: Atomic<bool>,
    pub has_native_frames: Atomic<bool>,
    /// Some thread has lost time that nothing explains, so it is worth watching for C methods that block.
    pub suspects_stalls: Atomic<bool>,
    /// A signal handler has left work that it must not do itself.
    pub needs_watchdog: Atomic<bool>,
    pub gate: Gate,
    pub threads: Registry,
    /// They are absent while the profiler is off.
    pub tables: Lock<Option<Tables>>,
    pub unnamed: Lock<Backlog>,
    pub queue: Queue<Record>,
    /// How many frames the buffer of a new thread holds.
    pub max_frames: Atomic<usize>,
    own_allocations: Counter,
}

/// While it lives, the objects that Ruby allocates are the profiler's own.
pub struct OwnAllocations<'a>(&'a Counter);

impl Drop for OwnAllocations<'_> {
    fn drop(&mut self) {
        self.0.subtract(1);
    }
}

impl Runtime {
    pub fn new(process: &'static ProcessState) -> Self {
        Self {
            process,
            reader: Atomic::new(StackReader::Public),
            cpu_meter: Atomic::new(CpuMeter::Clock),
            splits_gvl_waits: Atomic::default(),
            gvl_holder: Apart::default(),
            follows_ractors: Atomic::default(),
            ractor_names: RactorNames::default(),
            has_mn_threads: Atomic::default(),
            has_native_frames: Atomic::default(),
            suspects_stalls: Atomic::default(),
            needs_watchdog: Atomic::default(),
            gate: Gate::default(),
            threads: Registry::default(),
            tables: Lock::default(),
            unnamed: Lock::default(),
            queue: Queue::new(QUEUE_CAPACITY),
            max_frames: Atomic::default(),
            own_allocations: Counter::default(),
        }
    }

    #[inline]
    pub fn interval(&self) -> u64 {
        self.process.interval.get()
    }

    #[inline]
    pub fn counters(&self) -> &Counters {
        &self.process.counters
    }

    /// The VM that the private walker was chosen for, even if a second Ractor has since made it unsafe.
    #[inline]
    pub fn chosen_vm(&self) -> Option<&'static Vm> {
        match self.reader.get() {
            StackReader::Private(vm) => Some(vm),
            StackReader::Public => None,
        }
    }

    /// The VM, while its private structures may be read.
    #[inline]
    pub fn private_vm(&self) -> Option<&'static Vm> {
        self.chosen_vm().filter(|vm| self.follows_ractors.get() || vm.has_single_ractor())
    }

    /// Brings the walker's copy of the names of methods up to date, if it needs one. No lock may be held.
    pub fn copy_symbols(&self, gvl: &Gvl) -> Option<()> {
        let vm = self.private_vm().filter(|_| self.follows_ractors.get())?;
        let first = self.tables.lock().as_mut()?.walker.as_mut()?.symbols().end();
        let more = vm.symbols_from(gvl, first);
        self.tables.lock().as_mut()?.walker.as_mut().map(|walker| walker.symbols().append(more))
    }

    /// A number that differs for each stack that the calling thread can have between two collections.
    #[inline]
    pub fn fingerprint(&self, gvl: &Gvl, thread: &Thread) -> Option<u64> {
        match self.private_vm() {
            // SAFETY: it is the calling thread.
            Some(vm) => unsafe { vm.fingerprint(gvl, vm.running_fiber(gvl, thread.pointer()), thread.callers()) },
            None => public_frames::fingerprint(gvl),
        }
    }

    /// True if its fingerprint holds until a major collection.
    pub fn has_lasting_fingerprint(&self, gvl: &Gvl, thread: &Thread) -> bool {
        // SAFETY: it is the calling thread.
        self.private_vm().is_some_and(|vm| unsafe {
            vm.has_lasting_fingerprint(gvl, vm.running_fiber(gvl, thread.pointer()), thread.callers())
        })
    }

    /// How the thread's clock measures time at present.
    #[inline]
    pub fn rules(&self, thread: &Thread) -> Rules {
        let waits = match (gvl_events::SUPPORTED, self.reader.get()) {
            (true, StackReader::Private(_)) => WaitDetection::Events,
            (true, StackReader::Public) => WaitDetection::UnguardedEvents,
            (false, StackReader::Private(_)) => WaitDetection::Polls,
            (false, StackReader::Public) => WaitDetection::Inferred,
        };
        Rules {
            interval: self.interval(),
            cpu: if thread.shares_native_threads() { self.cpu_meter.get().shared() } else { self.cpu_meter.get() },
            waits,
            splits_gvl_waits: self.splits_gvl_waits.get(),
        }
    }

    #[inline]
    pub fn gvl_holder(&self) -> Option<&Thread> {
        self.threads.get(self.gvl_holder.get()?)
    }

    /// Begins to keep a thread's frames and its clock. `prepare` runs before anybody else can find the thread.
    ///
    /// # Safety
    ///
    /// The new thread's object must be a live Thread, which the caller keeps marked while it is in the registry.
    pub unsafe fn add_thread(
        &self,
        gvl: &impl OnThread,
        new: NewThread,
        prepare: impl FnOnce(&Thread),
    ) -> Option<&Thread> {
        let is_caller = new.object == current_thread(gvl);
        // SAFETY: the caller vouches for the Thread.
        let private = |vm: &Vm| unsafe {
            let pointer = vm.thread(gvl, new.object);
            (pointer, vm.ractor_of(pointer), FrameBuffer::new(self.max_frames.get()))
        };
        let frames = self.private_vm().map(private).unwrap_or_default();
        let added = self.threads.add(gvl, new, frames, |thread| {
            let mut random = Random::seeded(clock::monotonic() ^ u64::from(thread.index()) << 48);
            thread.shares_native_threads.set(self.has_mn_threads.get() || !thread.is_in_main_ractor());
            thread.lock_sign.set(self.private_vm().map(|vm| vm.lock_sign(thread.pointer())).unwrap_or_default());
            thread.awaits_lock.set(false);
            if self.has_native_frames.get() {
                thread.native_ticks.lock().make_room();
            }
            thread.clock.start(thread.first_native_thread(), is_caller, self.rules(thread), &mut random, &SystemClocks);
            prepare(thread);
        });
        match added {
            Some(thread) if !thread.is_in_main_ractor() => {
                // SAFETY: the thread keeps its Ractor alive.
                self.chosen_vm().inspect(|vm| self.ractor_names.give(thread, unsafe { vm.number_of(thread.ractor()) }));
            }
            Some(thread) if is_caller => self.gvl_holder.set(thread.handle()),
            Some(_) => {}
            None => {
                self.counters().lose(Loss::UntrackedThread, 1);
                let limit = Registry::CAPACITY;
                self.process
                    .notes
                    .warn(&format!("threads beyond the first {limit} that are alive at once are not profiled"));
            }
        }
        added
    }

    /// Whoever calls it for a record with IDs must hold the lock of the tables, so that they are not reclaimed first.
    #[inline]
    pub(crate) fn enqueue(&self, record: Record) {
        if self.queue.push(record) {
            self.counters().samples.add(1);
            lab::after_enqueue();
        } else {
            self.counters().lose(Loss::QueueFull, 1);
        }
    }

    /// Keeps the objects that the profiler is about to allocate out of profiles.
    pub fn begin_own_allocations(&self) -> OwnAllocations<'_> {
        self.own_allocations.add(1);
        OwnAllocations(&self.own_allocations)
    }

    #[inline]
    pub fn is_allocating_its_own(&self) -> bool {
        self.own_allocations.get() != 0
    }
}
