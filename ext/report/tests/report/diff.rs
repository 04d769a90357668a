use serde_json::{Value, json};

use crate::support::*;

/// Each has 40 lines of falling cost.
const ENDPOINTS: [(&str, f64); 4] = [("show", 60.0), ("index", 40.0), ("search", 25.0), ("health", 4.0)];

#[derive(Clone, Copy)]
struct Load {
    requests: [u64; 4],
    /// How slow the machine is.
    slowness: f64,
    /// The share by which a new line 10 slows `index`. It moves the lines below it.
    planted: f64,
}

const USUAL: Load = Load { requests: [300; 4], slowness: 1.0, planted: 0.0 };

fn simulate(load: Load, random: &mut Random) -> report::Input {
    let mut draft = Draft::new("a", 0);
    for ((name, cost_ms), count) in ENDPOINTS.into_iter().zip(load.requests) {
        let planted = if name == "index" { load.planted } else { 0.0 };
        let weights =
            (1..=40).map(|line| (line + i32::from(planted > 0.0 && line >= 10), 1.0 / f64::from(line) / 4.28));
        let (mut all_ms, mut squares) = (0.0, 0.0);
        for _ in 0..count {
            let ms = cost_ms * load.slowness * (0.7 + 0.6 * random.fraction());
            all_ms += ms;
            squares += (ms * (1.0 + planted)).powi(2);
        }
        for (line, weight) in weights.chain([(10, planted)]) {
            // The wait for each sample is exponential, so that their number is Poisson.
            let mut left = all_ms * weight * (0.97 + 0.06 * random.fraction()) / 10.0;
            let mut samples = -1;
            while left >= 0.0 {
                left += (1.0 - random.fraction()).ln();
                samples += 1;
            }
            draft.cpu(&format!("Shop#{name}@/app/{name}.rb:{line}"), name, samples);
        }
        draft.requests(name, count, all_ms * (1.0 + planted), squares);
    }
    draft.input()
}

fn compare(before: Load, after: Load, seed: u64) -> report::Answer {
    let random = &mut Random(seed);
    run("diff", json!({ "fail_above_percent": 10 }), &[simulate(before, random), simulate(after, random)]).unwrap()
}

fn flagged(data: &Value) -> Vec<String> {
    let rows = data["rows"].as_array().unwrap().iter().filter(|row| row["verdict"] != "noise");
    rows.map(|row| format!("{}:{} {}", row["file"], row["line"], row["verdict"]).replace('"', "")).collect()
}

#[test]
fn the_same_code_flags_next_to_nothing_whatever_the_speed_and_mix() {
    let (mut rows, mut endpoints, mut failures) = (0, 0, 0);
    for seed in 0..100 {
        let after = Load { requests: [150, 700, 300, 90], slowness: 0.88 + 0.0024 * seed as f64, ..USUAL };
        let answer = compare(USUAL, after, seed);
        rows += flagged(&answer.data).len();
        endpoints +=
            answer.data["endpoints"].as_array().unwrap().iter().filter(|row| row["verdict"] != "noise").count();
        failures += usize::from(answer.failed);
    }
    assert!(rows + endpoints <= 5 && failures == 0, "{rows} rows, {endpoints} endpoints, {failures} failures");
}

#[test]
fn finds_a_new_line_and_follows_those_it_moved() {
    let mut false_alarms = 0;
    for seed in 0..20 {
        let answer = compare(USUAL, Load { planted: 0.2, slowness: 0.9 + 0.01 * seed as f64, ..USUAL }, seed);
        let flagged = flagged(&answer.data);
        assert_eq!(flagged[0], "index.rb:10 grew", "seed {seed}");
        assert!(answer.failed && answer.data["rows"][0]["endpoint"] == "index", "seed {seed}");
        false_alarms += flagged.len() - 1;
    }
    assert!(false_alarms <= 1, "{false_alarms} in 20 comparisons");
}

#[test]
fn a_faster_run_does_not_fail() {
    let answer = compare(Load { planted: 0.5, ..USUAL }, USUAL, 1);
    assert_eq!(answer.data["endpoints"][0]["verdict"], "shrank");
    assert!(!answer.failed && flagged(&answer.data).iter().all(|row| row.ends_with("shrank")));
}

