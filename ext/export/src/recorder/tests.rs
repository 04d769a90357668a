use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use concurrency::Lock;

use super::*;
use crate::backlog::MAX_PROFILES;
use crate::destinations::{Destination, Part};
use crate::failure::Failure;
use crate::fixtures;

const LONG: Duration = Duration::from_secs(30);
const SECOND: Duration = Duration::from_secs(1);
/// Keeps backoff to a few milliseconds.
const BRISK: Duration = Duration::from_millis(2);

static WARNINGS: Lock<Vec<String>> = Lock::new(Vec::new());

fn warnings(word: &str) -> Vec<String> {
    WARNINGS.lock().iter().filter(|warning| warning.contains(word)).cloned().collect()
}

type Step = Box<dyn FnOnce() -> Result<(), Failure> + Send>;

/// A destination that follows a script, and then takes everything unless it is down. Each profile has two parts.
#[derive(Default)]
struct Fake {
    name: &'static str,
    script: Lock<VecDeque<Step>>,
    down: AtomicBool,
    taken: Lock<Vec<String>>,
}

impl Fake {
    fn new(name: &'static str, script: Vec<Step>) -> Arc<Self> {
        Arc::new(Self { name, script: Lock::new(script.into()), ..Default::default() })
    }
}

impl Destination for Arc<Fake> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn describe(&self) -> String {
        self.name.into()
    }

    fn encode(&self, profile: &Profile, seq: u64) -> Result<Vec<Part>, String> {
        assert!(!profile.samples.is_empty(), "no samples");
        Ok(["a", "b"].map(|part| Part::new(format!("{seq}{part}"), vec![0])).into())
    }

    fn send(&self, part: &Part) -> Result<(), Failure> {
        let step = self.script.lock().pop_front();
        step.map_or(Ok(()), |step| step())?;
        if self.down.load(SeqCst) {
            return Err(Failure::passing("down"));
        }
        self.taken.lock().push(part.label.clone());
        Ok(())
    }

    fn probe(&self) -> Result<String, String> {
        unreachable!()
    }
}

#[derive(Default)]
struct Sampler {
    polls: AtomicUsize,
    cuts_left: AtomicUsize,
    broken: bool,
}

impl Provider for Sampler {
    fn poll(&self, _: Duration) -> Duration {
        self.polls.fetch_add(1, SeqCst);
        assert!(!self.broken, "broken sampler");
        Duration::from_millis(1)
    }

    fn cut(&self) -> Option<Profile> {
        self.cuts_left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).ok().map(|_| fixtures::small())
    }
}

fn start(period: Option<Duration>, fakes: &[&Arc<Fake>], sampler: &Arc<Sampler>) -> Recorder {
    let destinations = fakes.iter().map(|fake| Box::new(Arc::clone(fake)) as Box<dyn Destination>).collect();
    let warn: Warn = |line| WARNINGS.lock().push(line.into());
    Recorder::start_with(Route::new(period, destinations, warn), sampler.clone(), warn).unwrap()
}

fn cutting(cuts: usize) -> Arc<Sampler> {
    Arc::new(Sampler { cuts_left: cuts.into(), ..Default::default() })
}

fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < LONG, "gave up waiting");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn without_a_period_it_polls_and_never_cuts_and_its_thread_ends() {
    let sampler = cutting(1);
    let recorder = start(None, &[], &sampler);
    eventually(|| sampler.polls.load(SeqCst) > 5);
    assert!(recorder.finish(None::<Profile>, SECOND).wait(LONG));
    eventually(|| Arc::strong_count(&sampler) == 1);
    assert_eq!(sampler.cuts_left.load(SeqCst), 1);
}

#[test]
fn a_dead_destination_keeps_a_bounded_backlog_and_counts_the_rest() {
    let fake = Fake::new("dead", vec![]);
    fake.down.store(true, SeqCst);
    let recorder = start(Some(BRISK), &[&fake], &cutting(100));
    let stats = || recorder.stats().destinations["dead"].clone();
    eventually(|| stats().dropped == 100 - MAX_PROFILES as u64);
    assert_eq!(warnings("dead"), ["could not deliver a profile to dead: down. It will be tried again."]);

    fake.down.store(false, SeqCst);
    eventually(|| stats().waiting == 0 && warnings("dead").len() == 2);
    assert_eq!((stats().delivered, stats().error), (MAX_PROFILES as u64, None));
    assert!(fake.taken.lock().contains(&"99b".into()));
    assert_eq!(warnings("dead")[1], "dead is taking profiles again. Profiles dropped meanwhile: 68.");
}

