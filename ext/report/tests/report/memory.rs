//! Bytes, native memory, retainers and the RSS, in queries and on the page.

use profile::metadata::Memory;
use profile::names::types;
use profile::pprof;
use report::{Input, Progress};
use serde_json::{Value, json};

use crate::support::*;

const LOAD: &str = "Export#load@/app/export.rb:4";
const NOTHING: [&str; 0] = [];

fn megabytes(size: u64) -> Option<u64> {
    Some(size * MB as u64)
}

fn resident(rss: u64) -> Memory {
    Memory { rss: rss * MB as u64, other: rss * MB as u64, ..Memory::default() }
}

/// It has `size` megabytes of each type of bytes, and ten times as much is resident.
fn process(name: &str, minute: i64, size: i64) -> Draft {
    let mut draft = Draft::of_memory(name, minute);
    for kind in [types::ALLOC_SIZE, types::HEAP_LIVE_SIZE, types::NATIVE_ALLOC_SIZE, types::NATIVE_LIVE_SIZE] {
        draft.put(LOAD, &[], &[(kind, size * MB)]);
    }
    draft.requests("export", 1, 1.0, 0.0).metadata.memory = Some(resident(10 * size as u64));
    draft
}

fn holding(sizes: &[(&str, i64)]) -> Draft {
    let mut draft = Draft::of_memory("a", 0);
    for &(holder, size) in sizes {
        let path = format!("{holder} → String");
        let labels = [("retainer", holder), ("retainer path", &path)];
        draft.put(LOAD, if holder.is_empty() { &[] } else { &labels }, &[(types::HEAP_LIVE_SIZE, size)]);
    }
    draft
}

fn text(input: Input, query: Value) -> String {
    command("top", query, "text")
        .run(&[input], &Progress::default())
        .map_or_else(|error| error.to_string(), |top| top.text)
}

#[test]
fn allocated_bytes_add_up_and_live_ones_are_the_last_of_each_process() {
    let folder = folder([process("a", 1, 2), process("a", 0, 1), process("b", 0, 4)]);
    let totals = ["bytes", "native-bytes", "native_bytes", "native"].map(|name| {
        let data = run("top", json!({ "type": name }), &[folder.input()]).unwrap().data;
        format!("{} {}", data["type"].as_str().unwrap(), data["total"].as_i64().unwrap() / MB)
    });
    assert_eq!(totals, ["alloc-size 7", "native-alloc-size 7", "native-alloc-size 7", "native-live-size 6"]);
    let per =
        |name| run("diff", json!({ "type": name }), &[folder.input(), folder.input()]).unwrap().data["per"].take();
    assert_eq!([per("native"), per("native-bytes")], ["run", "request"]);
    assert!(run("convert", json!({ "format": "firefox", "type": "native" }), &[folder.input()]).is_err());
}

#[test]
fn says_how_to_record_what_is_missing() {
    let bare = || Draft::with_types("a", 0, &[types::CPU_TIME]).input();
    assert!(text(bare(), json!({ "type": "bytes" })).contains("DD_PROFILING_ALLOCATION_ENABLED=true"));
    assert!(text(bare(), json!({ "type": "native-bytes" })).contains("DD_PROFILING_NATIVE_MEMORY_ENABLED=true"));
    assert!(text(Draft::new("a", 0).input(), json!({ "type": "bytes" })).contains("could only count them"));
    let mut own_label = holding(&[("", 5)]);
    own_label.put(LOAD, &[("retainer", "monthly")], &[(types::CPU_TIME, MS)]);
    for input in [bare(), own_label.input()] {
        let message = text(input, json!({ "by": "retainer" }));
        assert!(
            message.starts_with("the profiles have no retainers: record them with DD_PROFILING_HEAP_"),
            "{message}"
        );
    }
    assert!(text(own_label.input(), json!({ "by": "retainer", "type": "cpu" })).starts_with("only the heap"));
}

