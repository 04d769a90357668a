//! Follows lines that an edit has moved, so that they do not show as one that shrank and one that grew.
//!
//! The sources are not at hand, so the sampled lines of a file are paired by their method, order and cost.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::grouping::Group;

const MAX_SHIFT: i32 = 300;
/// Lines move in runs. A new run must raise the sum of likenesses by this much to be believed.
const PRICE_OF_A_MOVE: f64 = 4.0;

/// Renumbers the lines of `before`. Each side gives the cost of each of its groups, as a number of samples.
pub fn follow_moves(before: &mut [Group], samples: [&[f64]; 2], after: &[Group]) {
    let mut targets = HashMap::<_, BTreeMap<i32, f64>>::default();
    for (group, &samples) in after.iter().zip(samples[1]) {
        if let Some(line) = group.line.filter(|_| samples > 0.0) {
            targets.entry((&group.file, &group.name)).or_default().insert(line, samples);
        }
    }
    let mut files = HashMap::<_, Vec<(i32, usize)>>::default();
    for (index, group) in before.iter().enumerate() {
        if let Some(line) = group.line.filter(|_| samples[0][index] > 0.0) {
            files.entry(group.file.clone()).or_default().push((line, index));
        }
    }
    for mut lines in files.into_values() {
        lines.sort_unstable_by_key(|&(line, index)| (line, &before[index].name));
        let candidates = lines.iter().map(|&(line, index)| {
            let same_method = targets.get(&(&before[index].file, &before[index].name)).into_iter();
            let near = line.saturating_sub(MAX_SHIFT)..=line.saturating_add(MAX_SHIFT);
            let near = same_method.flat_map(|lines| lines.range(near.clone()));
            (line, near.map(|(&to, &other)| (to, likeness(samples[0][index], other))).collect())
        });
        let shifts = best_shifts(candidates.collect());
        for ((line, index), shift) in lines.into_iter().zip(shifts) {
            before[index].line = Some(line.saturating_add(shift).max(1));
        }
    }
}

/// Higher for well sampled lines, and up to twice as high if their costs agree.
fn likeness(before: f64, after: f64) -> f64 {
    let squared_score = (after - before).powi(2) / (after + before);
    before.min(after).ln_1p() * (1.0 + (-squared_score / 16.0).exp())
}

/// The last link of a chain of paired lines.
#[derive(Clone, Copy)]
struct Link {
    score: f64,
    previous: usize,
    position: usize,
    shift: i32,
}

/// Given each line with the likeness of the lines that it may have become, finds the best pairing that keeps their
/// order and uses no line twice. A line without a partner moves with the one above it.
fn best_shifts(lines: Vec<(i32, Vec<(i32, f64)>)>) -> Vec<i32> {
    let mut links = vec![Link { score: 0.0, previous: 0, position: 0, shift: 0 }];
    let mut by_shift = BTreeMap::from([(0, 0)]);
    // The best chain that ends at or above each line. Scores rise with the line.
    let mut by_end = BTreeMap::from([(i32::MIN, 0)]);
    for (position, (line, candidates)) in lines.iter().enumerate() {
        let first_new = links.len();
        for &(to, likeness) in candidates {
            let shift = to - line;
            let moved = by_end.range(..to).next_back().map(|(_, &at)| (at, links[at].score - PRICE_OF_A_MOVE));
            let continued = by_shift.get(&shift).map(|&at| (at, links[at].score));
            let (previous, score) =
                moved.into_iter().chain(continued).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, 0.0));
            links.push(Link { score: score + likeness, previous, position, shift });
        }
        for (at, &(to, _)) in (first_new..).zip(candidates) {
            by_shift.insert(links[at].shift, at);
            if by_end.range(..=to).next_back().is_some_and(|(_, &best)| links[best].score >= links[at].score) {
                continue;
            }
            while let Some((&end, _)) =
                by_end.range(to..).next().filter(|(_, other)| links[**other].score <= links[at].score)
            {
                by_end.remove(&end);
            }
            by_end.insert(to, at);
        }
    }
    let (mut shifts, mut at) = (vec![0; lines.len()], by_end.values().next_back().copied().unwrap_or(0));
    let mut end = lines.len();
    while at != 0 {
        let link = links[at];
        shifts[link.position..end].fill(link.shift);
        (end, at) = (link.position, link.previous);
    }
    shifts
}
