//! Threads that begin and end.

use capture::{NewThread, Thread, ThreadHandle};
use sources::Source;
use vm::Version;
use vm::os::{self, clock};
use vm::private::RactorPointer;
use vm::thread_key::ThreadKey;
use vm::token::{Gvl, OnThread, Resumed, current_thread};

use super::{Sampler, dispatch};
use crate::parts::Part;

impl Sampler {
    /// Begins to profile a thread.
    ///
    /// # Safety
    ///
    /// The new thread's object must be a live Thread.
    pub unsafe fn add_thread(&self, gvl: &impl OnThread, new: NewThread) -> Option<&Thread> {
        let is_caller = new.object == current_thread(gvl);
        // SAFETY: the caller vouches for the Thread, and the GC root marks every thread in the registry.
        let thread = unsafe { self.runtime.add_thread(gvl, new, |thread| self.prepare_sources(thread)) }?;
        self.triggers.thread_added(&self.runtime, thread, is_caller);
        Some(thread)
    }

    pub fn prepare_sources(&self, thread: &Thread) {
        sources::each!(self.sources, |PLACE, source| if !self.parts.has_failed(Part(PLACE)) {
            self.parts.contain(Part(PLACE), || source.thread_added(thread));
        });
    }

    /// Begins to profile the calling thread if it is of another Ractor, which runs none of our other hooks.
    #[cold]
    pub fn add_stranger(&self, resumed: &Resumed, key: ThreadKey) -> Option<()> {
        const PATIENCE_NS: u64 = 20_000_000;
        let vm = self.runtime.private_vm().filter(|vm| !vm.has_single_ractor())?;
        // A thread that never waits again has only this chance. A collection that has not stopped it is about to end.
        let deadline = clock::monotonic() + PATIENCE_NS;
        let tries = std::iter::repeat_with(|| vm.still_on_resuming(resumed).ok_or_else(std::thread::yield_now));
        let hook = tries.take_while(|_| clock::monotonic() < deadline).find_map(Result::ok)?;
        let object = key.object(&*hook)?;
        // SAFETY: it is the calling thread.
        unsafe {
            (vm.ractor_of(vm.thread(&*hook, object)) != RactorPointer::MAIN).then_some(())?;
            self.add_thread(&*hook, NewThread { object, native_thread: os::native_thread_id(), name: None }).map(drop)
        }
    }

    /// Takes the last samples of the calling thread, which is about to end.
    pub fn end_thread(&self, gvl: &Gvl, thread: &Thread) {
        dispatch!(self, |source| source.thread_ending(&self.runtime, gvl, thread));
        self.name_stacks(gvl);
        self.runtime.gvl_holder.set(None);
        self.remove_thread(thread);
    }

    /// It takes locks, so it is not for the signal handler.
    pub fn remove_thread(&self, thread: &Thread) {
        thread.handle().inspect(|&handle| self.remove(handle));
    }

    /// Before 3.3 no event says that a thread has raised or was killed. Where no private walk can see that either,
    /// this finds it out once Ruby has let the native thread go, three seconds later.
    pub fn remove_vanished_threads(&self) {
        if !Version::running().loses_track_of_threads() || self.runtime.private_vm().is_some() {
            return;
        }
        for thread in self.runtime.threads.live() {
            // The entry may be given to a new thread at any moment, so its handle is read first.
            let (handle, native) = (thread.handle(), thread.first_native_thread());
            handle.filter(|_| native != 0 && clock::cpu_of(native) == 0).inspect(|&handle| self.remove(handle));
        }
    }

    /// The same for standby, where no scan and no recorder would notice.
    pub fn remove_ended_threads(&self, gvl: &Gvl) {
        match self.runtime.private_vm().filter(|_| Version::running().loses_track_of_threads()) {
            Some(vm) => {
                // SAFETY: the registry keeps its threads alive, and these Rubies have only those of one Ractor in it.
                let has_ended = |thread: &&Thread| !unsafe { vm.has_stack(gvl, thread.pointer()) };
                self.runtime.threads.live().filter(has_ended).for_each(|thread| self.remove_thread(thread));
            }
            None => self.remove_vanished_threads(),
        }
    }

    fn remove(&self, handle: ThreadHandle) {
        self.runtime.threads.remove(handle, |thread| self.triggers.timers.delete(thread));
    }
}
