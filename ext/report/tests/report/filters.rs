//! The figures of requests under a filter, against the requests that the profiles were drafted from.

use std::collections::BTreeMap;

use profile::metadata::{Endpoint, Request, TimeSplit};
use profile::names::{labels, states, types};
use report::Input;
use serde_json::{Value, json};

use crate::support::*;

const QUERIES: i64 = 7;

/// It waits for the GVL behind `hog`, and then runs. Times are in milliseconds since the first profile began.
#[derive(Clone, Copy)]
struct Served {
    endpoint: &'static str,
    start: i64,
    gvl: i64,
    cpu: i64,
}

impl Served {
    fn end(&self) -> i64 {
        self.start + self.gvl + self.cpu
    }
}

/// One each second.
fn steady(endpoint: &'static str, seconds: std::ops::Range<i64>, gvl: i64, cpu: i64) -> Vec<Served> {
    seconds.map(|second| Served { endpoint, start: second * 1_000 + 100, gvl, cpu }).collect()
}

/// A profile for each minute. `of_each` is how many it lists of each endpoint. A request under 5 ms has no sample.
fn record(served: &[Served], of_each: usize) -> Folder {
    let kinds =
        [&[types::CPU_TIME, types::WALL_TIME, types::ALLOC_SAMPLES, types::HEAP_LIVE_SIZE][..], &types::OPERATIONS];
    folder((0..=served.iter().map(Served::end).max().unwrap() / 60_000).map(|minute| {
        let (mut draft, from) = (Draft::with_types("a", minute, &kinds.concat()), minute * 60_000);
        (draft.metadata.counts_operations, draft.metadata.audit.gvl_wait_ns) = (true, Some(0));
        let mut ended = Vec::new();
        for (id, &Served { endpoint, start, gvl, cpu }) in (1..).zip(served) {
            let (number, end) = (id.to_string(), start + gvl + cpu);
            for (state, time) in [(states::WAITING_FOR_GVL, start..start + gvl), (states::HAD_CPU, start + gvl..end)] {
                let (last, is_cpu) = (time.end.min(from + 60_000), state == states::HAD_CPU);
                let ns = (last - time.start.max(from)) * MS;
                let own = [
                    (labels::ENDPOINT, endpoint),
                    (labels::REQUEST_ID, &number),
                    (labels::STATE, state),
                    (labels::GVL_HOLDER, "hog"),
                ];
                if ns >= 5 * MS {
                    let values = [ns * i64::from(is_cpu), ns, 0, 0, 0, 0, 0, 0, 0];
                    draft.add_values(
                        "run@/app/a.rb:1",
                        &own[..4 - usize::from(is_cpu)],
                        Some((last - from) * MS),
                        &values,
                    );
                }
            }
            let time = TimeSplit { cpu_ns: (cpu * MS) as u64, gvl_wait_ns: (gvl * MS) as u64, ..TimeSplit::default() };
            let (endpoint, start_ns) = (endpoint.into(), START + start * MS);
            if end / 60_000 == minute {
                ended.push(Request { id, request_id: Some(number), endpoint, start_ns, time, ..Request::default() });
            } else if start < from + 60_000 && end > from {
                draft.metadata.unfinished_requests.push(id);
            }
        }
        ended.sort_by_key(|request| std::cmp::Reverse(request.time.wall_ns()));
        let mut sums = BTreeMap::<_, Endpoint>::new();
        for (rank, request) in ended.into_iter().enumerate() {
            let sum = sums.entry(request.endpoint.clone()).or_default();
            sum.count += 1;
            sum.time += request.time;
            sum.histogram.add(request.time.wall_ns());
            if rank < 20 {
                draft.metadata.slowest_requests.push(request);
            } else if sum.count <= of_each as u64 {
                draft.metadata.slowest_of_endpoints.push(request);
            }
        }
        for (name, sum) in sums {
            let (count, own) = (sum.count as i64, [(labels::ENDPOINT, &*name)]);
            draft.operation("run@/app/a.rb:1", &name, ("query", "SELECT 1"), [QUERIES * count, count, 0, count]);
            draft.put("new", &own, &[(types::ALLOC_SAMPLES, 100 * count)]).put(
                "new",
                &own,
                &[(types::HEAP_LIVE_SIZE, MB)],
            );
            draft.metadata.endpoints.push(Endpoint { name, ..sum });
        }
        draft
    }))
}

fn between(from: i64, to: i64) -> Value {
    json!({ "from": { "elapsed_ns": from * SECOND }, "to": { "elapsed_ns": to * SECOND } })
}

fn only(endpoint: &str) -> Value {
    json!({ "labels": { labels::ENDPOINT: [endpoint] } })
}

fn summary(input: Input, selection: Value) -> Value {
    run("summary", json!({ "selection": selection }), &[input]).unwrap().data
}

fn slowest_ms(summary: &Value) -> Vec<i64> {
    summary["slowest_requests"].as_array().unwrap().iter().map(|it| it["wall_ns"].as_i64().unwrap() / MS).collect()
}

fn warns(summary: &Value, words: &str) -> bool {
    summary["warnings"].to_string().contains(words)
}

/// The requests, and the CPU time and GVL wait in milliseconds.
fn figures(summary: &Value) -> Vec<(&str, i64, i64, i64)> {
    let ms = |value: &Value| (value.as_i64().unwrap() + MS / 2) / MS;
    let all = summary["endpoints"].as_array().unwrap().iter();
    all.map(|it| {
        (it["name"].as_str().unwrap(), it["requests"].as_i64().unwrap(), ms(&it["cpu_ns"]), ms(&it["gvl_wait_ns"]))
    })
    .collect()
}