#[test]
fn everything_twice_as_slow_is_not_excused_as_drift() {
    let answer = compare(USUAL, Load { slowness: 2.0, ..USUAL }, 1);
    assert!(answer.failed && answer.data["total"]["verdict"] == "grew");
}

#[test]
fn a_lone_hot_loop_is_judged_against_the_allowance() {
    let fails = |samples, noise| {
        let inputs = [5_000, samples].map(|samples| Draft::new("a", 0).cpu("f@/app/f.rb:1", "", samples).input());
        run("diff", json!({ "fail_above_percent": 1, "noise_percent": noise }), &inputs).unwrap().failed
    };
    assert_eq!([fails(5_750, 15), fails(7_000, 15), fails(5_750, 0)], [false, true, true]);
}

#[test]
fn exact_counts_have_no_noise() {
    let inputs = [1_000, 1_001].map(|n| Draft::new("a", 0).add("f@/app/f.rb:1", &[], None, [0, 0, 0, n, n, 0]).input());
    assert_eq!(flagged(&run("diff", json!({ "type": "allocations" }), &inputs).unwrap().data), ["f.rb:1 grew"]);
}

/// One endpoint whose requests take that CPU time, spread over twenty lines, and `new_ms` more on another.
fn spread(cpu_ms: f64, new_ms: f64) -> report::Input {
    let mut draft = Draft::new("a", 0);
    (1..=20).for_each(|line| _ = draft.cpu(&format!("A#m{line}@/app/a.rb:{line}"), "show", (cpu_ms * 5.0) as i64));
    draft.cpu("B#new@/app/b.rb:1", "show", (new_ms * 100.0) as i64);
    let each = cpu_ms + new_ms;
    draft.requests("show", 1_000, 1_000.0 * each, 1_100.0 * each * each).input()
}

#[test]
fn an_endpoint_that_falls_by_half_has_shrunk_and_a_new_line_in_it_is_no_failure() {
    let answer = run("diff", json!({ "fail_above_percent": 5 }), &[spread(20.5, 0.0), spread(6.0, 2.55)]).unwrap();
    let verdicts =
        ["/total", "/endpoints/0", "/rows/0"].map(|path| answer.data.pointer(path).unwrap()["verdict"].clone());
    assert_eq!((verdicts, answer.failed), (["shrank", "shrank", "grew"].map(|it| json!(it)), false));
}

#[test]
fn it_fails_only_with_a_total_or_an_endpoint_that_grew() {
    let (random, mut failures) = (&mut Random(5), 0);
    for _ in 0..200 {
        let runs = [spread(10.0, 0.0), spread(6.0 + 6.0 * random.fraction(), 3.0 * random.fraction())];
        let answer = run("diff", json!({ "fail_above_percent": 5 }), &runs).unwrap();
        let wholes = [&answer.data["total"], &answer.data["endpoints"][0]];
        let grew =
            |least: f64| wholes.iter().any(|it| it["verdict"] == "grew" && it["impact_percent"].as_f64() > Some(least));
        assert!(if answer.failed { grew(0.0) } else { !grew(5.0) }, "{}", answer.data);
        failures += u32::from(answer.failed);
    }
    assert!((20..180).contains(&failures), "{failures}");
}

#[test]
fn one_more_query_a_request_is_a_change_whatever_the_noise() {
    let side = |requests: i64, each: i64| {
        let mut draft = Draft::of_operations("a", 0);
        draft.put(
            "A#a@/app/a.rb:1",
            &[("trace endpoint", "show")],
            &[(profile::names::types::CPU_TIME, requests * MS)],
        );
        draft.operation("A#a@/app/a.rb:1", "show", ("query", "SELECT ?"), [requests * each + 1, 1, 0, requests]);
        draft.requests("show", requests as u64, requests as f64, requests as f64).input()
    };
    let compare = |each| run("diff", json!({ "fail_above_percent": 10 }), &[side(20, 4), side(50, each)]).unwrap();
    let [same, more] = [4, 5].map(compare);
    assert_eq!((same.failed, &same.data["queries"][0]["verdict"]), (false, &json!("noise")));
    assert_eq!((more.failed, &more.data["statements"][0]["name"]), (true, &json!("SELECT ?")));
}
