use opentelemetry_proto::tonic::collector::profiles::v1development::ExportProfilesServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::profiles::v1development as otlp;
use profile::names::labels;

use super::*;
use crate::fixtures::{self, Fixture, totals_by_label};

/// The one profile of a request.
struct Sent {
    resource: Vec<String>,
    tables: otlp::ProfilesDictionary,
    profile: otlp::Profile,
}

impl Sent {
    fn string(&self, index: i32) -> &str {
        &self.tables.string_table[index as usize]
    }

    /// The sample type and the period type.
    fn kind(&self) -> String {
        let name = |kind: Option<otlp::ValueType>| self.string(kind.unwrap().type_strindex);
        format!("{}/{}", name(self.profile.sample_type), name(self.profile.period_type))
    }

    fn attributes(&self, indices: &[i32]) -> Vec<String> {
        let attribute = |index: &i32| {
            let attribute = &self.tables.attribute_table[*index as usize];
            match attribute.value.as_ref().unwrap().value.as_ref().unwrap() {
                Value::StringValue(text) => format!("{}={text}", self.string(attribute.key_strindex)),
                Value::IntValue(number) => format!("{}={number}", self.string(attribute.key_strindex)),
                other => panic!("{other:?}"),
            }
        };
        indices.iter().map(attribute).collect()
    }

    fn first_attributes(&self) -> String {
        self.attributes(&self.profile.samples[0].attribute_indices).join(",")
    }

    /// CPU time is in nanoseconds.
    fn total_of(&self, wanted: impl Fn(&otlp::Sample) -> bool) -> i64 {
        let unit = if self.kind() == "samples/cpu" { self.profile.period } else { 1 };
        self.profile.samples.iter().filter(|sample| wanted(sample)).map(|sample| sample.values[0] * unit).sum()
    }
}

fn send_with(profile: &Profile, attributes: BTreeMap<String, String>) -> Vec<Sent> {
    let otlp = Otlp::new(Config { endpoint: Endpoint::default(), compression: Compression::None, attributes });
    let read = |part: Part| {
        let mut request = ExportProfilesServiceRequest::decode(part.body).unwrap();
        let mut outer = request.resource_profiles.remove(0);
        let [profile] = outer.scope_profiles.remove(0).profiles.try_into().unwrap();
        let resource = outer.resource.unwrap().attributes.into_iter().map(|pair| pair.key).collect();
        Sent { resource, tables: request.dictionary.unwrap(), profile }
    };
    otlp.encode(profile, 0).unwrap().into_iter().map(read).collect()
}

fn send(profile: &Profile) -> Vec<Sent> {
    send_with(profile, BTreeMap::new())
}

fn totals(requests: &[Sent]) -> Vec<i64> {
    requests.iter().map(|sent| sent.total_of(|_| true)).collect()
}

#[test]
fn has_a_request_for_each_type_and_links_to_the_local_root() {
    let requests = send(&fixtures::small());
    assert_eq!(totals(&requests), [24, 1058, 100]);
    let [_, link] = &requests[1].tables.link_table[..] else { panic!("not one link") };
    assert_eq!((&link.trace_id[..2], &link.span_id[..]), (&[0x0a, 0xf7][..], &[0, 0, 0, 0, 0, 0, 0, 5][..]));
}

#[test]
fn cpu_time_is_counted_in_periods_and_each_endpoint_is_right_to_within_one() {
    let (mut fixture, mut random) = (Fixture::new(), fastrand::Rng::with_seed(1));
    for index in 0..3000 {
        let endpoint = format!("Page{}", index % 7);
        fixture.add(&[format!("f{index}")], &[(labels::ENDPOINT, &endpoint)], [random.i64(1..14_000_000), 0, 0]);
    }
    let source = fixture.finish();
    let cpu = send(&source).remove(0);
    assert!((cpu.profile.period - 10_000_000).abs() < 5000);
    assert!((cpu.total_of(|_| true) - fixtures::total(&source, 0)).abs() < 3000);
    for (endpoint, truth) in totals_by_label(&source, labels::ENDPOINT) {
        let sent = cpu.total_of(|sample| cpu.attributes(&sample.attribute_indices) == [format!("endpoint={endpoint}")]);
        assert!((sent - truth).abs() <= cpu.profile.period + 3000, "{endpoint}: {sent} for {truth}");
    }
}

