use super::*;
use crate::dictionary::Dictionary;
use crate::names::{labels, placeholders};
use crate::record::ThreadId;

fn origin(dictionary: &mut Dictionary, leaf: &str) -> Origin {
    let location = dictionary.frame(leaf.as_bytes(), b"app.rb", 1).unwrap();
    let stack = dictionary.stack(StackId::EMPTY, location).unwrap();
    Origin { stack, thread: ThreadId { native: 7, serial: 1 }, ..Origin::default() }
}

fn close(period: Period, dictionary: &Dictionary, allocated: u64) -> Profile {
    Profile::from(Ended {
        period,
        dictionary: dictionary.snapshot(),
        endpoint_of: Box::new(|_| None),
        time: 0..1,
        epoch_offset_ns: 0,
        allocated,
        live_objects: Vec::new(),
        metadata: Metadata::default(),
    })
}

fn total(profile: &Profile, kind: &str, leaf: Option<&str>) -> i64 {
    let name = |stack| profile.string(profile.function_at(profile.frames(stack).next().unwrap()).name);
    let samples = profile.samples.iter().filter(|sample| leaf.is_none_or(|leaf| name(sample.stack) == leaf));
    samples.map(|sample| sample.values[profile.type_index(kind).unwrap()]).sum()
}

#[test]
fn a_record_survives_the_queue() {
    let origin = Origin { request: u32::MAX, thread_name: StringId(9), ..origin(&mut Dictionary::default(), "work") };
    let events = [
        Event::Cpu,
        Event::Gc(crate::record::Collection { cause: 2, reason: 5 }),
        Event::Wait,
        Event::PolledWait,
        Event::GvlWait { holder: 3, holder_name: StringId(4) },
        Event::Allocation { class: StringId(1), vm_type: StringId(2), exact: false },
        Event::Allocation { class: StringId(1), vm_type: StringId(2), exact: true },
    ];
    for event in events {
        let record = Record { origin, event, end_ns: u64::MAX, values: [1, 2] };
        assert_eq!(Record::unpack(record.pack()), record);
    }
}

#[test]
fn a_profile_holds_only_the_entries_that_it_uses() {
    let mut dictionary = Dictionary::default();
    origin(&mut dictionary, "unused");
    let mut period = Period::default();
    period.add(Record { origin: origin(&mut dictionary, "used"), event: Event::Cpu, end_ns: 1, values: [5, 5] });
    let profile = close(period, &dictionary, 0);
    assert_eq!((profile.functions.len(), total(&profile, "cpu-time", Some("used"))), (2, 5));
    assert!(!profile.strings.contains(&"unused".into()));
}

#[test]
fn sampled_allocations_are_scaled_to_the_count_and_exact_ones_are_not() {
    let mut dictionary = Dictionary::default();
    let mut period = Period::new(Contents { allocations: true, ..Contents::default() });
    for (leaf, exact) in [("a", false), ("b", false), ("c", false), ("exact", true)] {
        let event = Event::Allocation { class: StringId::EMPTY, vm_type: StringId::EMPTY, exact };
        period.add(Record { origin: origin(&mut dictionary, leaf), event, end_ns: 0, values: [WEIGHT_UNIT, 0] });
    }
    let profile = close(period, &dictionary, 101);
    assert_eq!(total(&profile, "alloc-samples", None), 101);
    assert_eq!(total(&profile, "alloc-samples", Some("exact")), 1);
    assert!((33..=34).contains(&total(&profile, "alloc-samples", Some("a"))));
}

#[test]
fn polled_waits_join_until_the_stack_changes() {
    let mut dictionary = Dictionary::default();
    let mut period = Period::default();
    for (leaf, end_ns) in [("Kernel#sleep", 10), ("Kernel#sleep", 20), ("Thread::Queue#pop", 30), ("Kernel#sleep", 40)]
    {
        period.add(Record { origin: origin(&mut dictionary, leaf), event: Event::PolledWait, end_ns, values: [0, 10] });
    }
    let profile = close(period, &dictionary, 0);
    let row = |sample: &crate::Sample| (profile.text_label(sample.labels, labels::STATE).unwrap(), sample.values[2]);
    assert_eq!(
        profile.samples.iter().map(row).collect::<Vec<_>>(),
        [("sleeping", 20), ("waiting", 10), ("sleeping", 10)]
    );
}

#[test]
fn a_full_period_keeps_its_total_and_counts_what_lost_its_stack() {
    let mut dictionary = Dictionary::default();
    let origin = origin(&mut dictionary, "work");
    let mut period = Period::default();
    let records = (MAX_TIMED + MAX_SUMS + 10) as u32;
    for request in 0..records {
        period.add(Record { origin: Origin { request, ..origin }, event: Event::Cpu, end_ns: 1, values: [1, 1] });
    }
    let overflowed = period.totals.overflowed;
    let profile = close(period, &dictionary, 0);
    assert_eq!(total(&profile, "cpu-time", None), i64::from(records));
    assert_eq!((total(&profile, "cpu-time", Some(placeholders::SKIPPED_SAMPLES)), overflowed), (10, 10));
}
