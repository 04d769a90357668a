//! What was alive in one process at a few moments, which are spread evenly over the work that it did.

use profile::names::labels;
use profile::{LabelSetId, Profile, StackId};

const MAX_SNAPSHOTS: usize = 9;
/// Two snapshots with less than this share of the work between them show the same moment.
const MIN_STEP: f64 = 0.03;
/// It takes this many snapshots to tell steady growth from growth that levels off.
pub const ENOUGH_FOR_A_TREND: usize = 4;

/// One value of the samples with one stack and one set of labels. It is much smaller than a row of the merge.
pub struct Live {
    pub stack: StackId,
    pub labels: LabelSetId,
    pub column: u32,
    pub variance: f32,
    pub value: i64,
}

pub struct Snapshot {
    pub end_ns: i64,
    pub live: Vec<Live>,
}

/// What is remembered of every profile, even after its snapshot is dropped.
struct Period {
    end_ns: i64,
    cpu_ns: f64,
    has_requests: bool,
    has_collection: bool,
    has_major_collection: bool,
}

impl Period {
    fn of(profile: &Profile, end_ns: i64) -> Self {
        let metadata = profile.metadata.as_ref();
        let sets = (0..profile.label_sets.len() as u32).map(LabelSetId);
        let mut collections = sets.filter_map(|set| profile.text_label(set, labels::GC_TYPE)).peekable();
        Self {
            end_ns,
            cpu_ns: metadata.map_or(0.0, |metadata| metadata.audit.actual_cpu_ns as f64),
            has_requests: metadata.is_some_and(|metadata| !metadata.endpoints.is_empty()),
            has_collection: collections.peek().is_some(),
            has_major_collection: collections.any(|kind| kind.starts_with("major")),
        }
    }
}

/// A snapshot, and how much of the work was done by then, from 0 to 1.
#[derive(Clone, Copy)]
pub struct Milestone<'a> {
    pub progress: f64,
    pub snapshot: &'a Snapshot,
}

/// Both lists are in the order of time. The first and the last snapshot are always kept.
#[derive(Default)]
pub struct Series {
    snapshots: Vec<Snapshot>,
    periods: Vec<Period>,
}

fn insert<T>(list: &mut Vec<T>, item: T, time: impl Fn(&T) -> i64) {
    match list.binary_search_by_key(&time(&item), time) {
        Ok(at) => list[at] = item,
        Err(at) => list.insert(at, item),
    }
}

impl Series {
    /// Profiles may come in any order.
    pub fn add(&mut self, profile: &Profile, snapshot: Snapshot) {
        insert(&mut self.periods, Period::of(profile, snapshot.end_ns), |period| period.end_ns);
        insert(&mut self.snapshots, snapshot, |snapshot| snapshot.end_ns);
        if self.snapshots.len() > MAX_SNAPSHOTS {
            let all = self.place(&self.snapshots);
            let gap_without = |at: &usize| all[at + 1].progress - all[at - 1].progress;
            let least_missed = (1..all.len() - 1).min_by(|a, b| gap_without(a).total_cmp(&gap_without(b)));
            self.snapshots.remove(least_missed.unwrap_or(1));
        }
    }

    pub fn snapshots(&self) -> &[Snapshot] {
        &self.snapshots
    }

    /// Work is CPU time, or elapsed time if the profiles do not tell that.
    fn place<'a>(&self, snapshots: &'a [Snapshot]) -> Vec<Milestone<'a>> {
        let (Some(first), Some(last)) = (snapshots.first(), snapshots.last()) else { return Vec::new() };
        let mut periods = self.periods.iter().skip_while(|period| period.end_ns <= first.end_ns).peekable();
        let mut cpu_ns = 0.0;
        let cpu_until = snapshots.iter().map(|snapshot| {
            while let Some(period) = periods.next_if(|period| period.end_ns <= snapshot.end_ns) {
                cpu_ns += period.cpu_ns;
            }
            cpu_ns
        });
        let cpu_until: Vec<_> = cpu_until.collect();
        let elapsed = |snapshot: &Snapshot| snapshot.end_ns.abs_diff(first.end_ns) as f64;
        let milestones = snapshots.iter().zip(cpu_until).map(|(snapshot, used)| Milestone {
            progress: if cpu_ns > 0.0 { used / cpu_ns } else { crate::text::share(elapsed(snapshot), elapsed(last)) },
            snapshot,
        });
        milestones.collect()
    }

    /// The snapshots that have work between them. A server's boot is left out if enough of them follow it.
    pub fn milestones(&self) -> Vec<Milestone<'_>> {
        let serving = self.periods.iter().find(|period| period.has_requests).map_or(i64::MIN, |period| period.end_ns);
        let booted = self.snapshots.partition_point(|snapshot| snapshot.end_ns < serving).saturating_sub(1);
        let after_boot = distinct(self.place(&self.snapshots[booted..]));
        if after_boot.len() >= ENOUGH_FOR_A_TREND { after_boot } else { distinct(self.place(&self.snapshots)) }
    }

    pub fn has_collections(&self) -> bool {
        self.periods.iter().any(|period| period.has_collection)
    }

    pub fn has_major_collection_since(&self, time_ns: i64) -> bool {
        self.periods.iter().any(|period| period.has_major_collection && period.end_ns > time_ns)
    }
}

/// Of several that show the same moment the latest stays, because it has the least garbage. The first always stays.
fn distinct(all: Vec<Milestone>) -> Vec<Milestone> {
    let mut kept = Vec::<Milestone>::new();
    for (at, milestone) in all.into_iter().enumerate().rev() {
        let is_apart = |progress: f64| (progress - milestone.progress).abs() >= MIN_STEP;
        if at == 0 || (is_apart(0.0) && kept.last().is_none_or(|next| is_apart(next.progress))) {
            kept.push(milestone);
        }
    }
    kept.reverse();
    kept
}
