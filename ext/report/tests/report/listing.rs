use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use profile::{pprof, source_digest};
use report::{Input, Progress};
use serde_json::{Value, json};

use crate::support::*;

const PAY: &str = "def pay\n  total\nend\n";

fn methods(input: Input, query: Value) -> Vec<Value> {
    run("source", query, &[input]).unwrap().data["methods"].as_array().unwrap().clone()
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// The only method of a profile that was taken in `/app`, with the source that is now in `root`.
fn found(drafts: impl IntoIterator<Item = Draft>, root: &Folder) -> Value {
    methods(folder(drafts).input(), json!({ "pattern": "pay", "source_root": root.0 })).remove(0)
}

fn paying(file: &str, line: i32, digested: Option<&str>) -> Draft {
    let mut draft = Draft::new("a", 0);
    draft.cpu(&format!("pay@{file}:{line}"), "", 1);
    draft.metadata.source_digests.extend(digested.map(|text| (file.into(), source_digest(text.as_bytes()))));
    draft
}

/// It is written a minute before the drafts begin, or a minute after.
fn save(root: &Folder, name: &str, text: &str, is_newer: bool) {
    fs::write(root.0.join(name), text).unwrap();
    let time = UNIX_EPOCH + Duration::from_nanos((START + if is_newer { 60 } else { -60 } * SECOND) as u64);
    fs::File::options().write(true).open(root.0.join(name)).unwrap().set_modified(time).unwrap();
}

#[test]
fn has_the_sums_of_random_stacks_and_of_top() {
    let places = ["A#a@/app/a.rb:2", "block in A#a@/app/a.rb:3", "A#b@/app/a.rb:7", "G#g@/gems/g-1.0/g.rb:4"];
    let keys = ["a.rb:2", "a.rb:3", "a.rb:7", "g/g.rb:4"];
    let (mut draft, mut random) = (Draft::new("a", 0), Random(7));
    let mut truths = [BTreeMap::<String, [i64; 2]>::new(), BTreeMap::new()];
    for _ in 0..300 {
        let frames: Vec<_> = (0..=random.below(5)).map(|_| random.below(4)).collect();
        let leaf = ["", ";Array#sum", ";Garbage Collection"][random.below(3)];
        draft.cpu(&(frames.iter().map(|&at| places[at]).collect::<Vec<_>>().join(";") + leaf), "", 1);
        for (truth, app) in truths.iter_mut().zip([false, true]) {
            let counted: Vec<_> = frames.iter().filter(|&&at| !app || at != 3).collect();
            for at in (0..4).filter(|at| counted.contains(&at)) {
                let is_last = counted.last() == Some(&&at) && (app || !leaf.contains(' '));
                let [own, total] = truth.entry(keys[at].into()).or_default();
                (*own, *total) = (*own + i64::from(is_last), *total + 1);
            }
        }
    }
    for (truth, app) in truths.into_iter().zip([false, true]) {
        let query = json!({ "pattern": ".", "by": "line", "type": "cpu-samples", "app": app });
        let mut listed = BTreeMap::new();
        for method in methods(draft.input(), query.clone()) {
            for line in method["lines"].as_array().unwrap() {
                let place = format!("{}:{}", method["file"].as_str().unwrap(), line["line"]);
                listed.insert(place, ["self", "total"].map(|key| line[key].as_i64().unwrap()));
            }
        }
        assert_eq!(listed, truth);
        let mut of_top = BTreeMap::<_, [i64; 2]>::new();
        for (place, own, total) in top(draft.input(), query).into_iter().filter(|row| row.0.contains(':')) {
            let sums = of_top.entry(place).or_default();
            *sums = [sums[0] + own, sums[1].max(total)];
        }
        assert_eq!(listed, of_top);
    }
}

#[test]
fn gives_the_cost_without_a_line_a_row_of_its_own() {
    let mut draft = paying("/app/a.rb", 2, None);
    draft.cpu("pay@/app/a.rb:2;block in pay@/app/a.rb:0", "", 3);
    let lines = &methods(draft.input(), json!({ "pattern": "pay", "type": "cpu-samples" }))[0]["lines"];
    assert_eq!(
        ["line", "self", "total"].map(|key| column(lines, key)),
        [json!([2, null]), json!([1, 3]), json!([4, 3])]
    );
}

#[test]
fn takes_plain_names_and_regular_expressions() {
    let mut draft = Draft::new("a", 0);
    for (samples, name) in (1..).zip(["Cart#+", "Cart#[]", "Order#paid?", "Order#paid_at"]) {
        draft.cpu(&format!("{name}@/app/{}.rb:{samples}", &name[..4]), "", samples);
    }
    for (pattern, names) in [
        ("Order#paid?", json!(["Order#paid?"])),
        ("Order#paid", json!(["Order#paid_at", "Order#paid?"])),
        ("Cart#[]", json!(["Cart#[]"])),
        ("Cart#+", json!(["Cart#+"])),
        ("./Cart.rb", json!(["Cart#[]", "Cart#+"])),
        (r"_at$|\+", json!(["Order#paid_at", "Cart#+"])),
        ("Order#[]", json!([])),
    ] {
        assert_eq!(column(&methods(draft.input(), json!({ "pattern": pattern })).into(), "name"), names, "{pattern}");
    }
    let error = run("source", json!({ "pattern": "Order#(" }), &[draft.input()]).unwrap_err();
    assert!(error.to_string().starts_with("bad pattern /Order#(/"), "{error}");
}

#[test]
fn says_when_a_file_is_not_the_one_that_was_profiled() {
    let root = Folder::new([]);
    let warning = |digests: &[Option<&str>], line| {
        let warning = found(digests.iter().map(|&text| paying("/app/a.rb", line, text)), &root)["warning"].take();
        warning.as_str().map(|text| text.split([',', '.']).nth(1).unwrap().to_string())
    };
    let [changed, differs, maybe] =
        ["has changed since the profile", "differs between the profiles", "may have changed since the profile"]
            .map(|words| Some(format!("rb {words}")));
    save(&root, "a.rb", "\u{feff}def pay\r\n  total\r\nend", true);
    assert_eq!(
        column(&found([paying("/app/a.rb", 2, None)], &root)["lines"], "text"),
        json!(["def pay", "  total", "end"])
    );
    assert_eq!(warning(&[Some(PAY)], 2), None);
    assert_eq!(warning(&[Some(PAY), None], 2), maybe);
    assert_eq!(warning(&[Some(PAY), Some("other")], 2), differs);
    save(&root, "a.rb", PAY, false);
    assert_eq!(warning(&[Some("other")], 2), changed);
    assert_eq!(warning(&[None], 2), None);
    assert_eq!(warning(&[None], 4), maybe);
    let versions = ["1.0", "2.0"].map(|version| paying(&format!("/app/gems/g-{version}/a.rb"), 2, None));
    fs::create_dir_all(root.0.join("gems/g-1.0")).unwrap();
    save(&root, "gems/g-1.0/a.rb", PAY, false);
    assert!(found(versions, &root)["warning"].as_str().unwrap().starts_with("g/a.rb differs"));
}

#[test]
fn keeps_in_a_merge_the_digests_that_all_agree_on() {
    let files =
        [("a", Some(PAY)), ("a", Some(PAY)), ("b", Some(PAY)), ("b", Some("other")), ("c", Some(PAY)), ("c", None)];
    let folder = folder(files.map(|(file, text)| paying(file, 2, text)));
    let merge = run("convert", json!({ "compression": "none" }), &[folder.input()]).unwrap().file;
    let digests = pprof::decode(&merge).unwrap().metadata.unwrap().source_digests;
    assert_eq!(digests, [("a".into(), source_digest(PAY.as_bytes()))].into());
}

#[test]
fn reads_nothing_but_source() {
    let root = Folder::new([]);
    let refused = [".env", "id_rsa", "master.key", "database.yml", "link.rb", "binary.rb", "huge.rb", "folder.rb"];
    refused[..4].iter().for_each(|name| save(&root, name, "secret\nsecret\n", false));
    std::os::unix::fs::symlink(root.0.join("id_rsa"), root.0.join("link.rb")).unwrap();
    save(&root, "binary.rb", "secret\nsecret\0", false);
    save(&root, "huge.rb", &"secret\n".repeat(700_000), false);
    fs::create_dir(root.0.join("folder.rb")).unwrap();
    for name in refused {
        let method = found([paying(root.0.join(name).to_str().unwrap(), 2, None)], &root);
        assert_eq!(method["lines"], json!([{ "line": 2, "text": null, "self": 10 * MS, "total": 10 * MS }]), "{name}");
        assert!(method["warning"].as_str().unwrap().ends_with("so its source is not shown."), "{name}");
    }
    save(&root, "rails", "#!/usr/bin/env ruby\nputs '\x1b[2J'\n", false);
    let query = json!({ "pattern": "pay", "source_root": root.0 });
    let answer = command("source", query, "text").run(&[paying("/app/rails", 2, None).input()], &Progress::default());
    assert!(answer.unwrap().text.ends_with("2  puts '\\u001b[2J'\n"));
}
