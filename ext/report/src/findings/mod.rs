//! What is worth fixing, each with its line, its evidence and its usual remedy. The report, `summary`, `exec` and the
//! RSpec support all take their findings from here. `docs/findings.md` gives the rules.

mod boot;
mod calls;
mod company;
mod cpu;
mod finding;
mod gvl;
mod loops;
mod memory;
mod scope;
mod stacks;
mod views;
mod waits;

use profile::Profile;

use self::company::Company;
pub use self::finding::{Finding, Saving};
use self::memory::Peaks;
use self::scope::Scope;
use crate::blame::Blame;
use crate::grouping::Grouping;
use crate::merge::{Choice, Merged};
use crate::resident::mean;
use crate::sites::Sites;
use crate::text::share;

/// What the findings need of each profile, beyond its part in the merge.
pub struct Evidence<'a> {
    endpoint_label: &'a str,
    peaks: Peaks<'a>,
    company: Company,
}

impl<'a> Evidence<'a> {
    pub fn new(endpoint_label: &'a str) -> Self {
        Self { endpoint_label, peaks: Peaks::new(endpoint_label), company: Company::default() }
    }

    pub fn add(&mut self, profile: &Profile, selected: &Choice) {
        self.peaks.add(profile, selected);
        self.company.add(profile, selected, self.endpoint_label);
    }
}

/// A line that one finding explains is not blamed again by a vaguer one.
fn of_scope(scope: &Scope, company: &Company) -> Vec<Finding> {
    let mut findings = if scope.endpoint.is_none() { boot::find(scope) } else { Vec::new() };
    findings.extend(calls::repeated_queries(scope));
    let work = &cpu::Work::of(scope);
    findings.extend(cpu::exceptions(scope, work));
    if !scope.blame.merged.run.hides_gvl_waits() {
        findings.extend(calls::uncounted_calls(scope));
    }
    let explained: Vec<_> = findings.iter().filter_map(|finding| Some(finding.line.as_ref()?.group)).collect();
    let (views, of_views): (Vec<_>, Vec<_>) = views::slow_views(scope, &explained).into_iter().unzip();
    findings.extend(of_views);
    findings.extend(cpu::hot_lines(scope, work, &explained, &views));
    findings.extend(calls::slow_queries(scope));
    findings.extend(calls::outside_calls(scope));
    findings.extend(waits::locks(scope));
    findings.extend(waits::pools(scope));
    findings.extend(waits::no_cpu(scope));
    findings.extend(cpu::gc(scope, work, company));
    findings
}

/// The largest saving first. `by_clocks` says that the counts and clocks of requests describe the selected samples.
pub fn find(merged: &Merged, evidence: &Evidence, by_clocks: bool) -> Vec<Finding> {
    let blame = &Blame::new(merged, Grouping::by_place(merged));
    let traits = stacks::traits(blame);
    let scopes = Scope::all(blame, &traits, by_clocks);
    let mut findings: Vec<_> = scopes.iter().flat_map(|scope| of_scope(scope, &evidence.company)).collect();
    findings.extend(gvl::find(&scopes, &evidence.company));
    findings.extend(memory::find(&Sites::new(blame), &evidence.peaks, &traits));
    for finding in findings.iter_mut().filter(|finding| finding.line.as_ref().is_some_and(|line| line.is_vague)) {
        finding.detail += match merged.run.foreign_files {
            0 => " The line is where its method or block begins, as YJIT does not keep the exact one.",
            _ => " The line is where its method or block begins, as the file does not have the exact one.",
        };
    }

    // Time and memory are compared by their shares of the whole.
    let time: f64 = scopes.iter().filter(|scope| !scope.is_background()).map(|scope| scope.own_time).sum();
    let resident = mean(merged, |memory| Some(memory.rss)).unwrap_or(1e9);
    let rank = |finding: &Finding| match finding.saving {
        Saving::GrowingBytes(bytes) => (2, bytes),
        Saving::Bytes(bytes) => (1, share(bytes, resident)),
        Saving::Nanoseconds(ns) => (1, ns / time.max(1.0)),
        Saving::Unknown => (0, 0.0),
    };
    findings.sort_by(|a, b| rank(b).0.cmp(&rank(a).0).then(rank(b).1.total_cmp(&rank(a).1)));
    findings
}
