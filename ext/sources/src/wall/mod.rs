//! The wall time in which a thread does not hold the GVL. It needs no ticks, because a thread's stack when it resumes
//! is its stack throughout the wait. The thread's clock times the waits, and chooses those that are sampled.

mod gvl_holders;
mod wait_state;

use accounting::thread_clock::Wait;
use capture::counters::charge;
use capture::{PerThread, Ractor, Thread, Walk};
use concurrency::{Counter, Reading};
use profile::StackId;
use profile::names::{labels, states};
use recording::kind::{Kind, Measure, Value};
use recording::record::{Event, RequestId};
use vm::os::clock;
use vm::token::{Gvl, Resumed};
use vm::{gvl_events, jobs};

use self::gvl_holders::GvlHolders;
use self::wait_state::wait_state;
use crate::source::{Figure, Source};

/// A safe point that comes later than this after a wait no longer finds the stack that waited.
const STALE_NS: u64 = 10_000_000;

const WAIT_STATE: &[(&str, Value)] = &[(labels::STATE, Value::OfLeaf(wait_state))];

static BLOCKED: Kind = Kind { measure: Measure::SampledTime, labels: WAIT_STATE, leaf: None };

/// Part of a wait on Ruby 3.1, where waits are seen only by scans.
static SEEN_WAITING: Kind = Kind { measure: Measure::PolledTime, labels: WAIT_STATE, leaf: None };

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
    postponed: PerThread<Postponed>,
    cpu_samples: Counter,
}

impl Wall {
    /// Makes a record of each part of a wait that ends at `now`: the work, the blocking, and the wait for the GVL.
    fn emit(&self, ractor: &Ractor, walk: &mut Walk, wait: Wait, now: u64) {
        let (ready_at, idle) = (now.saturating_sub(wait.for_gvl), wait.blocked - wait.working());
        if wait.cpu > 0 {
            walk.emit(Event::plain(&WORKING), ready_at.saturating_sub(idle), [wait.cpu, wait.working()]);
            self.cpu_samples.add(1);
        }
        if idle > 0 {
            walk.emit(Event::plain(&BLOCKED), ready_at, [0, idle]);
        }
        if wait.for_gvl > 0 {
            let current = ractor.gvl_holder().map(|thread| (thread.index(), thread.request_id()));
            self.holders.blame(wait.for_gvl, now, ractor.interval(), current, |holder, part| {
                let name = holder.and_then(|(index, _)| walk.name_of(ractor.threads.at(index)?)).unwrap_or_default();
                let event =
                    Event { kind: &WAITING_FOR_GVL, details: [holder.map_or(0, |(_, request)| request), name.0] };
                walk.emit(event, part.end, [0, part.end - part.start]);
            });
        }
    }
}

impl Source for Wall {
    const NAME: &'static str = "wall-time profiling";
    const KINDS: &'static [&'static Kind] = &[&BLOCKED, &SEEN_WAITING, &WORKING, &WAITING_FOR_GVL];

    fn thread_added(&self, thread: &Thread) {
        self.postponed.get_or_create(thread.index()).take();
    }

    #[inline]
    fn gvl_released(&self, thread: &Thread, request: RequestId, now: u64) {
        self.holders.note_release((thread.index(), request), now);
    }

    fn wait_ended(&self, ractor: &Ractor, resumed: &Resumed, thread: &Thread, wait: Wait) {
        let now = clock::monotonic();
        let Some(hook) = ractor.private_vm().and_then(|vm| vm.still_on_resuming(resumed)) else {
            // Another Ractor may be collecting. The job runs before the method that waited returns.
            self.postponed.get(thread.index()).inspect(|postponed| postponed.add(wait, now));
            return jobs::request(resumed);
        };
        if let Some(mut walk) = Walk::of(ractor, &hook, thread) {
            self.emit(ractor, &mut walk, wait, now);
            charge(&ractor.counters().sampling_ns, now);
        }
    }

    fn safe_point(&self, ractor: &Ractor, gvl: &Gvl, thread: &Thread) {
        let Some((wait, ended_at)) = self.postponed.get(thread.index()).and_then(Postponed::take) else { return };
        let walk = if clock::monotonic() - ended_at < STALE_NS {
            Walk::of(ractor, gvl, thread)
        } else {
            Walk::without_frames(ractor, thread, StackId::UNATTRIBUTED, false)
        };
        if let Some(mut walk) = walk {
            self.emit(ractor, &mut walk, wait, ended_at);
        }
    }

    fn thread_ending(&self, ractor: &Ractor, gvl: &Gvl, thread: &Thread) {
        self.safe_point(ractor, gvl, thread);
    }

    /// With GVL events, it takes the part of the wait that has passed. Without them, all the time that no CPU sample
    /// has counted goes to the wait that the thread is seen in.
    fn thread_scanned<'a>(&self, ractor: &Ractor, thread: &Thread, now: u64, walk: impl Fn() -> Option<Walk<'a>>) {
        if gvl_events::SUPPORTED {
            if thread.clock.is_waiting()
                && let Some(mut walk) = walk()
                && let Some(wait) = thread.clock.claim_wait(now, ractor.rules())
            {
                ractor.counters().gvl_wait_ns.bump(wait.for_gvl);
                self.emit(ractor, &mut walk, wait, now);
            }
        } else if let Some(mut walk) = walk() {
            self.emit(ractor, &mut walk, thread.clock.take_cpu_without_gvl(), now);
            let waited = thread.clock.take_uncounted(now);
            if waited > 0 {
                walk.emit(Event::plain(&SEEN_WAITING), now, [0, waited]);
            }
        }
    }

    fn report(&self, add: &mut dyn FnMut(Figure)) {
        add(Figure::Stat("cpu_samples", self.cpu_samples.get()));
    }
}
