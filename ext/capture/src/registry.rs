//! The threads that are profiled. Entries are reused and never freed, so looking one up and going through them all need
//! no lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use concurrency::chains::Chains;
use concurrency::{Atomic, Counter, Lock};
use vm::private::{FrameBuffer, RactorPointer, ThreadPointer};
use vm::thread_key::ThreadKey;
use vm::token::OnThread;
use vm::{Value, os};

use crate::per_thread::PerThread;
use crate::thread::{Thread, ThreadData, ThreadHandle};

/// It goes on through forks, so that no two threads of a family share a number.
static LAST_SERIAL: AtomicU32 = AtomicU32::new(0);

/// A live thread that is not yet in the registry.
pub struct NewThread {
    pub object: Value,
    pub native_thread: u32,
    pub name: Option<Arc<[u8]>>,
}

#[derive(Default)]
pub struct Registry {
    entries: PerThread<Thread>,
    /// One more than the highest index that has been used.
    used: Atomic<u16>,
    by_key: Chains<1024>,
    /// A thread's calls come in runs. The GVL's events do not, and writing this would take it from core to core.
    last_caller: AtomicPtr<Thread>,
    /// It has the threads whose structure in the VM is known.
    by_pointer: Chains<1024>,
    /// How many threads are missing from `by_key`. They are older than the profiler, and only they can tell their key.
    without_key: Counter,
    /// The indices that can be reused. Whoever changes a chain holds this lock too.
    free: Lock<Vec<u16>>,
}

fn number_of(pointer: ThreadPointer) -> u64 {
    (pointer.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Registry {
    /// How many threads it holds at once.
    pub const CAPACITY: u16 = 16_384;

    #[inline]
    pub fn at(&self, index: u16) -> Option<&Thread> {
        self.entries.get(index).filter(|thread| thread.handle().is_some())
    }

    /// `None` if that thread has gone.
    #[inline]
    pub fn get(&self, handle: ThreadHandle) -> Option<&Thread> {
        self.entries.get(handle.index()).filter(|thread| thread.handle() == Some(handle))
    }

    /// It reads no Ruby object. On the Rubies where a thread can lack its key, the key is always the caller's own.
    #[inline]
    pub fn find(&self, key: ThreadKey) -> Option<&Thread> {
        match self.by_key.find(key.number(), |index| &self.entry(index).link_by_key) {
            Some(index) => self.at(index as u16),
            None if self.without_key.get() == 0 => None,
            None => self.give_key_to_caller(key),
        }
    }

    pub fn of_pointer(&self, pointer: ThreadPointer) -> Option<&Thread> {
        self.at(self.by_pointer.find(number_of(pointer), |index| &self.entry(index).link_by_pointer)? as u16)
    }

    /// The calling thread, unless it belongs to a Ractor that is not followed.
    #[inline]
    pub fn current(&self, on_thread: &impl OnThread) -> Option<&Thread> {
        let key = ThreadKey::current(on_thread);
        // SAFETY: it is null or one of the entries, which are neither freed nor moved while the registry lives.
        let last = unsafe { self.last_caller.load(Acquire).as_ref() };
        last.filter(|last| last.link_by_key.has(key.number())).or_else(|| self.find_caller(key))
    }

    #[inline(never)]
    fn find_caller(&self, key: ThreadKey) -> Option<&Thread> {
        self.find(key).inspect(|&thread| self.last_caller.store(std::ptr::from_ref(thread).cast_mut(), Release))
    }

    pub fn of_object(&self, object: Value) -> Option<&Thread> {
        self.live().find(|thread| thread.object() == object)
    }

    pub fn live(&self) -> impl Iterator<Item = &Thread> {
        (0..self.used.get()).filter_map(|index| self.at(index))
    }

    /// `None` if the registry is full. `prepare` runs before anybody else can find the thread.
    pub(crate) fn add(
        &self,
        on_thread: &impl OnThread,
        new: NewThread,
        (pointer, ractor, buffer): (ThreadPointer, RactorPointer, FrameBuffer),
        prepare: impl FnOnce(&Thread),
    ) -> Option<&Thread> {
        let mut free = self.free.lock();
        let index = Some(free.pop().unwrap_or(self.used.get())).filter(|&index| index < Self::CAPACITY)?;
        let thread = self.entries.get_or_create(index);
        self.used.set(self.used.get().max(index + 1));
        drop(free);
        *thread.data.lock() = ThreadData { buffer, name: new.name, ..ThreadData::default() };
        thread.index.set(index);
        thread.object.set(new.object);
        thread.pointer.set(pointer);
        // Ruby has a number for a thread on macOS too, but no clock can be read by it.
        thread.first_native_thread.set(if os::HAS_THREAD_IDS { new.native_thread } else { 0 });
        thread.ractor.set(ractor);
        thread.request.set(0);
        thread.helped.set(0);
        thread.has_scheduler.set(false);
        thread.polled.set(Default::default());
        thread.changed_at.clear();
        prepare(thread);

        thread.handle.set(ThreadHandle::new(LAST_SERIAL.fetch_add(1, Relaxed).wrapping_add(1).max(1), index));
        let _changing = self.free.lock();
        if pointer != ThreadPointer::default() {
            self.by_pointer.insert(number_of(pointer), index.into(), &thread.link_by_pointer);
        }
        match ThreadKey::of(on_thread, new.object) {
            Some(key) => self.by_key.insert(key.number(), index.into(), &thread.link_by_key),
            None => _ = self.without_key.add(1),
        }
        Some(thread)
    }

    /// Frees a thread's entry, unless somebody else has. `release` runs before the entry can be reused. It takes
    /// locks, so it is not for the signal handler.
    pub fn remove(&self, handle: ThreadHandle, release: impl FnOnce(&Thread)) {
        let mut free = self.free.lock();
        let Some(thread) = self.get(handle).filter(|thread| thread.handle.replace_if(Some(handle), None)) else {
            return;
        };
        if !self.by_key.remove(handle.index().into(), |index| &self.entry(index).link_by_key) {
            self.without_key.subtract(1);
        }
        self.by_pointer.remove(handle.index().into(), |index| &self.entry(index).link_by_pointer);
        release(thread);
        thread.object.set(0);
        *thread.data.lock() = ThreadData::default();
        *thread.native_ticks.lock() = Default::default();
        free.push(handle.index());
    }

    #[inline]
    fn entry(&self, index: u32) -> &Thread {
        self.entries.get(index as u16).expect("a thread that was linked has its entry")
    }

    #[cold]
    fn give_key_to_caller(&self, key: ThreadKey) -> Option<&Thread> {
        let native = Some(os::native_thread_id()).filter(|&native| native != 0)?;
        let _changing = self.free.lock_briefly()?;
        let thread =
            self.live().find(|thread| thread.first_native_thread() == native && !thread.link_by_key.is_in_chain())?;
        self.by_key.insert(key.number(), thread.index().into(), &thread.link_by_key);
        self.without_key.subtract(1);
        Some(thread)
    }
}
