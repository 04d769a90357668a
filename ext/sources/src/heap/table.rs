//! A table of the addresses of sampled objects, which keeps none of them alive.
//!
//! When a collection has marked, the entries whose objects are unmarked are dropped, before their slots can be used
//! again. When it compacts, the others follow their objects.

use accounting::Random;
use capture::PendingStack;
use profile::StackId;
use vm::gc::{self, HeapInspector};
use vm::os::clock;
use vm::token::{Gvl, InHook};
use vm::{Value, object};

use super::entry::{Entry, Sizing};

/// At this size the table keeps a random part of its entries, with more weight each.
const MAX_TRACKED: usize = 20_000;
/// How many old objects each minor collection measures again, in turn.
const REMEASURED: usize = 64;

pub struct Table {
    inspector: HeapInspector,
    sizing: Sizing,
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
    pub fn new(gvl: &Gvl, inspector: HeapInspector, sizing: Sizing, sample_rate: f64) -> Self {
        let (collections, random) = (gc::count(gvl), Random::seeded(clock::monotonic()));
        let (young, old, least_weight, next_remeasured) = Default::default();
        Self { inspector, sizing, sample_rate, young, old, least_weight, collections, next_remeasured, random }
    }

    pub fn len(&self) -> usize {
        self.young.len() + self.old.len()
    }

    pub fn collections(&self) -> u64 {
        self.collections
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.old.iter().chain(&self.young)
    }

    pub fn entries_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Entry> {
        self.old.iter_mut().chain(&mut self.young)
    }

    pub fn add(&mut self, mut entry: Entry) {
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
        if let Some(weight) = self.random.thin(entry.weight, least) {
            entry.weight = weight;
            self.young.push(entry);
        }
    }

    pub fn name_stack(&mut self, pending: PendingStack, stack: StackId) {
        self.entries_mut().rev().any(|entry| entry.birth.name_stack(pending, stack));
    }

    /// A collection that went by unseen may have freed any object, so then all are forgotten. Returns how many.
    fn forget_all(&mut self) -> u64 {
        (self.young.drain(..).count() + self.old.drain(..).count()) as u64
    }

    /// For when marking has ended. Returns how many objects had to be forgotten.
    pub fn drop_unmarked(&mut self, hook: &InHook) -> u64 {
        let previous = std::mem::replace(&mut self.collections, gc::count(hook));
        let forgotten = if self.collections - previous > 1 { self.forget_all() } else { 0 };
        let Self { inspector, sizing, .. } = *self;
        // SAFETY: each entry's object survived every earlier marking, and this one's sweep has not begun.
        let survives = |entry: &mut Entry| unsafe {
            entry.has_survived = inspector.is_marked(hook, entry.address);
            if entry.has_survived {
                entry.measure(&inspector, sizing, hook);
            }
            entry.has_survived
        };
        if gc::is_major(hook) {
            self.old.retain_mut(survives);
        } else {
            self.next_remeasured =
                (self.next_remeasured + REMEASURED) % self.old.len().next_multiple_of(REMEASURED).max(1);
            for entry in self.old.iter_mut().skip(self.next_remeasured).take(REMEASURED) {
                // SAFETY: a minor collection frees no old object.
                unsafe { entry.measure(&inspector, sizing, hook) };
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
        self.entries_mut().for_each(|entry| entry.address = new_address(entry.address));
        forgotten
    }

    /// Measures the kinds of object that cannot be measured during a collection, and all others afresh.
    pub fn measure_all(&mut self, gvl: &Gvl) {
        let Self { inspector, sizing, .. } = *self;
        if gc::count(gvl) == self.collections {
            // SAFETY: the last marking has been seen, so no entry's object has been freed.
            self.entries_mut()
                .filter(|entry| entry.has_survived)
                .for_each(|entry| unsafe { entry.measure(&inspector, sizing, gvl) });
        }
    }
}
