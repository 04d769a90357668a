//! Which shapes of live memory the report calls a leak.

use profile::names::types;

use crate::support::*;

const LOG: &str = "Log#add@/app/log.rb:5";
const IN_REQUEST: (&str, &str) = ("trace endpoint", "show");
const LEAK: [&str; 1] = ["Memory leak: show log.rb:5"];
const SUSPECT: [&str; 1] = ["Memory grows (leak?): show log.rb:5"];
const NOTHING: [&str; 0] = [];

/// Objects of 200 bytes.
fn objects(megabytes: f64) -> [(Type, i64); 2] {
    [(types::HEAP_LIVE_SAMPLES, (megabytes * 5e3) as i64), (types::HEAP_LIVE_SIZE, (megabytes * 1e6) as i64)]
}

/// A minute of a server that keeps 500 MB from its boot and 20 MB from its first requests.
fn server(process: &str, minute: usize) -> Draft {
    let mut draft = Draft::of_memory(process, minute as i64);
    draft.requests("show", 10, 10.0, 0.0).put("Boot#run@/app/boot.rb:1", &[], &objects(500.0));
    draft.put("Views#load@/app/views.rb:1", &[IN_REQUEST], &objects(20.0));
    draft
}

/// One minute for each size in megabytes.
fn series(sizes: impl IntoIterator<Item = impl Into<f64>>, mut add: impl FnMut(&mut Draft, f64)) -> Vec<Draft> {
    let drafts = sizes.into_iter().enumerate().map(|(minute, size)| {
        let mut draft = server("a", minute);
        add(&mut draft, size.into());
        draft
    });
    drafts.collect()
}

fn logging(sizes: impl IntoIterator<Item = impl Into<f64>>) -> Vec<Draft> {
    series(sizes, |draft, size| {
        draft.put(LOG, &[IN_REQUEST, ("allocation class", "String")], &objects(size));
    })
}

fn buffer(kind: Type, sizes: impl IntoIterator<Item = impl Into<f64>>) -> Vec<Draft> {
    series(sizes, |draft, size| {
        draft.put(LOG, &[IN_REQUEST, ("allocation class", "(buffer)")], &[(kind, (size * 1e6) as i64)]);
    })
}

fn found(drafts: Vec<Draft>) -> Vec<String> {
    headlines(&report(drafts))
}

fn detail(drafts: Vec<Draft>) -> String {
    report(drafts)["findings"][0]["detail"].as_str().unwrap().into()
}

#[test]
fn a_steady_leak_is_the_first_finding_and_names_its_holder() {
    let held = |holder: &'static str| {
        series([1, 2, 3, 4], move |draft, size| {
            draft.requests("show", 10, 1_000.0, 0.0);
            (0..100)
                .for_each(|_| _ = draft.put("Item#price@/app/item.rb:8", &[IN_REQUEST], &[(types::CPU_TIME, 10 * MS)]));
            draft.put(LOG, &[IN_REQUEST, ("allocation class", "Row"), ("retainer", holder)], &objects(size));
            draft.put(LOG, &[IN_REQUEST, ("retainer", "(owner unknown)")], &objects(2.0 * size));
        })
    };
    assert_eq!(found(held("Log::ALL")), [LEAK[0], "Hot line: show item.rb:8"]);
    let grew = "Live objects from this line grew from 3.00 MB to 12.0 MB and are still growing";
    assert_eq!(detail(held("Log::ALL")), format!("{grew}, mostly Row. Held by Log::ALL."));
    assert_eq!(detail(held("(other)")), format!("{grew}, mostly Row. The last search for retainers named no holder."));
    let how = "To see what holds them, set DD_PROFILING_HEAP_RETAINERS_ENABLED=true.";
    assert_eq!(detail(logging([3, 6, 9, 12])), format!("{grew}, mostly String. {how}"));
}