#[test]
fn groups_the_heap_by_retainer() {
    let before = holding(&[("$a", 30 * MB), ("B::C", 20 * MB), ("", MB)]);
    let expected = [("$a", 30 * MB, 30 * MB), ("B::C", 20 * MB, 20 * MB), ("(no retainer)", MB, MB)];
    assert_eq!(top(before.input(), json!({ "by": "retainer" })), rows(expected));
    assert_eq!(top(holding(&[]).input(), json!({ "by": "retainer" })), []);

    let after = holding(&[("$a", 31 * MB), ("B::C", 60 * MB), ("", MB)]);
    let diff = run("diff", json!({ "by": "retainer" }), &[before.input(), after.input()]).unwrap().data;
    let changed = diff["rows"].as_array().unwrap().iter().filter(|row| row["verdict"] != "noise");
    assert_eq!(changed.map(|row| &row["name"]).collect::<Vec<_>>(), ["B::C"]);

    let card = &report([before])["retainers"];
    let first = &card["rows"][0];
    assert_eq!([&first["name"], &first["path"], &first["line"]["place"]], ["$a", "$a → String", "export.rb:4"]);
    assert_eq!((&card["total"], &card["rows"][2]["name"]), (&json!(51e6), &json!("(no retainer)")));
    assert!(report([holding(&[("", MB)])])["retainers"].is_null());
}

#[test]
fn bytes_without_objects_are_as_sure_as_the_weight_of_a_sample_allows() {
    for kind in [types::ALLOC_SIZE, types::HEAP_LIVE_SIZE, types::NATIVE_ALLOC_SIZE, types::NATIVE_LIVE_SIZE] {
        let grew = |after: i64, weight: u64| {
            let inputs = [100 * MB, after].map(|size| {
                let mut draft = Draft::of_memory("a", 0);
                draft.put(LOAD, &[], &[(kind, size)]).metadata.audit.bytes_per_sample = Some(weight);
                draft.input()
            });
            run("diff", json!({ "type": kind.0 }), &inputs).unwrap().data["rows"][0]["verdict"] == "grew"
        };
        let verdicts = [grew(120 * MB, 100_000), grew(120 * MB, 1_000_000), grew(100 * MB + 1, 0)];
        assert_eq!(verdicts, [true, false, true], "{kind:?}");
    }
}

#[test]
fn top_says_how_much_of_the_rss_a_live_type_explains() {
    let last_line = |input, query| text(input, query).lines().last().unwrap().to_owned();
    let one = folder([process("a", 1, 20), process("a", 0, 10)]);
    let both = "live heap and native memory explain";
    assert_eq!(
        last_line(one.input(), json!({ "type": "heap" })),
        format!("The {both} 40.0 MB (20.0%) of an RSS of 200 MB.")
    );
    let early = json!({ "type": "native", "selection": { "to": { "elapsed_ns": 90 * SECOND }, "ignore": "load" } });
    assert_eq!(last_line(one.input(), early), format!("The selected {both} 0 (0.0%) of an RSS of 100 MB."));
    let two = folder([process("a", 0, 10), process("b", 0, 30)]);
    assert!(last_line(two.input(), json!({ "type": "heap" })).ends_with("of 200 MB, as a mean over 2 processes."));
    assert!(!text(one.input(), json!({ "type": "bytes" })).contains("RSS"));
    assert!(!text(holding(&[("", MB)]).input(), json!({ "type": "heap" })).contains("RSS"));
}

#[test]
fn a_merge_keeps_the_memory_of_a_single_process() {
    let merged = |other| {
        let folder = folder([process("a", 1, 20), process(other, 0, 10)]);
        let file = run("convert", json!({ "compression": "none" }), &[folder.input()]).unwrap().file;
        let metadata = pprof::decode(&file).unwrap().metadata.unwrap();
        (metadata.memory, metadata.audit.bytes_per_sample)
    };
    assert_eq!([merged("a"), merged("b")], [(Some(resident(200)), Some(100_000)), (None, Some(100_000))]);
}

