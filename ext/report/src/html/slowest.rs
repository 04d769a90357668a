//! The slowest requests, as the page shows them.

use serde_json::{Value, json};

use crate::blame::Blame;
use crate::operations::abridged;
use crate::slowest::Slow;
use crate::tally::Tally;
use crate::text::short;

const MAX_OPERATIONS: usize = 30;

pub fn data(blame: &Blame, Slow { request, pid, parts, difference }: &Slow) -> Value {
    let lines: Tally<_> = parts.own.ranked().into_iter().map(|(stack, ns)| (blame.describe(stack), ns)).collect();
    let operations = parts.ranked_operations().into_iter().take(MAX_OPERATIONS).map(|(kind, name, sums)| {
        json!({ "kind": short(kind), "name": abridged(name), "count": sums.count, "time": sums.own })
    });
    json!({
        "name": short(&request.endpoint),
        "request_id": request.request_id.as_deref().map(short),
        "pid": pid,
        "thread": short(&request.thread_id),
        "start_ms": request.start_ns as f64 / 1e6,
        "cpu": request.time.cpu_ns,
        "gc": request.time.gc_ns,
        "gvl": request.time.gvl_wait_ns,
        "other": request.time.other_wait_ns,
        "holder": parts.gvl_holders.largest().map(|(name, _)| name),
        "place": lines.largest().map(|(place, _)| place),
        "difference": difference,
        "operations": operations.collect::<Vec<_>>(),
    })
}
