//! Whether a compaction has been left half done, with pages of the heap protected.
//!
//! With `GC.auto_compact`, Ruby 3.1 compacts as it sweeps, a little at a time. A Ruby thread that reads such a page in
//! between is rescued by Ruby's handler for SIGSEGV, and a thread of ours is not. Later Rubies compact in one step.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::token::{Alive, Gvl, OnThread};
use crate::{Value, gc};

static MOVED_OBJECTS: OnceLock<Value> = OnceLock::new();
static MOVED_AT_LAST_END: AtomicUsize = AtomicUsize::new(0);

fn moved(_: &impl Alive) -> usize {
    // SAFETY: there is a key only on 3.1, where the call reads a counter and needs no thread.
    MOVED_OBJECTS.get().map_or(0, |&key| unsafe { rb_sys::rb_gc_stat(key) } as usize)
}

pub(crate) fn prepare(gvl: &Gvl) {
    if cfg!(ruby_lt_3_2) {
        MOVED_OBJECTS.get_or_init(|| gc::lasting_symbol(gvl, "total_moved_objects"));
        gc::while_disabled(gvl, || ());
        note_end(gvl);
    }
}

pub(crate) fn note_end(on_thread: &impl OnThread) {
    MOVED_AT_LAST_END.store(moved(on_thread), Relaxed);
}

/// A step that protects a page also moves an object, unless it ends the compaction.
pub(crate) fn is_under_way(alive: &impl Alive) -> bool {
    moved(alive) != MOVED_AT_LAST_END.load(Relaxed)
}
