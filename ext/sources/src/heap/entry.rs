//! One tracked object, and its size.

use std::sync::{Arc, Weak};

use capture::{Birth, Block, Blocks};
use profile::StringId;
use vm::gc::HeapInspector;
use vm::token::OnThread;
use vm::{Value, buffers};

use super::retainers::Trace;
use crate::source::SampledObject;

/// How the memory that objects have outside their slots is found.
#[derive(Clone, Copy)]
pub enum Sizing {
    None,
    /// By `memsize_of`, where `malloc` cannot be watched. It misses rare giants, and objects older than the profiler.
    ByObjects,
    /// By sampling `malloc`. If that leaves out what moves there from the transient heap, its objects count it.
    ByBuffers {
        blocks: &'static Blocks,
        counts_transient: bool,
    },
}

pub struct Entry {
    pub address: Value,
    pub birth: Birth,
    pub class: StringId,
    /// The count of collections when it was allocated.
    pub born: u64,
    /// How many objects it stands for, and whether that has yet to be scaled to Ruby's count of them.
    pub weight: f64,
    pub needs_scaling: bool,
    /// It has outlived at least one collection.
    pub has_survived: bool,
    pub trace: Trace,
    /// Where every object is counted, these go with it to the stack that made it.
    pub buffers: Vec<Weak<Block>>,
    is_exact: bool,
    slot_bytes: u64,
    /// The bytes that it has outside its slot, and those of them that no buffer counts.
    outside_bytes: u64,
    uncounted_bytes: u64,
}

impl Entry {
    pub fn new(sampled: &SampledObject, birth: Birth, slot_bytes: u64, born: u64) -> Self {
        Self {
            address: sampled.object.address,
            birth,
            class: sampled.class,
            born,
            weight: sampled.weight.objects,
            needs_scaling: sampled.weight.needs_scaling,
            has_survived: false,
            trace: Trace::default(),
            buffers: Vec::new(),
            is_exact: sampled.is_exact,
            slot_bytes,
            outside_bytes: 0,
            uncounted_bytes: 0,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.slot_bytes + self.uncounted_bytes
    }

    pub fn has_buffer(&self) -> bool {
        self.outside_bytes > 0
    }

    /// # Safety
    ///
    /// The object must be alive.
    pub unsafe fn measure(&mut self, inspector: &HeapInspector, sizing: Sizing, on_thread: &impl OnThread) {
        // SAFETY: the caller vouches for the object.
        let size = || unsafe { inspector.size_of(on_thread, self.address) };
        let Some(size) = (!matches!(sizing, Sizing::None)).then(size).flatten() else { return };
        self.outside_bytes = size.saturating_sub(self.slot_bytes);
        let Sizing::ByBuffers { blocks, counts_transient } = sizing else {
            return self.uncounted_bytes = self.outside_bytes;
        };
        // SAFETY: as above.
        let is_transient = counts_transient && unsafe { buffers::is_transient(on_thread, self.address) };
        self.uncounted_bytes =
            if is_transient { self.outside_bytes } else { self.uncounted_bytes.min(self.outside_bytes) };
        if self.is_exact && self.has_buffer() {
            self.buffers.clear();
            let own = |address| self.buffers.extend(blocks.find(address).as_ref().map(Arc::downgrade));
            // SAFETY: as above.
            unsafe { buffers::each_address(on_thread, self.address, own) };
        }
    }
}
