//! Ruby's event hooks: threads, fibers, collections and allocations. They fire for the Ractor that added them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rb_sys::rb_event_hook_flag_t::{RUBY_EVENT_HOOK_FLAG_RAW_ARG, RUBY_EVENT_HOOK_FLAG_SAFE};
use rb_sys::{rb_event_hook_flag_t, rb_event_hook_func_t, rb_trace_arg_t};

use crate::Value;
use crate::object::NewObject;
use crate::token::{Gvl, InHook};

/// What to do at each event. None of it may unwind.
pub trait Listener {
    fn thread_began(gvl: &Gvl);
    fn thread_ending(gvl: &Gvl);
    fn fiber_switched(gvl: &Gvl);
    /// The collector is about to do one step of marking or sweeping.
    fn gc_entered(hook: &InHook);
    fn gc_marked(hook: &InHook);
    fn gc_exited(hook: &InHook);
    fn allocating(hook: &InHook, allocation: Allocation);
}

/// The object is looked up only if it is sampled.
pub struct Allocation(*mut rb_trace_arg_t);

impl Allocation {
    pub fn object(&self) -> NewObject {
        // SAFETY: only the NEWOBJ hook makes an `Allocation`, from its own argument.
        unsafe { NewObject::read(rb_sys::rb_tracearg_object(self.0)) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Threads,
    Fibers,
    GcSteps,
    GcMarked,
    Allocations,
}

pub(crate) type Callback = unsafe extern "C" fn(Value, *mut rb_trace_arg_t);

/// Hooks outlive a fork, so this is kept for the process.
static ADDED: [AtomicBool; 5] = [const { AtomicBool::new(false) }; 5];
static ALLOCATION_CALLBACK: OnceLock<Callback> = OnceLock::new();

macro_rules! callback {
    ($name:ident, $token:ident) => {
        unsafe extern "C" fn $name<L: Listener>(_: Value, _: *mut rb_trace_arg_t) {
            // SAFETY: Ruby runs this hook on the thread that holds the GVL, in the state that the token names.
            L::$name(&unsafe { $token::assume() });
        }
    };
}

callback!(thread_began, Gvl);
callback!(thread_ending, Gvl);
callback!(fiber_switched, Gvl);
callback!(gc_entered, InHook);
callback!(gc_marked, InHook);
callback!(gc_exited, InHook);

unsafe extern "C" fn allocating<L: Listener>(_: Value, argument: *mut rb_trace_arg_t) {
    // SAFETY: Ruby runs this hook on the thread that holds the GVL.
    L::allocating(&unsafe { InHook::assume() }, Allocation(argument));
}

pub(crate) fn allocation_callback() -> usize {
    ALLOCATION_CALLBACK.get().map_or(0, |&callback| callback as usize)
}

/// Adds or removes a hook, unless it is so already: a hook added twice would fire twice.
pub fn set<L: Listener>(gvl: &Gvl, hook: Hook, on: bool) {
    if ADDED[hook as usize].swap(on, Relaxed) == on {
        return;
    }
    let callbacks: &[(u32, Callback)] = match hook {
        Hook::Threads => {
            &[(rb_sys::RUBY_EVENT_THREAD_BEGIN, thread_began::<L>), (rb_sys::RUBY_EVENT_THREAD_END, thread_ending::<L>)]
        }
        Hook::Fibers => &[(rb_sys::RUBY_EVENT_FIBER_SWITCH, fiber_switched::<L>)],
        Hook::GcSteps => &[
            (rb_sys::RUBY_INTERNAL_EVENT_GC_ENTER, gc_entered::<L>),
            (rb_sys::RUBY_INTERNAL_EVENT_GC_EXIT, gc_exited::<L>),
        ],
        Hook::GcMarked => &[(rb_sys::RUBY_INTERNAL_EVENT_GC_END_MARK, gc_marked::<L>)],
        Hook::Allocations => {
            &[(rb_sys::RUBY_INTERNAL_EVENT_NEWOBJ, *ALLOCATION_CALLBACK.get_or_init(|| allocating::<L>))]
        }
    };
    for &(event, callback) in callbacks {
        if on { add(gvl, event, callback) } else { remove(gvl, callback) }
    }
}

fn declared(callback: Callback) -> rb_event_hook_func_t {
    // SAFETY: with RAW_ARG, Ruby casts the pointer back to this signature before it calls it.
    unsafe { std::mem::transmute::<Callback, rb_event_hook_func_t>(callback) }
}

pub(crate) fn add(_: &Gvl, event: u32, callback: Callback) {
    // The flags are a bit set, which the bindings declare as an enum that lacks their union.
    type Add = unsafe extern "C" fn(rb_event_hook_func_t, u32, Value, u32);
    type Declared = unsafe extern "C" fn(rb_event_hook_func_t, u32, Value, rb_event_hook_flag_t);
    let flags = RUBY_EVENT_HOOK_FLAG_SAFE as u32 | RUBY_EVENT_HOOK_FLAG_RAW_ARG as u32;
    // SAFETY: we hold the GVL, and the enum is passed as a `u32`.
    unsafe {
        let add = std::mem::transmute::<Declared, Add>(rb_sys::rb_add_event_hook2);
        add(declared(callback), event, rb_sys::Qnil as Value, flags);
    }
}

pub(crate) fn remove(_: &Gvl, callback: Callback) {
    // The linker may fold identical callbacks into one address, but no two of ours are identical.
    // SAFETY: we hold the GVL.
    unsafe { rb_sys::rb_remove_event_hook(declared(callback)) };
}

/// Allocates plain objects, to time the allocation hook.
pub fn allocate_objects(_: &Gvl, count: usize) {
    for _ in 0..count {
        // SAFETY: we hold the GVL.
        unsafe { rb_sys::rb_ary_new() };
    }
}
