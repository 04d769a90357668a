//! What the profiles' own audit says against trusting them.

use profile::metadata::FORMAT;
use profile::names::{placeholders, types};

use crate::caveats::{NO_FILES, Shown, caveats, lacks_app};
use crate::merge::Merged;
use crate::text::{amount, counted, percent, short};

const FEW_SAMPLES: i64 = 200;
/// Under this much CPU time, the cost of starting and stopping outweighs the rest.
const SHORT_NS: f64 = 1e9;
const MAX_REASONS: usize = 10;

pub const NO_OPERATIONS: &str = "Operations were not counted in every profile, so queries, hosts and views are missing. \
                                 Either the first release wrote it, or DD_PROFILING_OPERATIONS_ENABLED was false.";
pub const ESTIMATED: &str = "The time range takes only part of a profile, so its counts of requests, operations and \
                             allocations are estimates, and so are the times of its endpoints. Percentiles are of \
                             whole profiles.";
const UNLISTED_IN_RANGE: &str = "Some of the slowest requests of the time range may not be listed, as a profile keeps only \
                                 the slowest of its whole period.";
const UNLISTED: &str = "Some of the slowest requests are not listed. Profiles of earlier releases keep only their 20 slowest \
                        of all endpoints, and a merge by `convert` keeps none.";
const HIDDEN_GVL_WAITS: &str = "Threads competed for the GVL, and their waits for it were not recorded, as on Ruby 3.1. \
                                Operations take longer for that, and a slow query or call may have gone unreported.";
const FEW_FINDINGS: &str = "Another profiler's file has no requests or queries, and does not say what a thread waits for, \
                            so most kinds of finding cannot be made from it.";

pub fn warnings(merged: &Merged) -> Vec<String> {
    let (run, audit) = (&merged.run, &merged.run.audit);
    let (sampled, actual) = (audit.sampled_cpu_ns as f64, audit.actual_cpu_ns as f64);
    let mut warnings = Vec::new();
    if merged.rows.is_empty() {
        warnings.push("No samples match.".into());
    }
    if run.skipped_files > 0 {
        warnings.push(format!("{} could not be read.", counted(run.skipped_files, "file", "files")));
    }
    if run.newest_format > FORMAT {
        warnings.push("A newer release wrote these profiles, so they may hold more than is shown.".into());
    }
    let samples = merged.tables.type_index(types::CPU_SAMPLES.0).map(|column| merged.total(column));
    if let Some(samples @ 1..FEW_SAMPLES) = samples {
        let samples = counted(samples as u64, "CPU sample", "CPU samples");
        warnings.push(format!("Only {samples}, so small differences are chance. Profile for longer."));
    }
    if actual > SHORT_NS && !(0.9..=1.1).contains(&(sampled / actual)) {
        let covered = percent(sampled, actual);
        warnings.push(format!("Samples account for {covered} of the CPU time that the process used."));
    }
    let asked_hz = 1e9 / audit.interval_ns as f64;
    if sampled > SHORT_NS && asked_hz.is_finite() && audit.achieved_hz < 0.7 * asked_hz {
        warnings.push(format!("Sampling reached {:.0} Hz of the {asked_hz:.0} Hz asked for.", audit.achieved_hz));
    }
    let target = audit.overhead_target_percentage;
    if actual > SHORT_NS && target > 0.0 && audit.overhead_ns as f64 > actual * target / 100.0 {
        let cost = percent(audit.overhead_ns as f64, actual);
        warnings.push(format!("The profiler took {cost} of the CPU time, more than its target of {target}%."));
    }
    if let Some(throttled) = audit.throttled_ns.filter(|&throttled| throttled as f64 > 0.01 * run.profiled_ns) {
        let throttled = amount(throttled as f64 / run.processes.len().max(1) as f64, "nanoseconds");
        warnings.push(format!("The container's CPU limit stopped it for {throttled}, which reads `waiting for cpu`."));
    }
    for (reason, &count) in audit.dropped.iter().filter(|(_, count)| **count > 0).take(MAX_REASONS) {
        warnings.push(match &**reason {
            "operation_name" => format!(
                "{} past the limit on names, and read (other).",
                counted(count, "operation was", "operations were")
            ),
            "operation" => format!("{} not counted.", counted(count, "operation was", "operations were")),
            _ => format!("{} dropped: {reason}.", counted(count, "sample was", "samples were")),
        });
    }
    warnings.extend((run.requests() > 0.0 && !run.counts_operations()).then(|| NO_OPERATIONS.into()));
    warnings.extend(run.is_estimated.then(|| ESTIMATED.into()));
    if run.leaves_out_requests() && run.ranking().lacks_slowest() {
        warnings.push(if run.is_estimated { UNLISTED_IN_RANGE } else { UNLISTED }.into());
    }
    warnings.extend(run.hides_gvl_waits().then(|| HIDDEN_GVL_WAITS.into()));
    warnings.extend(stackless(merged));
    warnings.extend(merged.coverage.warning(&merged.tables.sample_types));
    warnings.extend(caveats(merged, Shown { kind: None, has_lines: true }));
    warnings.extend(lacks_app(merged).then(|| NO_FILES.into()));
    warnings.extend((run.foreign_files > 0).then(|| FEW_FINDINGS.into()));
    warnings.extend(audit.notes.iter().cloned());
    warnings.iter().map(|warning| short(warning)).collect()
}

fn stackless(merged: &Merged) -> Option<String> {
    let column = merged.tables.type_index(types::CPU_TIME.0)?;
    let lost = merged.values(column).filter(|(row, _)| {
        let name = merged.name(merged.tables.stacks[row.stack.index()].location);
        [placeholders::SKIPPED_SAMPLES, placeholders::UNATTRIBUTED].contains(&name)
    });
    let (lost, all) = (lost.map(|(_, value)| value as f64).sum::<f64>(), merged.total(column) as f64);
    (lost > 0.01 * all)
        .then(|| format!("{} of CPU time ({}) has no stack.", percent(lost, all), amount(lost, "nanoseconds")))
}
