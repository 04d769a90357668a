//! The wall time in which a thread or a fiber waits. It needs no ticks, because a thread's stack when it resumes
//! is its stack throughout the wait. The thread's clock times the waits, and chooses those that are sampled.

mod fibers;
mod gvl_holders;
mod locks;
mod peers;
mod stalls;
mod wait_state;

use std::ffi::c_int;

use accounting::thread_clock::{Blocked, Wait};
use capture::context::SharedContext;
use capture::counters::charge;
use capture::{CanWalk, PerThread, Runtime, SystemClocks, Thread, Walk};
use concurrency::{Counter, Reading};
use profile::StackId;
use profile::dictionary::Marks;
use profile::names::{labels, states};
use recording::Closing;
use recording::kind::{Details, Frame, Kind, Measure, Value};
use recording::record::{Event, RequestId};
use vm::names::Name;
use vm::os::{clock, sockets};
use vm::polls::Polled;
use vm::token::{Gvl, InHook, Resumed, Still, Suspending};
use vm::{gvl_events, jobs};

use self::fibers::Fibers;
use self::gvl_holders::GvlHolders;
use self::locks::Locks;
use self::stalls::Stalls;
use crate::source::{Figure, Source, Stall};

/// A safe point that comes later than this after a wait no longer finds the stack that waited.
const STALE_NS: u64 = 10_000_000;

/// Their details are the name of the peer, and the kind of descriptor.
const WAIT_STATE: &[(&str, Value)] =
    &[(labels::STATE, Value::OfStack(wait_state::of_thread, 1)), (labels::PEER, Value::BoundedText(0))];
/// Their details are the request of the lock's holder, and the name of that thread.
const LOCK_STATE: &[(&str, Value)] = &[
    (labels::STATE, Value::Fixed(states::BLOCKED)),
    (labels::LOCK_HOLDER, Value::Endpoint { request: 0, otherwise: 1 }),
];

/// Ruby 3.1's waits are seen only by scans, a part at a time.
const WAIT: Measure = if gvl_events::SUPPORTED { Measure::SampledTime } else { Measure::PolledTime };

static BLOCKED: Kind = Kind { measure: WAIT, labels: WAIT_STATE, leaf: None };
static LOCKED_OUT: Kind = Kind { measure: WAIT, labels: LOCK_STATE, leaf: None };

/// The thread had work to do without the GVL, and the system ran something else.
static WAITING_FOR_CPU: Kind = Kind {
    measure: Measure::SampledTime,
    labels: &[(labels::STATE, Value::Fixed(states::WAITING_FOR_CPU))],
    leaf: None,
};

/// CPU time that was burned without the GVL.
static WORKING: Kind =
    Kind { measure: Measure::SampledTime, labels: &[(labels::STATE, Value::Fixed(states::HAD_CPU))], leaf: None };

/// Its details are the request of the GVL's holder, and the name of that thread.
static WAITING_FOR_GVL: Kind = Kind {
    measure: Measure::SampledTime,
    labels: &[
        (labels::STATE, Value::Fixed(states::WAITING_FOR_GVL)),
        (labels::GVL_HOLDER, Value::Endpoint { request: 0, otherwise: 1 }),
    ],
    leaf: None,
};

/// Waits that could not be walked as they ended, and are left to the thread's next safe point.
#[derive(Default)]
struct Postponed {
    ended_at: Reading,
    cpu: Counter,
    blocked: Counter,
    for_gvl: Counter,
}

impl Postponed {
    fn add(&self, wait: Wait, now: u64) {
        self.cpu.add(wait.cpu);
        self.blocked.add(wait.blocked);
        self.for_gvl.add(wait.for_gvl);
        self.ended_at.set_if_absent(now);
    }

    /// Their sum, and when the first of them ended.
    fn take(&self) -> Option<(Wait, u64)> {
        let ended_at = self.ended_at.take()?;
        Some((Wait { cpu: self.cpu.take(), blocked: self.blocked.take(), for_gvl: self.for_gvl.take() }, ended_at))
    }
}

#[derive(Default)]
pub struct Wall {
    holders: GvlHolders,
    locks: Locks,
    stalls: Stalls,
    fibers: Fibers,
    postponed: PerThread<Postponed>,
    cpu_samples: Counter,
}

/// What the thread's descriptor leads to, if it waits for one.
fn peer(runtime: &Runtime, still: Option<&impl Still>, thread: &Thread, walk: &mut Walk) -> Details {
    // SAFETY: the registry keeps its threads alive, and the token keeps this one still.
    let of_receiver = runtime
        .private_vm()
        .zip(still)
        .and_then(|(vm, still)| unsafe { vm.descriptor_at(still, vm.running_fiber(still, thread.pointer()), 0) });
    peers::describe(walk, of_receiver, thread.polled.get())
}

