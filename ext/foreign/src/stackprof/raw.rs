//! The stacks of a dump that was recorded with `raw: true`.

use foldhash::HashMap;
use profile::origin::Gap;
use profile::{LabelSetId, StackId};

use super::dump::{Dump, Key};
use super::lines::Lines;
use super::mode::Mode;
use crate::draft::{Callee, Draft, MAX_ENTRIES};
use crate::error::{Error, Result};

/// Samples in a row that have one stack.
struct Run<'a> {
    /// Where its frames begin in `raw`, and its lines in `raw_lines`.
    at: usize,
    frames: &'a [u64],
    samples: u64,
}

fn runs(raw: &[u64]) -> Result<Vec<Run<'_>>> {
    let (mut runs, mut at) = (Vec::new(), 0);
    while let Some(&depth) = raw.get(at) {
        let entry = raw[at + 1..].get(..=usize::try_from(depth).unwrap_or(usize::MAX).min(raw.len()));
        let (&samples, frames) =
            entry.and_then(<[u64]>::split_last).ok_or_else(|| Error::invalid("its last raw stack is incomplete"))?;
        if runs.len() >= MAX_ENTRIES {
            return Err(Error::refused(format!("has more than {MAX_ENTRIES} samples")));
        }
        runs.push(Run { at: at + 1, frames, samples });
        at += frames.len() + 2;
    }
    Ok(runs)
}

struct Known {
    callee: Callee,
    labels: LabelSetId,
    lines: Lines,
}

struct Writer<'a> {
    draft: &'a mut Draft,
    mode: Mode,
    /// Those of the samples that are still to come.
    deltas: Option<&'a [i64]>,
}

impl Writer<'_> {
    fn add(&mut self, stack: StackId, labels: LabelSetId, samples: u64) -> Result<()> {
        let deltas = self.deltas.as_mut().and_then(|deltas| deltas.split_off(..samples as usize));
        let elapsed_ns = deltas.map(|deltas| {
            deltas.iter().fold(0_i64, |sum, &delta| sum.saturating_add(delta.max(0))).saturating_mul(1_000)
        });
        // A dump has no date, so its times count from 0.
        self.draft.duration_ns = self.draft.duration_ns.saturating_add(elapsed_ns.unwrap_or(0));
        let end_ns = elapsed_ns.map_or(0, |_| self.draft.duration_ns.max(1));
        self.draft.add(stack, labels, end_ns, self.mode.values(samples, elapsed_ns))
    }

    /// Gives each of the samples a line of the method that they end in.
    fn deal(&mut self, caller: StackId, leaf: &mut Known, samples: u64) -> Result<()> {
        let mut lines = (0..samples).map(|_| leaf.lines.next_own()).peekable();
        while let Some(line) = lines.next() {
            let alike = 1 + std::iter::from_fn(|| lines.next_if_eq(&line)).count();
            let stack = self.draft.call(caller, leaf.callee.at(line))?;
            self.add(stack, leaf.labels, alike as u64)?;
        }
        Ok(())
    }
}

/// Returns how many samples it has added.
pub fn add(dump: &Dump, raw: &[u64], mode: Mode, draft: &mut Draft) -> Result<u64> {
    let runs = runs(raw)?;
    let samples = runs.iter().fold(0_u64, |sum, run| sum.saturating_add(run.samples));
    let lines = dump.raw_lines.as_deref();
    if lines.is_some_and(|lines| lines.len() != raw.len()) {
        return Err(Error::invalid("its raw lines do not match its raw stacks"));
    }
    draft.origin.gaps.extend(lines.is_none().then_some(Gap::LinesOfStacks));
    let methods = dump.frames.iter().filter_map(|(key, method)| {
        let &Key::Number(id) = key else { return None };
        Some((
            id,
            Known {
                callee: draft.callee(method.frame()),
                labels: draft.labels(method.labels()),
                lines: Lines::of(method),
            },
        ))
    });
    let mut methods: HashMap<_, _> = methods.collect();
    let missing = |id| Error::invalid(format!("frame {id} is missing"));

    let deltas = dump.raw_timestamp_deltas.as_deref().filter(|deltas| deltas.len() as u64 == samples);
    let mut writer = Writer { draft, mode, deltas };
    for run in runs {
        let Some((last, callers)) = run.frames.split_last() else {
            writer.add(StackId::EMPTY, LabelSetId::EMPTY, run.samples)?;
            continue;
        };
        let caller = writer.draft.stack((run.at..).zip(callers).map(|(at, id)| {
            let method = methods.get(id).ok_or_else(|| missing(*id))?;
            Ok(method.callee.at(lines.map_or(method.lines.of_calls, |lines| lines[at])))
        }))?;
        let leaf = methods.get_mut(last).ok_or_else(|| missing(*last))?;
        // Dealing takes a step for each sample, and a file can claim any number of them.
        if lines.is_none() && samples <= 4 * MAX_ENTRIES as u64 {
            writer.deal(caller, leaf, run.samples)?;
        } else {
            let stack =
                writer.draft.call(caller, leaf.callee.at(lines.map_or(0, |lines| lines[run.at + callers.len()])))?;
            writer.add(stack, leaf.labels, run.samples)?;
        }
    }
    Ok(samples)
}
