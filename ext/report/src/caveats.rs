//! What to tell the reader of an answer that rests on another profiler's files.

use profile::names::types;
use profile::origin::Gap;

use crate::merge::Merged;
use crate::source::Owner;
use crate::text::{counted, time};

pub const NO_STACKS: &str = "\
    A stackprof dump without `raw: true` has no stacks. Each method's own cost is exact, but no cost can be followed \
    to a caller, so the application is not charged for gems.";
pub const NO_FILES: &str = "No frame has a file of the application, so none can be told from those of gems.";
const LINES_OF_STACKS: &str = "\
    Before 0.2.26, stackprof counted lines for each method and not for each stack. A line's own samples are exact in \
    sum, and spread evenly over its method's stacks. A method that calls from several lines has no line for those \
    calls.";
const CPU_CLOCK: &str = "\
    CPU time is stackprof's samples times its interval. Linux fires that timer at most once a kernel tick, often 4 \
    ms, so the true time can be several times as much. The shares hold.";
const INTERVAL: &str = "vernier does not write its interval, so wall time rests on the usual gap between its samples.";
const ALLOCATION_INTERVAL: &str =
    "vernier does not write its `allocation_interval`. Multiply the sampled allocations by it to get objects.";
const TIMES_OF_PROCESSES: &str =
    "rbspy wrote the times of all its processes in one list, so they cannot be read. Samples are counted instead.";
const NAMES_OF_C_FUNCTIONS: &str =
    "rbspy could not name some C functions. As in its own summary, their cost counts as their caller's own.";
const INTERVALS_DIFFER: &str = "The profiles were not all sampled at one interval, so their samples differ in weight.";

/// What an answer shows.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    /// The name of the sample type, unless it has them all.
    pub kind: Option<&'a str>,
    pub has_lines: bool,
}

pub fn caveats(merged: &Merged, shown: Shown) -> Vec<String> {
    let Some(origin) = &merged.run.audit.origin else { return Vec::new() };
    let has = |(name, _): (&str, &str)| shown.kind.is_none_or(|kind| kind == name);
    let gaps = origin.gaps.iter().filter_map(|gap| match gap {
        Gap::Stacks => Some(NO_STACKS),
        Gap::LinesOfStacks => shown.has_lines.then_some(LINES_OF_STACKS),
        Gap::CpuClock => has(types::CPU_TIME).then_some(CPU_CLOCK),
        Gap::Interval => has(types::WALL_TIME).then_some(INTERVAL),
        Gap::AllocationInterval => has(types::ALLOC_SAMPLES_UNSCALED).then_some(ALLOCATION_INTERVAL),
        Gap::TimesOfProcesses => Some(TIMES_OF_PROCESSES),
        Gap::NamesOfCFunctions => Some(NAMES_OF_C_FUNCTIONS),
        Gap::Other => None,
    });
    let mut caveats: Vec<_> = gaps.map(String::from).collect();
    let is_count = shown.kind.is_some_and(|kind| crate::sample_types::scaled(kind).is_some());
    if is_count && merged.run.files > 1 && merged.run.common_period.is_none() {
        caveats.push(INTERVALS_DIFFER.into());
    }
    if origin.missed_samples > 0 {
        caveats.push(format!("stackprof missed {}.", counted(origin.missed_samples, "sample", "samples")));
    }
    if origin.unsampled_gc_ns > 0 && (has(types::WALL_TIME) || has(types::WALL_SAMPLES)) {
        let gc = time(origin.unsampled_gc_ns as f64);
        caveats.push(format!("vernier does not sample a thread that collects garbage, which took {gc} in all."));
    }
    caveats
}

/// Whether these are another profiler's files, and no cost in them can be charged to the application.
pub fn lacks_app(merged: &Merged) -> bool {
    merged.run.audit.origin.is_some() && merged.sources.iter().all(|source| source.owner != Owner::App)
}
