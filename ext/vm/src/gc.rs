//! Questions to the garbage collector that allocate nothing, so that hooks can ask them.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use rb_sys::ID;

use crate::token::{Alive, Gvl, OnThread};
use crate::{Value, os};

/// Indices into [`GC_CAUSES`] and [`GC_REASONS`].
#[derive(Clone, Copy)]
pub struct Collection {
    pub cause: u8,
    pub reason: u8,
}

/// In both tables, the index that stands for a value that the table lacks.
const UNKNOWN: u8 = 0;
/// The index in [`GC_REASONS`] of a minor collection. Ruby gives a reason only for major ones.
pub const MINOR: u8 = 1;

/// Values of `GC.latest_gc_info(:gc_by)` with their labels.
pub const GC_CAUSES: [(&str, &str); 6] = [
    ("", "unknown"),
    ("newobj", "object allocation"),
    ("malloc", "malloc()"),
    ("method", "GC.start()"),
    ("capi", "rb_gc()"),
    ("stress", "stress"),
];

/// Values of `GC.latest_gc_info(:major_by)` with their labels.
pub const GC_REASONS: [(&str, &str); 7] = [
    ("", "unknown"),
    ("", ""),
    ("nofree", "not enough free slots (NOFREE)"),
    ("oldgen", "old generation full (OLDGEN)"),
    ("shady", "too many objects without write barriers (SHADY)"),
    ("force", "requested (FORCE)"),
    ("oldmalloc", "heap bytes allocated threshold (OLDMALLOC)"),
];

struct Symbols {
    major_by: Value,
    gc_by: Value,
    allocated: Value,
    state: Value,
    marking: Value,
    /// The keys for the heap's pages, its slots, and those of them that are in use.
    heap: [Value; 3],
    causes: [Value; GC_CAUSES.len()],
    reasons: [Value; GC_REASONS.len()],
}

static SYMBOLS: OnceLock<Symbols> = OnceLock::new();

fn intern(_: &Gvl, name: &CStr) -> ID {
    // SAFETY: we hold the GVL, and the name is a C string.
    unsafe { rb_sys::rb_intern(name.as_ptr()) }
}

pub(crate) fn lasting_symbol(gvl: &Gvl, name: &str) -> Value {
    // SAFETY: we hold the GVL. A symbol with an ID is never freed, and registering pins it.
    unsafe {
        let symbol = rb_sys::rb_id2sym(intern(gvl, &CString::new(name).unwrap_or_default()));
        rb_sys::rb_gc_register_mark_object(symbol);
        symbol
    }
}

/// Ruby makes its own symbols at the first question, so that one is asked here.
pub(crate) fn prepare(gvl: &Gvl) {
    let symbol = |name| lasting_symbol(gvl, name);
    SYMBOLS.get_or_init(|| Symbols {
        major_by: symbol("major_by"),
        gc_by: symbol("gc_by"),
        allocated: symbol("total_allocated_objects"),
        state: symbol("state"),
        marking: symbol("marking"),
        heap: ["heap_allocated_pages", "heap_available_slots", "heap_live_slots"].map(symbol),
        causes: GC_CAUSES.map(|(name, _)| symbol(name)),
        reasons: GC_REASONS.map(|(name, _)| symbol(name)),
    });
    latest(gvl);
    allocated_objects(gvl);
}

/// Safe in a signal handler.
#[inline]
pub fn is_running(_: &impl Alive) -> bool {
    // SAFETY: it only reads a flag.
    unsafe { rb_sys::rb_during_gc() != 0 }
}

pub fn count(_: &impl OnThread) -> u64 {
    // SAFETY: it only reads a counter.
    unsafe { rb_sys::rb_gc_count() as u64 }
}

pub fn allocated_objects(_: &impl OnThread) -> u64 {
    // SAFETY: every collector has this key, and `prepare` has asked once before.
    SYMBOLS.get().map_or(0, |symbols| unsafe { rb_sys::rb_gc_stat(symbols.allocated) } as u64)
}

/// The bytes of the heap's pages: those in use, and the free ones. Ruby counts slots of all sizes together, so the
/// pages are divided by that count.
pub fn heap_bytes(_: &impl OnThread) -> Option<[u64; 2]> {
    const PAGE_BYTES: u64 = if cfg!(ruby_lt_3_2) { 16 << 10 } else { 64 << 10 };
    // SAFETY: the default collector has these keys, and the caller knows that it is in use.
    let [pages, slots, live] = SYMBOLS.get()?.heap.map(|key| unsafe { rb_sys::rb_gc_stat(key) } as u64);
    let (all, share) = (pages * PAGE_BYTES, live.min(slots) as f64 / slots.max(1) as f64);
    let used = (all as f64 * share) as u64;
    Some([used, all - used])
}

/// True between the steps of a major collection that has yet to finish marking.
pub fn is_marking(_: &impl OnThread) -> bool {
    // SAFETY: `prepare` has made the symbols of `GC.latest_gc_info`, so nothing is allocated.
    SYMBOLS.get().is_some_and(|symbols| unsafe { rb_sys::rb_gc_latest_gc_info(symbols.state) } == symbols.marking)
}

