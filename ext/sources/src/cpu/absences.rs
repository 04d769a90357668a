//! The wall time in which a thread had the GVL and did not run.
//!
//! Only a file in `/proc` may be able to tell why, which a signal handler must not read. So a tick leaves such time
//! here, and one of our threads finds its cause a moment later.

use accounting::thread_clock::{Absence, Causes};
use capture::{Runtime, SystemClocks, Thread, ThreadHandle, Walk};
use concurrency::Lock;
use profile::StackId;
use profile::dictionary::Marks;
use profile::names::{labels, states};
use recording::kind::{Kind, Measure, Value};
use recording::record::{self, Event, Origin};

const MAX_WAITING: usize = 64;

/// The system ran something else. That strikes code in proportion to its CPU time.
pub static WAITING_FOR_CPU: Kind = Kind {
    measure: Measure::SampledTime,
    labels: &[(labels::STATE, Value::Fixed(states::WAITING_FOR_CPU))],
    leaf: None,
};

/// The thread did run, but fewer ticks than usual have found it.
pub static MISSED_BY_CHANCE: Kind =
    Kind { measure: Measure::SampledTime, labels: &[(labels::STATE, Value::Fixed(states::HAD_CPU))], leaf: None };

/// The code that runs after it is not to blame, so it has no stack.
pub static UNEXPLAINED: Kind =
    Kind { measure: Measure::SampledTime, labels: &[(labels::STATE, Value::Fixed(states::UNKNOWN))], leaf: None };

#[derive(Clone, Copy)]
struct Waiting {
    thread: Option<ThreadHandle>,
    origin: Origin,
    end: u64,
    length: u64,
}

pub struct Absences(Lock<Vec<Waiting>>);

impl Default for Absences {
    fn default() -> Self {
        Self(Lock::new(Vec::with_capacity(MAX_WAITING)))
    }
}

/// Without an origin, the records have the walk's own.
fn record(runtime: &Runtime, walk: &mut Walk, (origin, end): (Option<Origin>, u64), causes: Causes) {
    let Causes { by_chance, for_core, unexplained } = causes;
    let parts = [(&MISSED_BY_CHANCE, end, by_chance), (&WAITING_FOR_CPU, end.saturating_sub(by_chance), for_core)];
    for (kind, end, length) in parts.into_iter().filter(|part| part.2 > 0) {
        match origin {
            Some(origin) => walk.emit_at(origin, Event::plain(kind), end, [0, length]),
            None => walk.emit(Event::plain(kind), end, [0, length]),
        }
    }
    if unexplained > 0 {
        let origin = Origin { stack: StackId::UNATTRIBUTED, ..origin.unwrap_or(walk.origin) };
        walk.emit_at(origin, Event::plain(&UNEXPLAINED), end.saturating_sub(by_chance + for_core), [0, unexplained]);
        runtime.suspects_stalls.set(true);
    }
}

impl Absences {
    /// For a walk of the thread's own, just after an absence that ends at `end`.
    #[cold]
    pub fn add(&self, runtime: &Runtime, thread: &Thread, walk: &mut Walk, absence: Absence, end: u64) {
        let length = absence.length;
        let causes = if absence.is_surely_for_core {
            Causes { for_core: length, ..Causes::default() }
        } else if !walk.is_in_signal() {
            thread.clock.explain(length, runtime.rules(thread), &SystemClocks)
        } else if let Some(mut all) = self.0.try_lock().filter(|all| all.len() < MAX_WAITING) {
            all.push(Waiting { thread: thread.handle(), origin: walk.origin, end, length });
            return runtime.needs_watchdog.set(true);
        } else {
            Causes { unexplained: length, ..Causes::default() }
        };
        record(runtime, walk, (None, end), causes);
    }

    /// It is not for the signal handler. The kernel is asked once for all the absences of a thread.
    pub fn explain(&self, runtime: &Runtime) {
        let next_thread = || {
            let all = self.0.lock();
            let first = all.first()?.thread;
            let own = all.iter().filter(|waiting| waiting.thread == first);
            Some((first, own.clone().count(), own.map(|waiting| waiting.length).sum()))
        };
        for (handle, count, total) in std::iter::from_fn(next_thread).take(MAX_WAITING) {
            let thread = handle.and_then(|handle| runtime.threads.get(handle));
            let causes = thread.map(|thread| thread.clock.explain(total, runtime.rules(thread), &SystemClocks));
            let (mut left, Some(mut walk)) = (causes.unwrap_or_default(), Walk::of_tables(runtime, false)) else {
                return;
            };
            for waiting in self.0.lock().extract_if(.., |waiting| waiting.thread == handle).take(count) {
                let for_core = waiting.length.min(left.for_core);
                let by_chance = (waiting.length - for_core).min(left.by_chance);
                (left.for_core, left.by_chance) = (left.for_core - for_core, left.by_chance - by_chance);
                let causes = Causes { by_chance, for_core, unexplained: waiting.length - for_core - by_chance };
                record(runtime, &mut walk, (Some(waiting.origin), waiting.end), causes);
            }
        }
    }

    pub fn mark_ids(&self, marks: &mut Marks) {
        self.0.lock().iter().for_each(|waiting| record::mark(&waiting.origin, &Event::plain(&UNEXPLAINED), marks));
    }

    pub fn stop(&self) {
        self.0.lock().clear();
    }
}
