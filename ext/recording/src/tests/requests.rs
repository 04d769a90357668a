//! Which requests a profile lists, and what it keeps of their operations.

use std::collections::{BTreeMap, BTreeSet};

use profile::LabelValue;
use profile::metadata::{Request, TimeSplit};

use super::*;
use crate::operations::{MAX_EXTRA_SUMS, MAX_OPERATION_SUMS};

struct Server {
    dictionary: Dictionary,
    recording: Recording,
    /// One operation from each of many stacks.
    sites: Vec<Record>,
}

impl Server {
    fn new(sites: usize) -> Self {
        let mut dictionary = Dictionary::default();
        let site = |number| {
            dictionary.make_room();
            let event = Event { kind: &OPERATION, details: [1, 0] };
            Record { event, ..record(&mut dictionary, &format!("site {number}"), &OPERATION, [1; 2]) }
        };
        let sites = (0..sites).map(site).collect();
        Self { dictionary, recording: open(Scope::Process, &[], MS), sites }
    }

    fn operate(&mut self, request: u32, sites: usize) {
        for &site in &self.sites[..sites] {
            self.recording.add(Record { origin: Origin { request, ..site.origin }, ..site }, MS);
        }
    }

    fn serve(&mut self, id: u32, endpoint: u64, cpu_ns: u64, sites: usize) {
        self.operate(id, sites);
        let (name, given_id) = (endpoint.to_string().into(), Some(format!("id-{id}").into()));
        let time = TimeSplit { cpu_ns, ..Default::default() };
        self.recording.add_request(&FinishedRequest { id, name, given_id, thread: thread(1), start_ns: 0, time }, true);
    }

    fn profile(mut self) -> Profile {
        close(&mut self.recording, &self.dictionary, 0)
    }
}

fn number(profile: &Profile, sample: &profile::Sample, key: &str) -> Option<u64> {
    let LabelValue::Number(number) = profile.label(sample.labels, key)? else { return None };
    Some(number as u64)
}

fn sums_by_request(profile: &Profile) -> BTreeMap<u64, usize> {
    let mut sums = BTreeMap::new();
    let requests = profile.samples.iter().filter_map(|sample| number(profile, sample, labels::REQUEST_ID));
    requests.for_each(|request| *sums.entry(request).or_default() += 1);
    sums
}

fn ids(requests: &[Request]) -> Vec<u64> {
    requests.iter().map(|request| request.id).collect()
}

#[test]
fn the_listed_requests_are_those_that_sorting_all_would_give_and_only_they_keep_operations() {
    for (seed, endpoints) in (1..).zip([1, 3, 39, 41, 70, 199, 201, 1_500]) {
        let (mut server, mut random, mut all) = (Server::new(2), Random::seeded(seed), Vec::new());
        for id in 1..=5_000 {
            let endpoint = random.below(endpoints).min(random.below(endpoints));
            // The number in the low digits keeps times distinct.
            let time = random.below(1_000 * (1 + endpoint % 7)) * 10_000 + id;
            server.serve(id as u32, endpoint, time, 2);
            all.push((time, endpoint, id));
        }
        all.sort_unstable_by(|a, b| b.cmp(a));
        let slowest: Vec<_> = all[..20].iter().map(|request| request.2).collect();
        let (mut seen, mut rounds) = (BTreeMap::<_, usize>::new(), [const { Vec::new() }; 5]);
        for (_, endpoint, id) in all {
            let place = seen.entry(endpoint).or_default();
            rounds.get_mut(*place).into_iter().for_each(|round| round.push(id));
            *place += 1;
        }
        let extras: Vec<_> = rounds.concat().into_iter().take(200).filter(|id| !slowest.contains(id)).collect();

        let profile = server.profile();
        let metadata = profile.metadata.as_ref().unwrap();
        assert_eq!(ids(&metadata.slowest_requests), slowest);
        assert_eq!(ids(&metadata.slowest_of_endpoints), extras, "{endpoints} endpoints");
        assert_eq!(sums_by_request(&profile), slowest.iter().chain(&extras).map(|&id| (id, 2)).collect());
        assert_eq!(total(&profile, types::OPERATION_COUNT, None), 10_000);
        assert_eq!(total(&profile, types::OPERATION_REQUESTS, None), 10_000);
    }
}