/// A full collection, unless the application has disabled the collector. Finalizers may run, so no lock may be held.
pub fn collect(gvl: &Gvl) -> bool {
    let before = count(gvl);
    // SAFETY: we hold the GVL, and Ruby keeps what a finalizer raises to itself.
    unsafe { rb_sys::rb_gc() };
    count(gvl) != before
}

/// Finishes the collection that is under way, and lets no other begin during `work`.
pub fn while_disabled<T>(_: &Gvl, work: impl FnOnce() -> T) -> T {
    struct Enable;

    impl Drop for Enable {
        fn drop(&mut self) {
            // SAFETY: we hold the GVL.
            unsafe { rb_sys::rb_gc_enable() };
        }
    }

    // SAFETY: we hold the GVL.
    let _enable = (!rb_sys::TEST(unsafe { rb_sys::rb_gc_disable() })).then(|| Enable);
    work()
}

pub fn is_major(thread: &impl OnThread) -> bool {
    latest(thread).reason != MINOR
}

/// The collection that is under way, or the last one.
pub fn latest(_: &impl OnThread) -> Collection {
    let Some(symbols) = SYMBOLS.get() else { return Collection { cause: UNKNOWN, reason: UNKNOWN } };
    // SAFETY: `prepare` has asked for these keys before, so they exist and nothing is allocated.
    let [cause, reason] = [symbols.gc_by, symbols.major_by].map(|key| unsafe { rb_sys::rb_gc_latest_gc_info(key) });
    let index = |known: &[Value], value| known.iter().position(|&known| known == value).map_or(UNKNOWN, |at| at as u8);
    let reason = if reason == rb_sys::Qnil as Value { MINOR } else { index(&symbols.reasons, reason) };
    Collection { cause: index(&symbols.causes, cause), reason }
}

#[repr(C)]
struct MetadataEntry {
    name: ID,
    value: Value,
}

#[derive(Clone, Copy)]
enum MarkQuery {
    Flags(unsafe extern "C" fn(Value, *mut ID, usize) -> usize),
    /// From 4.0.
    Metadata(unsafe extern "C" fn(Value) -> *const MetadataEntry),
}

/// The functions behind `ObjectSpace.dump` and `ObjectSpace.memsize_of`.
#[derive(Clone, Copy)]
pub struct HeapInspector {
    query: MarkQuery,
    marked: ID,
    size: unsafe extern "C" fn(Value) -> usize,
}

impl HeapInspector {
    pub fn find(gvl: &Gvl) -> Option<Self> {
        // SAFETY: these are the signatures that the functions have in every release that exports them.
        let inspector = unsafe {
            let query = match os::exported(c"rb_obj_gc_flags") {
                Some(flags) => MarkQuery::Flags(os::function(flags)),
                None => MarkQuery::Metadata(os::function(os::exported(c"rb_gc_object_metadata")?)),
            };
            let size = os::function(os::exported(c"rb_obj_memsize_of")?);
            Self { query, marked: intern(gvl, c"marked"), size }
        };
        // SAFETY: the class is alive. The first call makes Ruby's symbols, which a hook could not.
        unsafe { inspector.is_marked(gvl, rb_sys::rb_cObject) };
        Some(inspector)
    }

    /// When marking has ended, this says whether the object survives.
    ///
    /// # Safety
    ///
    /// The object must not have been swept.
    pub unsafe fn is_marked(&self, _: &impl OnThread, object: Value) -> bool {
        match self.query {
            MarkQuery::Flags(flags) => {
                let mut names = [0; 8];
                // SAFETY: the caller vouches for the object, and the function writes at most `len` names.
                let count = unsafe { flags(object, names.as_mut_ptr(), names.len()) };
                names[..count].contains(&self.marked)
            }
            // SAFETY: the caller vouches for the object, and the list ends with a name of 0.
            MarkQuery::Metadata(metadata) => unsafe {
                let entries = metadata(object);
                let names = (0..).map(|index| (*entries.add(index)).name);
                names.take_while(|&name| name != 0).any(|name| name == self.marked)
            },
        }
    }

    /// The size of an object, or `None` for kinds that are not safe to measure. During a collection an extension's
    /// object may be half built, and on 4.0 measuring classes has crashed.
    ///
    /// # Safety
    ///
    /// The object must be alive.
    pub unsafe fn size_of(&self, on_thread: &impl OnThread, object: Value) -> Option<u64> {
        use rb_sys::ruby_value_type::*;
        // SAFETY: the caller vouches for the object.
        unsafe {
            let plain = matches!(
                rb_sys::RB_BUILTIN_TYPE(object),
                RUBY_T_OBJECT
                    | RUBY_T_STRING
                    | RUBY_T_ARRAY
                    | RUBY_T_HASH
                    | RUBY_T_STRUCT
                    | RUBY_T_BIGNUM
                    | RUBY_T_FLOAT
            );
            let module = matches!(rb_sys::RB_BUILTIN_TYPE(object), RUBY_T_CLASS | RUBY_T_MODULE | RUBY_T_ICLASS);
            (plain || !(module || is_running(on_thread))).then(|| (self.size)(object) as u64)
        }
    }
}
