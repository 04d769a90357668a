//! The profiles that forked children have handed over, summed until they go out with their parent's period.

use std::ops::Range;

use profile::metadata::{Audit, Endpoint, Metadata};
use profile::names::types;
use profile::{Copier, Label, LabelValue, Profile, ProfileBuilder, Sample, ValueType, Values};

/// With this many samples, frames and strings, the period ends early.
const MAX_ENTRIES: usize = 200_000;
/// What a process held at its end is held no longer.
const LIVE_TYPES: [(&str, &str); 3] = [types::HEAP_LIVE_SAMPLES, types::HEAP_LIVE_SIZE, types::NATIVE_LIVE_SIZE];

pub struct Jobs {
    tables: ProfileBuilder,
    sample_types: Vec<ValueType>,
    /// Each has values for the types that were known when it came.
    samples: Vec<Sample>,
    metadata: Metadata,
    period: Option<(ValueType, i64)>,
    time: Range<i64>,
    /// The sum of their lives.
    pub run_ns: i64,
}

impl Jobs {
    pub fn new(first: &Profile) -> Self {
        Self {
            tables: ProfileBuilder::new(Vec::new()),
            sample_types: Vec::new(),
            samples: Vec::new(),
            metadata: Metadata::default(),
            period: first.period.clone(),
            time: first.start_ns..first.start_ns,
            run_ns: 0,
        }
    }

    pub fn add(&mut self, job: &Profile) {
        self.run_ns += job.duration_ns;
        self.absorb(job, |kind| LIVE_TYPES.iter().all(|(name, _)| *name != kind.name));
    }

    pub fn is_full(&self) -> bool {
        let Profile { stacks, strings, .. } = self.tables.profile();
        self.samples.len() + stacks.len() + strings.len() >= MAX_ENTRIES
    }

    /// The profile is the parent's, and begins early enough for a job that was under way when its period began.
    pub fn join(mut self, parent: Option<&Profile>) -> Profile {
        parent.inspect(|parent| self.absorb(parent, |_| true));
        let Self { sample_types, mut samples, metadata, period, time, .. } = self;
        samples.iter_mut().for_each(|sample| sample.values.resize(sample_types.len(), 0));
        let (start_ns, duration_ns, metadata) = (time.start, time.end - time.start, Some(metadata));
        Profile { sample_types, samples, metadata, period, start_ns, duration_ns, ..self.tables.finish() }
    }

    fn absorb(&mut self, from: &Profile, counts: impl Fn(&ValueType) -> bool) {
        self.time = self.time.start.min(from.start_ns)..self.time.end.max(from.start_ns + from.duration_ns);
        from.metadata.iter().for_each(|latest| self.metadata = sum(std::mem::take(&mut self.metadata), latest));

        let columns: Vec<_> = from.sample_types.iter().map(|kind| counts(kind).then(|| self.column(kind))).collect();
        let (mut copier, mut sets, to) = (Copier::new(from), vec![None; from.label_sets.len()], &mut self.tables);
        for sample in &from.samples {
            let mut values = Values::from_elem(0, self.sample_types.len());
            for (column, value) in columns.iter().zip(&sample.values) {
                column.inspect(|&column| values[column] = *value);
            }
            if values.iter().all(|value| *value == 0) {
                continue;
            }
            let labels = *sets[sample.labels.index()].get_or_insert_with(|| {
                let labels = from.labels(sample.labels).iter().map(|label| copy_label(&mut copier, to, *label));
                let labels: Vec<_> = labels.collect();
                to.label_set(&labels)
            });
            self.samples.push(Sample { stack: copier.stack(to, sample.stack), labels, values, ..*sample });
        }
    }

    fn column(&mut self, kind: &ValueType) -> usize {
        let known = self.sample_types.iter().position(|known| known == kind);
        known.unwrap_or_else(|| crate::reduce::append(&mut self.sample_types, kind.clone()) as usize)
    }
}

fn copy_label(copier: &mut Copier, to: &mut ProfileBuilder, Label { key, value }: Label) -> Label {
    let value = match value {
        LabelValue::Text(text) => LabelValue::Text(copier.string(to, text)),
        number => number,
    };
    Label { key: copier.string(to, key), value }
}

/// What cannot be added up is the latest's. A job has its parent's libraries, and may have loaded more.
fn sum(earlier: Metadata, latest: &Metadata) -> Metadata {
    let mut all = latest.clone();
    if earlier.process.libraries.len() > all.process.libraries.len() {
        all.process.libraries = earlier.process.libraries;
    }
    earlier.endpoints.into_iter().for_each(|endpoint| add_endpoint(&mut all.endpoints, endpoint));
    add_audit(&mut all.audit, earlier.audit);
    all
}

fn add_endpoint(all: &mut Vec<Endpoint>, more: Endpoint) {
    match all.binary_search_by(|endpoint| endpoint.name.cmp(&more.name)) {
        Err(place) => all.insert(place, more),
        Ok(place) => {
            let endpoint = &mut all[place];
            endpoint.count += more.count;
            endpoint.time += more.time;
            endpoint.cpu_ms_squared += more.cpu_ms_squared;
            endpoint.histogram.merge(&more.histogram);
        }
    }
}

fn add_audit(all: &mut Audit, more: Audit) {
    let samples = |audit: &Audit| audit.achieved_hz * audit.sampled_cpu_ns as f64;
    all.achieved_hz = (samples(all) + samples(&more)) / (all.sampled_cpu_ns + more.sampled_cpu_ns).max(1) as f64;
    all.sampled_cpu_ns += more.sampled_cpu_ns;
    all.actual_cpu_ns += more.actual_cpu_ns;
    all.overhead_ns += more.overhead_ns;
    all.gvl_wait_ns = all.gvl_wait_ns.into_iter().chain(more.gvl_wait_ns).reduce(u64::saturating_add);
    more.dropped.into_iter().for_each(|(reason, count)| *all.dropped.entry(reason).or_default() += count);
    let unsaid: Vec<_> = more.notes.into_iter().filter(|note| !all.notes.contains(note)).collect();
    all.notes.extend(unsaid);
}