#[test]
fn a_large_profile_keeps_its_totals_and_some_links() {
    for depth in [5, 150] {
        let source = fixtures::large(30_000, depth, 4);
        let requests = send(&source);
        assert_eq!(totals(&requests), [fixtures::total(&source, 0), fixtures::total(&source, 1)]);
        for Sent { profile, tables, .. } in &requests {
            let frames = |sample: &otlp::Sample| tables.stack_table[sample.stack_index as usize].encoded_len();
            assert!(profile.samples.len() <= 16_000 && tables.link_table.len() > 1000);
            assert!(profile.samples.iter().map(frames).sum::<usize>() < limits::MAX_BYTES);
        }
    }
}

#[test]
fn too_many_series_cost_the_threads_first_and_then_the_operations() {
    let first_attributes = |threads: usize, queries: usize| {
        let mut fixture = Fixture::new();
        for index in 0..600 {
            let (thread, query) = (format!("{} (1)", index % threads), format!("q{}", index % queries));
            let labels = [(labels::THREAD_ID, &*thread), ("operation cached query", &query), ("my-key", "a")];
            fixture.add(&["main"], &labels, [0, 1, 0]);
        }
        let mut profile = fixture.finish();
        profile.metadata.as_mut().unwrap().counts_operations = true;
        send(&profile)[0].first_attributes()
    };
    assert_eq!(first_attributes(5, 7), "my_key=a,operation.cached_query=q0,thread.id=0");
    assert_eq!(first_attributes(600, 7), "my_key=a,operation.cached_query=q0");
    assert_eq!(first_attributes(5, 600), "my_key=a");
}

#[test]
fn attributes_for_which_the_resource_has_no_room_go_on_the_profile() {
    let keys = (0..30).map(|number| format!("a.{number:02}")).chain(["service_name".into()]);
    let wall = send_with(&fixtures::small(), keys.map(|key| (key, "x".into())).collect()).remove(1);
    assert_eq!(wall.resource.len(), 20);
    assert_eq!(wall.resource[..2], ["service.name", "host.name"]);
    let overflow = wall.attributes(&wall.profile.attribute_indices);
    assert!(["a.29=x", "service_name=x", "process.pid=42"].iter().all(|it| overflow.contains(&it.to_string())));
    assert_eq!(wall.first_attributes(), "endpoint=Cart#show,tenant.id=acme,thread.id=77,thread.state=had cpu");
}

#[test]
fn an_empty_profile_makes_no_request() {
    assert!(send(&Fixture::new().finish()).is_empty());
}

#[test]
fn memory_has_its_own_types_and_a_holder_is_an_attribute() {
    let requests = send(&fixtures::memory(&["main"]));
    let described = requests.iter().map(|sent| format!("{} {}", sent.kind(), sent.first_attributes()));
    let held = "allocation.class=String,retainer=Registry::CACHE,retainer.path=Registry::CACHE → Hash → String";
    let expected = [
        "samples/cpu retainer=monthly",
        "alloc_objects/memory allocation.class=String,retainer=monthly",
        "alloc_space/memory allocation.class=String,retainer=monthly",
        &format!("inuse_objects/memory {held}"),
        &format!("inuse_space/memory {held}"),
        "peak_rss_growth/memory endpoint=Cart#show",
        "native_alloc_space/native_memory ",
        "native_inuse_space/native_memory ",
    ];
    assert_eq!(described.collect::<Vec<_>>(), expected);
    assert_eq!(totals(&requests), [10, 2, 5080, 1, 3040, 4096, 900, 700]);
}
