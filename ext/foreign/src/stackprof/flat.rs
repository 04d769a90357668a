//! A dump without stacks. It has the counts of each method and line, so each becomes a stack of one frame.

use foldhash::HashMap;
use profile::StackId;
use profile::origin::{CalleeCost, Gap};

use super::dump::{Dump, Method};
use super::mode::Mode;
use crate::draft::Draft;
use crate::error::Result;

/// Returns how many samples it has added.
pub fn add(dump: &Dump, mode: Mode, draft: &mut Draft) -> Result<u64> {
    let mut added = 0_u64;
    // The own and the total count of each row that `top` can have, by its name, file and line.
    let mut rows = HashMap::<_, (StackId, u64, u64)>::default();
    for (key, method) in &dump.frames {
        let (frame, labels) = (method.frame(), draft.labels(method.labels()));
        let callee = draft.callee(frame);
        let mut count = |line, stack, own: u64, total: u64| {
            let row = rows.entry((frame.name, frame.file, line)).or_insert((stack, 0, 0));
            (row.1, row.2) = (row.1.saturating_add(own), row.2.saturating_add(total));
        };
        let mut without_line = method.samples;
        for (line, counts) in method.lines().filter(|_| !frame.is_c_method()) {
            let (stack, own) = (draft.call(StackId::EMPTY, callee.at(line))?, counts.own.min(without_line));
            draft.add(stack, labels, 0, mode.values(own, None))?;
            without_line -= own;
            // stackprof counts a line again at each level of a recursion.
            count(Some(line), stack, own, counts.total.min(method.total_samples));
        }
        let stack = draft.call(StackId::EMPTY, callee)?;
        draft.add(stack, labels, 0, mode.values(without_line, None))?;
        added = added.saturating_add(method.samples);

        // Two frames can have one name and file, as `<main>` has. What one spends in the other must count once.
        let is_namesake = |other: &Method| (other.frame().name, other.frame().file) == (frame.name, frame.file);
        let nested = method.edges.iter().filter(|(to, _)| *to != key && dump.frames.get(to).is_some_and(is_namesake));
        let total = nested.fold(method.total_samples, |total, (_, &count)| total.saturating_sub(count));
        count(None, stack, method.samples, total);
        if method.lines.is_empty() || frame.is_c_method() {
            count(Some(0), stack, method.samples, total);
        }
    }
    let costs = rows.into_iter().map(|((.., line), (stack, own, total))| CalleeCost {
        stack,
        is_of_line: line.is_some(),
        values: mode.values(total.min(dump.samples).saturating_sub(own), None).into_vec(),
    });
    draft.origin.callee_costs = Some(costs.collect());
    draft.origin.gaps.insert(Gap::Stacks);
    Ok(added)
}
