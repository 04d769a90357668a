//! The live heap: a table of the addresses of sampled objects, which keeps none of them alive.
//!
//! When a collection has marked, the entries whose objects are unmarked are dropped, before their slots can be used
//! again. When it compacts, the others follow their objects.

use std::sync::Arc;

use profile::dictionary::Marks;
use profile::period::LiveObject;
use profile::{Random, StackId, StringId};
use vm::gc::{self, HeapInspector};
use vm::token::{Gvl, InHook, OnThread};
use vm::{Value, object};

use crate::context::request::Request;
use crate::counters::Loss;
use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::overhead;
use crate::sampling::Walk;
use crate::threads::Slot;

/// At this size the table keeps a random part of its entries, with more weight each.
const MAX_TRACKED: usize = 20_000;
/// How many old objects each minor collection measures again, in turn.
const REMEASURED: usize = 64;
/// The smallest slot, for objects that have not been measured.
const SLOT_BYTES: u64 = 40;

struct Entry {
    address: Value,
    stack: StackId,
    /// In the fallback, what the stack will be made known under.
    ticket: u64,
    class: StringId,
    request: Option<Arc<Request>>,
    /// The count of collections when it was allocated.
    born: u64,
    weight: f64,
    is_scaled: bool,
    survived: bool,
    bytes: u64,
}

#[derive(Default)]
pub struct Heap {
    inspector: Option<HeapInspector>,
    measures_sizes: bool,
    sample_rate: f64,
    young: Vec<Entry>,
    /// Only a major collection can free these.
    old: Vec<Entry>,
    /// Lighter objects are kept by chance, and then weigh this much.
    least_weight: f64,
    last_marked: u64,
    next_remeasured: usize,
    random: Random,
}

impl Entry {
    /// The object must be alive.
    unsafe fn measure(&mut self, inspector: &HeapInspector, on_thread: &impl OnThread) {
        // SAFETY: the caller vouches for the object.
        self.bytes = unsafe { inspector.size_of(on_thread, self.address) }.unwrap_or(self.bytes);
    }
}

impl Heap {
    pub fn new(gvl: &Gvl, inspector: HeapInspector, measures_sizes: bool, sample_rate: u32) -> Self {
        let (last_marked, random) = (gc::count(gvl), Random::seeded(vm::os::clock::monotonic()));
        Self {
            inspector: Some(inspector),
            measures_sizes,
            sample_rate: sample_rate.into(),
            last_marked,
            random,
            ..Self::default()
        }
    }

    pub fn tracked(&self) -> usize {
        self.young.len() + self.old.len()
    }

    fn entries(&mut self) -> impl DoubleEndedIterator<Item = &mut Entry> {
        self.old.iter_mut().chain(&mut self.young)
    }

    /// The weight with which an object is kept, if it is. The expected weight stays as it was.
    fn thin(random: &mut Random, weight: f64, least: f64) -> Option<f64> {
        (weight >= least || random.chance(weight / least)).then_some(weight.max(least))
    }

    fn add(&mut self, mut entry: Entry) {
        while self.tracked() >= MAX_TRACKED {
            let mean = self.entries().map(|entry| entry.weight).sum::<f64>() / MAX_TRACKED as f64;
            self.least_weight = 2.0 * mean;
            let Self { young, old, random, least_weight, .. } = self;
            for entries in [young, old] {
                entries.retain_mut(|entry| {
                    Self::thin(random, entry.weight, *least_weight).map(|kept| entry.weight = kept).is_some()
                });
            }
        }
        let least = self.least_weight.max(entry.weight * self.sample_rate);
        if let Some(weight) = Self::thin(&mut self.random, entry.weight, least) {
            entry.weight = weight;
            self.young.push(entry);
        }
    }

    pub fn set_stack(&mut self, ticket: u64, stack: StackId) {
        if let Some(entry) = self.entries().rfind(|entry| entry.ticket == ticket) {
            entry.stack = stack;
        }
    }

    /// A collection that went by unseen may have freed any object, so then all are forgotten.
    fn forget_if_behind(&mut self, engine: &Engine, behind: bool) {
        if behind {
            engine.counters.lose(Loss::HeapUntracked, self.tracked() as u64);
            self.young.clear();
            self.old.clear();
        }
    }

