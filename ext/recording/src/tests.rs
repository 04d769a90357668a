mod requests;

use accounting::Random;
use profile::dictionary::Dictionary;
use profile::names::{labels, placeholders, types};
use profile::{Profile, StackId};

use crate::kind::{Measure, SampleType, Timing, Value, amount};
use crate::period::{MAX_SUMS, MAX_TIMED};
use crate::record::{Event, Origin, Record, ThreadId};
use crate::*;

const MS: u64 = 1_000_000;
const THINGS: SampleType = ("things", "count");
const SIZE: SampleType = ("things-size", "bytes");
const DRAWN: SampleType = ("things-drawn", "count");

static RUNNING: Kind = Kind { measure: Measure::SampledTime, labels: &[], leaf: None };
static TIMED: Kind = Kind { measure: Measure::MeasuredTime, labels: &[], leaf: Some("Timed") };
static POLLED: Kind = Kind {
    measure: Measure::PolledTime,
    labels: &[(
        labels::STATE,
        Value::OfStack(|frames, _| if frames[0].name == "sleep" { "sleeping" } else { "waiting" }, 0),
    )],
    leaf: None,
};
static EXACT: Kind =
    Kind { measure: Measure::Count(&[THINGS, SIZE, DRAWN]), labels: &[("class", Value::Text(0))], leaf: None };
static ESTIMATED: Kind = Kind { measure: Measure::EstimatedCount(&[THINGS, SIZE, DRAWN]), labels: &[], leaf: None };
static OPERATION: Kind = Kind { measure: Measure::Operation(Timing::Plain), labels: &[], leaf: None };

fn thread(serial: u32) -> ThreadId {
    ThreadId { native: 7, serial }
}

fn record(dictionary: &mut Dictionary, leaf: &str, kind: &'static Kind, values: [u64; 2]) -> Record {
    let location = dictionary.frame(leaf.as_bytes(), b"app.rb", 1).unwrap();
    let stack = dictionary.stack(StackId::EMPTY, location).unwrap();
    let origin = Origin { stack, thread: thread(1), ..Origin::default() };
    Record { origin, event: Event::plain(kind), end_ns: 1, values }
}

fn open(scope: Scope, types: &[SampleType], interval: u64) -> Recording {
    let filter = Filter { scope, types: types.into(), has_operations: true };
    let options = Options { filter, interval, calibrated_types: vec![THINGS], is_continuous: false };
    Recording::open(options, Default::default(), Readings { true_totals: vec![(THINGS, 0)], ..Readings::default() })
}

fn period_end(things: u64) -> PeriodEnd {
    PeriodEnd {
        readings: Readings { now: 1, true_totals: vec![(THINGS, things)], ..Readings::default() },
        unfinished: Vec::new(),
        postpones_unnamed: true,
        epoch_offset_ns: 0,
        audit: Default::default(),
    }
}

fn close(recording: &mut Recording, dictionary: &Dictionary, things: u64) -> Profile {
    recording.end_period(period_end(things), |_| Some(dictionary.snapshot())).unwrap().into()
}

fn total(profile: &Profile, (name, _): SampleType, leaf: Option<&str>) -> u64 {
    let leaf_of = |stack| profile.string(profile.function_at(profile.frames(stack).next().unwrap()).name);
    let samples = profile.samples.iter().filter(|sample| leaf.is_none_or(|leaf| leaf_of(sample.stack) == leaf));
    samples.map(|sample| sample.values[profile.type_index(name).unwrap()] as u64).sum()
}

#[test]
fn a_profile_holds_only_the_entries_that_it_uses() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[], MS));
    record(&mut dictionary, "unused", &RUNNING, [0; 2]);
    recording.add(record(&mut dictionary, "used", &RUNNING, [5; 2]), MS);
    let profile = close(&mut recording, &dictionary, 0);
    assert_eq!((profile.functions.len(), total(&profile, types::CPU_TIME, Some("used"))), (2, 5));
    assert!(!profile.strings.contains(&"unused".into()));
}

#[test]
fn an_ended_period_keeps_its_names_while_the_dictionary_gives_their_ids_to_others() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[], MS));
    recording.add(record(&mut dictionary, "before", &RUNNING, [5; 2]), MS);
    let ended = recording.end_period(period_end(0), |_| Some(dictionary.snapshot())).unwrap();
    dictionary.reclaim(|_| ());
    recording.add(record(&mut dictionary, "after", &RUNNING, [7; 2]), MS);
    assert_eq!(total(&ended.into(), types::CPU_TIME, Some("before")), 5);
    assert_eq!(total(&close(&mut recording, &dictionary, 0), types::CPU_TIME, Some("after")), 7);
}