/// The state and the peer that a profile would give a wait in these frames, which are leaf first.
pub fn explain_wait(frames: &[Frame], of_receiver: Option<c_int>, polled: Polled) -> (&'static str, Option<String>) {
    let (awaited, mut peer) = (peers::awaited(of_receiver, polled), Name::default());
    awaited.inspect(|&(descriptor, _)| sockets::write_peer(descriptor, &mut peer));
    let peer = Some(String::from_utf8_lossy(peer.as_bytes()).into_owned()).filter(|peer| !peer.is_empty());
    (wait_state::of_thread(frames, peers::kind_of(awaited)), peer)
}

fn plain(wait: Wait) -> (Wait, Blocked) {
    (wait, Blocked::of(wait))
}

impl Wall {
    /// Makes a record of each part of a wait that ends at `now`: the work, the blocking, and the wait for the GVL.
    /// Without a token, the thread may have left the method that waited.
    fn emit(
        &self,
        runtime: &Runtime,
        (still, thread): (Option<&impl Still>, &Thread),
        walk: &mut Walk,
        (wait, Blocked { working, for_core, idle }): (Wait, Blocked),
        now: u64,
    ) {
        let ready_at = now.saturating_sub(wait.for_gvl);
        let idle = ready_at.saturating_sub(idle)..ready_at;
        if wait.cpu > 0 || working > 0 {
            let end = idle.start.saturating_sub(for_core);
            walk.emit_cpu(thread, false, Event::plain(&WORKING), end, [wait.cpu, working]);
            self.cpu_samples.add((wait.cpu > 0).into());
        }
        if for_core > 0 {
            walk.emit(Event::plain(&WAITING_FOR_CPU), idle.start, [0, for_core]);
        }
        if !idle.is_empty() && self.locks.is_awaited_by(thread) {
            self.locks.blame(thread, idle, |details, part| {
                if !part.is_empty() {
                    walk.emit(Event { kind: &LOCKED_OUT, details }, part.end, [0, part.end - part.start]);
                }
            });
        } else if !idle.is_empty() {
            let event = Event { kind: &BLOCKED, details: peer(runtime, still, thread, walk) };
            walk.emit(event, idle.end, [0, idle.end - idle.start]);
        }
        if wait.for_gvl > 0 && !thread.is_in_main_ractor() {
            walk.emit(Event::plain(&WAITING_FOR_GVL), now, [0, wait.for_gvl]);
        } else if wait.for_gvl > 0 {
            let current = runtime.gvl_holder().map(|thread| (thread.index(), thread.request_id()));
            self.holders.blame(wait.for_gvl, now, runtime.interval(), current, |holder, part| {
                let name = holder.and_then(|(index, _)| walk.name_of(runtime.threads.at(index)?)).unwrap_or_default();
                let event =
                    Event { kind: &WAITING_FOR_GVL, details: [holder.map_or(0, |(_, request)| request), name.0] };
                walk.emit(event, part.end, [0, part.end - part.start]);
            });
        }
    }
}