#[test]
fn a_leak_must_be_large_sure_and_a_share_of_the_heap() {
    assert_eq!(found(logging([0.0, 0.7, 1.4, 2.1])), LEAK);
    assert_eq!(found(logging([0.0, 0.6, 1.2, 1.8])), NOTHING);
    let beside = |cache: f64| {
        found(series([0, 2, 4, 6], |draft, size| {
            draft.put(LOG, &[IN_REQUEST], &objects(size)).put(
                "Cache#a@/app/cache.rb:1",
                &[IN_REQUEST],
                &objects(cache),
            );
        }))
    };
    assert_eq!(beside(90.0), LEAK);
    assert_eq!(beside(100.0), NOTHING);
    let weighing = |weight| {
        let mut drafts = buffer(types::HEAP_LIVE_SIZE, [10, 15, 20, 25]);
        drafts.iter_mut().for_each(|draft| draft.metadata.audit.bytes_per_sample = Some(weight));
        found(drafts)
    };
    assert_eq!(weighing(600_000), LEAK);
    assert_eq!(weighing(800_000), NOTHING);
}

#[test]
fn caches_warm_up_garbage_and_requests_in_flight_are_no_leaks() {
    let shapes: [(&str, &[i32]); 7] = [
        ("a cache", &[0, 20, 40, 40]),
        ("a slow cache", &[0, 10, 20, 30, 40, 50, 55, 55, 55]),
        ("warm-up that slows down", &[0, 20, 30, 35, 38, 40, 41, 42, 43]),
        ("a sawtooth", &[0, 12, 24, 36, 10, 22, 34, 46, 58]),
        ("a request in flight", &[0, 0, 0, 0, 60]),
        ("warm-up and a request in flight", &[0, 20, 20, 20, 20, 60]),
        ("a cache that was first used late", &[0, 0, 0, 0, 0, 10, 20, 30, 40]),
    ];
    for (name, sizes) in shapes {
        assert_eq!(found(logging(sizes.iter().copied())), NOTHING, "{name}");
    }
    assert_eq!(found(logging([0, 14, 28, 22, 36, 50, 44, 58, 72])), LEAK, "a leak under a sawtooth");
}

#[test]
fn garbage_of_any_rhythm_is_no_leak_though_snapshots_are_dropped() {
    let is_leak = |rhythm: &i32| !found(logging((0..30).map(|minute| 5 * (minute % rhythm)))).is_empty();
    assert_eq!((2..16).filter(is_leak).collect::<Vec<_>>(), [0; 0]);
}

#[test]
fn without_a_major_collection_a_small_growth_needs_a_holder() {
    let with = |step: i32, major_in: usize, holder: &'static str| {
        let mut drafts = series((0..6).map(|minute| minute * step), |draft, size| {
            draft.put(LOG, &[IN_REQUEST, ("retainer", holder)], &objects(size));
        });
        for (minute, draft) in drafts.iter_mut().enumerate() {
            let kind = if minute == major_in { "major" } else { "minor" };
            draft.put("Garbage Collection", &[("gc type", kind)], &[(types::CPU_TIME, MS)]);
        }
        drafts
    };
    assert_eq!(found(with(1, 1, "(owner unknown)")), NOTHING);
    assert_eq!(found(with(1, 4, "(owner unknown)")), LEAK);
    assert_eq!(found(with(1, 1, "$log")), LEAK);
    assert!(detail(with(9, 1, "(owner unknown)")).ends_with("some of it may be garbage."));
}

#[test]
fn progress_is_work_done_so_an_idle_tail_is_no_plateau() {
    let ending = |cpu_ns: i64| {
        let mut drafts = logging((0..40).map(|minute| 10 * minute.min(5)));
        drafts[6..].iter_mut().for_each(|draft| draft.metadata.audit.actual_cpu_ns = cpu_ns as u64);
        drafts
    };
    assert_eq!(found(ending(MS)), LEAK);
    assert_eq!(found(ending(SECOND)), NOTHING);
    let without_clock = |sizes: [i32; 5]| {
        let mut drafts = logging(sizes);
        drafts.iter_mut().for_each(|draft| draft.metadata.audit.actual_cpu_ns = 0);
        found(drafts)
    };
    assert_eq!(without_clock([0, 10, 20, 30, 40]), LEAK);
    assert_eq!(without_clock([0, 20, 40, 40, 40]), NOTHING);
}

