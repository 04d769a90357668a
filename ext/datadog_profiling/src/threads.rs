//! What is kept for each Ruby thread of the main Ractor. Slots are reused and never freed, so looking one up and
//! going through them all need no lock.

use std::sync::{Arc, OnceLock};

use profile::record::ThreadId;
use profile::{LabelSetId, StringId};
use vm::os::{self, clock};
use vm::private::{FrameBuffer, ThreadPointer};
use vm::token::{Gvl, OnThread, current_thread};
use vm::{Value, thread_key};

use crate::context::Current;
use crate::counters::Loss;
use crate::engine::Engine;
use crate::shared::{Lock, Word};
use crate::sources::{cpu, gc, waits};

const CHUNK: usize = 32;
const MAX_THREADS: usize = 16_384;

#[derive(Default)]
pub struct Slot {
    /// The thread's number in the process above the slot's index, or 0 while the slot is free.
    key: Word,
    /// The Thread, which is kept alive while the slot is in use.
    object: Word,
    pointer: Word,
    /// The native thread that it began on.
    pub native: Word,
    /// The monotonic time up to which its wall time has been counted.
    pub accounted: Word,
    /// The last round of the sweep that has seen it.
    pub swept: Word,
    /// That of the request in `data`, for readers that cannot lock.
    pub request: Word,
    pub cpu: cpu::ThreadState,
    pub waits: waits::ThreadState,
    pub gc: gc::ThreadState,
    pub data: Lock<ThreadData>,
}

#[derive(Default)]
pub struct ThreadData {
    pub buffer: FrameBuffer,
    pub name: Option<Arc<[u8]>>,
    pub current: Current,
    /// The IDs of the name and of the labels, and the generation of the dictionary that gave them.
    pub name_id: Option<(u32, StringId)>,
    pub labels_id: Option<(u32, LabelSetId)>,
    /// It was there before the profiler, and has not yet set its own key.
    unclaimed: bool,
}

impl Slot {
    #[inline]
    pub fn key(&self) -> u64 {
        self.key.get()
    }

    pub fn index(&self) -> u16 {
        self.key() as u16
    }

    pub fn id(&self) -> ThreadId {
        ThreadId { native: self.native.get() as u32, serial: (self.key() >> 16) as u32 }
    }

    pub fn object(&self) -> Value {
        self.object.get() as Value
    }

    #[inline]
    pub fn pointer(&self) -> ThreadPointer {
        ThreadPointer(self.pointer.get() as usize)
    }

    pub fn is(&self, other: Option<&Slot>) -> bool {
        other.is_some_and(|other| std::ptr::eq(self, other))
    }

    pub fn rename(&self, name: Option<Arc<[u8]>>) {
        if let Some(mut data) = self.data.lock_briefly() {
            (data.name, data.name_id) = (name, None);
        }
    }
}

pub struct Registry {
    chunks: Box<[OnceLock<Box<[Slot; CHUNK]>>]>,
    used: Word,
    unclaimed: Word,
    free: Lock<Vec<u16>>,
}

/// It goes on through forks, so that a key left by the parent matches no slot of the child.
static LAST_SERIAL: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);

impl Default for Registry {
    fn default() -> Self {
        let chunks = (0..MAX_THREADS / CHUNK).map(|_| OnceLock::new()).collect();
        Self { chunks, used: Word::default(), unclaimed: Word::default(), free: Lock::default() }
    }
}

impl Registry {
    #[inline]
    pub fn at(&self, index: u16) -> Option<&Slot> {
        let index = usize::from(index);
        Some(&self.chunks.get(index / CHUNK)?.get()?[index % CHUNK]).filter(|slot| slot.key() != 0)
    }

    #[inline]
    pub fn with_key(&self, key: u64) -> Option<&Slot> {
        self.at(key as u16).filter(|slot| slot.key() == key)
    }

