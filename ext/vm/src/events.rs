//! Ruby's event hooks. They fire for the Ractor that added them, and they outlive a fork.

use std::sync::OnceLock;

use concurrency::Atomic;
use rb_sys::rb_event_hook_flag_t::{RUBY_EVENT_HOOK_FLAG_RAW_ARG, RUBY_EVENT_HOOK_FLAG_SAFE};
use rb_sys::{RUBY_INTERNAL_EVENT_NEWOBJ as NEWOBJ, rb_event_hook_flag_t, rb_event_hook_func_t, rb_trace_arg_t};

use crate::Value;
use crate::names::Name;
use crate::object::{self, NewObject};
use crate::token::{Gvl, InHook};

/// A set of Ruby's `RUBY_EVENT_` flags, or of its `RUBY_INTERNAL_EVENT_` flags. Ruby refuses a mix of the two.
pub type Events = u32;

/// What to do at an event of any kind. It must not unwind.
pub trait Listener {
    fn event(hook: &InHook, event: &Event);
}

/// What to do at the events of threads and fibers, in which objects may be allocated. None of it may unwind.
pub trait ThreadListener {
    fn thread_began(gvl: &Gvl);
    fn thread_ending(gvl: &Gvl);
    fn fiber_switched(gvl: &Gvl);
}

/// The event that a hook is running for. Nothing of it is looked up until it is asked for.
pub struct Event(*mut rb_trace_arg_t);

impl Event {
    /// The argument of Ruby's `rb_tracearg_` functions, which is valid while the hook runs.
    #[inline]
    pub fn as_ptr(&self) -> *mut rb_trace_arg_t {
        self.0
    }

    #[inline]
    pub fn flag(&self) -> Events {
        // SAFETY: only a hook makes an `Event`, from its own argument.
        unsafe { rb_sys::rb_tracearg_event_flag(self.as_ptr()) }
    }

    /// The object that is being allocated, if that is the event.
    pub fn new_object(&self) -> Option<NewObject> {
        // SAFETY: as above, and this event has an object.
        (self.flag() == NEWOBJ).then(|| unsafe { NewObject::read(rb_sys::rb_tracearg_object(self.as_ptr())) })
    }

    /// The exception, if the event is that it is raised.
    #[inline]
    pub fn raised(&self) -> Option<Raised> {
        // SAFETY: only a hook makes an `Event`, and this event has an exception.
        (self.flag() == rb_sys::RUBY_EVENT_RAISE)
            .then(|| Raised(unsafe { rb_sys::rb_tracearg_raised_exception(self.0) }))
    }
}

/// An exception, which is alive while the hook runs.
#[derive(Clone, Copy)]
pub struct Raised(Value);

impl Raised {
    pub fn address(self) -> Value {
        self.0
    }

    pub fn class_name(self, hook: &InHook, name: &mut Name) {
        // SAFETY: an exception is a live object with a class.
        unsafe { object::push_class_name(hook, rb_sys::rb_obj_class(self.0), name) }
    }
}

/// The calling thread's fiber scheduler, if it has one.
#[inline]
pub fn fiber_scheduler(_: &Gvl) -> Option<Value> {
    // SAFETY: we hold the GVL, and the call only reads.
    Some(unsafe { rb_fiber_scheduler_get() }).filter(|&scheduler| rb_sys::TEST(scheduler))
}

/// True if the running fiber's waits go through a scheduler.
#[inline]
pub fn fiber_is_scheduled(_: &Gvl) -> bool {
    // SAFETY: as above.
    rb_sys::TEST(unsafe { rb_fiber_scheduler_current() })
}

unsafe extern "C" {
    fn rb_fiber_scheduler_get() -> Value;
    fn rb_fiber_scheduler_current() -> Value;
}

pub(crate) type Callback = unsafe extern "C" fn(Value, *mut rb_trace_arg_t);

static ALLOCATION_CALLBACK: OnceLock<Callback> = OnceLock::new();

/// One hook, which remembers whether it has been added: one that was added twice would fire twice. Keep it in a
/// `static`, since a forked child has its parent's hooks.
pub struct Hook {
    callback: OnceLock<Callback>,
    events: Atomic<Events>,
}

impl Hook {
    pub const fn unused() -> Self {
        Self { callback: OnceLock::new(), events: Atomic::new(0) }
    }

    /// Makes it fire for those events and no others. With none it is removed. It is always for the same listener.
    pub fn set<L: Listener>(&self, gvl: &Gvl, events: Events) {
        unsafe extern "C" fn callback<L: Listener>(_: Value, argument: *mut rb_trace_arg_t) {
            // SAFETY: Ruby runs hooks on the thread that holds the GVL.
            L::event(&unsafe { InHook::assume() }, &Event(argument));
        }
        self.set_callback(gvl, events, callback::<L>);
    }

    fn set_callback(&self, gvl: &Gvl, events: Events, callback: Callback) {
        let (before, callback) = (self.events.get(), *self.callback.get_or_init(|| callback));
        if before == events {
            return;
        }
        self.events.set(events);
        if before != 0 {
            remove(gvl, callback);
        }
        if events & NEWOBJ != 0 {
            ALLOCATION_CALLBACK.get_or_init(|| callback);
        }
        if events != 0 {
            add(gvl, events, callback);
        }
    }
}

macro_rules! set_with_gvl {
    ($gvl:ident, $on:ident, $event:ident, $method:ident) => {{
        unsafe extern "C" fn callback<L: ThreadListener>(_: Value, _: *mut rb_trace_arg_t) {
            // SAFETY: Ruby runs this hook on the thread that holds the GVL, where it could run any Ruby code.
            L::$method(&unsafe { Gvl::assume() });
        }
        static HOOK: Hook = Hook::unused();
        HOOK.set_callback($gvl, if $on { rb_sys::$event } else { 0 }, callback::<L>);
    }};
}

pub fn watch_threads<L: ThreadListener>(gvl: &Gvl, on: bool) {
    set_with_gvl!(gvl, on, RUBY_EVENT_THREAD_BEGIN, thread_began);
    set_with_gvl!(gvl, on, RUBY_EVENT_THREAD_END, thread_ending);
}

pub fn watch_fibers<L: ThreadListener>(gvl: &Gvl, on: bool) {
    set_with_gvl!(gvl, on, RUBY_EVENT_FIBER_SWITCH, fiber_switched);
}

pub(crate) fn allocation_callback() -> usize {
    ALLOCATION_CALLBACK.get().map_or(0, |&callback| callback as usize)
}

fn declared(callback: Callback) -> rb_event_hook_func_t {
    // SAFETY: with RAW_ARG, Ruby casts the pointer back to this signature before it calls it.
    unsafe { std::mem::transmute::<Callback, rb_event_hook_func_t>(callback) }
}

pub(crate) fn add(_: &Gvl, events: Events, callback: Callback) {
    // The flags are a bit set, which the bindings declare as an enum that lacks their union.
    type Add = unsafe extern "C" fn(rb_event_hook_func_t, u32, Value, u32);
    type Declared = unsafe extern "C" fn(rb_event_hook_func_t, u32, Value, rb_event_hook_flag_t);
    let flags = RUBY_EVENT_HOOK_FLAG_SAFE as u32 | RUBY_EVENT_HOOK_FLAG_RAW_ARG as u32;
    // SAFETY: we hold the GVL, and the enum is passed as a `u32`.
    unsafe {
        let add = std::mem::transmute::<Declared, Add>(rb_sys::rb_add_event_hook2);
        add(declared(callback), events, rb_sys::Qnil as Value, flags);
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
