//! Names the fallback's frames at a safe point, and then queues their samples.
//!
//! Naming allocates Ruby objects, which a hook must not. Until then the frames wait here, kept alive and in place.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use profile::dictionary::{Dictionary, Marks};
use profile::record::{Event, Record};
use profile::{Function, Location, LocationId, StackId, StringId};
use smallvec::SmallVec;
use vm::Value;
use vm::anchor::{self, Epoch};
use vm::public_frames::{self, Description, Frame, GAP};
use vm::token::Gvl;

use crate::counters::Loss;
use crate::engine::Engine;
use crate::ledger;
use crate::threads::Slot;

const MAX_WAITING: usize = 2048;

#[derive(Clone)]
pub struct Unnamed {
    frames: Vec<Frame>,
    thread: u64,
    ticket: u64,
    pub records: SmallVec<[Record; 2]>,
}

impl Unnamed {
    pub fn new(frames: Vec<Frame>, slot: &Slot) -> Self {
        Self { frames, thread: slot.key(), ticket: 0, records: SmallVec::new() }
    }

    pub fn ticket(&mut self, engine: &Engine) -> u64 {
        let mut backlog = engine.unnamed.lock();
        backlog.last_ticket += 1;
        self.ticket = backlog.last_ticket;
        self.ticket
    }

    /// Counting every object of one C method would otherwise fill the backlog.
    fn absorb(&mut self, next: &Self) -> bool {
        let [new] = next.records[..] else { return false };
        if next.ticket != 0 || self.frames != next.frames || !matches!(new.event, Event::Allocation { exact: true, .. })
        {
            return false;
        }
        match self.records.iter_mut().find(|old| (old.origin, old.event) == (new.origin, new.event)) {
            Some(old) => old.values[0] += new.values[0],
            None => self.records.push(new),
        }
        true
    }
}

#[derive(Default)]
pub struct Backlog {
    waiting: VecDeque<Unnamed>,
    last_ticket: u64,
    /// Good for one epoch.
    descriptions: (Epoch, HashMap<Value, Arc<Description>>),
}

impl Backlog {
    pub fn mark_objects(&self, mark: &dyn Fn(Value)) {
        self.waiting
            .iter()
            .flat_map(|unnamed| &unnamed.frames)
            .filter(|frame| frame.0 != GAP)
            .for_each(|frame| mark(frame.0));
    }

    /// Ruby 3.1 compacts long after it has marked, so frames that came in between were not kept in place.
    pub fn follow_objects(&mut self, new_address: &dyn Fn(Value) -> Value) {
        let frames = self.waiting.iter_mut().flat_map(|unnamed| &mut unnamed.frames);
        frames.filter(|frame| frame.0 != GAP).for_each(|frame| frame.0 = new_address(frame.0));
    }

    pub fn mark_ids(&self, marks: &mut Marks) {
        self.waiting
            .iter()
            .flat_map(|unnamed| &unnamed.records)
            .for_each(|record| marks.sample(&record.origin, &record.event));
    }
}

pub fn defer(engine: &Engine, unnamed: Unnamed) {
    let mut backlog = engine.unnamed.lock();
    if unnamed.records.is_empty() || backlog.waiting.back_mut().is_some_and(|last| last.absorb(&unnamed)) {
        return;
    }
    if backlog.waiting.len() < MAX_WAITING {
        return backlog.waiting.push_back(unnamed);
    }
    engine.counters.lose(Loss::NamingBacklogFull, 1);
    enqueue(engine, &unnamed, StackId::SKIPPED, None);
}

fn enqueue(engine: &Engine, unnamed: &Unnamed, stack: StackId, thread_name: Option<StringId>) {
    for mut record in unnamed.records.iter().copied() {
        record.origin.stack = stack;
        if record.origin.thread_name == StringId::EMPTY {
            record.origin.thread_name = thread_name.unwrap_or_default();
        }
        engine.enqueue(&record);
    }
}

/// Names all that waits. Collections that it sets off may add more.
pub fn catch_up(engine: &Engine, gvl: &Gvl) {
    let next_depth = || engine.unnamed.lock().waiting.front().map(|unnamed| unnamed.frames.len());
    // Naming one frame can move the next.
    let frame_at = |index: usize| engine.unnamed.lock().waiting.front().map(|unnamed| unnamed.frames[index]);
    if next_depth().is_none() {
        return;
    }
    let show_classes = engine.tables.lock().as_ref().is_some_and(|tables| tables.options.show_classes);
    let _ours = engine.allocations.mute();
    for depth in std::iter::from_fn(next_depth).take(MAX_WAITING) {
        let described: Vec<_> = (0..depth)
            .filter_map(frame_at)
            .map(|(code, line)| (describe(engine, gvl, code, show_classes), line))
            .collect();
        let mut tables = engine.tables.lock();
        let (Some(tables), Some(unnamed)) = (tables.as_mut(), engine.unnamed.lock().waiting.pop_front()) else {
            return;
        };
        tables.dictionary.make_room();
        let stack = intern(&mut tables.dictionary, &described).unwrap_or_else(|| {
            engine.counters.lose(Loss::DictionaryFull, 1);
            StackId::SKIPPED
        });
        let data = engine.threads.with_key(unnamed.thread).and_then(|slot| slot.data.try_lock());
        enqueue(engine, &unnamed, stack, data.and_then(|mut data| tables.thread_name(&mut data, stack)));
        if unnamed.ticket != 0 {
            engine.heap.lock().set_stack(unnamed.ticket, stack);
        }
    }
    ledger::relieve_queue(engine);
}

/// `None` for the gap in a deep stack.
fn describe(engine: &Engine, gvl: &Gvl, code: Value, show_classes: bool) -> Option<Arc<Description>> {
    let cached = |fresh: Option<Arc<Description>>| {
        let (epoch, known) = &mut engine.unnamed.lock().descriptions;
        if std::mem::replace(epoch, anchor::epoch()) != *epoch {
            known.clear();
        }
        known.extend(fresh.map(|fresh| (code, fresh)));
        known.get(&code).cloned()
    };
    if code == GAP {
        return None;
    }
    // SAFETY: the frame is still in the backlog, which the collector marks.
    cached(None).or_else(|| cached(Some(Arc::new(unsafe { public_frames::describe(gvl, code, show_classes) }))))
}

fn intern(dictionary: &mut Dictionary, frames: &[(Option<Arc<Description>>, i32)]) -> Option<StackId> {
    let mut place = (StringId::EMPTY, 0);
    let mut stack = StackId::EMPTY;
    for (description, line) in frames {
        let location = match description {
            None => LocationId::TRUNCATED,
            Some(description) => {
                if !description.path.is_empty() {
                    place = (dictionary.string(&description.path)?, *line);
                }
                let name = dictionary.string(&description.name)?;
                let function =
                    dictionary.function(Function { name, file: place.0, start_line: description.start_line })?;
                dictionary.location(Location { function, line: place.1 })?
            }
        };
        stack = dictionary.stack(stack, location)?;
    }
    Some(if frames.is_empty() { StackId::IN_NATIVE_CODE } else { stack })
}
