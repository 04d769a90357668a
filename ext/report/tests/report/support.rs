use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use profile::metadata::{Endpoint, FORMAT, Metadata, Process, TimeSplit};
use profile::names::{labels, types};
use profile::{Function, Location, ProfileBuilder, Sample, StackId, ValueType, pprof};
use report::{Answer, Command, Input, Progress};
use serde_json::{Value, json};

pub const MS: i64 = 1_000_000;
pub const SECOND: i64 = 1_000 * MS;
pub const START: i64 = 1_900_000_000 * SECOND;
pub const MB: i64 = 1_000_000;

pub type Type = (&'static str, &'static str);

const MEMORY_TYPES: [Type; 9] = [
    types::CPU_TIME,
    types::ALLOC_SAMPLES,
    types::ALLOC_SAMPLES_UNSCALED,
    types::ALLOC_SIZE,
    types::HEAP_LIVE_SAMPLES,
    types::HEAP_LIVE_SIZE,
    types::NATIVE_ALLOC_SIZE,
    types::NATIVE_LIVE_SIZE,
    types::PEAK_RSS_GROWTH,
];

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    pub fn fraction(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// A minute of one process whose application is in `/app`.
pub struct Draft {
    builder: ProfileBuilder,
    pub start_ns: i64,
    pub metadata: Metadata,
}

impl Draft {
    pub fn new(process: &str, minute: i64) -> Self {
        let kinds = [
            types::CPU_TIME,
            types::CPU_SAMPLES,
            types::WALL_TIME,
            types::ALLOC_SAMPLES,
            types::ALLOC_SAMPLES_UNSCALED,
            types::HEAP_LIVE_SIZE,
        ];
        Self::with_types(process, minute, &kinds)
    }

    /// It has the types of memory, and has used a second of CPU time. An object sample weighs 100, and one of `malloc`
    /// 100 kB.
    pub fn of_memory(process: &str, minute: i64) -> Self {
        let mut draft = Self::with_types(process, minute, &MEMORY_TYPES);
        (draft.metadata.audit.actual_cpu_ns, draft.metadata.audit.bytes_per_sample) = (SECOND as u64, Some(100_000));
        draft.put("new", &[], &[(types::ALLOC_SAMPLES, 100), (types::ALLOC_SAMPLES_UNSCALED, 1)]);
        draft
    }

    /// It has counted operations, and waits for the GVL.
    pub fn of_operations(process: &str, minute: i64) -> Self {
        let kinds = [&[types::CPU_TIME, types::CPU_SAMPLES, types::WALL_TIME][..], &types::OPERATIONS].concat();
        let mut draft = Self::with_types(process, minute, &kinds);
        (draft.metadata.counts_operations, draft.metadata.audit.gvl_wait_ns) = (true, Some(0));
        draft
    }

    pub fn with_types(process: &str, minute: i64, kinds: &[Type]) -> Self {
        let process = Process { runtime_id: process.into(), app_root: "/app".into(), ..Process::default() };
        Self {
            builder: ProfileBuilder::new(kinds.iter().copied().map(ValueType::new).collect()),
            start_ns: START + minute * 60 * SECOND,
            metadata: Metadata { format: FORMAT, process, ..Metadata::default() },
        }
    }

    /// Frames go root first, between semicolons, as `name@file:line`. Without a place, one is a C method.
    pub fn add(&mut self, stack: &str, labels: &[(&str, &str)], end_ns: Option<i64>, values: [i64; 6]) -> &mut Self {
        self.add_values(stack, labels, end_ns, &values)
    }

    /// The same with values by type. The others are 0.
    pub fn put(&mut self, stack: &str, labels: &[(&str, &str)], values: &[(Type, i64)]) -> &mut Self {
        let mut all = vec![0; self.builder.profile().sample_types.len()];
        for &((name, _), value) in values {
            all[self.builder.profile().type_index(name).unwrap()] = value;
        }
        self.add_values(stack, labels, None, &all)
    }

    pub fn add_values(
        &mut self,
        stack: &str,
        labels: &[(&str, &str)],
        end_ns: Option<i64>,
        values: &[i64],
    ) -> &mut Self {
        let (mut id, mut place) = (StackId::EMPTY, ("", "0"));
        for frame in stack.split(';') {
            let (name, own) = frame.split_once('@').map_or((frame, None), |(name, own)| (name, own.rsplit_once(':')));
            place = own.unwrap_or(if name.contains(' ') { ("", "0") } else { place });
            let (name, file) = (self.builder.string(name), self.builder.string(place.0));
            let function = self.builder.function(Function { name, file, start_line: own.is_some().into() });
            let location = self.builder.location(Location { function, line: place.1.parse().unwrap() });
            id = self.builder.stack(id, location);
        }
        let label = |&(key, value): &(&str, &str)| match value.parse() {
            Ok(number) => self.builder.number_label(key, number),
            Err(_) => self.builder.text_label(key, value),
        };
        let labels: Vec<_> = labels.iter().map(label).collect();
        let labels = self.builder.label_set(&labels);
        let end_timestamp_ns = end_ns.map_or(0, |ns| self.start_ns + ns);
        self.builder.add(Sample { stack: id, labels, end_timestamp_ns, values: values.into() });
        self
    }

    /// Samples of 10 ms.
    pub fn cpu(&mut self, stack: &str, endpoint: &str, samples: i64) -> &mut Self {
        let labels = [(labels::ENDPOINT, endpoint)];
        let ns = samples * 10 * MS;
        self.add(stack, &labels[..usize::from(!endpoint.is_empty())], None, [ns, samples, ns, 0, 0, 0])
    }

    pub fn requests(&mut self, name: &str, count: u64, cpu_ms: f64, cpu_ms_squared: f64) -> &mut Self {
        let time = TimeSplit { cpu_ns: (cpu_ms * 1e6) as u64, ..TimeSplit::default() };
        self.metadata.endpoints.push(Endpoint {
            name: name.into(),
            count,
            time,
            cpu_ms_squared,
            ..Endpoint::default()
        });
        self
    }

    /// Requests that each waited for that many milliseconds.
    pub fn timed_requests(&mut self, name: &str, times_ms: &[u64]) -> &mut Self {
        let mut endpoint = Endpoint { name: name.into(), count: times_ms.len() as u64, ..Endpoint::default() };
        for ns in times_ms.iter().map(|ms| ms * MS as u64) {
            endpoint.time.other_wait_ns += ns;
            endpoint.histogram.add(ns);
        }
        self.metadata.endpoints.push(endpoint);
        self
    }

    /// The figures are its count, its time and its delay in milliseconds, and the requests that made it.
    pub fn operation(
        &mut self,
        stack: &str,
        endpoint: &str,
        (kind, name): (&str, &str),
        figures: [i64; 4],
    ) -> &mut Self {
        let [count, time, delay, requests] = figures;
        let values: Vec<_> =
            types::OPERATIONS.into_iter().zip([count, time * MS, time * MS, delay * MS, requests]).collect();
        self.put(stack, &[(labels::ENDPOINT, endpoint), (&format!("operation {kind}"), name)], &values)
    }

    pub fn bytes(&self) -> Vec<u8> {
        let metadata = Some(self.metadata.clone());
        let tables = self.builder.profile().clone();
        pprof::encode(&profile::Profile { start_ns: self.start_ns, duration_ns: 60 * SECOND, metadata, ..tables })
    }

    pub fn input(&self) -> Input {
        Input::Bytes(self.bytes())
    }
}

/// Removed when dropped.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new(files: impl IntoIterator<Item = Vec<u8>>) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("report-{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        std::fs::create_dir_all(&path).unwrap();
        for (index, bytes) in files.into_iter().enumerate() {
            std::fs::write(path.join(format!("{index:04}")), bytes).unwrap();
        }
        Self(path)
    }

    pub fn input(&self) -> Input {
        Input::Paths(vec![self.0.clone()])
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

pub fn command(name: &str, query: Value, format: &str) -> Command {
    serde_json::from_value(json!({ "command": name, "query": query, "format": format, "flame_graph": true })).unwrap()
}

pub fn run(name: &str, query: Value, inputs: &[Input]) -> report::Result<Answer> {
    command(name, query, "data").run(inputs, &Progress::default())
}

/// The name, self cost and total cost of each row.
pub fn top(input: Input, query: Value) -> Vec<(String, i64, i64)> {
    let data = run("top", query, &[input]).unwrap().data;
    let row = |row: &Value| {
        let name = row["line"]
            .as_i64()
            .map_or(row["name"].as_str().unwrap().into(), |line| format!("{}:{line}", row["file"].as_str().unwrap()));
        (name, row["self"].as_i64().unwrap(), row["total"].as_i64().unwrap())
    };
    data["rows"].as_array().unwrap().iter().map(row).collect()
}

pub fn rows<const N: usize>(rows: [(&str, i64, i64); N]) -> Vec<(String, i64, i64)> {
    rows.map(|(name, own, total)| (name.into(), own, total)).into()
}

pub fn page_data(page: &[u8]) -> Value {
    let page = std::str::from_utf8(page).unwrap();
    let data = page.split_once("type=\"application/json\">").unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str(data).unwrap()
}

pub fn folder(drafts: impl IntoIterator<Item = Draft>) -> Folder {
    Folder::new(drafts.into_iter().map(|draft| draft.bytes()))
}

/// What the page's scripts get, but for the flame graph.
pub fn report(drafts: impl IntoIterator<Item = Draft>) -> Value {
    page_data(&run("report", json!({}), &[folder(drafts).input()]).unwrap().file)["report"].take()
}

pub fn subject(finding: &Value) -> &Value {
    &finding[if finding["endpoint"].is_null() { "subject" } else { "endpoint" }]
}

/// Each finding as its title, subject and place.
pub fn headlines(report: &Value) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|one| format!("{}: {} {}", one["title"], subject(one), one["line"]["place"]).replace('"', ""))
        .collect()
}
