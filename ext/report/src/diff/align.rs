//! Follows lines that an edit has moved, so that they do not show as one that shrank and one that grew.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::grouping::Group;

const MAX_SHIFT: i32 = 300;

/// Renumbers the lines of `before`. Each side gives a cost for each group, on one scale. A file's lines move in runs,
/// and a new run must match at least `penalty` more cost to be believed.
pub fn follow_moves(before: &mut [Group], costs: [&[f64]; 2], after: &[Group], penalty: f64) {
    let mut targets = HashMap::<_, BTreeMap<i32, f64>>::default();
    for (group, &cost) in after.iter().zip(costs[1]) {
        if let Some(line) = group.line {
            targets.entry((&group.file, &group.name)).or_default().insert(line, cost);
        }
    }
    let mut files = HashMap::<_, Vec<(i32, usize)>>::default();
    for (index, group) in before.iter().enumerate() {
        if let Some(line) = group.line {
            files.entry(group.file.clone()).or_default().push((line, index));
        }
    }
    for mut lines in files.into_values() {
        lines.sort_unstable();
        let matches = lines.iter().map(|&(line, index)| {
            let same_method = targets.get(&(&before[index].file, &before[index].name)).into_iter();
            let near = line.saturating_sub(MAX_SHIFT)..=line.saturating_add(MAX_SHIFT);
            let near = same_method.flat_map(|lines| lines.range(near.clone()));
            near.map(|(&to, &cost)| (to - line, cost.min(costs[0][index]))).collect()
        });
        let shifts = best_shifts(&matches.collect::<Vec<_>>(), penalty);
        for ((line, index), shift) in lines.into_iter().zip(shifts) {
            before[index].line = Some(line.saturating_add(shift).max(1));
        }
    }
}

/// Given the cost that each line would match at each shift, the shifts that match most, by Viterbi's algorithm.
fn best_shifts(matches: &[BTreeMap<i32, f64>], penalty: f64) -> Vec<i32> {
    let shifts: BTreeSet<_> = matches.iter().flat_map(BTreeMap::keys).copied().filter(|&shift| shift != 0).collect();
    let shifts: Vec<_> = [0].into_iter().chain(shifts).collect();
    let best = |scores: &[f64]| (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0);
    let mut scores: Vec<_> = shifts.iter().map(|&shift| if shift == 0 { 0.0 } else { -penalty }).collect();
    let mut steps = Vec::with_capacity(matches.len());
    for matched in matches {
        let leader = best(&scores);
        let switched = scores[leader] - penalty;
        steps.push((leader, scores.iter().map(|&score| switched > score).collect::<Vec<_>>()));
        for (score, shift) in scores.iter_mut().zip(&shifts) {
            *score = score.max(switched) + matched.get(shift).unwrap_or(&0.0);
        }
    }
    let mut state = best(&scores);
    let mut path = vec![0; matches.len()];
    for (shift, (leader, switched)) in path.iter_mut().zip(steps).rev() {
        *shift = shifts[state];
        state = if switched[state] { leader } else { state };
    }
    path
}
