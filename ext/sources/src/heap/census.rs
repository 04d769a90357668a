//! Turns the tracked objects and buffers into a period's estimates.
//!
//! An object counts for its slot, and a buffer for itself, so nothing counts twice.

use std::sync::Arc;

use capture::{Birth, Block, Piece};
use foldhash::HashMap;
use profile::names::{labels, types};
use profile::{StackId, StringId};
use recording::kind::{Kind, Measure, Value};
use recording::record::Event;
use recording::{Closing, Estimate};

use super::retainers::{Retention, Trace};
use super::table::Table;

/// Its details are the name of the object's class, and its age in collections.
pub static LIVE: Kind = Kind {
    measure: Measure::Count(&[types::HEAP_LIVE_SAMPLES, types::HEAP_LIVE_SIZE]),
    labels: &[(labels::ALLOCATION_CLASS, Value::Text(0)), (labels::GC_GEN_AGE, Value::Number(1))],
    leaf: None,
};

/// What is kept of a buffer beside its birth and its bytes.
pub struct Buffer {
    /// The count of collections that had finished marking when it was allocated.
    pub born: u64,
    pub trace: Trace,
}

/// `swept` is the count of collections that have freed all that they found dead.
pub fn take(closing: &mut Closing, table: &mut Table, buffers: &[Piece<Buffer>], swept: u64) {
    let (scale, collections) = (closing.scale_of(types::ALLOC_SAMPLES), table.collections());
    let mut weights = Vec::with_capacity(table.len());
    // The objects of this period get the scale of its allocations. They keep it for good if the recording goes on.
    for entry in table.entries_mut() {
        let weight = entry.weight * if entry.needs_scaling { scale } else { 1.0 };
        weights.push(weight);
        if closing.is_continuous {
            (entry.weight, entry.needs_scaling) = (weight, false);
        }
    }
    let estimate = |birth: &Birth, class: StringId, born: u64, retention: &Retention, values| {
        let event = Event { kind: &LIVE, details: [class.0, collections.saturating_sub(born).max(1) as u32] };
        Some(Estimate { texts: retention.labels(), ..birth.estimate(closing, event, values)? })
    };

    let mut estimates = Vec::new();
    let mut owners = HashMap::<*const Block, _>::default();
    // A buffer is taken to be of the class of the objects with buffers that its stack has made, if they are of one.
    let mut classes = HashMap::<StackId, StringId>::default();
    for (entry, weight) in table.entries().zip(weights) {
        owners.extend(entry.buffers.iter().map(|block| (block.as_ptr(), entry)));
        if entry.has_buffer() {
            let class = classes.entry(entry.birth.stack).or_insert(entry.class);
            *class = if *class == entry.class { entry.class } else { StringId::EMPTY };
        }
        if entry.trace.retention.is_alive(entry.has_survived) {
            let values = [weight, weight * entry.bytes() as f64];
            estimates.extend(estimate(&entry.birth, entry.class, entry.born, &entry.trace.retention, values));
        }
    }

    for piece in buffers {
        let Buffer { born, trace: Trace { retention, .. } } = &piece.extra;
        let Some(block) = piece.block().filter(|_| retention.is_alive(*born < swept)) else { continue };
        let owner = owners.get(&Arc::as_ptr(&block));
        let found = match retention {
            Retention::Held { class, .. } if !class.is_empty() => Some(class.clone()),
            _ => None,
        };
        let class = owner.map(|owner| owner.class).or_else(|| classes.get(&piece.birth.stack).copied());
        let class = class.filter(|_| found.is_none()).unwrap_or_default();
        if let Some(mut estimate) = estimate(&piece.birth, class, *born, retention, [0.0, piece.bytes()]) {
            estimate.stack = owner.map_or(estimate.stack, |owner| owner.birth.stack);
            if class == StringId::EMPTY {
                estimate.texts.push((labels::ALLOCATION_CLASS, found.unwrap_or_else(|| labels::BUFFER.into())));
            }
            estimates.push(estimate);
        }
    }
    // If there are too many holders to name, the largest keep their names.
    estimates.sort_by(|a, b| b.values[1].total_cmp(&a.values[1]));
    estimates.into_iter().for_each(|estimate| closing.add_estimate(estimate));
}
