//! Reads the VM's own structures. The only way in is [`Vm::check`], which proves the layout first.

mod allocation_switch;
mod class_names;
mod copied;
mod fibers;
mod fingerprint;
mod frame_cache;
mod frames;
mod functions;
pub mod layout;
mod leaf;
mod loading;
mod locks;
mod memory;
mod miss;
mod pointers;
mod resolver;
mod self_check;
mod stack;
mod symbols;
mod walker;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

pub use allocation_switch::AllocationSwitch;
use concurrency::gate::Gate;
pub use copied::CopiedStack;
pub use fibers::Callers;
pub use loading::{LoadListener, Loader};
pub use locks::{AwaitedLock, LockSign};
pub use miss::Miss;
pub use pointers::{FiberPointer, RactorPointer, ThreadPointer};
pub use symbols::SymbolNames;
pub use walker::{FrameBuffer, FrameInfo, Options, Walker};

use self::class_names::ClassNames;
use self::fibers::ResumerLink;
use self::frames::VmStack;
use self::functions::Functions;
use self::layout::{CONTEXT_INTERRUPT_MASK, Layout, OBJECT_DATA, RACTOR_NUMBER, THREAD_RACTOR};
use self::locks::LockLayout;
use self::memory::Direct;
use crate::gc_hold::{Held, Hold};
use crate::token::{
    Alive, Gvl, InHandler, InHook, InMalloc, InSignal, OnThread, Outside, Paused, Resumed, Still, Suspending,
};
use crate::{Value, compaction, gc, gvl_events};

/// A VM whose layout has passed the self-check.
pub struct Vm {
    layout: Layout,
    functions: Functions,
    class_names: ClassNames,
    main_ractor: usize,
    /// Ruby's globals that pointed at the main Ractor. It clears one of them when a second Ractor starts.
    single_ractor_marks: Vec<&'static AtomicUsize>,
    /// Where a fiber has its execution context.
    fiber_context: usize,
    /// The address of the interpreter's code for some instruction.
    pub in_interpreter: usize,
    /// These parts have passed checks of their own, and only they are lost if one fails.
    pub reads_descriptors: bool,
    pub can_follow_ractors: bool,
    locks: Option<LockLayout>,
    resumer_link: OnceLock<ResumerLink>,
    allocation_switch: OnceLock<AllocationSwitch>,
}

impl Vm {
    /// # Safety
    ///
    /// `thread` must be a live Thread.
    pub unsafe fn thread(&self, _: &impl Still, thread: Value) -> ThreadPointer {
        // SAFETY: the self-check has followed this pointer.
        ThreadPointer(unsafe { *((thread as usize + OBJECT_DATA) as *const usize) })
    }

    /// # Safety
    ///
    /// The thread's object must be alive.
    pub unsafe fn ractor_of(&self, thread: ThreadPointer) -> RactorPointer {
        // SAFETY: the caller vouches for the thread, and the self-check has followed this pointer.
        let ractor = unsafe { *((thread.0 + THREAD_RACTOR) as *const usize) };
        if ractor == self.main_ractor { RactorPointer::MAIN } else { RactorPointer(ractor) }
    }

    /// # Safety
    ///
    /// `ractor` must be a live Ractor other than the main one, and `can_follow_ractors` must hold.
    pub unsafe fn ractor(&self, _: &Gvl, ractor: Value) -> RactorPointer {
        // SAFETY: the self-check has followed this pointer.
        RactorPointer(unsafe { *((ractor as usize + OBJECT_DATA) as *const usize) })
    }

    #[inline]
    fn address_of(&self, ractor: RactorPointer) -> usize {
        if ractor == RactorPointer::MAIN { self.main_ractor } else { ractor.0 }
    }

    /// The number that `Ractor#inspect` shows.
    ///
    /// # Safety
    ///
    /// The Ractor must be alive.
    pub unsafe fn number_of(&self, ractor: RactorPointer) -> u32 {
        // SAFETY: the caller vouches for the Ractor, and the self-check has read this field.
        unsafe { *((self.address_of(ractor) + RACTOR_NUMBER) as *const u32) }
    }

    /// The names of Ruby's IDs from that serial number on. Another Ractor may collect meanwhile, so no lock may be held.
    pub fn symbols_from(&self, gvl: &Gvl, first: usize) -> SymbolNames {
        SymbolNames::read(gvl, &self.functions, first)
    }

    /// Once this is false, reading a name takes the VM's lock, and another Ractor can collect.
    #[inline]
    pub fn has_single_ractor(&self) -> bool {
        let marks = &self.single_ractor_marks;
        !marks.is_empty() && marks.iter().all(|mark| mark.load(Relaxed) == self.main_ractor)
    }

    /// That of the main Ractor.
    #[inline]
    pub fn gvl_owner(&self, alive: &impl Alive) -> Option<ThreadPointer> {
        // SAFETY: the main Ractor lasts as long as the VM.
        unsafe { self.gvl_owner_in(alive, RactorPointer::MAIN) }
    }

    /// # Safety
    ///
    /// The Ractor must be alive.
    #[inline]
    pub unsafe fn gvl_owner_in(&self, _: &impl Alive, ractor: RactorPointer) -> Option<ThreadPointer> {
        // SAFETY: the caller vouches for the Ractor, and the self-check has read this field.
        let owner =
            unsafe { AtomicUsize::from_ptr((self.address_of(ractor) + self.layout.ractor_gvl_owner) as *mut _) };
        Some(owner.load(Acquire)).filter(|&owner| owner != 0).map(ThreadPointer)
    }

    /// Adds what keeps other Ractors from collecting, if there are any. `None` if one is collecting now.
    #[inline]
    fn held<T>(&self, alive: &impl Alive, token: T) -> Option<Held<T>> {
        Some(Held(token, if self.has_single_ractor() { None } else { Some(Hold::between_collections(alive)?) }))
    }

