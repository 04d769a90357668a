use profile::compression::decompress;
use profile::names::labels;
use profile::pprof;

use super::*;
use crate::fixtures::{self, Fixture, lines, total, totals_by_label};

/// Its labels and its pprof.
type Series = (BTreeMap<String, String>, Vec<u8>);

/// The series of each request.
fn push(profile: &Profile, tags: &[(String, String)]) -> Vec<Vec<Series>> {
    let tags = tags.iter().cloned().collect();
    let pyroscope = Pyroscope::new(Config { endpoint: Endpoint::default(), compression: Compression::GZIP, tags });
    let series = |series: RawProfileSeries| {
        let labels = series.labels.into_iter().map(|pair| (pair.name, pair.value)).collect();
        (labels, decompress(&series.samples[0].raw_profile, usize::MAX).unwrap().into())
    };
    let request = |part: Part| PushRequest::decode(part.body).unwrap().series.into_iter().map(series).collect();
    pyroscope.encode(profile, 0).unwrap().into_iter().map(request).collect()
}

fn profiles(profile: &Profile) -> Vec<Profile> {
    push(profile, &[]).concat().iter().map(|(_, bytes)| pprof::decode(bytes).unwrap()).collect()
}

#[test]
fn splits_by_type_and_keeps_only_labels_that_make_good_series() {
    let [cpu, wall, memory] = &profiles(&fixtures::small())[..] else { panic!("not three series") };
    let request = "endpoint=Cart#show,span_id=0000000000000005";
    let expected = ["total", "Garbage Collection"].map(|leaf| format!("main;{leaf} {request},tenant_id=acme"));
    assert_eq!(lines(cpu), [format!("{} [20]", expected[0]), format!("{} [4]", expected[1])]);
    assert_eq!(lines(wall)[0], format!("main;total {request},state=had cpu,tenant_id=acme [23]"));
    assert_eq!(lines(memory), [format!("main;build;String {request},tenant_id=acme [100]")]);
}

#[test]
fn a_large_profile_stays_within_the_limits_with_its_totals() {
    let source = fixtures::large(30_000, 150, 10);
    let requests = push(&source, &[]);
    assert_eq!(requests.len(), 2);
    for (column, request) in requests.iter().enumerate() {
        let [(_, bytes)] = &request[..] else { panic!("not one series") };
        let profile = pprof::decode(bytes).unwrap();
        assert!((1_000_000..2_000_000).contains(&bytes.len()), "{}", bytes.len());
        assert!(profile.samples.len() <= 16_000);
        assert_eq!(total(&profile, 0), total(&source, column));
    }
    let cpu = pprof::decode(&requests[0][0].1).unwrap();
    assert_eq!(totals_by_label(&cpu, "endpoint"), totals_by_label(&source, labels::ENDPOINT));
}

#[test]
fn the_costliest_spans_outlast_the_limit_on_samples() {
    let mut fixture = Fixture::new();
    for span in 1..=20_000 {
        let cost = if span % 1000 == 0 { 50 } else { 10 };
        fixture.add(&["main"], &[(labels::LOCAL_ROOT_SPAN_ID, &span.to_string())], [cost, 0, 0]);
    }
    let source = fixture.finish();
    let cpu = &profiles(&source)[0];
    assert!(cpu.samples.len() <= 16_000);
    assert_eq!(total(cpu, 0), total(&source, 0));
    let totals = totals_by_label(cpu, "span_id");
    assert!((1..=20).all(|thousands| totals[&format!("{:016x}", thousands * 1000)] == 50));
}

#[test]
fn endless_endpoints_make_a_bounded_number_of_series() {
    let source = fixtures::large(2000, 5, 2000);
    let cpu = &profiles(&source)[0];
    assert_eq!(totals_by_label(cpu, "span_id").len(), 2000);
    let totals = totals_by_label(cpu, "endpoint");
    assert_eq!(totals.len(), 500);
    assert_eq!(totals["(other)"], 1501 * 10_000_000);
}

#[test]
fn a_deep_stack_keeps_both_ends() {
    let mut fixture = Fixture::new();
    fixture.add(&(0..3000).map(|depth| format!("f{depth}")).collect::<Vec<_>>(), &[], [1, 0, 0]);
    let line = &lines(&profiles(&fixture.finish())[0])[0];
    assert_eq!(line.split(';').count(), 998);
    assert!(line.starts_with("f0;") && line.contains("f497;Truncated Frames;f2501") && line.ends_with("f2999  [1]"));
}

#[test]
fn labels_are_made_acceptable_whatever_the_application_sets() {
    let keys: Vec<_> = ["__name__", "9 lives", "hostname", "span_id"].map(String::from).into();
    let keys = [keys, (0..40).map(|number| format!("key{number}")).collect()].concat();
    let long = "é".repeat(2000);
    let mut fixture = Fixture::new();
    fixture.add(&["main"], &keys.iter().map(|key| (key.as_str(), &*long)).collect::<Vec<_>>(), [1, 0, 0]);
    let tags: Vec<_> = (0..40).map(|number| (format!("a.b-{number}"), long.clone())).collect();

    let (series, bytes) = push(&fixture.finish(), &tags).concat().remove(0);
    let profile = pprof::decode(&bytes).unwrap();
    let own: Vec<_> = crate::reduce::spelled(&profile, profile.samples[0].labels).map(|(key, _)| key).collect();
    assert_eq!((series["__name__"].as_str(), series["service_name"].as_str()), ("process_cpu", "shop"));
    assert_eq!(series["a_b_0"].len(), 2048);
    assert_eq!(series.len() + own.len(), 24);
    assert!(["label___name__", "label_9_lives", "label_span_id"].iter().all(|name| own.contains(name)), "{own:?}");
    assert!(!own.contains(&"hostname"));
}

#[test]
fn memory_has_its_own_types_and_a_holder_is_a_frame() {
    let described = push(&fixtures::memory(&["main"]), &[]).concat().into_iter().map(|(series, bytes)| {
        let profile = pprof::decode(&bytes).unwrap();
        let types: Vec<_> = profile.sample_types.iter().map(|kind| kind.name.as_str()).collect();
        format!("{}:{} {}", series["__name__"], types.join(","), lines(&profile).join(" | "))
    });
    let expected = [
        "process_cpu:cpu main retainer=monthly [10]",
        "memory:alloc_objects,alloc_space main;String retainer=monthly [2, 80] | main;(buffer)  [0, 5000]",
        "memory:inuse_objects,inuse_space main;held by Registry::CACHE;String  [1, 40] | main;(buffer)  [0, 3000]",
        "memory:peak_rss_growth main endpoint=Cart#show [4096]",
        "native_memory:native_alloc_space main  [900]",
        "native_memory:native_inuse_space main  [700]",
    ];
    assert_eq!(described.collect::<Vec<_>>(), expected);
}

#[test]
fn a_deep_stack_has_room_for_the_holder_and_the_class() {
    for depth in [998, 999, 3000] {
        let heap = profiles(&fixtures::memory(&vec!["f"; depth])).remove(2);
        assert_eq!(heap.frames(heap.samples[0].stack).count(), 1000);
    }
}

#[test]
fn makes_no_series_of_an_operation() {
    let mut fixture = Fixture::new();
    fixture.add(&["find"], &[("operation query", "SELECT ?"), ("tenant", "a")], [5, 5, 0]);
    let mut profile = fixture.finish();
    profile.metadata.as_mut().unwrap().counts_operations = true;
    let strings = &profiles(&profile)[0].strings;
    assert!(strings.contains(&"tenant".into()) && !strings.contains(&"SELECT ?".into()));
}
