//! Turns the allocation hook on and off without adding or removing it, so that a signal handler can.
//!
//! Even an empty hook costs more than the allocation. Ruby skips it while one bit in a private word of event flags is
//! clear. That word is found by watching memory while hooks come and go, so a build that moved it has no switch.
//!
//! Before 3.4 a second bit sends every allocation down a slow path, the only one that calls the hook. Before 3.3 Ruby
//! sets that bit for any hook of the collector.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rb_sys::{RUBY_INTERNAL_EVENT_GC_END_SWEEP as END_SWEEP, RUBY_INTERNAL_EVENT_NEWOBJ as NEWOBJ};

use super::Vm;
use super::layout::THREAD_VM;
use super::memory::{Checked, ruby_globals};
use crate::token::{Alive, Gvl, InHook, OnThread, current_thread};
use crate::{Value, events};

/// In an entry of the list of hooks, in words.
const HOOK_FLAGS_AND_EVENTS: usize = 0;
const HOOK_FUNCTION: usize = 1;
const HOOK_NEXT: usize = 3;
const HOOK_DELETED: usize = 2;

/// Before 3.4 the flags are this far into the object space, to which the VM's structure points.
const OBJECT_SPACE_EVENTS: usize = 20;
/// The bit for the slow path, in the word before those flags.
const SLOW_PATH: u32 = if cfg!(ruby_lt_3_3) { 1 << 8 } else { 1 << 9 };
/// How much of the VM's structure is searched.
const VM_BYTES: usize = 2048;

pub struct AllocationSwitch {
    flags: &'static AtomicU32,
    slow_path: Option<&'static AtomicU32>,
    /// The address of the pointer to the first hook.
    hooks: usize,
}

/// It is known by its address, and the compiler may make several copies of a function that it can inline.
#[inline(never)]
unsafe extern "C" fn probe(_: Value, _: *mut rb_sys::rb_trace_arg_t) {}

impl AllocationSwitch {
    pub const GC_HOOKS_SLOW_ALLOCATION: bool = cfg!(ruby_lt_3_3);

    /// Our own allocation hook must be off. It finds nothing while somebody else has one.
    pub(super) fn find(gvl: &Gvl, vm: &Vm) -> Option<Self> {
        let memory = Checked::open()?;
        // SAFETY: the current thread is alive.
        let vm_struct = memory.read(unsafe { vm.thread(gvl, current_thread(gvl)) }.0 + THREAD_VM)?;
        let vm_fields = || (vm_struct..vm_struct + VM_BYTES).step_by(8);
        let with_probe = |event, look: &mut dyn FnMut()| {
            events::add(gvl, event, probe);
            look();
            events::remove(gvl, probe);
        };

        let mut hooks = None;
        let mut candidates = Vec::new();
        with_probe(NEWOBJ, &mut || {
            let holds_probe = |&field: &usize| {
                let word = |hook: usize, index| memory.read(hook.wrapping_add(8 * index));
                memory.read(field).is_some_and(|hook| {
                    word(hook, HOOK_FUNCTION) == Some(probe as *const () as usize)
                        && word(hook, HOOK_FLAGS_AND_EVENTS).map(|word| word as u64 >> 32) == Some(NEWOBJ.into())
                })
            };
            // The list belongs to the Ractor before 4.0, and then to the VM.
            hooks = (vm.main_ractor..vm.main_ractor + 64).step_by(8).chain(vm_fields()).find(holds_probe);
            let places: Vec<usize> = if cfg!(ruby_gte_3_4) {
                // SAFETY: the range is Ruby's own data, which stays mapped.
                ruby_globals(4).filter(|&place| unsafe { word_at(place) }.load(Relaxed) & NEWOBJ != 0).collect()
            } else {
                let pointers = vm_fields().filter_map(|field| memory.read(field)).filter(|&to| to != vm.main_ractor);
                pointers
                    .filter(|&to| memory.read(to.wrapping_add(16)).is_some())
                    .map(|to| to + OBJECT_SPACE_EVENTS)
                    .collect()
            };
            // SAFETY: each place has just been read. Those that are not the flags are dropped before Ruby runs.
            candidates = places.into_iter().map(|place| unsafe { word_at(place) }).collect();
            candidates.retain(|word: &&AtomicU32| word.load(Relaxed) & NEWOBJ != 0);
        });
        with_probe(END_SWEEP, &mut || candidates.retain(|word| word.load(Relaxed) & (NEWOBJ | END_SWEEP) == END_SWEEP));
        with_probe(NEWOBJ, &mut || candidates.retain(|word| word.load(Relaxed) & NEWOBJ != 0));
        let [flags] = candidates[..] else { return None };

        // SAFETY: before 3.4 the word is in the object space too.
        let slow_path = cfg!(ruby_lt_3_4).then(|| unsafe { word_at(flags.as_ptr() as usize - 4) });
        let is_slow = || slow_path.is_some_and(|word| word.load(Relaxed) & SLOW_PATH != 0);
        let mut follows_probe = false;
        with_probe(NEWOBJ, &mut || follows_probe = is_slow());
        Some(Self { flags, slow_path: slow_path.filter(|_| follows_probe && !is_slow()), hooks: hooks? })
    }

    /// Safe in a signal handler and on any thread. Our hook must have been added.
    #[inline]
    pub fn turn_on(&self, _: &impl Alive) {
        self.flags.fetch_or(NEWOBJ, Relaxed);
        self.slow_path.inspect(|word| _ = word.fetch_or(SLOW_PATH, Relaxed));
    }

    /// False, with the bit left set, if somebody else is listening too. Ruby sets it again whenever any hook changes.
    pub fn turn_off(&self, in_hook: &InHook) -> bool {
        // SAFETY: `find` saw a hook at the head of this list, and the GVL keeps the list still.
        let mut hook = unsafe { *(self.hooks as *const *const usize) };
        while !hook.is_null() {
            // SAFETY: as above.
            let [flags, function, next] =
                [HOOK_FLAGS_AND_EVENTS, HOOK_FUNCTION, HOOK_NEXT].map(|at| unsafe { *hook.add(at) });
            let listens = (flags as u64 >> 32) as u32 & NEWOBJ != 0 && flags & HOOK_DELETED == 0;
            if listens && function != events::allocation_callback() {
                return false;
            }
            hook = next as *const usize;
        }
        self.flags.fetch_and(!NEWOBJ, Relaxed);
        self.restore_fast_path(in_hook);
        true
    }

    /// It does nothing while the allocation event is on. Ruby undoes it whenever any hook changes.
    #[inline]
    pub(super) fn restore_fast_path(&self, _: &impl OnThread) {
        let is_needless =
            |word: &&AtomicU32| word.load(Relaxed) & SLOW_PATH != 0 && self.flags.load(Relaxed) & NEWOBJ == 0;
        self.slow_path.filter(is_needless).inspect(|word| _ = word.fetch_and(!SLOW_PATH, Relaxed));
    }
}

/// # Safety
///
/// The address must stay readable for as long as the result is used.
unsafe fn word_at(address: usize) -> &'static AtomicU32 {
    // SAFETY: the caller vouches for the address.
    unsafe { AtomicU32::from_ptr(address as *mut u32) }
}
