//! Other profilers' files, in the shapes that `spec/foreign` cannot get from the tools themselves.

use profile::names::types;
use profile::{Function, LabelSetId, Location, ProfileBuilder, Sample, StackId, ValueType, pprof};
use report::{Input, Progress};
use serde_json::{Value, json};

use crate::support::*;

fn text(content: impl ToString) -> Input {
    Input::Bytes(content.to_string().into_bytes())
}

fn refusal(input: Input, query: Value) -> String {
    run("top", query, &[input]).unwrap_err().to_string()
}

/// `work` has `own` samples, on lines 3 and 4, and `main` has one.
pub fn dump(mode: &str, interval: i64, own: i64, is_raw: bool) -> Value {
    let mut dump = json!({
        "version": 1.2, "mode": mode, "interval": interval, "samples": own + 1, "missed_samples": 0,
        "frames": {
            "1": { "name": "main", "file": "/srv/1/app/jobs/a.rb", "line": 7, "samples": 1, "total_samples": own + 1,
                   "edges": { "2": own }, "lines": { "8": [own, 0], "9": [1, 1] } },
            "2": { "name": "work", "file": "/srv/1/lib/b.rb", "line": 2, "samples": own, "total_samples": own,
                   "lines": { "3": [own - 2, own - 2], "4": [2, 2] } },
        },
    });
    if is_raw {
        dump["raw"] = json!([2, 1, 2, own, 1, 1, 1]);
    }
    dump
}

/// A name, a file and a line.
type Frame<'a> = (&'a str, &'a str, i32);

/// A CPU profile as Pyroscope has it.
fn of_pyroscope(stacks: &[(&[Frame], i64)], spell: fn(&str, &str) -> String) -> Vec<u8> {
    let mut builder = ProfileBuilder::new(vec![ValueType::new(("cpu", "nanoseconds"))]);
    for &(frames, value) in stacks {
        let stack = frames.iter().fold(StackId::EMPTY, |stack, &(name, file, line)| {
            let function =
                Function { name: builder.string(&spell(name, file)), file: builder.string(file), start_line: 0 };
            let function = builder.function(function);
            let location = builder.location(Location { function, line });
            builder.stack(stack, location)
        });
        builder.add(Sample { stack, labels: LabelSetId::EMPTY, end_timestamp_ns: 0, values: [value][..].into() });
    }
    pprof::encode(&builder.finish())
}

pub fn pyroscope(spell: fn(&str, &str) -> String) -> Vec<u8> {
    let (main, index) = (("<main>", "benchmark.rb", 1), ("index", "app/shop.rb", 5));
    let (each, unnamed) = (("each [c function]", "(unknown)", 0), ("(unknown) [c function]", "(unknown)", 0));
    let (gem, library) = (("call", "gems/rack-2.2.8/lib/rack.rb", 9), ("get", "net/http.rb", 30));
    let stacks: [(&[_], _); 5] = [
        (&[main, index, each], 16),
        (&[main, index, unnamed], 8),
        (&[main, gem, each, unnamed], 4),
        (&[main, index, library], 2),
        (&[unnamed], 1),
    ];
    of_pyroscope(&stacks, spell)
}

#[test]
fn charges_the_c_functions_of_pyroscope_to_their_callers() {
    let spellings: [fn(&str, &str) -> String; 3] =
        [|name, _| name.into(), |name, file| format!("{file} {name}"), |name, file| format!("{file}:-1 - {name}")];
    for spell in spellings {
        let own = |query| {
            let rows = top(Input::Bytes(pyroscope(spell)), query).into_iter().filter(|row| row.1 > 0);
            rows.map(|(name, own, _)| format!("{name} {own}")).collect::<Vec<_>>()
        };
        assert_eq!(own(json!({})), ["each [c function] 20", "index 8", "get 2", "In native code 1"]);
        assert_eq!(own(json!({ "by": "gem" })), ["(app) 24", "rack 4", "stdlib 2", "In native code 1"]);
        assert_eq!(
            own(json!({ "by": "line", "app": true })),
            ["app/shop.rb:5 26", "benchmark.rb:1 4", "(outside the app) 1"]
        );
    }
    let folded = "app/a.rb:5 - index;(unknown):0 - each [c function] 3\napp/a.rb index;logger.rb add 2\n";
    assert_eq!(top(text(folded), json!({ "by": "gem" })), rows([("(app)", 3, 5), ("stdlib", 2, 2)]));
    let built_in = "run - /app/a.rb:5;Integer#times - unknown:241 3";
    assert_eq!(top(text(built_in), json!({ "by": "file" })), rows([("/app/a.rb", 3, 3)]));
}