    fn drop_unmarked(&mut self, engine: &Engine, hook: &InHook) {
        let Some(inspector) = self.inspector else { return };
        let count = gc::count(hook);
        let previous = std::mem::replace(&mut self.last_marked, count);
        self.forget_if_behind(engine, count - previous > 1);
        let measures_sizes = self.measures_sizes;
        // SAFETY: each entry's object survived every earlier marking, and this one's sweep has not begun.
        let survives = |entry: &mut Entry| unsafe {
            entry.survived = inspector.is_marked(hook, entry.address);
            if entry.survived && measures_sizes {
                entry.measure(&inspector, hook);
            }
            entry.survived
        };
        if gc::is_major(hook) {
            self.old.retain_mut(survives);
        } else if measures_sizes {
            self.next_remeasured =
                (self.next_remeasured + REMEASURED) % self.old.len().next_multiple_of(REMEASURED).max(1);
            // SAFETY: a minor collection frees no old object.
            self.old
                .iter_mut()
                .skip(self.next_remeasured)
                .take(REMEASURED)
                .for_each(|entry| unsafe { entry.measure(&inspector, hook) });
        }
        self.young.retain_mut(survives);
        // SAFETY: the objects that are left are alive.
        self.old.extend(self.young.extract_if(.., |entry| unsafe { object::is_old(hook, entry.address) }));
        if self.tracked() < MAX_TRACKED / 8 {
            self.least_weight /= 2.0;
        }
    }

    /// Measures the kinds of object that cannot be measured during a collection, and all others afresh.
    pub fn measure_all(&mut self, gvl: &Gvl) {
        if let Some(inspector) = self.inspector.filter(|_| self.measures_sizes && gc::count(gvl) == self.last_marked) {
            // SAFETY: the last marking has been seen, so no entry's object has been freed.
            self.entries().filter(|entry| entry.survived).for_each(|entry| unsafe { entry.measure(&inspector, gvl) });
        }
    }

    /// The objects that have survived a collection. Those of this period get the scale of its allocations, for good
    /// if the period `is_main`.
    pub fn live_objects(&mut self, scale: f64, is_main: bool) -> Vec<LiveObject> {
        let count = self.last_marked;
        let describe = |entry: &mut Entry| {
            let weight = entry.weight * if entry.is_scaled { 1.0 } else { scale };
            if is_main {
                (entry.weight, entry.is_scaled) = (weight, true);
            }
            let Entry { stack, class, born, bytes, survived, .. } = *entry;
            let endpoint = || entry.request.as_ref().and_then(|request| request.name());
            survived.then(|| LiveObject {
                stack,
                class,
                endpoint: endpoint(),
                age: count.saturating_sub(born).max(1),
                weight,
                bytes,
            })
        };
        self.entries().filter_map(describe).collect()
    }

    pub fn mark_ids(&mut self, marks: &mut Marks) {
        for entry in self.entries() {
            marks.stack(entry.stack);
            marks.string(entry.class);
        }
    }
}

pub fn track(
    engine: &Engine,
    hook: &InHook,
    walk: &mut Walk,
    slot: &Slot,
    (address, class): (Value, StringId),
    weight: f64,
) {
    let request = slot.data.try_lock().and_then(|data| data.current.context.request().cloned());
    let (stack, ticket, born) = (walk.origin.stack, walk.ticket(), gc::count(hook));
    let is_scaled = engine.is(on::EXACT_ALLOCATIONS);
    let entry =
        Entry { address, stack, ticket, class, request, born, weight, is_scaled, survived: false, bytes: SLOT_BYTES };
    guard(on::HEAP, |engine| engine.heap.lock().add(entry));
}

pub fn marked(hook: &InHook) {
    guard(on::HEAP, |engine| {
        let started = vm::os::clock::monotonic();
        engine.heap.lock().drop_unmarked(engine, hook);
        overhead::charge(&engine.counters.hooks_ns, started);
    });
}

pub fn compacted(hook: &InHook, new_address: &dyn Fn(Value) -> Value) {
    guard(on::HEAP, |engine| {
        let mut heap = engine.heap.lock();
        let behind = gc::count(hook) != heap.last_marked;
        heap.forget_if_behind(engine, behind);
        heap.entries().for_each(|entry| entry.address = new_address(entry.address));
    });
}
