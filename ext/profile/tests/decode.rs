use profile::pprof::{DecodeError, decode, encode, wire};
use profile::{LabelValue, Profile};
use prost::Message;

fn foreign() -> wire::Profile {
    let strings: [&[u8]; 10] =
        [b"", b"samples", b"count", b"cpu", b"nanoseconds", b"outer", b"caf\xe9", b"Skipped Samples", b"job", b"a"];
    let line = |function_id, line| wire::Line { function_id, line };
    let function = |id, name, filename| wire::Function { id, name, filename, start_line: 0 };
    let label = |str, num| wire::Label { key: 8, str, num };
    wire::Profile {
        string_table: strings.map(Vec::from).into(),
        sample_type: vec![wire::ValueType { r#type: 1, unit: 2 }, wire::ValueType { r#type: 3, unit: 4 }],
        function: vec![function(70, 5, 0), function(9, 6, 0), function(u64::MAX, 0, 7)],
        location: vec![
            wire::Location { id: 40, mapping_id: 0, address: 0, line: vec![line(9, 2), line(70, 1)] },
            wire::Location { id: 2, mapping_id: 0, address: 0xbeef, line: vec![] },
            wire::Location { id: 3, mapping_id: 0, address: 0, line: vec![line(u64::MAX, 0)] },
        ],
        sample: vec![wire::Sample {
            location_id: vec![3, 2, 40],
            value: vec![1, 10],
            label: vec![label(9, 0), label(0, 5)],
        }],
        ..wire::Profile::default()
    }
}

fn names(profile: &Profile) -> Vec<&str> {
    profile.frames(profile.samples[0].stack).map(|frame| profile.string(profile.function_at(frame).name)).collect()
}

#[test]
fn reads_the_habits_of_other_producers() {
    let profile = decode(&foreign().encode_to_vec()).unwrap();
    assert_eq!(names(&profile), ["Skipped Samples", "0xbeef", "caf\u{fffd}", "outer"]);
    assert_eq!((profile.sample_types[0].name.as_str(), &profile.samples[0].values[..]), ("cpu", &[10, 1][..]));
    let labels = profile.labels(profile.samples[0].labels);
    assert!(matches!(labels, [label] if matches!(label.value, LabelValue::Text(text) if profile.string(text) == "a")));
}

#[test]
fn reads_back_what_it_writes() {
    let mut profile = decode(&foreign().encode_to_vec()).unwrap();
    (profile.start_ns, profile.duration_ns, profile.samples[0].end_timestamp_ns) = (5, 6, 7);
    profile.metadata = Some(profile::metadata::Metadata { format: 1, ..Default::default() });
    let again = decode(&encode(&profile)).unwrap();
    assert_eq!(names(&again), names(&profile));
    assert_eq!((again.start_ns, again.duration_ns, again.samples), (5, 6, profile.samples));
    assert_eq!(again.metadata, profile.metadata);
}

/// The larger file is read on two threads.
#[test]
fn reads_stacks_that_share_bytes_but_not_frames_however_their_ids_are_written() {
    const IDS: [u64; 6] = [1, 2, 1 << 7 | 1, 1 << 7 | 2, 1 << 14 | 1 << 7 | 1, 1 << 40];
    let mut random = accounting::Random::seeded(9);
    for count in [300, 40_000] {
        let location = IDS.map(|id| wire::Location { id, address: id, ..Default::default() }).into();
        let mut bytes = wire::Profile { location, sample: Vec::new(), ..foreign() }.encode_to_vec();
        let (mut stack, mut stacks) = (vec![1; 60], Vec::new());
        for _ in 0..count {
            let changed = random.below(61) as usize;
            stack[..changed].fill_with(|| IDS[random.below(6) as usize]);
            // Go writes a short list as one field for each number.
            let (loose, packed) = stack.split_at(random.below(3) as usize);
            let mut sample: Vec<_> = loose.iter().flat_map(|&id| OneLocation { id }.encode_to_vec()).collect();
            sample
                .extend(wire::Sample { location_id: packed.into(), value: vec![1, 2], label: vec![] }.encode_to_vec());
            bytes.extend(OneSample { sample }.encode_to_vec());
            stacks.push(stack.iter().map(|id| format!("{id:#x}")).collect::<Vec<_>>());
        }
        let profile = decode(&bytes).unwrap();
        let names = |stack| profile.frames(stack).map(|frame| profile.string(profile.function_at(frame).name));
        assert_eq!((profile.samples.len(), bytes.len() > 4 << 20), (count, count > 300));
        assert!(profile.samples.iter().zip(stacks).all(|(sample, stack)| names(sample.stack).eq(&stack)));
    }
}

#[derive(Message)]
struct OneLocation {
    #[prost(uint64, tag = "1")]
    id: u64,
}

#[derive(Message)]
struct OneSample {
    #[prost(bytes, tag = "2")]
    sample: Vec<u8>,
}

#[test]
fn names_what_is_wrong() {
    let cause = |damage: fn(&mut wire::Profile)| {
        let mut profile = foreign();
        damage(&mut profile);
        match decode(&profile.encode_to_vec()) {
            Err(DecodeError::Invalid(cause)) => cause,
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(cause(|profile| profile.sample[0].location_id.push(99)), "location 99 is missing");
    assert_eq!(cause(|profile| profile.location[0].line[0].function_id = 5), "function 5 is missing");
    assert_eq!(cause(|profile| profile.sample[0].label[0].key = -1), "string -1 is missing");
    assert_eq!(cause(|profile| profile.sample[0].value.push(1)), "a sample has 3 values for 2 sample types");
}

#[test]
fn refuses_a_small_file_that_describes_a_huge_tree() {
    let mut profile = foreign();
    profile.location[0].line = vec![profile.location[0].line[0]; 5_000];
    profile.sample[0].location_id = vec![40; 5_000];
    assert!(decode(&profile.encode_to_vec()).unwrap_err().to_string().contains("distinct frames"));
}

#[test]
fn keeps_the_samples_of_a_profile_with_damaged_metadata() {
    let mut profile = foreign();
    profile.string_table.push(b"#datadog-profiling {\"format\":".into());
    profile.comment.push(10);
    let profile = decode(&profile.encode_to_vec()).unwrap();
    assert_eq!(profile.samples.len(), 1);
    assert!(profile.metadata.unwrap().audit.notes[0].contains("damaged"));
}
