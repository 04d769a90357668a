//! Lines and gems that make a process slow to start.

use std::collections::BTreeMap;

use profile::names::operations::REQUIRE;
use profile::names::{labels, states, types};

use super::finding::Finding;
use super::scope::{Scope, Words, total};
use crate::operations::{Sums, source_of_file};
use crate::source::{Owner, RAILS, STDLIB, SYSTEM};
use crate::text::{counted, short, time};

/// Each of these is for one boot.
const MIN_LINE_NS: f64 = 200e6;
const MIN_FILE_NS: f64 = 250e6;
const MIN_GEM_NS: f64 = 500e6;
/// Of a server's life. A file that takes this long to load is the one that runs the server.
const MAX_SHARE: f64 = 0.9;
/// An application cannot do without these, nor without Rails, and some run the whole program from a `require`.
const NEEDED: [&str; 8] = [STDLIB, SYSTEM, "bundler", "datadog-profiling", "puma", "rake", "rspec-core", "rubygems"];

const SLOW_LINE: Words =
    Words { kind: "slow_boot", title: "Slow boot", remedy: "Do it when it is first needed, or once at deployment." };
const SLOW_GEM: Words =
    Words { remedy: "Give it `require: false` in the Gemfile, and require it where it is used.", ..SLOW_LINE };

fn is_the_program(scope: &Scope, ns: f64) -> bool {
    scope.is_background() && ns >= MAX_SHARE * scope.blame.merged.run.duration_ns() as f64
}

fn slow_lines(scope: &Scope, loads_of: impl Fn(&str) -> Option<f64>) -> Vec<Finding> {
    let is_own = |row: &_| {
        let (traits, state) = (scope.traits(row), scope.blame.label(row, labels::STATE));
        traits.is_boot
            && !traits.is_loading
            && !traits.is_dispatching
            && !matches!(state, Some(states::WAITING_FOR_CPU | states::WAITING_FOR_GVL))
    };
    let findings =
        scope.by_line(scope.costs(types::WALL_TIME).filter(|(row, _)| is_own(row))).into_values().filter_map(|rows| {
            let line = scope.line(&rows)?;
            let processes = scope.blame.merged.run.processes.len() as f64;
            // Workers that are forked after the boot do not load the file again.
            let boots = line.file.as_deref().and_then(&loads_of).map_or(processes, |loads| loads.min(processes));
            let each = Some(total(&rows) / boots.max(1.0))
                .filter(|&each| each >= MIN_LINE_NS && !is_the_program(scope, each))?;
            let callee = line.callee.as_ref().map(|callee| format!(" Much of it is in {callee}.")).unwrap_or_default();
            Some(scope.finding(
                SLOW_LINE,
                Some(line),
                total(&rows),
                format!("Takes {} at each boot.{callee}", time(each)),
            ))
        });
    findings.collect()
}

pub fn find(scope: &Scope) -> Vec<Finding> {
    let mut files = BTreeMap::<_, (Sums, Vec<_>)>::new();
    for one in scope.operations(REQUIRE) {
        let (sums, rows) = files.entry(one.name).or_default();
        *sums += one.sums;
        rows.push((one.row, one.sums.own));
    }
    let (mut gems, mut own_files) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
    for (path, file) in &files {
        let source = source_of_file(scope.blame.merged, path);
        match source.owner {
            Owner::Library(gem) if !NEEDED.contains(&&*gem) && !RAILS.contains(&&*gem) => {
                gems.entry(gem).or_default().push(file)
            }
            _ => drop(own_files.insert(source.path, file.0.count)),
        }
    }
    let mut findings = slow_lines(scope, |path| own_files.get(path).copied());
    // On a crowded machine every gem is slow.
    let starved: f64 =
        scope.waits(&[states::WAITING_FOR_CPU]).filter(|(row, _)| scope.traits(row).is_loading).map(|(_, ns)| ns).sum();
    let pace = 1.0 - crate::text::share(starved, files.values().map(|(sums, _)| sums.net()).sum()).min(1.0);
    for (gem, files) in gems {
        let times = || files.iter().map(|(sums, _)| pace * sums.net() / sums.count.max(1.0));
        let each: f64 = times().sum();
        if (each >= MIN_GEM_NS || times().any(|ns| ns >= MIN_FILE_NS)) && !is_the_program(scope, each) {
            let rows: Vec<_> = files.iter().flat_map(|(_, rows)| rows).copied().collect();
            let detail = format!(
                "The gem {} takes {} at each boot, to load {}.",
                short(&gem),
                time(each),
                counted(files.len() as u64, "file", "files")
            );
            findings.push(Finding {
                subject: Some(short(&gem)),
                ..scope.finding(SLOW_GEM, scope.line(&rows), pace * total(&rows), detail)
            });
        }
    }
    findings
}
