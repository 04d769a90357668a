//! Profiles for tests.

use std::collections::BTreeMap;

use profile::metadata::{Endpoint, Metadata, Process};
use profile::names::{labels, placeholders, states, types};
use profile::{Label, LabelValue, Profile, ProfileBuilder, Sample, StackId, ValueType};

pub const START_NS: i64 = 1_767_323_045_123_456_789;
pub const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

pub struct Fixture(ProfileBuilder);

impl Fixture {
    /// Its columns are CPU time, wall time and allocations.
    pub fn new() -> Self {
        Self(ProfileBuilder::new([types::CPU_TIME, types::WALL_TIME, types::ALLOC_SAMPLES].map(ValueType::new).into()))
    }

    /// Frames go root first. A label that reads as a number is one.
    pub fn add<const N: usize>(&mut self, frames: &[impl AsRef<str>], labels: &[(&str, &str)], values: [i64; N]) {
        let builder = &mut self.0;
        let stack = frames.iter().map(AsRef::as_ref).fold(StackId::EMPTY, |parent, name| {
            let location = builder.frame(name, if placeholders::ALL.contains(&name) { "" } else { "app.rb" }, 7);
            builder.stack(parent, location)
        });
        let label = |&(key, value): &(&str, &str)| match value.parse() {
            Ok(number) => builder.number_label(key, number),
            Err(_) => builder.text_label(key, value),
        };
        let labels: Vec<Label> = labels.iter().map(label).collect();
        let labels = builder.label_set(&labels);
        let end_timestamp_ns = START_NS + builder.profile().samples.len() as i64 * 1_234_567;
        builder.add(Sample { stack, labels, end_timestamp_ns, values: values.into_iter().collect() });
    }

    pub fn finish(self) -> Profile {
        let process = Process { pid: 42, service: "shop".into(), host: "web-1".into(), ..Default::default() };
        let endpoints = vec![Endpoint { name: "Cart#show".into(), count: 3, ..Default::default() }];
        Profile {
            start_ns: START_NS,
            duration_ns: 60_000_000_000,
            period: Some((ValueType::new(types::CPU_TIME), 10_000_000)),
            metadata: Some(Metadata { process, endpoints, ..Default::default() }),
            ..self.0.finish()
        }
    }
}

/// One request that computes twice, collects, allocates and waits, and a thread in native code.
pub fn small() -> Profile {
    let request = [
        (labels::THREAD_ID, "77 (1)"),
        (labels::THREAD_NAME, "main"),
        (labels::ENDPOINT, "Cart#show"),
        (labels::REQUEST_ID, "9"),
        (labels::SPAN_ID, "-2"),
        (labels::LOCAL_ROOT_SPAN_ID, "5"),
        (labels::TRACE_ID, TRACE),
        ("tenant.id", "acme"),
    ];
    let with = |more: &[(&'static str, &'static str)]| [&request[..], more].concat();
    let mut fixture = Fixture::new();
    fixture.add(&["main", "total"], &with(&[(labels::STATE, states::HAD_CPU)]), [10, 11, 0]);
    fixture.add(&["main", "total"], &with(&[(labels::STATE, states::HAD_CPU)]), [10, 12, 0]);
    let gc = with(&[(labels::EVENT, labels::EVENT_GC), (labels::GC_TYPE, "minor")]);
    fixture.add(&["main", placeholders::GARBAGE_COLLECTION], &gc, [4, 5, 0]);
    fixture.add(&["main", "build"], &with(&[(labels::ALLOCATION_CLASS, "String")]), [0, 0, 100]);
    let waiting = with(&[(labels::STATE, states::WAITING_FOR_GVL), (labels::GVL_HOLDER, "Hog#run")]);
    fixture.add(&["main", placeholders::TRUNCATED_FRAMES, "read"], &waiting, [0, 30, 0]);
    fixture.add(&[placeholders::IN_NATIVE_CODE], &[], [0, 1000, 0]);
    fixture.finish()
}

