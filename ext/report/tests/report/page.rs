use base64::Engine;
use profile::compression::decompress;
use profile::metadata::{Request, TimeSplit};
use serde_json::{Value, json};

use crate::support::*;

fn data(input: report::Input) -> Value {
    page_data(&run("report", json!({}), &[input]).unwrap().file)
}

fn findings(data: &Value) -> Vec<String> {
    let findings = data["report"]["findings"].as_array().unwrap().iter();
    findings.map(|one| format!("{} {} {}", one["kind"], subject(one), one["line"]["place"]).replace('"', "")).collect()
}

/// One part of the packed data, as the width of its numbers and its bytes.
fn packed(page: &[u8], name: &str) -> (usize, Vec<u8>) {
    let text = std::str::from_utf8(page).unwrap().split_once("text/plain\">").unwrap().1.split_once('<').unwrap().0;
    let gzip = base64::engine::general_purpose::STANDARD.decode(text).unwrap();
    let layout: Vec<(String, usize, usize, usize)> = serde_json::from_value(page_data(page)["layout"].take()).unwrap();
    let &(_, width, start, length) = layout.iter().find(|part| part.0 == name).unwrap();
    (width, decompress(&gzip, usize::MAX).unwrap()[start..][..length * width.max(1)].into())
}

#[test]
fn names_the_holder_of_the_gvl_overall_and_for_a_slow_request() {
    let mut draft = Draft::new("a", 0);
    let waiting =
        [("trace endpoint", "show"), ("state", "waiting for gvl"), ("gvl holder", "hog"), ("request id", "4")];
    draft.cpu("Hog#run@/app/hog.rb:3", "hog", 100);
    draft.add("Shop#show@/app/shop.rb:9", &waiting, Some(SECOND), [0, 0, 900 * MS, 0, 0, 0]);
    let time = TimeSplit { gvl_wait_ns: 900 * MS as u64, ..TimeSplit::default() };
    draft.metadata.slowest_requests.push(Request { id: 4, endpoint: "show".into(), time, ..Request::default() });
    let data = data(draft.input());
    assert_eq!(findings(&data), ["hot_line hog hog.rb:3", "gvl hog hog.rb:3"]);
    assert_eq!(data["report"]["slowest"][0]["holder"], "hog");
}

#[test]
fn a_long_runner_is_the_hog_though_a_busy_endpoint_causes_more_waiting() {
    let mut draft = Draft::new("a", 0);
    for (name, requests, cpu_ms) in [("busy", 100, 3_000), ("hog", 8, 2_000)] {
        draft.cpu(&format!("A#a@/app/{name}.rb:1"), name, cpu_ms / 10).requests(name, requests, cpu_ms as f64, 0.0);
        draft.add("sleep", &[("gvl holder", name), ("trace endpoint", "busy")], None, [0, 0, 4 * cpu_ms * MS, 0, 0, 0]);
    }
    assert_eq!(
        findings(&data(draft.input())),
        ["gvl All requests null", "gvl hog hog.rb:1", "hot_line busy busy.rb:1", "hot_line hog hog.rb:1"]
    );
}

#[test]
fn a_leak_is_what_grows_steadily_and_not_what_is_large_or_sampled_once() {
    let with_leak = |leak: i64| {
        let folder = Folder::new([0, 1, 2].map(|minute| {
            let mut draft = Draft::new("a", minute);
            draft.add("Cache#warm@/app/cache.rb:1", &[], None, [0, 0, 0, 0, 0, 20_000_000]);
            draft.add("Pool#grow@/app/pool.rb:2", &[], None, [0, 0, 0, 0, 0, minute / 2 * 80_000_000]);
            for _ in 0..20 * minute {
                draft.add("Log#add@/app/log.rb:5", &[], None, [0, 0, 0, 0, 0, leak / 20]);
            }
            draft.bytes()
        }));
        findings(&data(folder.input()))
    };
    assert_eq!(with_leak(5_000_000), ["leak null log.rb:5"]);
    assert_eq!(with_leak(0), [""; 0]);
}

#[test]
fn splits_an_endpoints_waiting_by_its_samples_unless_they_hide_waits_for_the_gvl() {
    let split = |gvl_wait_ns| {
        let mut draft = Draft::new("a", 0);
        draft.requests("show", 10, 1_000.0, 0.0).metadata.endpoints[0].time.other_wait_ns = 100 * SECOND as u64;
        draft.add("read", &[("trace endpoint", "show"), ("state", "network")], None, [0, 0, 70 * SECOND, 0, 0, 0]);
        (draft.metadata.audit.actual_cpu_ns, draft.metadata.audit.gvl_wait_ns) = (50 * SECOND as u64, gvl_wait_ns);
        let split = data(draft.input())["report"]["summary"]["endpoints"][0]["split"].take();
        [split["network"].as_f64(), split["other"].as_f64()]
    };
    assert_eq!(split(Some(0)), [Some(70e9), Some(30e9)]);
    assert_eq!(split(None), [None, Some(100e9)]);
}

#[test]
fn passes_on_the_audit() {
    let mut draft = Draft::new("a", 0);
    let audit = &mut draft.cpu("f", "", 300).metadata.audit;
    (audit.sampled_cpu_ns, audit.actual_cpu_ns) = (3 * SECOND as u64, 6 * SECOND as u64);
    audit.throttled_ns = Some(2 * SECOND as u64);
    audit.dropped.insert("queue full".into(), 2);
    audit.notes.push("Heap profiling is off.".into());
    let folder = Folder::new([draft.bytes(), draft.bytes()]);
    let expected = [
        "Samples account for 50.0% of the CPU time that the process used.",
        "The container's CPU limit stopped it for 4.00 s, which reads `waiting for cpu`.",
        "4 samples were dropped: queue full.",
        "Heap profiling is off.",
    ];
    assert_eq!(data(folder.input())["report"]["warnings"], json!(expected));
}

#[test]
fn stays_small_and_loses_no_cost_whatever_the_stacks_and_threads() {
    // Names that neither repeat nor compress.
    let name = |random: &mut Random| [0; 4].map(|_| format!("{:x}", random.below(1 << 30))).concat();
    let random = &mut Random(1);
    let folder = Folder::new((0..4).map(|minute| {
        let mut draft = Draft::new("a", minute);
        for at in 1..=12_000 {
            let frames: Vec<_> = (0..12).map(|_| format!("A{}#m@/app/a.rb:1", name(random))).collect();
            let thread = format!("t{}", random.below(300));
            let labels = [("thread id", thread.as_str()), ("state", "had cpu")];
            draft.add(&frames.join(";"), &labels, Some(at * 5 * MS), [MS, 1, 40 * MS, 0, 0, 0]);
        }
        draft.bytes()
    }));
    let page = run("report", json!({}), &[folder.input()]).unwrap().file;
    assert!(page.len() < 10_000_000, "{} bytes", page.len());
    let (width, values) = packed(&page, "cell_value_0");
    let values = values.chunks(width).map(|bytes| match bytes.try_into() {
        Ok(float) => f64::from_le_bytes(float),
        Err(_) => u32::from_le_bytes(bytes.try_into().unwrap()).into(),
    });
    assert_eq!(values.sum::<f64>(), (48_000 * MS) as f64);
    let calls = page_data(&page)["calls"].take();
    let timeline: Value = serde_json::from_slice(&packed(&page, "timeline").1).unwrap();
    assert_eq!((&calls["is_cut"], &timeline["has_dropped_lanes"]), (&json!(true), &json!(true)));
}
