//! The waits of fibers that a scheduler has suspended. A fiber's stack when it resumes is its stack throughout the wait,
//! so it walks itself then. One that still waits when a period ends is walked by the scan.

use std::sync::Arc;

use accounting::Crowd;
use capture::context::SharedContext;
use capture::counters::charge;
use capture::{CanWalk, PerThread, Runtime, Thread, ThreadHandle, Walk};
use concurrency::{Atomic, Lock};
use foldhash::HashMap;
use profile::dictionary::Marks;
use profile::names::labels;
use recording::kind::{Kind, Measure, Value};
use recording::record::{self, Event, Origin};
use vm::events;
use vm::os::clock;
use vm::polls::Polled;
use vm::private::{FiberPointer, Vm};
use vm::token::{Gvl, Still};

use super::{peers, wait_state};

pub static SUSPENDED: Kind = Kind {
    measure: Measure::OverlappingTime,
    labels: &[(labels::STATE, Value::OfStack(wait_state::of_fiber, 1)), (labels::PEER, Value::BoundedText(0))],
    leaf: None,
};

/// A fiber is kept alive only until it has been walked, so that one which its scheduler has abandoned can be collected.
enum Place {
    Unseen { object: vm::Value, fiber: FiberPointer, depth: usize },
    Seen(Origin, Event),
}

struct Waiting {
    context: SharedContext,
    thread: Option<ThreadHandle>,
    since: u64,
    place: Place,
}

/// The fiber that a thread has switched to last, if its waits go through a scheduler. Otherwise the object is 0.
#[derive(Default)]
struct Running {
    object: Atomic<vm::Value>,
    fiber: Atomic<FiberPointer>,
}

#[derive(Default)]
pub struct Fibers {
    running: PerThread<Running>,
    /// By the address of the fiber's context.
    waiting: Lock<(HashMap<usize, Waiting>, Crowd)>,
}

/// # Safety
///
/// The fiber must be alive, and the token must be of its Ractor.
unsafe fn event(vm: &Vm, still: &impl Still, walk: &mut Walk, fiber: FiberPointer, depth: usize) -> Event {
    // SAFETY: the caller vouches for the fiber.
    let descriptor = unsafe { vm.descriptor_at(still, fiber, depth) };
    Event { kind: &SUSPENDED, details: peers::describe(walk, descriptor, Polled::default()) }
}

impl Fibers {
    pub fn thread_added(&self, thread: &Thread) {
        self.running.get_or_create(thread.index()).object.set(0);
    }

    /// The calling thread has gone from the fiber with the first context to that with the second.
    pub fn switched(
        &self,
        runtime: &Runtime,
        gvl: &Gvl,
        thread: &Thread,
        contexts: [Option<SharedContext>; 2],
    ) -> Option<()> {
        let (vm, running, [left, entered]) = (runtime.private_vm()?, self.running.get(thread.index())?, contexts);
        let (scheduler, now) = (events::fiber_scheduler(gvl), clock::monotonic());
        // SAFETY: it is the calling thread, whose running fiber is alive.
        let (fiber, object) = unsafe {
            let fiber = vm.running_fiber(gvl, thread.pointer());
            (fiber, if events::fiber_is_scheduled(gvl) { vm.fiber_object(gvl, fiber) } else { 0 })
        };
        let before = (running.object.replace(object), running.fiber.replace(fiber));

        let mut lock = self.waiting.lock_briefly()?;
        let (waiting, crowd) = &mut *lock;
        if let (Some(scheduler), Some(context), (object @ 1.., fiber)) = (scheduler, left, before)
            // SAFETY: the fiber has been marked since the thread switched to it.
            && let Some(depth) = unsafe { vm.depth_of_wait(gvl, fiber, scheduler) }
        {
            let (key, place) = (Arc::as_ptr(&context).addr(), Place::Unseen { object, fiber, depth });
            waiting.insert(key, Waiting { context, thread: thread.handle(), since: now, place });
        }
        let ended = waiting.remove(&Arc::as_ptr(&entered?).addr())?;
        let weight = crowd.weigh(now.saturating_sub(ended.since), waiting.len(), now, runtime.interval())?;
        drop(lock);

        let mut walk = Walk::of(runtime, gvl, thread)?;
        // SAFETY: it is the running fiber.
        let event = unsafe { event(vm, gvl, &mut walk, fiber, vm.depth_of_wait(gvl, fiber, scheduler?).unwrap_or(0)) };
        walk.emit(event, now, [0, weight]);
        charge(&runtime.counters().sampling_ns, now);
        Some(())
    }

