//! What is kept for each Ruby thread of the main Ractor. Slots are reused and never freed, so looking one up and
//! going through them all need no lock.

use std::sync::{Arc, OnceLock};

use profile::chains::{Chains, Link};
use profile::record::ThreadId;
use profile::{LabelSetId, StringId};
use vm::os::{self, clock};
use vm::private::{FrameBuffer, ThreadPointer};
use vm::thread_key::ThreadKey;
use vm::token::{Gvl, OnThread, current_thread};
use vm::{Value, Version};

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
    link: Link,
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
    /// Threads that were there before the profiler, and whose [`ThreadKey`] only they can tell.
    unclaimed: Word,
    by_thread: Chains<1024>,
    /// Its lock is also the one for changing `by_thread`.
    free: Lock<Vec<u16>>,
}

/// It goes on through forks, so that no two threads of a family share a number.
static LAST_SERIAL: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);

impl Default for Registry {
    fn default() -> Self {
        let chunks = (0..MAX_THREADS / CHUNK).map(|_| OnceLock::new()).collect();
        Self {
            chunks,
            used: Word::default(),
            unclaimed: Word::default(),
            by_thread: Chains::default(),
            free: Lock::default(),
        }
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

    fn link_at(&self, index: u32) -> &Link {
        let chunk = self.chunks[index as usize / CHUNK].get().expect("a slot that was linked has its chunk");
        &chunk[index as usize % CHUNK].link
    }

    /// It reads no Ruby object. Where a key can be unclaimed, it is always the calling thread's.
    #[inline]
    pub fn find(&self, thread: ThreadKey) -> Option<&Slot> {
        match self.by_thread.find(thread.number(), |index| self.link_at(index)) {
            Some(index) => self.at(index as u16),
            None if self.unclaimed.get() == 0 => None,
            None => self.claim(thread),
        }
    }

    #[inline]
    pub fn current(&self, on_thread: &impl OnThread) -> Option<&Slot> {
        self.find(ThreadKey::current(on_thread))
    }

    #[cold]
    fn claim(&self, thread: ThreadKey) -> Option<&Slot> {
        let native = u64::from(os::native_thread_id());
        let _writing = self.free.lock_briefly()?;
        let slot = self.live().find(|slot| native != 0 && slot.native.get() == native && !slot.link.is_in_chain())?;
        self.by_thread.insert(thread.number(), slot.index().into(), &slot.link);
        self.unclaimed.add(u64::MAX);
        Some(slot)
    }

    fn link(&self, thread: ThreadKey, slot: &Slot) {
        let _writing = self.free.lock();
        self.by_thread.insert(thread.number(), slot.index().into(), &slot.link);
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
    let private = engine.private_vm();
    let buffer = FrameBuffer::new(if private.is_some() { max_frames } else { 0 });
    *slot.data.lock() = ThreadData { buffer, name, ..ThreadData::default() };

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
    match ThreadKey::of(gvl, thread) {
        Some(thread) => registry.link(thread, slot),
        None => _ = registry.unclaimed.add(1),
    }
    cpu::begin(engine, slot, is_current, random.below(engine.interval.get()));
    Some(slot)
}

/// Frees a slot. It is not for the signal handler.
pub fn retire(engine: &Engine, slot: &Slot) {
    retire_if_still(engine, slot, slot.key());
}

fn retire_if_still(engine: &Engine, slot: &Slot, key: u64) {
    let registry = &engine.threads;
    let mut free = registry.free.lock();
    if key == 0 || !slot.key.replace_if(key, 0) {
        return;
    }
    if !registry.by_thread.remove((key as u16).into(), |index| registry.link_at(index)) {
        registry.unclaimed.add(u64::MAX);
    }
    slot.cpu.delete_timer();
    slot.object.set(0);
    *slot.data.lock() = ThreadData::default();
    free.push(key as u16);
}

/// Where no event says that a thread has raised or was killed, and no private walk can see it, this finds it out once
/// Ruby has let its native thread go, three seconds later.
pub fn retire_vanished(engine: &Engine) {
    if Version::running().loses_track_of_threads() && engine.private_vm().is_none() {
        let vanished = |slot: &Slot| slot.native.get() != 0 && clock::cpu_of(slot.native.get() as u32) == 0;
        for (key, slot) in engine.threads.live().map(|slot| (slot.key(), slot)).filter(|(_, slot)| vanished(slot)) {
            retire_if_still(engine, slot, key);
        }
    }
}