#[test]
fn a_reclaim_keeps_what_a_recording_has_kept_or_is_gathering() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[THINGS], 10 * MS));
    let event = Event { kind: &EXACT, details: [dictionary.string(b"Invoice").unwrap().0, 0] };
    recording.add(Record { event, ..record(&mut dictionary, "counted", &EXACT, [amount(1.0); 2]) }, MS);
    recording.add(record(&mut dictionary, "gathered", &RUNNING, [MS; 2]), MS);
    dictionary.reclaim(|marks| recording.mark(marks));
    (0..9).for_each(|number| _ = record(&mut dictionary, &format!("other {number}"), &RUNNING, [0; 2]));

    let profile = close(&mut recording, &dictionary, 1);
    assert_eq!((total(&profile, types::CPU_TIME, Some("gathered")), total(&profile, THINGS, Some("counted"))), (MS, 1));
    assert_eq!(profile.text_label(profile.samples[1].labels, "class"), Some("Invoice"));
}

#[test]
fn estimated_counts_are_scaled_to_the_true_total_and_exact_ones_are_not() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[THINGS, SIZE, DRAWN], MS));
    for (leaf, kind, things) in [("a", &ESTIMATED, 20.0), ("b", &ESTIMATED, 40.0), ("exact", &EXACT, 1.0)] {
        recording.add(record(&mut dictionary, leaf, kind, [things, 8.0 * things].map(amount)), MS);
    }
    let profile = close(&mut recording, &dictionary, 101);
    assert_eq!([THINGS, SIZE, DRAWN].map(|column| total(&profile, column, None)), [101, 808, 3]);
    assert_eq!(total(&profile, THINGS, Some("exact")), 1);
    assert!((33..=34).contains(&total(&profile, THINGS, Some("a"))));
    assert_eq!(total(&close(&mut recording, &dictionary, 111), THINGS, Some(placeholders::SKIPPED_SAMPLES)), 10);
}

#[test]
fn objects_that_the_estimates_have_missed_by_far_get_no_stack() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[THINGS], MS));
    recording.add(record(&mut dictionary, "quiet", &ESTIMATED, [amount(10.0); 2]), MS);
    let profile = close(&mut recording, &dictionary, 1_000);
    assert_eq!(["quiet", placeholders::SKIPPED_SAMPLES].map(|leaf| total(&profile, THINGS, Some(leaf))), [20, 980]);
}

#[test]
fn polled_records_join_until_the_stack_changes() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[], MS));
    for leaf in ["sleep", "sleep", "pop", "sleep"] {
        recording.add(record(&mut dictionary, leaf, &POLLED, [0, 10]), MS);
    }
    let profile = close(&mut recording, &dictionary, 0);
    let row = |sample: &profile::Sample| (profile.text_label(sample.labels, labels::STATE).unwrap(), sample.values[2]);
    let rows: Vec<_> = profile.samples.iter().map(row).collect();
    assert_eq!(rows, [("sleeping", 20), ("waiting", 10), ("sleeping", 10)]);
}

#[test]
fn a_full_period_keeps_its_total_and_counts_what_lost_its_stack() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[], MS));
    let (first, records) = (record(&mut dictionary, "work", &RUNNING, [1; 2]), (MAX_TIMED + MAX_SUMS + 10) as u32);
    (0..records).for_each(|request| recording.add(Record { origin: Origin { request, ..first.origin }, ..first }, MS));
    let profile = close(&mut recording, &dictionary, 0);
    assert_eq!(total(&profile, types::CPU_TIME, None), u64::from(records));
    assert_eq!(total(&profile, types::CPU_TIME, Some(placeholders::SKIPPED_SAMPLES)), 10);
    assert_eq!(profile.metadata.unwrap().audit.dropped["period_full"], 10);
}

#[test]
fn the_samples_of_a_request_with_no_name_wait_for_the_next_period() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[], MS));
    let sample = record(&mut dictionary, "work", &RUNNING, [5; 2]);
    recording.add(Record { origin: Origin { request: 9, ..sample.origin }, ..sample }, MS);
    let [first, second] = [None, Some("Shop#show".into())].map(|name| {
        let unfinished = vec![UnfinishedRequest { id: 9, name, start_ns: 0 }];
        Profile::from(
            recording.end_period(PeriodEnd { unfinished, ..period_end(0) }, |_| Some(dictionary.snapshot())).unwrap(),
        )
    });
    assert_eq!((first.samples.len(), first.metadata.unwrap().audit.sampled_cpu_ns), (0, 0));
    assert_eq!(second.text_label(second.samples[0].labels, labels::ENDPOINT), Some("Shop#show"));
}

