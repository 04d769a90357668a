//! Samples that wait for their frames to be named, when stacks are read with public calls.
//!
//! Naming allocates Ruby objects, which a hook must not do. Until the next safe point the frames wait here, and the
//! collector keeps them alive and in place.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroU64;
use std::sync::Arc;

use profile::dictionary::Marks;
use recording::kind::Measure;
use recording::record::{self, Record};
use smallvec::SmallVec;
use vm::Value;
use vm::gc_root::{self, Epoch};
use vm::public_frames::{Description, Frame, GAP};

use crate::thread::ThreadHandle;

pub const MAX_WAITING: usize = 2048;

/// Stands for a stack that has no ID yet. The source that asked for it is told the ID once there is one.
/// Later ones are greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct PendingStack(NonZeroU64);

/// The frames of one walk, with the records that were made of it.
pub struct Unnamed {
    pub frames: Vec<Frame>,
    pub thread: Option<ThreadHandle>,
    pub pending: Option<PendingStack>,
    pub records: SmallVec<[Record; 2]>,
}

impl Unnamed {
    pub fn new(frames: Vec<Frame>, thread: Option<ThreadHandle>) -> Self {
        Self { frames, thread, pending: None, records: SmallVec::new() }
    }

    /// Adds an exact count with the same frames to its own. Counting every object that one C method makes would
    /// otherwise fill the backlog.
    fn absorb(&mut self, next: &Self) -> bool {
        let [new] = next.records[..] else { return false };
        if next.pending.is_some()
            || !matches!(new.event.kind.measure, Measure::ExactCount(_))
            || self.frames != next.frames
        {
            return false;
        }
        match self.records.iter_mut().find(|old| (old.origin, old.event) == (new.origin, new.event)) {
            Some(old) => old.values = [old.values[0] + new.values[0], old.values[1] + new.values[1]],
            None => self.records.push(new),
        }
        true
    }
}

#[derive(Default)]
pub struct Backlog {
    pub(crate) waiting: VecDeque<Unnamed>,
    pending_stacks: u64,
    /// What is known of each piece of code by its address, which holds until the next collection.
    descriptions: HashMap<Value, Arc<Description>>,
    described_in: Epoch,
}

impl Backlog {
    pub(crate) fn new_pending_stack(&mut self) -> PendingStack {
        self.pending_stacks += 1;
        PendingStack(NonZeroU64::MIN.saturating_add(self.pending_stacks))
    }

    /// Gives the samples back if the backlog is full.
    pub(crate) fn add(&mut self, unnamed: Unnamed) -> Option<Unnamed> {
        if unnamed.records.is_empty() || self.waiting.back_mut().is_some_and(|last| last.absorb(&unnamed)) {
            return None;
        }
        if self.waiting.len() >= MAX_WAITING {
            return Some(unnamed);
        }
        self.waiting.push_back(unnamed);
        None
    }

    pub(crate) fn descriptions(&mut self) -> &mut HashMap<Value, Arc<Description>> {
        if std::mem::replace(&mut self.described_in, gc_root::epoch()) != self.described_in {
            self.descriptions.clear();
        }
        &mut self.descriptions
    }

    pub fn mark_objects(&self, mark: &dyn Fn(Value)) {
        let frames = self.waiting.iter().flat_map(|unnamed| &unnamed.frames);
        frames.filter(|frame| frame.0 != GAP).for_each(|frame| mark(frame.0));
    }

    /// Ruby 3.1 compacts long after it has marked, so frames that came in between were not kept in place.
    pub fn follow_objects(&mut self, new_address: &dyn Fn(Value) -> Value) {
        let frames = self.waiting.iter_mut().flat_map(|unnamed| &mut unnamed.frames);
        frames.filter(|frame| frame.0 != GAP).for_each(|frame| frame.0 = new_address(frame.0));
    }

    pub fn mark_ids(&self, marks: &mut Marks) {
        let records = self.waiting.iter().flat_map(|unnamed| &unnamed.records);
        records.for_each(|Record { origin, event, .. }| record::mark(origin, event, marks));
    }
}
