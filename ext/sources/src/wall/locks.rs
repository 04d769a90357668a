//! Names the holders of a Mutex or Monitor that a thread waits for.
//!
//! The first is read as the thread falls asleep. Each later one has itself waited for the lock, and says so as it wakes.

use std::ops::Range;

use capture::{CanWalk, PerThread, Runtime, Thread, Walk};
use concurrency::{Atomic, Lock};
use profile::dictionary::Marks;
use profile::{StackId, StringId};
use recording::kind::Details;
use vm::private::{AwaitedLock, Vm};
use vm::token::InHook;

const REMEMBERED: usize = 256;

/// A request, and the ID of its thread's name.
type Holder = Details;

#[derive(Clone, Copy, Default)]
struct HandOver {
    lock: usize,
    at: u64,
    to: Holder,
}

#[derive(Default)]
struct Waiter {
    /// The address of the lock, or 0 while the thread waits for none.
    lock: Atomic<usize>,
    request: Atomic<u32>,
    name: Atomic<u32>,
}

/// The latest hand-overs, and the place of the oldest.
struct Ring([HandOver; REMEMBERED], usize);

impl Default for Ring {
    fn default() -> Self {
        Self([HandOver::default(); REMEMBERED], 0)
    }
}

#[derive(Default)]
pub struct Locks {
    waiters: PerThread<Waiter>,
    hand_overs: Lock<Ring>,
}

/// Calls `keep` while the ID of the name cannot be reclaimed. An unnamed thread is called after the root of its stack.
fn identify(runtime: &Runtime, token: &impl CanWalk, thread: &Thread, in_signal: bool, keep: impl FnOnce(Holder)) {
    let named = Walk::without_frames(runtime, thread, StackId::EMPTY, in_signal);
    if let Some(walk) =
        named.filter(|walk| walk.origin.thread_name != StringId::EMPTY).or_else(|| Walk::of(runtime, token, thread))
    {
        keep([walk.origin.request, walk.origin.thread_name.0]);
    }
}

impl Locks {
    pub fn thread_added(&self, thread: &Thread) {
        self.waiters.get_or_create(thread.index()).lock.set(0);
    }

    #[inline]
    pub fn is_awaited_by(&self, thread: &Thread) -> bool {
        self.waiters.get(thread.index()).is_some_and(|waiter| waiter.lock.get() != 0)
    }

    /// The calling thread is about to sleep for a lock.
    #[cold]
    pub fn begin_wait(&self, runtime: &Runtime, vm: &Vm, hook: &InHook, thread: &Thread) -> Option<()> {
        // SAFETY: it is the calling thread, which is about to sleep, and a lock's holder is of the same Ractor.
        let (lock, holder, runs_it) = unsafe {
            let lock = vm.awaited_lock(hook, thread.pointer())?;
            let holder = runtime.threads.of_pointer(vm.holder_of(hook, lock)?)?;
            (
                lock,
                holder.ractor().eq(&thread.ractor()).then_some(holder)?,
                vm.runs_holder_of(hook, holder.pointer(), lock),
            )
        };
        identify(runtime, hook, holder, false, |[request, name]| {
            self.set(thread, lock, [if runs_it { request } else { 0 }, name])
        });
        Some(())
    }

    /// For a scan on a Ruby that does not tell when a wait begins.
    pub fn look<T: CanWalk>(&self, runtime: &Runtime, vm: &Vm, token: &T, thread: &Thread) {
        self.forget(thread);
        // SAFETY: the registry keeps its threads alive, and there is one Ractor.
        if let Some(lock) = unsafe { vm.awaited_lock(token, thread.pointer()) }
            // SAFETY: as above.
            && let Some(holder) = runtime.threads.live().find(|other| unsafe { vm.runs_holder_of(token, other.pointer(), lock) })
        {
            identify(runtime, token, holder, T::IN_SIGNAL, |holder| self.set(thread, lock, holder));
        }
    }

    fn set(&self, thread: &Thread, lock: AwaitedLock, [request, name]: Holder) {
        if let Some(waiter) = self.waiters.get(thread.index()) {
            waiter.request.set(request);
            waiter.name.set(name);
            waiter.lock.set(lock.address);
        }
    }

    pub fn forget(&self, thread: &Thread) {
        self.waiters.get(thread.index()).inspect(|waiter| waiter.lock.set(0));
    }

    /// The calling thread has woken from its wait for a lock, and takes that if it is free.
    #[cold]
    pub fn end_wait(&self, runtime: &Runtime, vm: &Vm, hook: &InHook, thread: &Thread, now: u64) {
        // SAFETY: it is the calling thread.
        let Some(lock) = unsafe { vm.awaited_lock(hook, thread.pointer()) }.filter(AwaitedLock::is_free) else {
            return;
        };
        identify(runtime, hook, thread, false, |to| {
            if let Some(Ring(all, oldest)) = self.hand_overs.try_lock().as_deref_mut() {
                all[*oldest] = HandOver { lock: lock.address, at: now, to };
                *oldest = (*oldest + 1) % REMEMBERED;
            }
        });
    }

    /// Gives each part of that time of the thread's wait to whoever held the lock then.
    pub fn blame(&self, thread: &Thread, time: Range<u64>, mut give: impl FnMut(Holder, Range<u64>)) {
        let Some(waiter) = self.waiters.get(thread.index()) else { return };
        let (mut holder, mut since) = ([waiter.request.get(), waiter.name.get()], time.start);
        if let Some(Ring(all, oldest)) = self.hand_overs.try_lock().as_deref() {
            let is_within = |change: &&HandOver| change.lock == waiter.lock.get() && time.contains(&change.at);
            for change in all[*oldest..].iter().chain(&all[..*oldest]).filter(is_within) {
                give(holder, since..change.at.max(since));
                (holder, since) = (change.to, change.at.max(since));
            }
        }
        give(holder, since..time.end);
        waiter.request.set(holder[0]);
        waiter.name.set(holder[1]);
    }

    pub fn stop(&self) {
        *self.hand_overs.lock() = Ring::default();
    }

    pub fn mark_ids(&self, runtime: &Runtime, marks: &mut Marks) {
        let waiters = runtime.threads.live().filter_map(|thread| self.waiters.get(thread.index()));
        waiters.filter(|waiter| waiter.lock.get() != 0).for_each(|waiter| marks.string(StringId(waiter.name.get())));
        self.hand_overs.lock().0.iter().for_each(|change| marks.string(StringId(change.to[1])));
    }
}
