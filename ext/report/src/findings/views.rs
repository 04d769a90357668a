//! Templates that are slow by themselves, apart from their partials and queries.

use std::collections::BTreeMap;

use profile::names::operations::VIEW;
use profile::names::{labels, states, types};

use super::calls::NOT_ITS_FAULT;
use super::finding::Finding;
use super::scope::{Scope, Words};
use crate::blame::Line;
use crate::merge::Row;
use crate::operations::{Sums, abridged, inside, loads_around};
use crate::tally::Tally;
use crate::text::{short, time};

const MIN_VIEW_NS: f64 = 20e6;

const SLOW_VIEW: Words = Words {
    kind: "slow_view",
    title: "Slow view",
    remedy: "Cache the fragment, or work the value out once before rendering.",
};
const MANY_PARTIALS: Words = Words {
    remedy: "Render fewer, by pages or as one `collection:` with `cached: true`, or do less in each.",
    ..SLOW_VIEW
};

/// The line of the template itself that most of the samples went through.
fn line_in<'a>(scope: &Scope<'a>, view: &str, rows: &[(&'a Row, f64)]) -> Option<Line> {
    let (merged, lines) = (scope.blame.merged, &scope.blame.lines);
    let is_its = |group: &usize| {
        lines.groups[*group].file.as_deref().is_some_and(|file| file.ends_with(view) || view.ends_with(file))
    };
    let group_of = |row: &Row| merged.callers(row.stack).map(|frame| lines.own[frame.index()] as usize).find(is_its);
    let (group, _) = rows.iter().filter_map(|&(row, ns)| Some((group_of(row)?, ns))).collect::<Tally<_>>().largest()?;
    Some(scope.blame.line(group, &lines.groups[group], rows))
}

/// Each with the name of its view. The time of the `explained` lines is left out, as they have findings already.
pub fn slow_views<'a>(scope: &Scope<'a>, explained: &[usize]) -> Vec<(&'a str, Finding)> {
    let (blame, merged) = (scope.blame, scope.blame.merged);
    let mut views = BTreeMap::<_, (Sums, Vec<_>)>::new();
    for one in scope.operations(VIEW) {
        let (sums, callers) = views.entry(one.name).or_default();
        *sums += one.sums;
        callers.push((one.row, one.sums.own));
    }
    let (mut excused, mut samples) = (Tally::default(), BTreeMap::<_, Vec<_>>::new());
    for (row, ns) in scope.costs(types::WALL_TIME).filter(|(row, _)| !scope.is_in_call(row) && !blame.is_gc(row)) {
        let (Some(view), Some(state)) = (inside(merged, row, VIEW), blame.label(row, labels::STATE)) else { continue };
        let is_loading = scope.traits(row).is_loading;
        // The view's clock has left out the files that it loads, and its waits for the GVL.
        let is_compiling = is_loading && state == states::HAD_CPU && loads_around(merged, row.stack).next().is_none();
        let is_explained = explained.contains(&blame.lines.charged(row.stack));
        match state {
            states::WAITING_FOR_GVL => {}
            states::UNKNOWN if merged.run.hides_gvl_waits() => {}
            _ if is_compiling || is_explained || NOT_ITS_FAULT.contains(&state) => excused.add(view, ns),
            _ if !is_loading => samples.entry(view).or_default().push((row, ns)),
            _ => {}
        }
    }
    let findings = views.into_iter().filter_map(|(view, (sums, callers))| {
        let own = Some(sums.net() - excused.get(&view)).filter(|&own| scope.matters(own, MIN_VIEW_NS, &callers))?;
        let rows = samples.get(view).map_or(&[][..], |rows| rows);
        let line = line_in(scope, view, rows).or_else(|| scope.line(&callers));
        let mut detail = format!(
            "{} is rendered {}, for {} each without its partials and queries. That is {}.",
            abridged(view),
            scope.how_often(sums.count),
            time(own / sums.count.max(1.0)),
            scope.each_with_share(own)
        );
        let costliest = scope
            .line(rows)
            .filter(|it| it.value >= 0.5 * own && line.as_ref().is_none_or(|line| line.group != it.group));
        detail.extend(costliest.map(|costliest| format!(" Most of it goes to {}.", short(&costliest.place))));
        let is_many = sums.count >= 10.0 * scope.requests.map_or(1.0, |requests| requests.count);
        Some((view, scope.finding(if is_many { MANY_PARTIALS } else { SLOW_VIEW }, line, own, detail)))
    });
    findings.collect()
}
