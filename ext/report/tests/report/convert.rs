use profile::pprof;
use report::Input;
use serde_json::{Value, json};

use crate::support::*;

fn minute(minute: i64) -> Draft {
    let mut draft = Draft::new("a", minute);
    for (at, stack) in [(1, "main@/app/a.rb:1;work@/app/a.rb:5"), (2, "main@/app/a.rb:2")] {
        let request = (minute * 10 + at).to_string();
        let labels = [("thread id", "7 (1)"), ("thread name", "main"), ("request id", &request), ("span id", &request)];
        draft.add(stack, &labels, Some(at * SECOND), [at * 3 * MS / 2, 1, at * 3 * MS / 2, 0, 0, 0]);
    }
    draft.requests("index", 2, 4.5, 0.0);
    draft
}

fn convert(input: Input, query: Value) -> Vec<u8> {
    run("convert", query, &[input]).unwrap().file
}

#[test]
fn keeps_a_single_profile_as_it_is() {
    assert_eq!(convert(minute(0).input(), json!({ "compression": "none" })), minute(0).bytes());
}

#[test]
fn a_merge_grows_with_stacks_and_not_with_files() {
    let folder = Folder::new((0..50).map(|at| minute(at).bytes()));
    let merged = pprof::decode(&convert(folder.input(), json!({ "compression": "none" }))).unwrap();
    assert_eq!(merged.samples.iter().map(|sample| sample.values[0]).collect::<Vec<_>>(), [75 * MS, 150 * MS]);
    assert_eq!((merged.label_sets.len(), merged.start_ns, merged.duration_ns), (2, START, 50 * 60 * SECOND));
    assert_eq!(merged.metadata.unwrap().endpoints[0].count, 100);
}

#[test]
fn folds_stacks() {
    assert_eq!(convert(minute(0).input(), json!({ "format": "folded" })), b"main 3000000\nmain;work 1500000\n");
}

#[test]
fn writes_speedscope() {
    let file: Value = serde_json::from_slice(&convert(minute(0).input(), json!({ "format": "speedscope" }))).unwrap();
    let cpu = &file["profiles"][0];
    let name = |frame: &Value| file["shared"]["frames"][frame.as_u64().unwrap() as usize]["name"].clone();
    assert_eq!(cpu["samples"][0].as_array().unwrap().iter().map(name).collect::<Vec<_>>(), ["main", "work"]);
    assert_eq!((&cpu["weights"], &cpu["endValue"]), (&json!([1_500_000, 3_000_000]), &json!(4_500_000)));
}

#[test]
fn writes_firefox_without_losing_fractions_of_a_millisecond() {
    let folder = Folder::new([minute(0).bytes(), minute(1).bytes()]);
    let file: Value = serde_json::from_slice(&convert(folder.input(), json!({ "format": "firefox" }))).unwrap();
    let thread = &file["threads"][0];
    assert_eq!((&thread["name"], &thread["tid"]), (&json!("main"), &json!("7")));
    assert_eq!(thread["samples"]["weight"], json!([1, 3, 2, 3]));
    assert_eq!(thread["stackTable"]["prefix"], json!([null, 0]));
}
