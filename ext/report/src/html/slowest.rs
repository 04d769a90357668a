//! The slowest requests, as the page shows them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::activity::Waits;
use super::calls::Cell;
use super::kinds::Kind;
use crate::blame::Blame;
use crate::operations::{self, abridged};
use crate::slowest::{Slow, Spent, operation_key};
use crate::tally::Tally;
use crate::text::short;

/// Rows of operations, for one of the slowest of all and for one of the slowest of its endpoint.
const MAX_STEPS: [usize; 2] = [250, 60];

pub fn data(blame: &Blame, Slow { request, pid, parts, difference, is_overall }: &Slow) -> Value {
    let lines: Tally<_> = parts.own.ranked().into_iter().map(|(stack, ns)| (blame.describe(stack), ns)).collect();
    let mut waits = Waits::default();
    for (&(_, labels), Spent { values: [_, wall, ..], .. }) in &parts.samples {
        waits.add(&blame.merged.tables, labels, *wall);
    }
    json!({
        "name": short(&request.endpoint),
        "request_id": request.request_id.as_deref().map(short),
        "is_overall": is_overall,
        "pid": pid,
        "thread": short(&request.thread_id),
        "start_ms": request.start_ns as f64 / 1e6,
        "split": waits.split(&blame.merged.run, request.time.parts().map(|ns| ns as f64)),
        "holder": parts.gvl_holders.largest().map(|(name, _)| name),
        "lock_holder": parts.lock_holders.largest().map(|(name, _)| name),
        "place": lines.largest().map(|(place, _)| place),
        "difference": difference,
    })
}

/// Its operations by name and line, in the order in which they first began. Without their times, the costliest is first.
pub fn steps(blame: &Blame, Slow { request, parts, is_overall, .. }: &Slow) -> Value {
    // Without a line of the application, the stack's last frame would only be the hook that counts operations.
    let line = |stack| match blame.lines.charged(stack) {
        0 => blame.lines.groups[0].name.clone(),
        _ => blame.describe(stack),
    };
    let mut steps = BTreeMap::<_, Spent>::new();
    for (&(stack, labels), spent) in parts.samples.iter().filter(|(_, spent)| spent.values[2..] != [0.0; 2]) {
        let Some((kind, name)) = operations::named(&blame.merged.tables, labels).next() else { continue };
        steps.entry((operation_key(kind, name), line(stack))).or_default().add(spent);
    }
    let mut steps: Vec<_> = steps.into_iter().collect();
    steps.sort_by(|(_, a), (_, b)| b.values[3].total_cmp(&a.values[3]));
    let omitted = steps.drain(MAX_STEPS[usize::from(!is_overall)].min(steps.len())..).count();
    if steps.iter().all(|(_, spent)| spent.span.is_some()) {
        steps.sort_by_key(|(_, spent)| spent.span.map(|[start, end]| (start, std::cmp::Reverse(end))));
    }
    let rows = steps.into_iter().map(|(((kind, name), place), Spent { values: [.., count, time], span })| {
        let span = span.map(|span| span.map(|ns| ns.saturating_sub(request.start_ns)));
        json!({ "kind": short(kind), "name": abridged(name), "place": place, "count": count, "time": time, "span": span })
    });
    json!({ "rows": rows.collect::<Vec<_>>(), "omitted": omitted, "is_folded": request.operations_folded })
}

/// Their samples, for the call tree.
pub fn cells<'a>(slowest: &'a [Slow], kinds: &'a [Kind]) -> impl Iterator<Item = Cell> {
    slowest.iter().enumerate().flat_map(move |(request, slow)| {
        slow.parts.samples.iter().map(move |(&(stack, labels), spent)| {
            let value =
                |kind: &Kind| Spent::TYPES.iter().position(|it| it.0 == kind.r#type).map_or(0.0, |at| spent.values[at]);
            Cell { stack, labels, request: Some(request), values: kinds.iter().map(value).collect() }
        })
    })
}