#[test]
fn recordings_side_by_side_each_get_their_own_scope_types_and_interval() {
    let wanted = [
        (Scope::Process, &[THINGS][..], MS),
        (Scope::Process, &[], 10 * MS),
        (Scope::Thread(thread(1)), &[THINGS], MS),
        (Scope::Request(2), &[THINGS], 4 * MS),
    ];
    let (mut dictionary, mut recordings, mut random) =
        (Dictionary::default(), Recordings::default(), Random::seeded(2));
    for (id, &(scope, types, interval)) in (0..).zip(&wanted) {
        recordings.insert(RecordingId(id), open(scope, types, interval));
    }
    let kinds = [(&RUNNING, [MS; 2]), (&RUNNING, [MS; 2]), (&TIMED, [MS; 2]), (&ESTIMATED, [amount(4.0); 2])];
    let draw = |_| {
        let (kind, values) = kinds[random.below(4) as usize];
        let sample = record(&mut dictionary, "work", kind, values);
        let origin =
            Origin { thread: thread(random.below(3) as u32), request: random.below(3) as u32, ..sample.origin };
        Record { origin, ..sample }
    };
    let records: Vec<_> = (0..10_000).map(draw).collect();
    records.iter().for_each(|&record| recordings.offer(record, MS));

    let count = |scope: Scope, kind| {
        let is_meant = |record: &&Record| match scope {
            Scope::Process => true,
            Scope::Thread(_) => record.origin.thread.serial == 1,
            Scope::Request(_) => record.origin.request == 2,
        };
        records.iter().filter(is_meant).filter(|record| record.event.kind == kind).count() as u64
    };
    for (recording, (scope, counted, interval)) in recordings.iter_mut().zip(wanted) {
        let profile = close(recording, &dictionary, 7 * count(Scope::Process, &ESTIMATED));
        let (running, samples) = (count(scope, &RUNNING), total(&profile, types::CPU_SAMPLES, Some("work")));
        assert_eq!(total(&profile, types::CPU_TIME, Some("work")), running * MS);
        assert!(samples.abs_diff(running * MS / interval) <= 3, "{samples} of {running}");
        assert_eq!(total(&profile, types::CPU_SAMPLES, Some("Timed")), count(scope, &TIMED));
        let things = profile.type_index(THINGS.0).map(|_| total(&profile, THINGS, None));
        assert_eq!(things, counted.first().map(|_| 7 * count(scope, &ESTIMATED)));

        let audit = profile.metadata.unwrap().audit;
        let all_cpu = MS * (count(Scope::Process, &RUNNING) + count(Scope::Process, &TIMED));
        assert_eq!((audit.interval_ns, audit.sampled_cpu_ns), (interval, all_cpu));
    }
}

#[test]
fn operations_keep_their_count_when_requests_are_folded_and_when_the_period_is_full() {
    let (mut dictionary, mut recording) = (Dictionary::default(), open(Scope::Process, &[], MS));
    let mut one = record(&mut dictionary, "query", &OPERATION, [5; 2]);
    one.event.details = [1, 0];
    let unfinished = crate::operations::MAX_OPERATION_SUMS as u32;
    for id in 1..=100 + unfinished {
        (0..3).for_each(|_| recording.add(Record { origin: Origin { request: id, ..one.origin }, ..one }, MS));
        let time = profile::metadata::TimeSplit { cpu_ns: u64::from(id * 37 % 101), ..Default::default() };
        let request = FinishedRequest { id, name: "show".into(), given_id: None, thread: thread(1), start_ns: 0, time };
        (id <= 100).then(|| recording.add_request(&request, true));
    }
    let profile = close(&mut recording, &dictionary, 0);
    let of_endpoint = profile.samples.iter().filter(|sample| profile.label(sample.labels, labels::ENDPOINT).is_some());
    assert_eq!(of_endpoint.count(), 20 + 1);
    assert_eq!(total(&profile, types::OPERATION_COUNT, None), 3 * u64::from(100 + unfinished));
    assert_eq!(total(&profile, types::OPERATION_COUNT, Some(placeholders::SKIPPED_SAMPLES)), 3 * 21);
    assert_eq!(profile.metadata.unwrap().audit.dropped["period_full"], 3 * 21);
}