impl Source for Wall {
    const NAME: &'static str = "wall-time profiling";
    const KINDS: &'static [&'static Kind] = &[
        &BLOCKED,
        &LOCKED_OUT,
        &WORKING,
        &WAITING_FOR_CPU,
        &WAITING_FOR_GVL,
        &stalls::HOLDING_GVL,
        &fibers::SUSPENDED,
    ];

    fn stop(&self) {
        self.locks.stop();
        self.stalls.stop();
        self.fibers.stop();
    }

    fn thread_added(&self, thread: &Thread) {
        self.postponed.get_or_create(thread.index()).take();
        self.locks.thread_added(thread);
        self.fibers.thread_added(thread);
    }

    fn lock_wait_began(&self, runtime: &Runtime, suspending: &Suspending, thread: &Thread) {
        self.locks.forget(thread);
        if let Some(vm) = runtime.private_vm()
            // SAFETY: it is the calling thread.
            && let Some(hook) = unsafe { vm.still_on_suspending(suspending, thread.pointer()) }
        {
            self.locks.begin_wait(runtime, vm, &hook, thread);
        }
    }

    #[inline]
    fn gvl_released(&self, thread: &Thread, request: RequestId, now: u64) {
        self.holders.note_release((thread.index(), request), now);
    }

    fn wait_ended(&self, runtime: &Runtime, resumed: &Resumed, thread: &Thread, wait: Wait) {
        let now = clock::monotonic();
        let hook = runtime.private_vm().and_then(|vm| vm.still_on_resuming(resumed));
        let Some((hook, mut walk)) = hook.as_deref().and_then(|hook| Some((hook, Walk::of(runtime, hook, thread)?)))
        else {
            // Another Ractor may be collecting. The job runs before the method that waited returns.
            self.postponed.get(thread.index()).inspect(|postponed| postponed.add(wait, now));
            return jobs::request(resumed);
        };
        let blocked = thread.clock.divide(wait, runtime.rules(thread), &SystemClocks);
        self.emit(runtime, (Some(hook), thread), &mut walk, (wait, blocked), now);
        drop(walk);
        self.stalls.name(runtime, hook);
        charge(&runtime.counters().sampling_ns, now);
    }

    fn lock_wait_ended(&self, runtime: &Runtime, resumed: &Resumed, thread: &Thread, now: u64) {
        self.locks.forget(thread);
        if let Some((vm, hook)) = runtime.private_vm().and_then(|vm| Some((vm, vm.still_on_resuming(resumed)?))) {
            self.locks.end_wait(runtime, vm, &hook, thread, now);
        }
    }

    fn thread_stalled(&self, runtime: &Runtime, stall: &Stall) {
        self.stalls.add(runtime, stall);
    }

    fn fiber_switched(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread, contexts: &mut [Option<SharedContext>; 2]) {
        self.fibers.switched(runtime, gvl, thread, std::mem::take(contexts));
    }

    #[inline]
    fn can_walk(&self, runtime: &Runtime, token: &impl CanWalk, _: &Thread) {
        self.stalls.name(runtime, token);
    }

    fn safe_point(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread) {
        let Some((wait, ended_at)) = self.postponed.get(thread.index()).and_then(Postponed::take) else { return };
        let fresh = (clock::monotonic() - ended_at < STALE_NS).then(|| Walk::of(runtime, gvl, thread)).flatten();
        if let Some(mut walk) = fresh.or_else(|| Walk::without_frames(runtime, thread, StackId::UNATTRIBUTED, false)) {
            self.emit(runtime, (None::<&Gvl>, thread), &mut walk, plain(wait), ended_at);
        }
    }

    fn thread_ending(&self, runtime: &Runtime, gvl: &Gvl, thread: &Thread) {
        self.safe_point(runtime, gvl, thread);
        // With public calls alone no scan runs while every thread sleeps, so the thread's whole life may be uncounted.
        if !gvl_events::SUPPORTED && runtime.private_vm().is_none() {
            self.thread_scanned(runtime, None::<&Gvl>, thread, clock::monotonic());
        }
    }

    /// With GVL events, it takes the part of the wait that has passed. Without them, all the time that no CPU sample
    /// has counted goes to the wait that the thread is seen in.
    fn thread_scanned(&self, runtime: &Runtime, token: Option<&impl CanWalk>, thread: &Thread, now: u64) -> bool {
        if gvl_events::SUPPORTED && !thread.clock.is_waiting() {
            return true;
        }
        if let Some((vm, token)) = runtime.private_vm().zip(token).filter(|_| !gvl_events::SUPPORTED) {
            self.locks.look(runtime, vm, token, thread);
        }
        let walk = match token {
            Some(token) => Walk::of(runtime, token, thread),
            None => Walk::without_frames(runtime, thread, StackId::UNATTRIBUTED, false),
        };
        let Some(mut walk) = walk else { return false };
        if !gvl_events::SUPPORTED {
            self.emit(runtime, (token, thread), &mut walk, plain(thread.clock.take_cpu_without_gvl()), now);
            let wait = Wait { blocked: thread.clock.take_uncounted(now), ..Wait::default() };
            self.emit(runtime, (token, thread), &mut walk, plain(wait), now);
        } else if let Some(wait) = thread.clock.claim_wait(now, runtime.rules(thread)) {
            runtime.counters().gvl_wait_ns.bump(if thread.is_in_main_ractor() { wait.for_gvl } else { 0 });
            self.emit(runtime, (token, thread), &mut walk, plain(wait), now);
        }
        true
    }

    fn scan_ending(&self, runtime: &Runtime, token: &impl CanWalk, until: u64, deadline: u64) -> bool {
        self.stalls.name(runtime, token);
        self.fibers.scan(runtime, token, until, deadline)
    }

    fn mark_objects(&self, runtime: &Runtime, mark: &dyn Fn(vm::Value)) {
        self.fibers.mark_objects(runtime, mark);
        self.stalls.update_objects(&|object| {
            mark(object);
            object
        });
    }

    fn objects_moved(&self, runtime: &Runtime, _: &InHook, new_address: &dyn Fn(vm::Value) -> vm::Value) {
        self.fibers.objects_moved(runtime, new_address);
        self.stalls.update_objects(new_address);
    }

    fn period_ending(&self, runtime: &Runtime, _: &mut Closing) {
        self.fibers.prune(runtime);
    }

    fn mark_ids(&self, runtime: &Runtime, marks: &mut Marks) {
        self.locks.mark_ids(runtime, marks);
        self.stalls.mark_ids(marks);
        self.fibers.mark_ids(marks);
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::Stat("cpu_samples", self.cpu_samples.get()));
    }
}