/// Every type of memory on one stack, in an application that has a label of its own with the key `retainer`.
pub fn memory(frames: &[&str]) -> Profile {
    let columns = [
        types::CPU_TIME,
        types::NATIVE_ALLOC_SIZE,
        types::NATIVE_LIVE_SIZE,
        types::ALLOC_SAMPLES,
        types::ALLOC_SIZE,
        types::PEAK_RSS_GROWTH,
        types::HEAP_LIVE_SAMPLES,
        types::HEAP_LIVE_SIZE,
    ];
    let mut fixture = Fixture(ProfileBuilder::new(columns.map(ValueType::new).into()));
    let [string, buffer] = ["String", labels::BUFFER].map(|class| (labels::ALLOCATION_CLASS, class));
    let [own, holder, unknown] = ["monthly", "Registry::CACHE", "(owner unknown)"].map(|name| (labels::RETAINER, name));
    let path = (labels::RETAINER_PATH, "Registry::CACHE → Hash → String");
    fixture.add(frames, &[own], [10, 0, 0, 0, 0, 0, 0, 0]);
    fixture.add(frames, &[], [0, 900, 700, 0, 0, 0, 0, 0]);
    fixture.add(frames, &[string, own], [0, 0, 0, 2, 80, 0, 0, 0]);
    fixture.add(frames, &[buffer], [0, 0, 0, 0, 5000, 0, 0, 0]);
    fixture.add(frames, &[(labels::ENDPOINT, "Cart#show"), (labels::REQUEST_ID, "9")], [0, 0, 0, 0, 0, 4096, 0, 0]);
    fixture.add(frames, &[string, holder, path], [0, 0, 0, 0, 0, 0, 1, 40]);
    fixture.add(frames, &[buffer, unknown], [0, 0, 0, 0, 0, 0, 0, 3000]);
    fixture.finish()
}

/// Samples that nearly all differ, each in a span of its own. A fifth of them have the stack `main`, `hot`.
pub fn large(samples: usize, depth: usize, endpoints: usize) -> Profile {
    let (mut fixture, mut random) = (Fixture::new(), fastrand::Rng::with_seed(7));
    let names: Vec<_> = (0..3000).map(|number| format!("Shop::Model{number}#method")).collect();
    for index in 0..samples {
        let hot = random.usize(..5) == 0;
        let shared = names[..depth - 3].iter().map(String::as_str);
        let own = [(); 3].map(|()| names[random.usize(..names.len())].as_str());
        let frames: Vec<_> = if hot { vec!["main", "hot"] } else { shared.chain(own).collect() };
        let (endpoint, span) = (format!("Page{}#show", index % endpoints), (index + 1).to_string());
        let labels = [(labels::ENDPOINT, &*endpoint), (labels::SPAN_ID, &span), (labels::TRACE_ID, TRACE)];
        fixture.add(&frames, &labels, [10_000_000, 10_000_000 + random.i64(0..99), 0]);
    }
    fixture.finish()
}

pub fn total(profile: &Profile, column: usize) -> i64 {
    profile.samples.iter().map(|sample| sample.values[column]).sum()
}

pub fn totals_by_label(profile: &Profile, key: &str) -> BTreeMap<String, i64> {
    let mut totals = BTreeMap::new();
    for sample in &profile.samples {
        *totals.entry(profile.text_label(sample.labels, key).unwrap_or("").into()).or_default() += sample.values[0];
    }
    totals
}

/// Each sample as `root;leaf key=value,... [values]`, where a frame with no name shows its file in brackets.
pub fn lines(profile: &Profile) -> Vec<String> {
    let line = |sample: &Sample| {
        let frame = |location| match profile.function_at(location) {
            function if profile.string(function.name).is_empty() => format!("({})", profile.string(function.file)),
            function => profile.string(function.name).into(),
        };
        let mut frames: Vec<_> = profile.frames(sample.stack).map(frame).collect();
        frames.reverse();
        let label = |label: &Label| match label.value {
            LabelValue::Text(text) => format!("{}={}", profile.string(label.key), profile.string(text)),
            LabelValue::Number(number) => format!("{}={number}", profile.string(label.key)),
        };
        let labels: Vec<_> = profile.labels(sample.labels).iter().map(label).collect();
        format!("{} {} {:?}", frames.join(";"), labels.join(","), sample.values)
    };
    profile.samples.iter().map(line).collect()
}
