use profile::metadata::{Request, TimeSplit};
use profile::names::{labels, types};
use serde_json::{Value, json};

use crate::support::*;

const QUERY: &str = "ActiveRecord::Querying#find_by_sql@/x/gems/activerecord-8.0.0/lib/querying.rb:9";
const BATCHES: &str = "ActiveRecord::Batches#in_batches@/x/gems/activerecord-8.0.0/lib/batches.rb:3";
const FIND: &str = "SELECT * FROM users WHERE id = ?";

fn summary(drafts: impl IntoIterator<Item = Draft>) -> Value {
    run("summary", json!({}), &[folder(drafts).input()]).unwrap().data
}

fn found(draft: Draft) -> Vec<String> {
    let summary = summary([draft]);
    let line =
        |one: &Value| format!("{} {} {}:{}", one["kind"], one["endpoint"], one["file"], one["line"]).replace('"', "");
    summary["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn an_n_plus_one_is_a_matter_of_counts_and_not_of_blocks() {
    let mut draft = Draft::of_operations("a", 0);
    let in_block = |line: u32| format!("A#a@/app/a.rb:1;Array#map;block in A#a@/app/a.rb:{line};{QUERY}");
    for endpoint in ["loop", "once", "short", "batches", "cached", "commits"] {
        draft.timed_requests(endpoint, &[100; 10]);
    }
    draft
        .operation(&in_block(2), "loop", ("query", FIND), [400, 200, 0, 10])
        .operation(&in_block(3), "once", ("query", FIND), [10, 900, 0, 10])
        .operation(&in_block(4), "short", ("query", FIND), [50, 20, 0, 10])
        .operation(&format!("A#a@/app/a.rb:5;{BATCHES};{QUERY}"), "batches", ("query", FIND), [400, 200, 0, 10])
        .operation(&in_block(6), "cached", ("cached query", FIND), [400, 20, 0, 10])
        .operation(&in_block(7), "commits", ("query", "COMMIT"), [400, 20, 0, 10]);
    assert_eq!(found(draft), ["slow_query once a.rb:3", "n_plus_one loop a.rb:2"]);
}

#[test]
fn a_query_is_not_slow_for_the_time_that_other_threads_ran_or_for_a_first_request() {
    let mut draft = Draft::of_operations("a", 0);
    draft.timed_requests("held up", &[100; 10]).timed_requests("cold", &[900, 2, 2, 2]);
    draft.operation(&format!("A#a@/app/a.rb:1;{QUERY}"), "held up", ("query", FIND), [10, 900, 850, 10]).operation(
        &format!("A#a@/app/a.rb:2;{QUERY}"),
        "cold",
        ("query", FIND),
        [4, 880, 0, 4],
    );
    assert_eq!(found(draft), [""; 0]);
}

#[test]
fn a_large_fault_does_not_hide_a_small_one_in_another_endpoint() {
    let mut draft = Draft::of_operations("a", 0);
    draft.timed_requests("large", &[5_000; 10]).timed_requests("small", &[40; 5]);
    draft.operation("A#a@/app/a.rb:1", "large", ("host", "pay:443"), [10, 49_000, 0, 10]).operation(
        "A#a@/app/a.rb:2",
        "small",
        ("host", "geo:443"),
        [5, 150, 0, 5],
    );
    assert_eq!(found(draft), ["outside_call large a.rb:1", "outside_call small a.rb:2"]);
}

#[test]
fn a_line_is_one_with_its_block_even_where_a_jit_has_lost_the_line() {
    let mut draft = Draft::new("a", 0);
    draft.cpu("A#a@/app/a.rb:1;Array#map", "", 500).cpu("A#a@/app/a.rb:1;Array#map;block in A#a@/app/a.rb:0", "", 900);
    let findings = summary([draft])["findings"].take();
    assert_eq!((findings.as_array().unwrap().len(), &findings[0]["line"]), (1, &json!(1)));
    assert_eq!(findings[0]["saving_ns"], 14 * SECOND);
}

#[test]
fn a_librarys_lock_is_no_fault_while_its_holders_wait_for_the_gvl() {
    let with_gvl_wait = |ms: u64| {
        let mut draft = Draft::of_operations("a", 0);
        draft.timed_requests("show", &[100; 10]).metadata.endpoints[0].time.gvl_wait_ns = ms * MS as u64;
        let waiting = [(labels::ENDPOINT, "show"), (labels::STATE, "blocked"), (labels::LOCK_HOLDER, "show")];
        let stack = "A#a@/app/a.rb:1;Logger#add@/x/lib/ruby/3.4.0/logger.rb:5;Monitor#synchronize";
        draft.put(stack, &waiting, &[(types::WALL_TIME, 400 * MS)]);
        found(draft)
    };
    assert_eq!(with_gvl_wait(0), ["lock show a.rb:1"]);
    assert_eq!(with_gvl_wait(500), [""; 0]);
}

#[test]
fn a_slow_request_has_its_operations_from_every_period_and_says_what_sets_it_apart() {
    let (mut first, mut last) = (Draft::of_operations("a", 0), Draft::of_operations("a", 1));
    let own = [(labels::ENDPOINT, "show"), (labels::REQUEST_ID, "7"), ("operation query", FIND)];
    for draft in [&mut first, &mut last] {
        draft.put("A#a@/app/a.rb:1", &own, &[(types::OPERATION_COUNT, 60), (types::OPERATION_SELF_TIME, 200 * MS)]);
    }
    first.metadata.unfinished_requests.push(7);
    first.timed_requests("show", &[20, 20]).operation("A#a@/app/a.rb:1", "show", ("query", FIND), [6, 20, 0, 2]);
    let time = TimeSplit { other_wait_ns: 410 * MS as u64, ..TimeSplit::default() };
    let request =
        Request { id: 7, request_id: Some("abc".into()), endpoint: "show".into(), time, ..Request::default() };
    last.timed_requests("show", &[410]).metadata.slowest_requests.push(request);

    let slow = summary([last, first])["slowest_requests"][0].take();
    assert_eq!((&slow["request_id"], &slow["operations"][0]["count"]), (&json!("abc"), &json!(120)));
    let cause = format!("It spent 390 ms more in `{FIND}` at a.rb:1, 120 times against the usual 3.");
    assert!(slow["difference"].as_str().unwrap().ends_with(&cause), "{}", slow["difference"]);
}
