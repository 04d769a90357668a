use opentelemetry_proto::tonic::collector::profiles::v1development::ExportProfilesServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;

use super::*;
use crate::fixtures::{self, Fixture};

fn encode(profile: &Profile, max_bytes: usize) -> Option<ExportProfilesServiceRequest> {
    let bytes = dialect::encode(profile, Default::default(), max_bytes).unwrap()?;
    assert!(bytes.len() <= max_bytes);
    Some(ExportProfilesServiceRequest::decode(&*bytes).unwrap())
}

fn totals(request: &ExportProfilesServiceRequest) -> Vec<i64> {
    let profiles = &request.resource_profiles[0].scope_profiles[0].profiles;
    profiles.iter().map(|profile| profile.samples.iter().flat_map(|sample| &sample.values).sum()).collect()
}

#[test]
fn has_a_profile_for_each_type_and_a_link_for_each_span() {
    let request = encode(&fixtures::small(), MAX_REQUEST_BYTES).unwrap();
    assert_eq!(totals(&request), [24, 1058, 100]);
    let links = request.dictionary.unwrap().link_table;
    assert_eq!(links.len(), 2);
    assert_eq!(links[1].span_id, [255, 255, 255, 255, 255, 255, 255, 254]);
    assert_eq!(links[1].trace_id[..2], [0x0a, 0xf7]);
}

#[test]
fn a_request_that_is_too_large_gives_up_its_links_and_keeps_its_totals() {
    let source = fixtures::large(5000, 20, 4);
    let request = encode(&source, 50_000).unwrap();
    assert_eq!(totals(&request), [fixtures::total(&source, 0), fixtures::total(&source, 1)]);
    assert_eq!(request.dictionary.unwrap().link_table.len(), 1);
}

#[test]
fn an_empty_profile_makes_no_request() {
    assert!(encode(&Fixture::new().finish(), MAX_REQUEST_BYTES).is_none());
}

#[test]
fn memory_has_its_own_types_and_a_holder_is_an_attribute() {
    let request = encode(&fixtures::memory(&["main"]), MAX_REQUEST_BYTES).unwrap();
    let dictionary = request.dictionary.as_ref().unwrap();
    let string = |index: i32| &dictionary.string_table[index as usize];
    let attribute = |index: &i32| {
        let attribute = &dictionary.attribute_table[*index as usize];
        let Some(Value::StringValue(text)) = &attribute.value.as_ref().unwrap().value else { panic!("not text") };
        format!("{}={text}", string(attribute.key_strindex))
    };
    let first_samples = request.resource_profiles[0].scope_profiles[0].profiles.iter().map(|profile| {
        let attributes: Vec<_> = profile.samples[0].attribute_indices.iter().map(attribute).collect();
        format!("{} {}", string(profile.sample_type.unwrap().type_strindex), attributes.join(","))
    });
    let held = "allocation.class=String,retainer=Registry::CACHE,retainer.path=Registry::CACHE → Hash → String";
    let expected = [
        "cpu retainer=monthly",
        "alloc_objects allocation.class=String,retainer=monthly",
        "alloc_space allocation.class=String,retainer=monthly",
        &format!("inuse_objects {held}"),
        &format!("inuse_space {held}"),
        "peak_rss_growth endpoint=Cart#show",
        "native_alloc_space ",
        "native_inuse_space ",
    ];
    assert_eq!(first_samples.collect::<Vec<_>>(), expected);
    assert_eq!(totals(&request), [10, 2, 5080, 1, 3040, 4096, 900, 700]);
}
