//! Gathers the running totals of the sources, for `Collector.stats` and for the two ends of each period.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use capture::counters::Counters;
use recording::Readings;
use recording::kind::SampleType;
use sources::{Figure, Source, Sources};
use vm::os::{CpuLimit, clock};

use super::Sampler;
use crate::parts::Part;

/// A forked child has its parent's. The first recording is opened with the GVL, so no fork finds it half set.
static CPU_LIMIT: OnceLock<Option<CpuLimit>> = OnceLock::new();

#[derive(Default)]
pub struct Figures {
    pub stats: BTreeMap<&'static str, u64>,
    /// Only the reasons for which something was dropped.
    pub dropped: BTreeMap<&'static str, u64>,
    true_totals: Vec<(SampleType, u64)>,
}

impl Figures {
    /// A source that is off no longer keeps its true totals up to date, so they are left out.
    pub fn of(sources: &Sources, counters: &Counters, is_on: impl Fn(Part) -> bool) -> Self {
        let mut all = Self { dropped: counters.losses().filter(|&(_, count)| count > 0).collect(), ..Self::default() };
        sources::each!(sources, |PLACE, source| source.report(&mut |figure| match figure {
            Figure::Stat(key, value) => *all.stats.entry(key).or_default() += value,
            Figure::Dropped(_, 0) => {}
            Figure::Dropped(reason, count) => *all.dropped.entry(reason).or_default() += count,
            Figure::TrueTotal(of, total) => all.true_totals.extend(is_on(Part(PLACE)).then_some((of, total))),
        }));
        all
    }
}

impl Sampler {
    pub fn figures(&self) -> Figures {
        Figures::of(&self.sources, self.runtime.counters(), |part| self.parts.on().has(part))
    }

    pub fn readings(&self) -> Readings {
        let (counters, Figures { dropped, true_totals, .. }) = (self.runtime.counters(), self.figures());
        Readings {
            now: clock::monotonic(),
            process_cpu: clock::process_cpu(),
            overhead: counters.overhead_ns(),
            gvl_wait: self.runtime.splits_gvl_waits.get().then(|| counters.gvl_wait_ns.get()),
            throttled: CPU_LIMIT.get_or_init(CpuLimit::find).as_ref().and_then(CpuLimit::throttled),
            samples: counters.samples.get(),
            dropped,
            true_totals,
        }
    }
}