    /// The slot of the calling thread, given what `thread_key` holds for it.
    #[inline]
    pub fn own(&self, key: usize) -> Option<&Slot> {
        self.with_key(key as u64).or_else(|| if self.unclaimed.get() == 0 { None } else { self.claim() })
    }

    #[inline]
    pub fn current(&self, on_thread: &impl OnThread) -> Option<&Slot> {
        self.own(thread_key::current(on_thread))
    }

    #[cold]
    fn claim(&self) -> Option<&Slot> {
        let native = u64::from(os::native_thread_id());
        let slot = self.live().find(|slot| native != 0 && slot.native.get() == native)?;
        thread_key::set_own(slot.key() as usize);
        if std::mem::take(&mut slot.data.lock_briefly()?.unclaimed) {
            self.unclaimed.add(u64::MAX);
        }
        Some(slot)
    }

    pub fn live(&self) -> impl Iterator<Item = &Slot> {
        (0..self.used.get() as u16).filter_map(|index| self.at(index))
    }

    pub fn of_thread(&self, thread: Value) -> Option<&Slot> {
        self.live().find(|slot| slot.object() == thread)
    }

    fn vacant(&self) -> Option<(u16, &Slot)> {
        let index = self.free.lock().pop().map_or(self.used.get() as usize, usize::from);
        let chunk = self.chunks.get(index / CHUNK)?.get_or_init(|| Box::new(std::array::from_fn(|_| Slot::default())));
        self.used.set(self.used.get().max(index as u64 + 1));
        Some((index as u16, &chunk[index % CHUNK]))
    }
}

/// Begins to profile a live thread.
pub fn register<'a>(
    engine: &'a Engine,
    gvl: &Gvl,
    thread: Value,
    native: u32,
    name: Option<Arc<[u8]>>,
) -> Option<&'a Slot> {
    let registry = &engine.threads;
    let max_frames = engine.max_frames.get() as usize;
    let Some((index, slot)) = registry.vacant() else {
        engine.counters.lose(Loss::UntrackedThread, 1);
        engine.notes.warn(&format!("threads beyond the first {MAX_THREADS} that are alive at once are not profiled"));
        return None;
    };
    let is_current = thread == current_thread(gvl);
    let unclaimed = !is_current && !thread_key::SETS_OTHER_THREADS;
    registry.unclaimed.add(unclaimed.into());
    let private = engine.private_vm();
    let buffer = FrameBuffer::new(if private.is_some() { max_frames } else { 0 });
    *slot.data.lock() = ThreadData { buffer, name, unclaimed, ..ThreadData::default() };

    let now = clock::monotonic();
    let serial = LAST_SERIAL.fetch_add(1, std::sync::atomic::Ordering::Relaxed).wrapping_add(1).max(1);
    let mut random = profile::Random::seeded(now ^ u64::from(serial) << 32);
    slot.object.set(thread as _);
    // SAFETY: the caller passes a live Thread.
    slot.pointer.set(private.map_or(0, |vm| unsafe { vm.thread(gvl, thread) }.0 as u64));
    slot.native.set(native.into());
    slot.accounted.set(now);
    slot.request.set(0);
    slot.cpu.reset(native);
    slot.gc.reset();
    slot.waits.reset(if is_current { 0 } else { now }, || random.below(engine.interval.get()));
    slot.key.set(u64::from(serial) << 16 | u64::from(index));
    thread_key::set(gvl, thread, slot.key() as usize);
    cpu::begin(engine, slot, is_current, random.below(engine.interval.get()));
    Some(slot)
}

/// Frees a slot. It is not for the signal handler.
pub fn retire(engine: &Engine, slot: &Slot) {
    let key = slot.key.swap(0);
    if key == 0 {
        return;
    }
    slot.cpu.delete_timer();
    slot.object.set(0);
    if std::mem::take(&mut *slot.data.lock()).unclaimed {
        engine.threads.unclaimed.add(u64::MAX);
    }
    engine.threads.free.lock().push(key as u16);
}