    /// # Safety
    ///
    /// It is for the signal handler of a thread that has its Ractor's GVL.
    #[inline]
    pub unsafe fn still_in_signal(&self, handler: &InHandler) -> Option<Held<InSignal>> {
        // SAFETY: the caller vouches for the GVL, and the token is given out only between collections.
        self.held(handler, unsafe { InSignal::assume() }).filter(|_| !gc::is_running(handler))
    }

    /// `None` if the thread has given up the GVL already.
    ///
    /// # Safety
    ///
    /// `thread` must be the calling one.
    pub unsafe fn still_on_suspending(&self, suspending: &Suspending, thread: ThreadPointer) -> Option<Held<InHook>> {
        // SAFETY: the calling thread is alive, and the token is given out only if that has the GVL.
        unsafe {
            let has_gvl = self.gvl_owner_in(suspending, self.ractor_of(thread)) == Some(thread);
            self.held(suspending, InHook::assume()).filter(|_| has_gvl)
        }
    }

    /// For a call of `malloc` by `thread`, which must not be waiting for the GVL. Where Ruby calls `malloc` it is ready
    /// for a collection, so its frames and objects are whole.
    #[inline]
    pub fn still_in_malloc(&self, malloc: &InMalloc, thread: ThreadPointer) -> Option<InHook> {
        let still = self.gvl_owner(malloc) == Some(thread) && self.has_single_ractor() && !gc::is_running(malloc);
        // SAFETY: that is what the token says.
        still.then(|| unsafe { InHook::assume() })
    }

    /// True while a Ruby with a transient heap runs a postponed job. One of those moves what has survived a collection
    /// from that heap to `malloc`, under whichever line happens to be running.
    ///
    /// # Safety
    ///
    /// The thread's object must be alive.
    pub unsafe fn may_be_evacuating(&self, _: &InHook, thread: ThreadPointer) -> bool {
        const POSTPONED_JOBS: u32 = 0x04;
        // SAFETY: the caller vouches for the thread, whose context the self-check has followed.
        crate::buffers::HAS_TRANSIENT_HEAP
            && unsafe {
                let context = *((thread.0 + self.layout.thread_context) as *const usize);
                context != 0 && *((context + CONTEXT_INTERRUPT_MASK) as *const u32) & POSTPONED_JOBS != 0
            }
    }

    /// The thread must have passed the gate.
    #[inline]
    pub fn still_on_resuming(&self, resumed: &Resumed) -> Option<Held<InHook>> {
        // SAFETY: the thread has its Ractor's GVL.
        self.held(resumed, unsafe { InHook::assume() })
    }

    /// Runs `work` if the GVL is free, and keeps every Ruby thread waiting until it returns. With several Ractors it
    /// runs in any case, and the token is of those whose GVL it finds free.
    ///
    /// With GVL events the gate does that. Ruby 3.1 has none, so there it takes the GVL's own mutex.
    pub fn while_idle<T>(&self, outside: &Outside, gate: &Gate, work: impl FnOnce(&Paused) -> T) -> Option<T> {
        let is_idle = || {
            let is_free = || self.gvl_owner(outside).is_none() && !compaction::is_under_way(outside);
            if self.has_single_ractor() { is_free() } else { self.can_follow_ractors }
        };
        let _locked = if gvl_events::SUPPORTED { None } else { Some(self.lock_gvl_mutex(outside)?) };
        let _shut = gate.try_shut(is_idle)?;
        // SAFETY: whoever takes a free GVL waits for the gate or the mutex.
        self.held(outside, unsafe { Paused::assume() }).map(|paused| work(&paused))
    }

    fn gvl_mutex(&self) -> *mut libc::pthread_mutex_t {
        (self.main_ractor + self.layout.ractor_gvl_owner + size_of::<usize>()) as *mut _
    }

    fn lock_gvl_mutex(&self, outside: &Outside) -> Option<MutexGuard> {
        // SAFETY: the self-check has found a mutex here.
        (self.gvl_owner(outside).is_none() && unsafe { libc::pthread_mutex_trylock(self.gvl_mutex()) } == 0)
            .then(|| MutexGuard(self.gvl_mutex()))
    }

    /// The means to turn the allocation hook on and off. It is looked for until it is found, which it can be only
    /// while no allocation hook is on.
    pub fn allocation_switch(&self, gvl: &Gvl) -> Option<&AllocationSwitch> {
        let known = &self.allocation_switch;
        known.get().or_else(|| AllocationSwitch::find(gvl, self).map(|found| known.get_or_init(|| found)))
    }

    /// Keeps the collector's hooks from slowing allocation, on the Rubies where they would, if the switch is known.
    #[inline]
    pub fn keep_allocation_fast(&self, on_thread: &impl OnThread) {
        if AllocationSwitch::GC_HOOKS_SLOW_ALLOCATION {
            self.allocation_switch.get().inspect(|switch| switch.restore_fast_path(on_thread));
        }
    }

    /// False for a thread that has not begun or has ended.
    ///
    /// # Safety
    ///
    /// The thread's object must be alive.
    pub unsafe fn has_stack(&self, still: &impl Still, thread: ThreadPointer) -> bool {
        // SAFETY: the caller vouches for the thread, and the token keeps it still.
        unsafe { VmStack::of_fiber(&Direct, &self.layout, self.running_fiber(still, thread)) }.is_some()
    }
}

struct MutexGuard(*mut libc::pthread_mutex_t);

impl Drop for MutexGuard {
    fn drop(&mut self) {
        // SAFETY: this thread locked it.
        unsafe { libc::pthread_mutex_unlock(self.0) };
    }
}
