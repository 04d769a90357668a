use report::Progress;
use serde_json::{Value, json};

use crate::support::*;

const RACK: &str = "Rack#call@/x/gems/rack-3.0.0/lib/rack.rb:7";
const JSON: &str = "JSON.dump@/x/gems/json-2.9.0/lib/json.rb:3";

fn samples(mut query: Value) -> Vec<(String, i64, i64)> {
    let mut draft = Draft::new("a", 0);
    draft
        .cpu(&format!("{RACK};Shop#index@/app/shop.rb:4;{JSON}"), "index", 5)
        .cpu(&format!("{RACK};Shop#index@/app/shop.rb:5;Array#sort"), "index", 3)
        .cpu(&format!("{RACK};Tree#walk@/app/tree.rb:2;Tree#walk@/app/tree.rb:2;Array#sort"), "tree", 7)
        .cpu(&format!("{RACK};Garbage Collection"), "", 1);
    query["type"] = "cpu-samples".into();
    top(draft.input(), query)
}

#[test]
fn counts_recursion_once_and_a_c_method_as_one() {
    let expected = [
        ("Array#sort", 10, 10),
        ("JSON.dump", 5, 5),
        ("Garbage Collection", 1, 1),
        ("Rack#call", 0, 16),
        ("Shop#index", 0, 8),
        ("Tree#walk", 0, 7),
    ];
    assert_eq!(samples(json!({})), rows(expected));
    assert_eq!(samples(json!({ "sort": "total", "limit": 2 })), rows([("Rack#call", 0, 16), ("Array#sort", 10, 10)]));
}

#[test]
fn charges_gems_and_c_methods_to_the_app() {
    let lines = [("tree.rb:2", 7, 7), ("shop.rb:4", 5, 5), ("shop.rb:5", 3, 3), ("(outside the app)", 1, 1)];
    assert_eq!(samples(json!({ "app": true, "by": "line" })), rows(lines));
    assert_eq!(samples(json!({ "app": true, "limit": 2 })), rows([("Shop#index", 8, 8), ("Tree#walk", 7, 7)]));
}

#[test]
fn groups_by_gem_and_by_label() {
    let gems = [("(app)", 10, 15), ("json", 5, 5), ("Garbage Collection", 1, 1), ("rack", 0, 16)];
    assert_eq!(samples(json!({ "by": "gem" })), rows(gems));
    assert_eq!(samples(json!({ "by": "endpoint" })), rows([("index", 8, 8), ("tree", 7, 7), ("(no endpoint)", 1, 1)]));
}

#[test]
fn filters_by_label_and_pattern() {
    let select = |selection| samples(json!({ "by": "endpoint", "selection": selection }));
    assert_eq!(select(json!({ "labels": { "trace endpoint": ["tree", "absent"] } })), rows([("tree", 7, 7)]));
    let others = json!({ "without_labels": { "trace endpoint": ["tree", "index"] } });
    assert_eq!(select(others), rows([("(no endpoint)", 1, 1)]));
    assert_eq!(select(json!({ "focus": "shop\\.rb$", "ignore": "^JSON" })), rows([("index", 3, 3)]));
}

#[test]
fn takes_the_part_of_each_sample_that_is_in_the_time_range() {
    let files = [1, 0].map(|minute| {
        let mut draft = Draft::new("a", minute);
        draft.add("sleep", &[], Some(40 * SECOND), [0, 0, 30 * SECOND, 0, 0, 0]);
        draft.add("new", &[], None, [0, 0, 0, 600, 6, 0]).bytes()
    });
    let folder = Folder::new(files);
    let selection = json!({ "from": { "elapsed_ns": 30 * SECOND }, "to": { "epoch_ns": START + 75 * SECOND } });
    let select = |kind| top(folder.input(), json!({ "type": kind, "selection": selection }));
    assert_eq!(select("wall"), rows([("sleep", 15 * SECOND, 15 * SECOND)]));
    assert_eq!(select("allocations"), rows([("new", 450, 450)]));
}

#[test]
fn takes_the_last_heap_of_each_process() {
    let files = [("a", 2, 300), ("a", 0, 100), ("b", 0, 20), ("a", 1, 200), ("c", 0, 5), ("c", 1, 0)];
    let folder = Folder::new(files.map(|(process, minute, size)| {
        Draft::new(process, minute).add("new", &[], None, [0, 0, 0, 1, 1, size]).bytes()
    }));
    assert_eq!(top(folder.input(), json!({ "type": "heap" })), rows([("new", 320, 320)]));
    assert_eq!(top(folder.input(), json!({ "type": "allocations" })), rows([("new", 6, 6)]));
}

#[test]
fn keeps_control_characters_off_the_terminal() {
    let input = [Draft::new("a", 0).cpu("a\x1b[2J\n\u{9b}\u{202e}é", "", 1).input()];
    for format in ["text", "json"] {
        let text = command("top", json!({}), format).run(&input, &Progress::default()).unwrap().text;
        assert!(!text.contains(['\x1b', '\u{9b}', '\u{202e}']) && text.contains("\\u009b\\u202eé"), "{text}");
    }
}

#[test]
fn copes_with_a_very_deep_stack() {
    let input = Draft::new("a", 0).cpu(&["f@/app/f.rb:1"; 200_000].join(";"), "", 1).input();
    assert_eq!(top(input, json!({ "type": "cpu-samples" })), rows([("f", 1, 1)]));
}
