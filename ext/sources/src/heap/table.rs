//! A table of the addresses of sampled objects, which keeps none of them alive.
//!
//! When a collection has marked, the entries whose objects are unmarked are dropped, before their slots can be used
//! again. When it compacts, the others follow their objects.

use std::sync::Arc;

use accounting::Random;
use capture::context::Request;
use capture::{PendingStack, Walk};
use profile::{StackId, StringId};
use recording::record::ThreadId;
use vm::gc::{self, HeapInspector};
use vm::os::clock;
use vm::token::{Gvl, InHook, OnThread};
use vm::{Value, object};

use crate::source::SampledObject;

/// At this size the table keeps a random part of its entries, with more weight each.
const MAX_TRACKED: usize = 20_000;
/// How many old objects each minor collection measures again, in turn.
const REMEASURED: usize = 64;
/// The size of Ruby's smallest slot, which stands for an object that has not been measured.
const SLOT_BYTES: u64 = 40;

pub struct Entry {
    address: Value,
    pub stack: StackId,
    pending_stack: Option<PendingStack>,
    pub class: StringId,
    pub thread: ThreadId,
    pub request: Option<Arc<Request>>,
    /// The count of collections when it was allocated.
    pub born: u64,
    /// How many objects it stands for, and whether that has been scaled to Ruby's count of them.
    pub weight: f64,
    pub is_scaled: bool,
    /// It has outlived at least one collection.
    pub has_survived: bool,
    pub bytes: u64,
}

impl Entry {
    pub fn new(sampled: &SampledObject, walk: &mut Walk, request: Option<Arc<Request>>, born: u64) -> Self {
        Self {
            address: sampled.object.address,
            stack: walk.origin.stack,
            pending_stack: walk.pending_stack(),
            class: sampled.class,
            thread: walk.origin.thread,
            request,
            born,
            weight: sampled.weight,
            is_scaled: sampled.is_exact,
            has_survived: false,
            bytes: SLOT_BYTES,
        }
    }

    /// # Safety
    ///
    /// The object must be alive.
    unsafe fn measure(&mut self, inspector: &HeapInspector, on_thread: &impl OnThread) {
        // SAFETY: the caller vouches for the object.
        self.bytes = unsafe { inspector.size_of(on_thread, self.address) }.unwrap_or(self.bytes);
    }
}

pub struct Table {
    inspector: HeapInspector,
    measures_sizes: bool,
    /// One sampled object in this many is tracked.
    sample_rate: f64,
    young: Vec<Entry>,
    /// Only a major collection can free these.
    old: Vec<Entry>,
    /// Lighter objects are kept by chance, and then weigh this much.
    least_weight: f64,
    /// The count of collections when the table last saw marking end.
    collections: u64,
    next_remeasured: usize,
    random: Random,
}

impl Table {
    pub fn new(gvl: &Gvl, inspector: HeapInspector, measures_sizes: bool, sample_rate: f64) -> Self {
        let (collections, random) = (gc::count(gvl), Random::seeded(clock::monotonic()));
        let (young, old, least_weight, next_remeasured) = Default::default();
        Self { inspector, measures_sizes, sample_rate, young, old, least_weight, collections, next_remeasured, random }
    }

    pub fn len(&self) -> usize {
        self.young.len() + self.old.len()
    }

    pub fn collections(&self) -> u64 {
        self.collections
    }

    pub fn entries(&mut self) -> impl DoubleEndedIterator<Item = &mut Entry> {
        self.old.iter_mut().chain(&mut self.young)
    }

    pub fn add(&mut self, entry: Entry) {
        while self.len() >= MAX_TRACKED {
            let mean = self.entries().map(|entry| entry.weight).sum::<f64>() / MAX_TRACKED as f64;
            self.least_weight = 2.0 * mean;
            let Self { young, old, random, least_weight, .. } = self;
            for entries in [young, old] {
                entries.retain_mut(|entry| {
                    random.thin(entry.weight, *least_weight).map(|kept| entry.weight = kept).is_some()
                });
            }
        }
        let least = self.least_weight.max(entry.weight * self.sample_rate);
        self.young.extend(self.random.thin(entry.weight, least).map(|weight| Entry { weight, ..entry }));
    }

    pub fn set_stack(&mut self, pending: PendingStack, stack: StackId) {
        if let Some(entry) = self.entries().rfind(|entry| entry.pending_stack == Some(pending)) {
            entry.stack = stack;
        }
    }

    /// A collection that went by unseen may have freed any object, so then all are forgotten. Returns how many.
    fn forget_all(&mut self) -> u64 {
        (self.young.drain(..).count() + self.old.drain(..).count()) as u64
    }

    /// For when marking has ended. Returns how many objects had to be forgotten.
    pub fn drop_unmarked(&mut self, hook: &InHook) -> u64 {
        let previous = std::mem::replace(&mut self.collections, gc::count(hook));
        let forgotten = if self.collections - previous > 1 { self.forget_all() } else { 0 };
        let Self { inspector, measures_sizes, .. } = *self;
        // SAFETY: each entry's object survived every earlier marking, and this one's sweep has not begun.
        let survives = |entry: &mut Entry| unsafe {
            entry.has_survived = inspector.is_marked(hook, entry.address);
            if entry.has_survived && measures_sizes {
                entry.measure(&inspector, hook);
            }
            entry.has_survived
        };
        if gc::is_major(hook) {
            self.old.retain_mut(survives);
        } else if measures_sizes {
            self.next_remeasured =
                (self.next_remeasured + REMEASURED) % self.old.len().next_multiple_of(REMEASURED).max(1);
            for entry in self.old.iter_mut().skip(self.next_remeasured).take(REMEASURED) {
                // SAFETY: a minor collection frees no old object.
                unsafe { entry.measure(&inspector, hook) };
            }
        }
        self.young.retain_mut(survives);
        // SAFETY: the objects that are left are alive.
        self.old.extend(self.young.extract_if(.., |entry| unsafe { object::is_old(hook, entry.address) }));
        if self.len() < MAX_TRACKED / 8 {
            self.least_weight /= 2.0;
        }
        forgotten
    }

    /// For when compaction has ended. Returns how many objects had to be forgotten.
    pub fn follow_objects(&mut self, hook: &InHook, new_address: &dyn Fn(Value) -> Value) -> u64 {
        let forgotten = if gc::count(hook) != self.collections { self.forget_all() } else { 0 };
        self.entries().for_each(|entry| entry.address = new_address(entry.address));
        forgotten
    }

    /// Measures the kinds of object that cannot be measured during a collection, and all others afresh.
    pub fn measure_all(&mut self, gvl: &Gvl) {
        let inspector = self.inspector;
        if self.measures_sizes && gc::count(gvl) == self.collections {
            // SAFETY: the last marking has been seen, so no entry's object has been freed.
            self.entries()
                .filter(|entry| entry.has_survived)
                .for_each(|entry| unsafe { entry.measure(&inspector, gvl) });
        }
    }
}
