//! Tells which Mutex a thread sleeps for, and who has it. A Monitor is a Mutex inside.
//!
//! Both places are found by locking a Mutex and looking for what has changed, so a build that moved them has neither.

use super::Vm;
use super::layout::{CONTEXT_THREAD, OBJECT_DATA};
use super::memory::{Buffered, Checked, Memory};
use super::pointers::ThreadPointer;
use crate::token::{Gvl, Still, current_thread};

/// How much of a thread, and of a Mutex, is searched.
const THREAD_BYTES: usize = 640;
const MUTEX_BYTES: usize = 24;

#[derive(Clone, Copy)]
pub struct LockLayout {
    /// Where a thread has the Mutex object that it sleeps for. The list of those that it holds follows.
    awaited: usize,
    /// The Mutex's structure is in its object, and not behind a pointer.
    is_embedded: bool,
    /// Where that has its holder, which is a fiber before 4.0 and a thread since.
    holder: usize,
    holder_is_fiber: bool,
    /// Where it has a word that is 0 while it is free. From 4.0 the last holder stays.
    state: usize,
}

#[derive(Clone, Copy)]
pub struct AwaitedLock {
    /// It tells this lock from all others while anybody waits for it.
    pub address: usize,
    holder: usize,
    holder_is_fiber: bool,
}

/// The word that says whether a thread sleeps for a lock. It is in no object, so reading it needs no GVL.
#[derive(Clone, Copy, Default)]
pub struct LockSign(usize);

impl LockSign {
    /// # Safety
    ///
    /// The thread's object must be alive.
    #[inline]
    pub unsafe fn is_up(self) -> bool {
        // SAFETY: the caller vouches for the thread, and the self-check has read this field.
        self.0 != 0 && unsafe { *(self.0 as *const usize) } != 0
    }
}

impl AwaitedLock {
    pub fn is_free(&self) -> bool {
        self.holder == 0
    }
}

impl LockLayout {
    pub(super) fn find(gvl: &Gvl, vm: &Vm, memory: &Checked) -> Option<Self> {
        // SAFETY: we hold the GVL, and the current thread is alive. Nobody else has this Mutex, so no call raises.
        unsafe {
            let (thread, mutex) = (vm.thread(gvl, current_thread(gvl)), rb_sys::rb_mutex_new());
            let fiber = vm.running_fiber(gvl, thread).0 - vm.fiber_context;
            let data = mutex as usize + OBJECT_DATA;
            // It reads only once the Mutex is locked.
            let locked = Buffered::open()?;
            let search = |(structure, is_embedded): (usize, bool)| {
                let offset_of = |value, start: usize, bytes| {
                    (0..bytes).step_by(8).find(|offset| locked.word(start.wrapping_add(*offset)) == Some(value))
                };
                let of_fiber = offset_of(fiber, structure, MUTEX_BYTES);
                let holder = of_fiber.or_else(|| offset_of(thread.0, structure, MUTEX_BYTES))?;
                let awaited = offset_of(structure, thread.0, THREAD_BYTES)?.checked_sub(8)?;
                let state = (0..=holder).step_by(8).find(|offset| memory.read(structure + offset) != Some(0))?;
                let layout = Self { awaited, is_embedded, holder, holder_is_fiber: of_fiber.is_some(), state };
                (memory.read(thread.0 + awaited) == Some(0)).then_some((layout, structure))
            };
            rb_sys::rb_mutex_trylock(mutex);
            let found = [(memory.read(data).unwrap_or(0), false), (data, true)].into_iter().find_map(search);
            rb_sys::rb_mutex_unlock(std::hint::black_box(mutex));
            found.filter(|(layout, structure)| memory.read(structure + layout.state) == Some(0)).map(|found| found.0)
        }
    }
}

impl Vm {
    pub fn knows_lock_holders(&self) -> bool {
        self.locks.is_some()
    }

    pub fn lock_sign(&self, thread: ThreadPointer) -> LockSign {
        self.locks.map_or_else(LockSign::default, |layout| LockSign(thread.0 + layout.awaited))
    }

    /// # Safety
    ///
    /// The thread's object must be alive, and the token must be of its Ractor.
    pub unsafe fn awaited_lock(&self, _: &impl Still, thread: ThreadPointer) -> Option<AwaitedLock> {
        let LockLayout { awaited, is_embedded, holder, holder_is_fiber, state } = self.locks?;
        // SAFETY: the caller vouches for the thread, which keeps the Mutex alive and in place.
        unsafe {
            let data = Some(*((thread.0 + awaited) as *const usize)).filter(|&mutex| mutex != 0)? + OBJECT_DATA;
            let address = if is_embedded { data } else { *(data as *const usize) };
            let [state, holder] = [state, holder].map(|offset| *((address + offset) as *const usize));
            Some(AwaitedLock { address, holder: if state == 0 { 0 } else { holder }, holder_is_fiber })
        }
    }

    /// # Safety
    ///
    /// The waiting thread must be about to sleep. Ruby has then just followed the same link, which can dangle later.
    pub unsafe fn holder_of(&self, _: &impl Still, lock: AwaitedLock) -> Option<ThreadPointer> {
        // SAFETY: the caller vouches for the fiber, and the self-check has read this field.
        let of_fiber = |fiber: usize| unsafe { *((fiber + self.fiber_context + CONTEXT_THREAD) as *const usize) };
        (lock.holder != 0)
            .then(|| ThreadPointer(if lock.holder_is_fiber { of_fiber(lock.holder) } else { lock.holder }))
    }

    /// True if the thread has the lock and, where Ruby says which fiber has it, runs that fiber.
    ///
    /// # Safety
    ///
    /// The thread's object must be alive, and the token must be of its Ractor.
    pub unsafe fn runs_holder_of(&self, still: &impl Still, thread: ThreadPointer, lock: AwaitedLock) -> bool {
        match lock.holder_is_fiber {
            // SAFETY: the caller vouches for the thread.
            true => unsafe { self.running_fiber(still, thread) }.0 == lock.holder + self.fiber_context,
            false => thread.0 == lock.holder,
        }
    }
}