#[test]
fn a_long_run_is_judged_alike_in_any_order_of_its_files() {
    let random = &mut Random(3);
    for (limit, expected) in [(100, &LEAK[..]), (35, &NOTHING)] {
        let mut drafts = logging((0..60).map(|minute| minute.min(limit)));
        drafts.sort_by_cached_key(|_| random.next());
        assert_eq!(found(drafts), expected);
    }
}

#[test]
fn a_long_boot_does_not_hide_a_leak() {
    let mut drafts = logging([0, 0, 0, 0, 0, 5, 10, 15]);
    drafts[..5].iter_mut().for_each(|draft| draft.metadata.endpoints.clear());
    assert_eq!(found(drafts), LEAK);
}

#[test]
fn a_buffer_that_doubles_may_stand_still_in_the_last_third() {
    let steps = [2, 4, 8, 8, 8, 16, 16, 16, 16];
    assert_eq!(found(buffer(types::HEAP_LIVE_SIZE, steps)), LEAK);
    assert_eq!(found(logging(steps)), NOTHING);
    assert_eq!(found(buffer(types::HEAP_LIVE_SIZE, [2, 4, 8, 8, 16, 16, 16, 16, 16])), NOTHING);
}

#[test]
fn few_snapshots_only_raise_suspicion() {
    assert_eq!(found(logging([40])), ["Keeps memory alive (leak?): show log.rb:5"]);
    assert_eq!(found(logging([0, 40])), SUSPECT);
    assert_eq!(found(logging([0, 20, 40])), SUSPECT);
    assert_eq!(found(logging([0, 39, 40])), NOTHING);
    assert_eq!(found(logging([0, 2, 4])), NOTHING);
}

#[test]
fn workers_add_up_and_a_longer_lived_parent_does_not_hide_them() {
    let run = |minutes: usize, step: f64| {
        let workers = ["b", "c"].into_iter().flat_map(|name| (0..minutes).map(move |minute| (name, minute)));
        let workers = workers.map(|(name, minute)| {
            let mut draft = server(name, minute);
            draft.put(LOG, &[IN_REQUEST], &objects(step * minute as f64));
            draft
        });
        workers.chain((0..8).map(|minute| Draft::of_memory("parent", minute))).collect()
    };
    assert!(detail(run(4, 0.5)).contains("from 0 to 3.00 MB"));
    assert_eq!(found(run(3, 10.0)), SUSPECT);
}

#[test]
fn a_leak_with_no_frame_of_the_application_gets_the_line_of_its_gem() {
    let stack = "Pool#run@/x/gems/pool-1.0/pool.rb:3;Stats#note@/x/gems/stats-2.0/stats.rb:7;\
                 Set#add@/opt/lib/ruby/3.4.0/set.rb:9;Hash#store";
    let report = report(series([0, 2, 4, 6], |draft, size| {
        draft.put(stack, &[], &objects(size));
    }));
    assert_eq!(headlines(&report), ["Memory leak: null stats/stats.rb:7"]);
    assert_eq!(report["findings"][0]["line"]["in_gem"], true);
}

#[test]
fn native_memory_leaks_by_the_same_rules() {
    let native = |sizes: &[i32]| buffer(types::NATIVE_LIVE_SIZE, sizes.iter().copied());
    assert_eq!(found(native(&[0, 10, 20, 30])), ["Native memory leak: show log.rb:5"]);
    assert!(detail(native(&[0, 10, 20, 30])).ends_with("from 0 to 30.0 MB and are still growing."));
    assert_eq!(found(native(&[0, 20, 30, 30, 30])), NOTHING);
    assert_eq!(found(native(&[0, 30])), ["Native memory grows (leak?): show log.rb:5"]);
    assert_eq!(found(native(&[0, 3])), NOTHING);
}
