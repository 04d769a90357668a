//! The time in which a C method blocks with the GVL. One of our threads copies the frames while it does, and they wait
//! here until somebody who can walk stacks gives them their names.

use capture::counters::Loss;
use capture::{CanWalk, Runtime, Walk};
use concurrency::{Atomic, Lock};
use profile::StackId;
use profile::dictionary::Marks;
use profile::names::{labels, states};
use recording::kind::{Kind, Measure, Value};
use recording::record::{self, Event, Origin};
use vm::private::{CopiedStack, Miss};

use crate::source::Stall;

const MAX_WAITING: usize = 256;

pub static HOLDING_GVL: Kind =
    Kind { measure: Measure::MeasuredTime, labels: &[(labels::STATE, Value::Fixed(states::HOLDING_GVL))], leaf: None };

struct Unnamed {
    frames: CopiedStack,
    origin: Origin,
    end: u64,
    /// It is 0 once the record is made. A signal handler cannot free the entry.
    length: u64,
}

#[derive(Default)]
pub struct Stalls {
    all: Lock<Vec<Unnamed>>,
    has_unnamed: Atomic<bool>,
}

impl Stalls {
    /// It runs on one of our threads, and adds nothing if the thread has run meanwhile.
    pub fn add(&self, runtime: &Runtime, stall: &Stall) -> Option<()> {
        let &Stall { vm, hold, thread, has_not_run, end, length } = stall;
        let frames =
            vm.copy_stack(hold, (thread.pointer(), thread.callers()), runtime.max_frames.get(), has_not_run)?;
        let mut walk = Walk::without_frames(runtime, thread, StackId::SKIPPED, false).filter(|_| has_not_run())?;
        thread.clock.count_sampled(length);

        let (origin, mut all) = (walk.origin, self.all.lock());
        all.retain(|stall| stall.length > 0);
        let is_full = all.len() >= MAX_WAITING;
        let is_same = |known: &&mut Unnamed| {
            (is_full || known.end + length >= end) && known.origin == origin && known.frames == frames
        };
        if let Some(known) = all.iter_mut().rfind(is_same) {
            (known.end, known.length) = (end, known.length + length);
        } else if is_full {
            runtime.counters().lose(Loss::NamingBacklogFull, 1);
            walk.emit(Event::plain(&HOLDING_GVL), end, [0, length]);
        } else {
            all.push(Unnamed { frames, origin, end, length });
        }
        self.has_unnamed.set(true);
        Some(())
    }

    #[inline]
    pub fn name(&self, runtime: &Runtime, token: &impl CanWalk) {
        if self.has_unnamed.get() {
            self.name_all(runtime, token);
        }
    }

    #[cold]
    fn name_all<T: CanWalk>(&self, runtime: &Runtime, token: &T) -> Option<()> {
        let mut walk = Walk::of_tables(runtime, T::IN_SIGNAL)?;
        let mut all = self.all.try_lock()?;
        for stall in all.iter_mut().filter(|stall| stall.length > 0) {
            // SAFETY: the copy has been marked ever since it was made.
            let origin = match unsafe { walk.name_copy(token, &stall.frames, stall.origin) } {
                Ok(origin) => origin,
                Err(Miss::Busy | Miss::NewName) => return None,
                Err(_) => {
                    runtime.counters().lose(Loss::DictionaryFull, 1);
                    stall.origin
                }
            };
            walk.emit_at(origin, Event::plain(&HOLDING_GVL), stall.end, [0, std::mem::take(&mut stall.length)]);
        }
        self.has_unnamed.set(false);
        Some(())
    }

    /// `update` marks an object or follows it, and returns its address.
    pub fn update_objects(&self, update: &dyn Fn(vm::Value) -> vm::Value) {
        self.all
            .lock()
            .iter_mut()
            .filter(|stall| stall.length > 0)
            .for_each(|stall| stall.frames.update_objects(update));
    }

    pub fn mark_ids(&self, marks: &mut Marks) {
        let all = self.all.lock();
        all.iter()
            .filter(|stall| stall.length > 0)
            .for_each(|stall| record::mark(&stall.origin, &Event::plain(&HOLDING_GVL), marks));
    }

    pub fn stop(&self) {
        self.all.lock().clear();
    }
}