#[test]
fn each_endpoints_slowest_is_the_last_to_lose_its_operations_and_those_that_did_say_so() {
    const SITES: usize = 200;
    let (mut server, mut random) = (Server::new(SITES), Random::seeded(4));
    (1..=20).for_each(|id| server.serve(id, 99, u64::MAX, SITES));
    (21..=1_000).for_each(|id| server.serve(id, u64::from(id % 30), random.below(1 << 40), SITES));
    let profile = server.profile();
    let (extras, sums) = (&profile.metadata.as_ref().unwrap().slowest_of_endpoints, sums_by_request(&profile));

    let kept = extras.iter().filter(|request| !request.operations_folded);
    assert_eq!(kept.clone().count(), MAX_EXTRA_SUMS / SITES);
    assert_eq!(sums, (1..=20).chain(kept.map(|request| request.id)).map(|id| (id, SITES)).collect());
    let firsts = extras[..30].iter().filter(|request| !request.operations_folded);
    assert_eq!(firsts.map(|request| &request.endpoint).collect::<BTreeSet<_>>().len(), 30);
    assert_eq!(total(&profile, types::OPERATION_COUNT, None), 1_000 * SITES as u64);
}

#[test]
fn extra_requests_give_up_their_operations_before_any_stack_is_lost() {
    let mut server = Server::new(100);
    (1..=20).for_each(|id| server.serve(id, 99, 1_000, 0));
    (21..=70).for_each(|id| server.serve(id, u64::from(id % 10), 5, 100));
    // With one table for each of the ten endpoints, these fill the period exactly.
    (0..MAX_OPERATION_SUMS as u32 / 100 - 10).for_each(|unfinished| server.operate(100 + unfinished, 100));
    let profile = server.profile();
    let metadata = profile.metadata.as_ref().unwrap();

    assert_eq!((profile.samples.len(), metadata.audit.dropped.len()), (MAX_OPERATION_SUMS, 0));
    assert_eq!(metadata.slowest_of_endpoints.iter().filter(|request| request.operations_folded).count(), 50);
    assert_eq!(total(&profile, types::OPERATION_COUNT, None), MAX_OPERATION_SUMS as u64 + 4_000);
}

#[test]
fn a_sum_reaches_from_its_first_start_to_its_last_end_even_across_periods() {
    static NESTED: Kind = Kind { measure: Measure::Operation(Timing::Nested), ..OPERATION };
    static AWAITED: Kind = Kind { measure: Measure::Operation(Timing::Awaited), ..OPERATION };
    let Server { mut dictionary, mut recording, .. } = Server::new(0);
    let mut add = |recording: &mut Recording, leaf, kind, request, end_ns, values| {
        let made = record(&mut dictionary, leaf, kind, values);
        recording.add(Record { origin: Origin { request, ..made.origin }, end_ns, ..made }, MS);
        dictionary.snapshot()
    };
    let snapshot = add(&mut recording, "plain", &OPERATION, 9, 150, [30, 20]);
    let unfinished = vec![UnfinishedRequest { id: 9, name: None, start_ns: 0 }];
    recording.end_period(PeriodEnd { unfinished, ..period_end(0) }, |_| Some(snapshot));
    add(&mut recording, "plain", &OPERATION, 9, 400, [10, 10]);
    add(&mut recording, "plain", &OPERATION, 9, 300, [10, 10]);
    add(&mut recording, "nested", &NESTED, 9, 500, [50, 5]);
    add(&mut recording, "awaited", &AWAITED, 9, 600, [400, 7]);
    let snapshot = add(&mut recording, "outside", &OPERATION, 0, 700, [1, 1]);
    let end = PeriodEnd { epoch_offset_ns: 1_000, ..period_end(0) };
    let profile = Profile::from(recording.end_period(end, |_| Some(snapshot)).unwrap());

    let time = profile.type_index(types::OPERATION_TIME.0).unwrap();
    let row = |sample| {
        let [start, end] = [labels::FIRST_START_NS, labels::LAST_END_NS].map(|key| number(&profile, sample, key));
        (start.zip(end), sample.values[time])
    };
    let expected = [(None, 1), (Some((1_120, 1_400)), 50), (Some((1_450, 1_500)), 0), (Some((1_593, 1_600)), 400)];
    assert_eq!(profile.samples.iter().map(row).collect::<BTreeSet<_>>(), expected.into());
}
