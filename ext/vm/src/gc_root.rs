//! One hidden Ruby object through which the collector tells us of marking, moving and the end of the VM.
//!
//! It has no write barrier, so every collection marks it again when marking ends. That dates the caches of addresses
//! without pinning any code and without an event hook, which Ractors can switch off.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::token::{Gvl, InHook};
use crate::{Value, compaction, gc, gc_hold, object};

/// None of these may unwind.
pub struct Callbacks {
    /// Calls the function for each object to keep alive and in place. It must not wait for a lock.
    pub mark: fn(&dyn Fn(Value)),
    /// The function gives the new address of a live object.
    pub compacted: fn(&InHook, &dyn Fn(Value) -> Value),
    /// It is called once or twice, and Ruby may not be used in it.
    pub vm_ending: fn(),
}

static CALLBACKS: OnceLock<Callbacks> = OnceLock::new();
static OBJECT: OnceLock<Value> = OnceLock::new();
static ANY: AtomicU32 = AtomicU32::new(0);
static MAJOR: AtomicU32 = AtomicU32::new(0);

/// An address means the same object while `any` stands, and that of an old object while `major` does.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Epoch {
    pub any: u32,
    pub major: u32,
}

#[inline]
pub fn epoch() -> Epoch {
    Epoch { any: ANY.load(Relaxed), major: MAJOR.load(Relaxed) }
}

/// Asking what this object refers to would run its callbacks, which take our locks.
pub(crate) fn object() -> Option<Value> {
    OBJECT.get().copied()
}

/// Makes every cached address stale.
pub fn forget_addresses() {
    ANY.fetch_add(1, Relaxed);
    MAJOR.fetch_add(1, Relaxed);
}

unsafe extern "C" fn mark(_: *mut c_void) {
    // SAFETY: the collector calls this with the VM stopped.
    if gc::is_major(&unsafe { InHook::assume() }) {
        MAJOR.fetch_add(1, Relaxed);
    }
    ANY.fetch_add(1, Relaxed);
    gc_hold::wait_for_all();
    if let Some(callbacks) = CALLBACKS.get() {
        // SAFETY: this is a mark function, and the callback passes only objects that it has kept alive.
        (callbacks.mark)(&|object| unsafe { rb_sys::rb_gc_mark(object) });
    }
}

unsafe extern "C" fn compact(_: *mut c_void) {
    // SAFETY: the collector calls this with the VM stopped.
    let hook = unsafe { InHook::assume() };
    forget_addresses();
    compaction::note_end(&hook);
    if let Some(callbacks) = CALLBACKS.get() {
        // SAFETY: this is a compaction function, and the callback passes only objects that survived marking.
        (callbacks.compacted)(&hook, &|object| unsafe { rb_sys::rb_gc_location(object) });
    }
}

/// The object is a root, so only the teardown of the VM frees it.
unsafe extern "C" fn free(_: *mut c_void) {
    if let Some(callbacks) = CALLBACKS.get() {
        (callbacks.vm_ending)();
    }
}

/// Ruby frees no object at its exit if it believes that a finalizer is running, as in a child forked during one.
unsafe extern "C" fn at_vm_exit(_: *mut rb_sys::ruby_vm_t) {
    if let Some(callbacks) = CALLBACKS.get() {
        (callbacks.vm_ending)();
    }
}

/// Creates the object, once for the process.
pub fn install(gvl: &Gvl, callbacks: Callbacks) {
    if CALLBACKS.set(callbacks).is_err() {
        return;
    }
    gc::prepare(gvl);
    object::prepare(gvl);
    // SAFETY: we hold the GVL. Zeroes are a valid `rb_data_type_t`, which is leaked because Ruby keeps the pointer.
    // The data pointer is never read, but Ruby skips the callbacks of a null one.
    unsafe {
        let kind: &mut rb_sys::rb_data_type_t = Box::leak(Box::new(std::mem::zeroed()));
        kind.wrap_struct_name = c"datadog-profiling".as_ptr();
        kind.function.dmark = Some(mark);
        kind.function.dcompact = Some(compact);
        kind.function.dfree = Some(free);
        let data = std::ptr::from_mut(kind).cast();
        rb_sys::rb_gc_register_mark_object(*OBJECT.get_or_init(|| rb_sys::rb_data_typed_object_wrap(0, data, kind)));
        rb_sys::ruby_vm_at_exit(Some(at_vm_exit));
    }
    compaction::prepare(gvl);
}