#[test]
fn the_page_offers_the_types_and_splits_the_mean_rss() {
    let mut fork = process("b", 0, 30);
    fork.put(LOAD, &[], &[(types::PEAK_RSS_GROWTH, MB), (types::CPU_TIME, MS)]);
    let (malloc_in_use, shared_with_parent) = (megabytes(100), megabytes(80));
    fork.metadata.memory = Some(Memory { malloc_in_use, shared_with_parent, other: 200_000_000, ..resident(300) });
    let page = report([process("a", 0, 10), fork]);
    let titles: Vec<_> = page["kinds"].as_array().unwrap().iter().map(|kind| &kind["title"]).collect();
    assert_eq!(titles[2..], ["Allocated bytes", "Live heap", "Native memory", "Native allocations", "Peak RSS growth"]);
    let card = &page["memory"];
    assert_eq!(
        card["parts"],
        json!([{ "name": "malloc, in use", "value": 50e6 }, { "name": "Other", "value": 150e6 }])
    );
    assert_eq!([&card["rss"], &card["shared_with_parent"]], [200e6, 80e6]);
    assert!(card["explanation"].as_str().unwrap().ends_with("older than the profiler, or not seen by it."));

    let mut old = Draft::new("a", 0);
    assert!(report([Draft::new("a", 0)])["memory"].is_null());
    old.metadata.memory = Some(resident(100));
    let explanation = report([old])["memory"]["explanation"].to_string();
    assert!(explanation.contains("DD_PROFILING_NATIVE_MEMORY_ENABLED") && !explanation.contains("HEAP_ENABLED"));
}

/// Two minutes, each with a request that raises the peak by `rise` megabytes.
fn exports(ids: [&str; 2], rise: i64, kept: i64, peak: u64) -> Vec<String> {
    let drafts = (0..).zip(ids).map(|(minute, id)| {
        let mut draft = Draft::of_memory("a", minute);
        let request = [("trace endpoint", "export"), ("request id", id)];
        draft.put(LOAD, &request, &[(types::PEAK_RSS_GROWTH, (rise - 1) * MB)]);
        draft.put("Export#head@/app/export.rb:2", &request, &[(types::PEAK_RSS_GROWTH, MB)]);
        draft.put(
            "Boot#run@/app/boot.rb:1",
            &[],
            &[(types::PEAK_RSS_GROWTH, 90 * MB), (types::HEAP_LIVE_SIZE, 90 * MB)],
        );
        draft.put(LOAD, &request[..1], &[(types::HEAP_LIVE_SIZE, kept * MB)]);
        draft.metadata.memory = Some(Memory { peak_rss: megabytes(peak), ..resident(100) });
        draft
    });
    headlines(&report(drafts))
}

#[test]
fn bloat_is_one_request_that_raises_the_peak_and_keeps_little() {
    assert_eq!(exports(["7", "7"], 25, 1, 120), ["Memory bloat: export export.rb:4"]);
    assert_eq!(exports(["7", "8"], 25, 1, 120), NOTHING, "two requests");
    assert_eq!(exports(["7", "7"], 25, 20, 120), NOTHING, "kept");
    assert_eq!(exports(["7", "7"], 25, 1, 300), NOTHING, "a small part of the peak");
}

#[test]
fn without_the_heap_bloat_is_told_by_what_is_free() {
    let found = |free| {
        let mut draft = Draft::with_types("a", 0, &[types::PEAK_RSS_GROWTH]);
        draft.put(LOAD, &[("trace endpoint", "export"), ("request id", "1")], &[(types::PEAK_RSS_GROWTH, 60 * MB)]);
        draft.metadata.memory =
            Some(Memory { peak_rss: megabytes(220), malloc_free: megabytes(free), ..resident(200) });
        headlines(&report([draft]))
    };
    assert_eq!(found(35), ["Memory bloat: export export.rb:4"]);
    assert_eq!(found(5), NOTHING);
}

#[test]
fn fragmentation_is_much_free_memory_at_the_end_of_a_process() {
    let found = |rss, in_malloc, in_heap| {
        let mut drafts = [0, 1].map(|minute| Draft::of_memory("a", minute));
        drafts[0].metadata.memory = Some(Memory { malloc_free: megabytes(900), ..resident(1000) });
        drafts[1].metadata.memory =
            Some(Memory { malloc_free: megabytes(in_malloc), ruby_heap_free: megabytes(in_heap), ..resident(rss) });
        let report = report(drafts);
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| format!("{} {}", one["detail"], one["remedy"]))
            .collect::<String>()
    };
    let (malloc, heap) = (found(400, 100, 119), found(400, 99, 120));
    assert!(
        malloc.contains("100 MB, 25% of the RSS") && malloc.contains("MALLOC_ARENA_MAX=2") && !malloc.contains("GC.")
    );
    assert!(heap.contains("120 MB, 30% of the RSS") && heap.contains("GC.compact") && !heap.contains("MALLOC"));
    assert_eq!(found(100, 49, 49), "");
}