#[test]
fn reads_folded_stacks_however_they_were_saved() {
    let plain = "{main};#<Class:É>#a 3\n{main};b 4\n{main} 1\n";
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{plain}").encode_utf16().flat_map(to_bytes).collect();
    let forms: [Vec<u8>; 8] = [
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        format!("\u{feff}{}", plain.replace('\n', "\n\u{feff}")).into(),
        format!("\n\n# a comment\n{}", plain.replace('\n', "  \n\n")).into(),
        plain.replace(' ', ";\t").trim_end().into(),
        plain.replace(" 4", " 1\n{main};b 3.0").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for (at, form) in forms.into_iter().enumerate() {
        assert_eq!(
            top(Input::Bytes(form), json!({})),
            rows([("b", 4, 4), ("#<Class:É>#a", 3, 3), ("{main}", 1, 8)]),
            "{at}"
        );
    }
    let fractions = run("top", json!({}), &[text("a;b 0.25\na 0.5\n")]).unwrap().data;
    assert_eq!((&fractions["total"], &fractions["unit"]), (&json!(750), &json!("thousandths")));
}

#[test]
fn names_what_is_wrong_with_a_file() {
    let sampled = |part: Value| json!({ "shared": { "frames": [{ "name": "a" }] }, "profiles": [part] }).to_string();
    let evented = |events: &[(&str, i64)]| {
        let events: Vec<_> = events.iter().map(|(step, at)| json!({ "type": step, "at": at, "frame": 0 })).collect();
        sampled(json!({ "type": "evented", "name": "t", "unit": "none", "events": events }))
    };
    let with_raw = |raw: Value| {
        let mut dump = dump("cpu", 1000, 5, true);
        dump["raw"] = raw;
        dump.to_string()
    };
    let node = |id, child| json!({ "id": id, "callFrame": { "functionName": "f" }, "children": [child] });
    let circle =
        json!({ "nodes": [node(1, 2), node(2, 1)], "startTime": 0, "endTime": 1, "samples": [], "timeDeltas": [] });
    for (content, cause) in [
        ("a;b 1\na;c 1,200\n".into(), "line 2 does not end in a count"),
        ("Stacks of Monday\na;b 1\n".into(), "line 1 does not end in a count"),
        ("a;b 1 2\na;c 3 4\n".into(), "has two counts on each line"),
        (format!("a;b {}", "9".repeat(30)), "is negative or too large"),
        (with_raw(json!([2, 1, 2])), "its last raw stack is incomplete"),
        (with_raw(json!([u64::MAX, 1])), "its last raw stack is incomplete"),
        (with_raw(json!([1, 3, 1])), "frame 3 is missing"),
        (with_raw(json!([]))[..90].into(), "is cut short"),
        (dump("gvl", 1, 5, false).to_string(), "the mode \"gvl\" is not"),
        (sampled(json!({ "type": "sampled", "unit": "none", "samples": [[1]], "weights": [1] })), "frame 1 is missing"),
        (sampled(json!({ "type": "sampled", "unit": "none", "samples": [[0]] })), "1 samples have 0 weights"),
        (sampled(json!({ "type": "sampled", "unit": "hours" })), "unknown variant `hours`"),
        (evented(&[("O", 5), ("C", 4)]), "event 1 is out of order"),
        (evented(&[("C", 5)]), "event 0 closes a frame that is not"),
        (evented(&[("O", 5)]), "a frame is never closed"),
        (circle.to_string(), "node 1 has two callers"),
        (json!({ "meta": { "product": "Firefox" }, "threads": [] }).to_string(), "only vernier's are read"),
        (format!("{{\"meta\":{}", "[".repeat(1_000_000)), "is cut short"),
    ] {
        let message = refusal(text(content), json!({}));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn takes_text_in_a_folder_for_stacks_only_if_it_has_a_call() {
    let (folder, progress) = (Folder::new(["a;b 5".into(), "pid 4711".into()]), Progress::default());
    assert_eq!(command("top", json!({}), "data").run(&[folder.input()], &progress).unwrap().data["total"], 5);
    assert!(progress.take_warnings()[0].contains("0001 has no stack of two frames"));
    assert_eq!(top(Input::Paths(vec![folder.0.join("0001")]), json!({})), rows([("pid", 4711, 4711)]));
}

#[test]
fn reads_each_unit_of_speedscope_and_keeps_units_apart() {
    let part = |name, unit| json!({ "type": "sampled", "name": name, "unit": unit, "samples": [[0]], "weights": [2] });
    let units = ["bytes", "none", "seconds", "milliseconds", "microseconds", "nanoseconds"];
    let parts = units.map(|unit| part(unit, unit));
    let file = json!({ "shared": { "frames": [{ "name": "a" }] }, "profiles": parts, "activeProfileIndex": 3 });
    let total = |query| run("top", query, &[text(&file)]).unwrap().data["total"].as_i64().unwrap();
    assert_eq!([json!({}), json!({ "type": "bytes" }), json!({ "type": "samples" })].map(total), [2_002_002_002, 2, 2]);
    assert_eq!(top(text(&file), json!({ "by": "thread" }))[1], ("milliseconds".into(), 2 * MS, 2 * MS));
}

#[test]
fn reads_its_own_speedscope_file_as_the_profile_that_it_came_from() {
    let mut draft = Draft::new("a", 0);
    draft.cpu("A#a@/app/a.rb:1;A#b@/app/a.rb:5;Array#map", "", 3).cpu(
        "A#a@/app/a.rb:1;B#b@/x/gems/b-1.0/b.rb:2",
        "",
        2,
    );
    draft.add("A#a@/app/a.rb:1;Garbage Collection", &[], None, [MS, 1, SECOND, 50, 5, 4_000]);
    let file = run("convert", json!({ "format": "speedscope" }), &[draft.input()]).unwrap().file;
    for kind in ["cpu", "wall", "allocations", "heap"] {
        for (by, app) in [("method", false), ("method", true), ("gem", false)] {
            let query = json!({ "type": kind, "by": by, "app": app });
            assert_eq!(top(Input::Bytes(file.clone()), query.clone()), top(draft.input(), query), "{kind} {by} {app}");
        }
    }
}

#[test]
fn reads_the_first_dumps_of_stackprof() {
    let old = json!({
        "version": 1.0, "mode": "cpu", "interval": 1000, "samples": 4,
        "frames": { "9": { "name": "f", "file": "a.rb", "samples": 3, "total_samples": 12, "lines": { "2": 3 } } },
    });
    assert_eq!(top(text(&old), json!({})), rows([("f", 3, 4), ("(no stack)", 1, 1)]));
    assert_eq!(top(text(&old), json!({ "by": "line" }))[0], ("a.rb:2".into(), 3, 3));
}

#[test]
fn gives_lines_to_raw_stacks_that_lack_them() {
    let expected =
        rows([("lib/b.rb:3", 98, 98), ("lib/b.rb:4", 2, 2), ("app/jobs/a.rb:9", 1, 1), ("app/jobs/a.rb:8", 0, 100)]);
    for is_raw in [true, false] {
        assert_eq!(top(text(dump("cpu", 1000, 100, is_raw)), json!({ "by": "line" })), expected);
    }
}

#[test]
fn refuses_a_filter_that_a_file_cannot_answer() {
    let flat = || text(dump("cpu", 1000, 5, false));
    assert!(refusal(flat(), json!({ "selection": { "focus": "main" } })).contains("only with `raw: true`"));
    assert!(refusal(flat(), json!({ "selection": { "to": { "elapsed_ns": 5 } } })).contains("need the times"));

    let mut timed = dump("wall", 1000, 3, true);
    timed["raw_timestamp_deltas"] = json!([1000, 1000, 1000, 5000]);
    let since = json!({ "type": "wall", "selection": { "from": { "elapsed_ns": 4 * MS } } });
    assert_eq!(top(text(&timed), since.clone()), rows([("main", 4 * MS, 4 * MS)]));
    assert!(refusal(text(&timed), json!({ "selection": { "from": { "epoch_ns": START } } })).contains("has no date"));
    let both = Folder::new([timed.to_string().into(), Draft::new("a", 0).cpu("f", "", 1).bytes()]);
    assert!(refusal(both.input(), since).contains("cannot place them"));
    assert_eq!(run("top", json!({ "type": "wall" }), &[both.input()]).unwrap().data["duration_ns"], 60 * SECOND);
}

#[test]
fn adds_and_compares_samples_only_if_they_weigh_the_same() {
    let of = |interval| dump("wall", interval, 9, true).to_string();
    for (interval, kind, total) in [(1000, "wall-samples", 20), (3000, "wall-time", 40 * MS)] {
        let sum = run("top", json!({}), &[Folder::new([of(1000).into(), of(interval).into()]).input()]).unwrap().data;
        assert_eq!((&sum["type"], &sum["total"]), (&json!(kind), &json!(total)));
        assert_eq!(run("diff", json!({}), &[text(of(1000)), text(of(interval))]).unwrap().data["type"], kind);
    }
}

#[test]
fn compares_by_what_both_runs_have() {
    let changes = |before: String, after: String| {
        let diff = run("diff", json!({}), &[text(before), text(after)]).unwrap().data;
        let marked = diff["rows"].as_array().unwrap().iter().filter(|row| row["verdict"] != "noise");
        (
            diff["by"].clone(),
            marked.map(|row| format!("{} {}", row["name"], row["verdict"]).replace('"', "")).collect::<Vec<_>>(),
        )
    };
    let of = |own, is_raw, release| dump("cpu", 1000, own, is_raw).to_string().replace("/srv/1", release);
    assert_eq!(changes(of(100, true, "/srv/1"), of(900, true, "/srv/2")), (json!("method"), vec!["work grew".into()]));
    assert_eq!(changes(of(100, false, "/srv/1"), of(900, false, "/srv/2")), (json!("line"), vec!["work grew".into()]));
    assert_eq!(changes(of(100, true, "/srv/1"), of(120, true, "/srv/2")).1, [""; 0]);
    assert_eq!(changes("a;b 100\na;c 200".into(), "a;b 900\na;c 210".into()).1, ["b grew"]);
    assert_eq!(changes("a;b 30000000\na;c 10000000".into(), "a;b 50000000\na;c 10000000".into()).1, [""; 0]);
}

#[test]
fn counts_only_the_profiles_that_have_the_sample_type() {
    let with_allocations = |minute| {
        let mut draft = Draft::with_types("a", minute, &[types::CPU_TIME, types::ALLOC_SAMPLES]);
        let labels = [("trace endpoint", "e")];
        draft
            .put("f", &labels, &[(types::CPU_TIME, MS), (types::ALLOC_SAMPLES, 500)])
            .requests("e", 10, 1.0, 1.0)
            .bytes()
    };
    let without = Draft::with_types("a", 1, &[types::CPU_TIME]).requests("e", 90, 1.0, 1.0).bytes();
    let folder = Folder::new([with_allocations(0), without, "a;b 7".into()]);
    let ask = |name, query, inputs: &[Input]| {
        let progress = Progress::default();
        (command(name, query, "data").run(inputs, &progress).unwrap().data, progress.take_warnings())
    };

    let (data, warnings) = ask("top", json!({ "type": "allocations", "by": "endpoint" }), &[folder.input()]);
    let figures = [&data["files"], &data["left_out_files"], &data["duration_ns"], &data["rows"][0]["each"]];
    assert_eq!(figures, [&json!(1), &json!(2), &json!(60 * SECOND), &json!(50.0)]);
    let expected = "2 of 3 profiles are left out for lack of alloc-samples. They have cpu-time, samples instead";
    assert!(warnings.len() == 1 && warnings[0].starts_with(expected), "{warnings:?}");

    let (data, warnings) =
        ask("diff", json!({ "type": "allocations" }), &[folder.input(), Input::Bytes(with_allocations(5))]);
    assert_eq!((&data["total"]["before"], &data["total"]["after"], warnings.len()), (&json!(50.0), &json!(50.0), 1));
    for format in ["pprof", "folded", "speedscope", "firefox"] {
        assert_eq!(ask("convert", json!({ "format": format }), &[folder.input()]).1.len(), 1, "{format}");
    }
    let summary = ask("summary", json!({}), &[folder.input()]).0["warnings"].to_string();
    assert!(summary.contains("cpu-time in 2, alloc-samples in 1, samples in 1."), "{summary}");
}

#[test]
fn says_nothing_of_profiles_that_only_had_no_operations() {
    let idle = Draft::with_types("a", 1, &[types::CPU_TIME, types::CPU_SAMPLES, types::WALL_TIME]);
    let (folder, progress) = (folder([Draft::of_operations("a", 0), idle]), Progress::default());
    command("convert", json!({}), "data").run(&[folder.input()], &progress).unwrap();
    assert_eq!(progress.take_warnings(), [""; 0]);
}
