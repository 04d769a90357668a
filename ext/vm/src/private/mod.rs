//! Reads the VM's own structures. The only way in is [`Vm::check`], which proves the layout first.

mod allocation_switch;
mod class_names;
mod frame_cache;
mod frames;
mod functions;
pub mod layout;
mod memory;
mod miss;
mod resolver;
mod self_check;
mod walker;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

pub use allocation_switch::AllocationSwitch;
use concurrency::gate::Gate;
pub use miss::Miss;
pub use walker::{FrameBuffer, FrameInfo, Options, Walker};

use self::class_names::ClassNames;
use self::frames::VmStack;
use self::functions::Functions;
use self::layout::{CONTEXT_INTERRUPT_MASK, Layout, THREAD_OBJECT_DATA};
use self::memory::Direct;
use crate::token::{Alive, Gvl, InHandler, InHook, InMalloc, InSignal, OnThread, Outside, Paused, Resumed, Still};
use crate::{Value, compaction, gc, gvl_events};

/// The VM's structure for a thread. It is valid for as long as the Thread object is kept alive.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ThreadPointer(pub usize);

/// A VM whose layout has passed the self-check.
pub struct Vm {
    layout: Layout,
    functions: Functions,
    class_names: ClassNames,
    main_ractor: usize,
    /// Ruby's globals that pointed at the main Ractor. It clears one of them when a second Ractor starts.
    single_ractor_marks: Vec<&'static AtomicUsize>,
    allocation_switch: OnceLock<AllocationSwitch>,
}

impl Vm {
    /// # Safety
    ///
    /// `thread` must be a live Thread.
    pub unsafe fn thread(&self, _: &Gvl, thread: Value) -> ThreadPointer {
        // SAFETY: the self-check has followed this pointer.
        ThreadPointer(unsafe { *((thread as usize + THREAD_OBJECT_DATA) as *const usize) })
    }

    /// Once this is false, reading a name takes the VM's lock and another Ractor can collect at any time.
    #[inline]
    pub fn has_single_ractor(&self) -> bool {
        let marks = &self.single_ractor_marks;
        !marks.is_empty() && marks.iter().all(|mark| mark.load(Relaxed) == self.main_ractor)
    }

    #[inline]
    pub fn gvl_owner(&self, _: &impl Alive) -> Option<ThreadPointer> {
        // SAFETY: the self-check has read this field, and the main Ractor lasts as long as the VM.
        let owner = unsafe { AtomicUsize::from_ptr((self.main_ractor + self.layout.ractor_gvl_owner) as *mut _) };
        Some(owner.load(Acquire)).filter(|&owner| owner != 0).map(ThreadPointer)
    }

    /// For the signal handler of `thread`.
    #[inline]
    pub fn still_in_signal(&self, handler: &InHandler, thread: ThreadPointer) -> Option<InSignal> {
        let still = self.gvl_owner(handler) == Some(thread) && self.has_single_ractor() && !gc::is_running(handler);
        // SAFETY: that is what the token says.
        still.then(|| unsafe { InSignal::assume() })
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
    pub fn still_on_resuming(&self, _: &Resumed) -> Option<InHook> {
        // SAFETY: the thread has the only GVL that there is.
        self.has_single_ractor().then(|| unsafe { InHook::assume() })
    }

    /// Runs `work` if the GVL is free, and keeps every Ruby thread waiting until it returns.
    ///
    /// With GVL events the gate does that. Ruby 3.1 has none, so there it takes the GVL's own mutex.
    pub fn while_idle<T>(&self, outside: &Outside, gate: &Gate, work: impl FnOnce(&Paused) -> T) -> Option<T> {
        let is_idle =
            || self.gvl_owner(outside).is_none() && self.has_single_ractor() && !compaction::is_under_way(outside);
        let _locked = if gvl_events::SUPPORTED { None } else { Some(self.lock_gvl_mutex(outside)?) };
        let _shut = gate.try_shut(is_idle)?;
        // SAFETY: nobody holds the GVL, and whoever takes it waits for the gate or the mutex.
        Some(work(&unsafe { Paused::assume() }))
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
    pub unsafe fn has_stack(&self, _: &impl Still, thread: ThreadPointer) -> bool {
        // SAFETY: the caller vouches for the thread, and the token keeps it still.
        unsafe { VmStack::of(&Direct, &self.layout, thread.0) }.is_some()
    }
}

struct MutexGuard(*mut libc::pthread_mutex_t);

impl Drop for MutexGuard {
    fn drop(&mut self) {
        // SAFETY: this thread locked it.
        unsafe { libc::pthread_mutex_unlock(self.0) };
    }
}
