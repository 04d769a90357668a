//! What a thread was doing. The page has one colour for each, under its serialized name.

use std::collections::BTreeMap;

use profile::names::{labels, states};
use profile::{LabelSetId, Profile};
use serde::Serialize;

use crate::run::Run;
use crate::tally::Tally;

/// In the order in which the page stacks them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Cpu,
    Gc,
    Gvl,
    Core,
    Stall,
    Lock,
    Pool,
    Network,
    Io,
    Process,
    Queue,
    Sleep,
    Other,
    Idle,
}

impl Activity {
    pub const ALL: [Self; 14] = {
        use Activity::*;
        [Cpu, Gc, Gvl, Core, Stall, Lock, Pool, Network, Io, Process, Queue, Sleep, Other, Idle]
    };

    /// `None` if the labels do not say.
    pub fn of(profile: &Profile, set: LabelSetId) -> Option<Self> {
        if profile.text_label(set, labels::EVENT) == Some(labels::EVENT_GC) {
            return Some(Self::Gc);
        }
        Some(match profile.text_label(set, labels::STATE)? {
            states::HAD_CPU | states::RUNNING => Self::Cpu,
            states::WAITING_FOR_GVL => Self::Gvl,
            states::WAITING_FOR_CPU => Self::Core,
            states::HOLDING_GVL => Self::Stall,
            states::BLOCKED => Self::Lock,
            states::CONNECTION_POOL => Self::Pool,
            states::NETWORK => Self::Network,
            states::IO => Self::Io,
            states::PROCESS => Self::Process,
            states::WAITING => Self::Queue,
            states::SLEEPING => Self::Sleep,
            _ => Self::Other,
        })
    }

    /// Whether a thread that has nothing to do waits like this.
    pub fn may_be_idle(self) -> bool {
        matches!(self, Self::Lock | Self::Process | Self::Queue | Self::Sleep | Self::Other)
    }
}

/// The sampled wall time of the waits that clocks do not tell apart.
#[derive(Default)]
pub struct Waits(Tally<Activity>);

impl Waits {
    pub fn add(&mut self, profile: &Profile, set: LabelSetId, ns: f64) {
        if let Some(activity) = Activity::of(profile, set).filter(|&activity| activity > Activity::Gvl) {
            self.0.add(activity, ns);
        }
    }

    /// Divides the other waiting of the clocks among these. What the samples do not account for stays other waiting,
    /// and so does all where waits for the GVL pass for any other.
    pub fn split(self, run: &Run, [cpu, gc, gvl, other]: [f64; 4]) -> BTreeMap<Activity, f64> {
        let waits = if run.hides_gvl_waits() { Tally::default() } else { self.0 };
        let sampled = waits.total();
        let scale = if sampled > other { other / sampled } else { 1.0 };
        let mut split: BTreeMap<_, _> = waits.ranked().into_iter().map(|(wait, ns)| (wait, ns * scale)).collect();
        *split.entry(Activity::Other).or_default() += (other - sampled).max(0.0);
        split.extend([(Activity::Cpu, cpu), (Activity::Gc, gc), (Activity::Gvl, gvl)]);
        split.retain(|_, ns| *ns > 0.0);
        split
    }
}