    /// Samples every wait up to `until`. False if some are left at the deadline. The token must be of the main Ractor.
    pub fn scan<T: CanWalk>(&self, runtime: &Runtime, token: &T, until: u64, deadline: u64) -> bool {
        let (Some(vm), Some(mut lock)) = (runtime.private_vm(), self.waiting.try_lock()) else {
            return runtime.private_vm().is_none();
        };
        let (waiting, crowd) = &mut *lock;
        let count = waiting.len();
        waiting.values_mut().filter(|fiber| fiber.since < until && Arc::strong_count(&fiber.context) > 1).all(|fiber| {
            if clock::monotonic() > deadline {
                return false;
            }
            let thread = fiber.thread.and_then(|thread| runtime.threads.get(thread));
            let Some((thread, weight)) = thread.zip(crowd.weigh_in_scan(until - fiber.since, count)) else {
                fiber.since = until;
                return true;
            };
            let Some(mut walk) = (match fiber.place {
                // SAFETY: the fiber is marked until it has been seen.
                Place::Unseen { fiber: at, .. } => unsafe {
                    Walk::of_fiber(runtime, token, thread, at, &fiber.context)
                },
                Place::Seen(..) => Walk::of_tables(runtime, T::IN_SIGNAL),
            }) else {
                return false;
            };
            let (origin, event) = match fiber.place {
                Place::Unseen { fiber, depth, .. } => {
                    // SAFETY: as above.
                    (walk.origin, unsafe { event(vm, token, &mut walk, fiber, depth) })
                }
                Place::Seen(origin, event) => (origin, event),
            };
            walk.emit_at(origin, event, until, [0, weight]);
            (fiber.since, fiber.place) = (until, Place::Seen(origin, event));
            true
        })
    }

    /// Forgets the fibers that have been collected, and those whose thread has ended.
    pub fn prune(&self, runtime: &Runtime) {
        let is_alive = |fiber: &Waiting| {
            Arc::strong_count(&fiber.context) > 1
                && fiber.thread.is_some_and(|thread| runtime.threads.get(thread).is_some())
        };
        self.waiting.lock().0.retain(|_, fiber| is_alive(fiber));
    }

    pub fn mark_objects(&self, runtime: &Runtime, mark: &dyn Fn(vm::Value)) {
        let running = runtime.threads.live().filter_map(|thread| self.running.get(thread.index()));
        running.map(|running| running.object.get()).filter(|&object| object != 0).for_each(mark);
        for fiber in self.waiting.lock().0.values() {
            if let Place::Unseen { object, .. } = fiber.place {
                mark(object);
            }
        }
    }

    /// Ruby 3.1 compacts long after it has marked, so a fiber that came in between was not kept in place.
    pub fn objects_moved(&self, runtime: &Runtime, new_address: &dyn Fn(vm::Value) -> vm::Value) {
        let running = runtime.threads.live().filter_map(|thread| self.running.get(thread.index()));
        running.filter(|running| running.object.get() != 0).for_each(|it| it.object.set(new_address(it.object.get())));
        for fiber in self.waiting.lock().0.values_mut() {
            if let Place::Unseen { object, .. } = &mut fiber.place {
                *object = new_address(*object);
            }
        }
    }

    /// The caller has the lock of the tables. A scan that waits for that inside ours gives up after a moment.
    pub fn mark_ids(&self, marks: &mut Marks) {
        for fiber in self.waiting.lock().0.values() {
            if let Place::Seen(origin, event) = &fiber.place {
                record::mark(origin, event, marks);
            }
        }
    }

    pub fn stop(&self) {
        self.waiting.lock().0 = HashMap::default();
    }
}
