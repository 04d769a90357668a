use profile::ProfileBuilder;
use profile::compression::decompress;
use profile::metadata::Library;
use profile::names::labels;
use serde_json::json;

use super::*;
use crate::fixtures::{self, Fixture, lines, totals_by_label};

#[test]
fn speaks_the_dialect_of_datadogs_own_profiler() {
    let local = fixtures::small();
    let (translation, mut written) = (dialect::Translation::new(&local), Vec::new());
    translation.write(&mut written).unwrap();
    let profile = translation.into_profile();
    assert_eq!(written, pprof::encode(&profile));
    let request =
        "thread id=77 (1),thread name=main,trace endpoint=Cart#show,span id=-2,local root span id=5,tenant.id=acme";
    let mut expected = [
        format!("main;total {request},state=had cpu [10, 11, 0, 0]"),
        format!("main;total {request},state=had cpu [10, 12, 0, 0]"),
        "(Garbage Collection) event=gc,gc type=minor,thread id=GC,thread name=Garbage Collection,state=had cpu \
         [4, 5, 0, 5]"
            .into(),
        format!("main;build {request},allocation class=String [0, 0, 100, 0]"),
        format!("main;Truncated Frames;read {request},state=waiting for gvl [0, 30, 0, 0]"),
        "(In native code)  [0, 1000, 0, 0]".into(),
    ];
    let mut found = lines(&profile);
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
    assert_eq!(profile.sample_types[3].name, "timeline");
    assert!(profile.metadata.is_none() && profile.period.is_none());
    assert!(!profile.strings.iter().any(|text| text == fixtures::TRACE || text == "Hog#run"));
}

#[test]
fn a_profile_that_is_too_large_is_condensed_with_its_totals() {
    let source = fixtures::large(5000, 20, 4);
    let packed = pprof_within(20_000, &source, Compression::ZSTD).unwrap();
    assert!(packed.len() <= 20_000);
    let profile = pprof::decode(&decompress(&packed, usize::MAX).unwrap()).unwrap();
    assert_eq!(totals_by_label(&profile, labels::ENDPOINT), totals_by_label(&source, labels::ENDPOINT));
}

#[test]
fn the_profilers_tags_win_and_commas_cannot_split_one() {
    let profile = fixtures::small();
    let tags = [("language", "cobol"), ("team", "a,b")].map(|(key, value)| (key.into(), value.into()));
    let facts = Facts { tags: tags.into(), ..Default::default() };
    let event = event::event(&profile, profile.metadata.as_ref().unwrap(), 5, &facts, &Container::default(), &[]);
    let event: Json = serde_json::from_slice(&event).unwrap();
    let expected = "host:web-1,language:ruby,process_id:42,profile_seq:5,runtime:ruby,service:shop,team:a_b";
    assert_eq!(event["tags_profiler"], expected);
    assert_eq!(event["start"], "2026-01-02T03:04:05.123456789Z");
    assert_eq!(event["end"], "2026-01-02T03:05:05.123456789Z");
    assert_eq!(event["endpoint_counts"], json!({ "Cart#show": 3 }));
}

#[test]
fn sends_the_types_of_memory_by_datadogs_names() {
    let packed = pprof_within(usize::MAX, &fixtures::memory(&["main"]), Compression::None).unwrap();
    let profile = pprof::decode(&packed).unwrap();
    let types: Vec<_> = profile.sample_types.iter().map(|kind| kind.name.as_str()).collect();
    let of_ruby = ["alloc-samples", "alloc-size", "heap-live-samples", "heap-live-size"];
    assert_eq!(types, [&["cpu-time", "alloc-space", "inuse-space"][..], &of_ruby, &["timeline"]].concat());
    let expected = [
        "main retainer=monthly [10, 0, 0, 0, 0, 0, 0, 0]",
        "main  [0, 900, 700, 0, 0, 0, 0, 0]",
        "main allocation class=String,retainer=monthly [0, 0, 0, 2, 80, 0, 0, 0]",
        "main allocation class=(buffer) [0, 0, 0, 0, 5000, 0, 0, 0]",
        "main allocation class=String,retainer=Registry::CACHE [0, 0, 0, 0, 0, 1, 40, 0]",
        "main allocation class=(buffer),retainer=(owner unknown) [0, 0, 0, 0, 0, 0, 3000, 0]",
    ];
    assert_eq!(lines(&profile), expected);
}

#[test]
fn a_state_that_datadog_lacks_is_a_wait_with_a_detail() {
    let mut fixture = Fixture::new();
    fixture.add(&["a"], &[(labels::STATE, "connection pool")], [0, 1, 0]);
    fixture.add(&["b"], &[(labels::STATE, "network"), ("kind", "io")], [0, 1, 0]);
    fixture.add(&["c"], &[(labels::STATE, "io"), ("state detail", "mine")], [0, 1, 0]);
    let expected = [
        "a state=waiting,state detail=connection pool [0, 1, 0, 0]",
        "b state=network,kind=io [0, 1, 0, 0]",
        "c state=waiting,state detail=mine [0, 1, 0, 0]",
    ];
    assert_eq!(lines(&dialect::Translation::new(&fixture.finish()).into_profile()), expected);
}

#[test]
fn process_tags_have_the_form_that_the_tracer_gives_them() {
    let profile = fixtures::small();
    let sent = |tags: &[(&str, &str)]| {
        let process_tags = tags.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let facts = Facts { process_tags, ..Default::default() };
        let event = event::event(&profile, profile.metadata.as_ref().unwrap(), 0, &facts, &Container::default(), &[]);
        serde_json::from_slice::<Json>(&event).unwrap()["process_tags"].clone()
    };
    assert_eq!(sent(&[("a", " _-My  Café:v2.rb, "), ("b", "__")]), "a:my_café_v2.rb,svc.auto:shop");
    assert_eq!(sent(&[("a", &"é".repeat(51)), ("svc.user", "true")]), format!("a:{},svc.user:true", "é".repeat(50)));
}

#[test]
fn a_gem_has_the_wrapper_of_its_executable_and_ruby_its_shared_object() {
    let mut builder = ProfileBuilder::new(Vec::new());
    let files = ["/usr/bin/puma", "/gems/puma/bin/puma", "/app/bin/rails", "/gems/b/exe/puma", "/lib/libruby.so.3.4"];
    for file in files.into_iter().chain(["/app/libruby_tools.rb"]) {
        builder.frame("f", file, 1);
    }
    let library =
        |(kind, path): (&str, &str)| Library { kind: kind.into(), paths: vec![path.into()], ..Default::default() };
    let libraries =
        [("standard library", "/ruby"), ("library", "/gems/puma"), ("library", "/gems/b"), ("library", "/c")];
    let sent: Json = serde_json::from_slice(&provenance::of(&builder.finish(), &libraries.map(library))).unwrap();
    let paths: Json = sent["v1"].as_array().unwrap().iter().map(|library| library["paths"].clone()).collect();
    assert_eq!(paths, json!([["/ruby", files[4]], ["/gems/puma", files[0]], ["/gems/b", files[0]], ["/c"]]));
}