#[test]
fn a_retry_repeats_no_part() {
    let fake = Fake::new("parts", vec![Box::new(|| Ok(())), Box::new(|| Err(Failure::passing("busy")))]);
    let recorder = start(Some(BRISK), &[&fake], &cutting(2));
    eventually(|| recorder.stats().destinations["parts"].delivered == 2);
    assert_eq!(*fake.taken.lock(), ["0a", "0b", "1a", "1b"]);
    assert_eq!(recorder.stats().destinations["parts"].retried, 1);
}

#[test]
fn a_destination_that_hangs_holds_up_no_other() {
    let (release, released) = channel::<()>();
    let stuck = Fake::new("stuck", vec![Box::new(move || released.recv().map_err(Failure::passing))]);
    let quick = Fake::new("quick", vec![]);
    let recorder = start(Some(BRISK), &[&stuck, &quick], &cutting(3));
    eventually(|| recorder.stats().destinations["quick"].delivered == 3);
    assert!(!recorder.submit(fixtures::small()).wait(Duration::from_millis(20)));

    release.send(()).unwrap();
    assert!(recorder.finish(None::<Profile>, SECOND).wait(LONG));
    assert_eq!(recorder.stats().destinations["stuck"].delivered, 4);
}

#[test]
fn retry_after_holds_even_against_a_flush_and_the_finish() {
    let limited = || Err(Failure::Passing { cause: "slow down".into(), retry_after: Some(LONG * 10) });
    let fake = Fake::new("limited", vec![Box::new(limited)]);
    let recorder = start(Some(LONG), &[&fake], &cutting(0));
    assert!(!recorder.submit(fixtures::small()).wait(LONG));
    assert!(!recorder.submit(fixtures::small()).wait(LONG));
    assert!(!recorder.finish(None::<Profile>, SECOND).wait(LONG));
    assert!(fake.taken.lock().is_empty());
    assert_eq!(recorder.stats().destinations["limited"].dropped, 2);
}

#[test]
fn a_panic_in_a_destination_costs_one_profile() {
    let fake = Fake::new("fragile", vec![Box::new(|| panic!("in send"))]);
    let recorder = start(Some(LONG), &[&fake], &cutting(0));
    assert!(!recorder.submit(fixtures::small()).wait(LONG));
    assert!(!recorder.submit(fixtures::Fixture::new().finish()).wait(LONG));
    assert_eq!(recorder.stats().destinations["fragile"].error.as_deref(), Some("internal error: no samples"));
    assert_eq!(warnings("fragile").len(), 1);
    assert!(recorder.submit(fixtures::small()).wait(LONG));
    assert_eq!(recorder.stats().destinations["fragile"].dropped, 2);
}

#[test]
fn a_panic_in_the_source_stops_the_polling_and_shows() {
    let (sampler, fake) = (Arc::new(Sampler { broken: true, ..Default::default() }), Fake::new("sound", vec![]));
    let recorder = start(Some(BRISK), &[&fake], &sampler);
    assert!(recorder.submit(fixtures::small()).wait(LONG));
    assert_eq!(recorder.stats().failure.as_deref(), Some("internal error: broken sampler"));
    assert_eq!((warnings("broken sampler").len(), sampler.polls.load(SeqCst)), (1, 1));
}

#[test]
fn only_a_run_that_is_brief_as_a_whole_is_skipped() {
    let brief = || Profile { duration_ns: 999_000_000, ..fixtures::small() };
    let fake = Fake::new("brief", vec![]);
    let recorder = start(Some(LONG), &[&fake], &cutting(0));
    assert!(recorder.finish(Some(brief()), SECOND).wait(LONG));
    assert_eq!((recorder.stats().destinations["brief"].skipped, fake.taken.lock().len()), (1, 0));

    let recorder = start(Some(LONG), &[&fake], &cutting(0));
    assert!(recorder.submit(brief()).wait(LONG) && recorder.finish(Some(brief()), SECOND).wait(LONG));
    assert_eq!(fake.taken.lock().len(), 4);
}

#[test]
fn a_flushed_profile_is_built_on_the_recorders_thread() {
    struct Unfinished(Sender<Option<String>>);

    impl From<Unfinished> for Profile {
        fn from(Unfinished(builder): Unfinished) -> Self {
            builder.send(std::thread::current().name().map(String::from)).unwrap();
            fixtures::small()
        }
    }

    let (fake, (builder, built_by)) = (Fake::new("unfinished", vec![]), channel());
    assert!(start(Some(LONG), &[&fake], &cutting(0)).submit(Unfinished(builder)).wait(LONG));
    assert_eq!((built_by.recv().unwrap().as_deref(), fake.taken.lock().len()), (Some("ddprof-recorder"), 2));
}