#[test]
fn a_time_range_has_the_requests_that_ended_in_it() {
    let phases = [
        steady("show", 0..30, 0, 20),
        steady("show", 30..60, 200, 20),
        steady("burst", 50..55, 0, 50),
        steady("early", 0..20, 0, 10),
    ];
    let folder = record(&phases.concat(), 5);
    let found = summary(folder.input(), between(48, 60));
    assert_eq!(figures(&found), [("show", 12, 240, 2_400), ("burst", 5, 250, 0)]);
    assert!(warns(&found, "are estimates") && !warns(&summary(folder.input(), between(0, 60)), "are estimates"));

    let by_endpoint =
        |kind| top(folder.input(), json!({ "by": "endpoint", "type": kind, "selection": between(48, 60) }));
    assert_eq!(
        by_endpoint("operation-count"),
        rows([("show", 12 * QUERIES, 12 * QUERIES), ("burst", 5 * QUERIES, 5 * QUERIES)])
    );
    assert_eq!(by_endpoint("allocations"), rows([("show", 1_200, 1_200), ("burst", 500, 500)]));
    assert_eq!(by_endpoint("heap"), rows([("burst", MB, MB), ("early", MB, MB), ("show", MB, MB)]));
}

#[test]
fn a_request_that_spans_profiles_has_its_time_in_the_range_once() {
    let job = Served { endpoint: "job", start: 40_000, gvl: 0, cpu: 50_000 };
    let folder = record(&[job, Served { start: 130_000, cpu: 1_000, ..job }], 5);
    for (from, to, count, seconds) in [(50, 100, 1, 40), (50, 125, 1, 40), (0, 100, 1, 50), (70, 140, 2, 21)] {
        assert_eq!(
            figures(&summary(folder.input(), between(from, to))),
            [("job", count, seconds * 1_000, 0)],
            "{from}"
        );
    }
    let found = summary(folder.input(), between(70, 75));
    assert!(found["slowest_requests"][0]["difference"].as_str().unwrap().starts_with("Only part of it"));
    let allocated = top(folder.input(), json!({ "type": "allocations", "selection": between(70, 76) }));
    assert_eq!(allocated, rows([("new", 20, 20)]));
}

#[test]
fn another_rhythm_of_the_same_requests_is_no_difference() {
    let sides = [steady("show", 0..60, 0, 20), [steady("show", 0..20, 0, 20), steady("show", 0..20, 0, 20)].concat()];
    let folders = sides.map(|served| record(&served, 5));
    let diff =
        run("diff", json!({ "selection": between(0, 20) }), &folders.each_ref().map(Folder::input)).unwrap().data;
    assert_eq!(diff["requests"], json!([20, 40]));
    assert_eq!([&diff["total"]["before"], &diff["total"]["after"]], [2e7, 2e7]);
    assert_eq!([&diff["queries"][0]["before"], &diff["queries"][0]["after"]], [7.0, 7.0]);
}

/// The second minute is nearly empty. The slowest of `show` take 59 ms and less, and those of `ping` have no sample.
fn busy_then_quiet() -> Vec<Served> {
    let show = (0..60).map(|second| Served { endpoint: "show", start: second * 1_000, gvl: 0, cpu: second });
    [steady("hog", 0..30, 0, 300), steady("ping", 0..9, 0, 2), show.collect(), steady("show", 61..62, 0, 8)].concat()
}

#[test]
fn an_endpoint_has_its_own_slowest_requests() {
    let folder = record(&busy_then_quiet(), 5);
    let found = summary(folder.input(), only("show"));
    assert_eq!((slowest_ms(&found), warns(&found, "slowest")), (vec![59, 58, 57, 56, 55], false));
    assert_eq!(slowest_ms(&summary(folder.input(), only("ping"))), [2; 5]);
    assert_eq!(slowest_ms(&summary(folder.input(), json!({}))), [300; 20]);
    assert_eq!(slowest_ms(&summary(folder.input(), json!({ "request": "99" }))), [59]);
    assert_eq!(slowest_ms(&summary(folder.input(), json!({ "labels": { "request id": ["99", "100"] } }))), [8]);

    let page = page_data(&run("report", json!({}), &[folder.input()]).unwrap().file);
    let names: Vec<_> =
        page["report"]["slowest"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(names, [&["hog"; 20][..], &["show"; 3], &["ping"; 3]].concat());
}

#[test]
fn older_profiles_say_that_they_lack_the_slowest_of_an_endpoint() {
    let found = summary(record(&busy_then_quiet(), 0).input(), only("show"));
    assert_eq!((slowest_ms(&found), warns(&found, "slowest requests are not listed")), (vec![], true));
}

#[test]
fn findings_about_the_gvl_see_the_endpoints_that_are_left_out() {
    let folder = record(&[steady("hog", 0..30, 0, 300), steady("show", 0..30, 200, 10)].concat(), 5);
    let about_gvl = |selection| {
        let found = summary(folder.input(), selection);
        let all = found["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "gvl");
        all.map(|it| it["text"].as_str().unwrap().to_string()).collect::<Vec<_>>()
    };
    let whole = about_gvl(json!({}));
    assert!(whole[0].contains("Requests waited 6.00 s for the GVL behind it"), "{whole:?}");
    assert_eq!(about_gvl(only("hog")), whole);
    assert!(about_gvl(only("show"))[0].starts_with("Requests waited 6.00 s for the GVL behind hog"));
    assert!(about_gvl(between(10, 15))[0].contains("Requests waited 1.00 s"));
}
