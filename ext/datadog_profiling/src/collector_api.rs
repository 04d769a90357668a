//! The methods of `Native` behind `Collector` and `DatadogProfiling.profile`.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use export::Ticket;
use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Error, Module, Object, RModule, RString, Ruby, Thread, Value, function, method};
use profile::dictionary;
use profile::metadata::{Library, Process};
use profile::period::Period;
use serde::Serialize;
use vm::blocking::without_gvl;
use vm::token::Gvl;

use crate::engine::{Engine, on};
use crate::exit::{self, Ending};
use crate::failure::{self, guard};
use crate::lifecycle::Session;
use crate::plain_data::{from_ruby, to_ruby};
use crate::shared::Lock;
use crate::wrapped::{self, wrap};
use crate::{listener, memory, mode, threads};

/// A profile on its way to the destinations.
struct Delivery(Ticket);

wrap!(Delivery, DELIVERY_CLASS, c"datadog-profiling delivery");

pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    wrapped::define_class(ruby, native, "Delivery", &DELIVERY_CLASS)?.define_method("wait", method!(wait, 1))?;
    native.define_singleton_method("start", function!(start, 3))?;
    native.define_singleton_method("flush", function!(|ruby: &Ruby| deliver(ruby, |s| s.flush_collector()), 0))?;
    native.define_singleton_method(
        "stop",
        function!(|ruby: &Ruby| deliver(ruby, |s| s.stop_collector(Ending::Orderly)), 0),
    )?;
    native.define_singleton_method("depart", function!(depart, 1))?;
    native.define_singleton_method("end_period_within", function!(end_period_within, 1))?;
    native.define_singleton_method("stats", function!(stats, 0))?;
    native.define_singleton_method("probe", function!(probe, 1))?;
    native.define_singleton_method("describe_process", function!(describe_process, 1))?;
    native.define_singleton_method("describe_libraries", function!(describe_libraries, 1))?;
    native.define_singleton_method("join", function!(join, 1))?;
    native.define_singleton_method("capture", function!(capture, 2))?;
    native.define_singleton_method("captured", function!(captured, 1))?;
    native.define_singleton_method("leave", function!(|ruby: &Ruby, user| in_session(ruby, |s| s.leave(user)), 1))?;
    native.define_singleton_method("adopt_thread", function!(adopt_thread, 2))?;
    native.define_singleton_method("forget_thread", function!(forget_thread, 1))?;
    ractor_safe(|| {
        native.define_singleton_method("running?", function!(is_running, 0))?;
        native.define_singleton_method("name_thread", function!(name_thread, 2))?;
        native
            .define_singleton_method("recheck_signal", function!(|| guard(on::RUNNING, mode::recheck).is_some(), 0))?;
        native.define_singleton_method("prepare_for_callcc", function!(|| leave_handler(mode::CALLCC), 0))?;
        native.define_singleton_method("prepare_for_zjit", function!(|| leave_handler(mode::ZJIT), 0))?;
        native.define_singleton_method(
            "depart_from_ractor",
            function!(|ruby: &Ruby| contain(ruby, exit::without_ruby), 0),
        )?;
        native.define_singleton_method("prepare_for_ractor", function!(prepare_for_ractor, 0))
    })
}

pub fn gvl(_: &Ruby) -> Gvl {
    // SAFETY: Magnus gives out a `Ruby` only to a thread that holds the GVL.
    unsafe { Gvl::assume() }
}

/// Lets every Ractor call the methods that `define` defines.
pub fn ractor_safe<T>(define: impl FnOnce() -> T) -> T {
    vm::set_ractor_safe(true);
    let defined = define();
    vm::set_ractor_safe(false);
    defined
}

pub fn in_session<T>(ruby: &Ruby, work: impl FnOnce(&mut Session) -> T) -> Result<T, Error> {
    let engine = Engine::get_or_create();
    contain(ruby, || work(&mut Session { engine, ruby, gvl: &gvl(ruby), control: &mut engine.control.lock() }))
}

/// Magnus would turn a panic into `fatal`, which cannot be rescued.
fn contain<T>(ruby: &Ruby, work: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|panic| refusal(ruby, format!("internal error: {}", failure::cause(panic.as_ref()))))
}

fn refusal(ruby: &Ruby, reason: String) -> Error {
    Error::new(ruby.exception_runtime_error(), reason)
}

/// What comes before a start, outside any lock.
fn prepare(ruby: &Ruby, sampling: Value) -> Result<mode::Sampling, Error> {
    const FIRST_TABLES: usize = 2 << 20;
    if !memory::has_room(FIRST_TABLES) {
        return Err(refusal(ruby, "the process is out of memory".into()));
    }
    let sampling = from_ruby(ruby, sampling)?;
    contain(ruby, || mode::check_vm(ruby, &gvl(ruby), &sampling))?.map(|()| sampling)
}

fn is_running() -> bool {
    let is_collecting = |engine: &Engine| engine.control.lock_briefly().is_some_and(|control| control.is_collecting());
    Engine::existing().is_some_and(|engine| engine.is(on::RUNNING) && is_collecting(engine))
}

/// False if the Collector is running already.
fn start(ruby: &Ruby, sampling: Value, export: Value, process: Value) -> Result<bool, Error> {
    let (sampling, config, process) =
        (prepare(ruby, sampling)?, from_ruby(ruby, export)?, process_from(ruby, process)?);
    let started = in_session(ruby, |session| {
        if !session.engine.is(on::RUNNING) {
            // A failure may have switched the last one off.
            drop(session.stop_collector(Ending::Orderly));
        }
        match session.control.is_collecting() {
            true => Ok(false),
            false => session.start_collector(sampling, config, process).map(|()| true),
        }
    });
    started?.map_err(|reason| refusal(ruby, reason))
}

/// Nil if the Collector was not running.
fn deliver(ruby: &Ruby, cut: fn(&mut Session) -> Option<Ticket>) -> Result<Option<Delivery>, Error> {
    let ticket = Engine::existing().map(|_| in_session(ruby, cut)).transpose()?.flatten();
    Ok(ticket.map(Delivery))
}

/// Whether every destination took the profile in time. Other threads run meanwhile, and interrupts get through.
fn wait(ruby: &Ruby, delivery: &Delivery, seconds: f64) -> Result<bool, Error> {
    const SLICE: Duration = Duration::from_millis(50);
    let ticket = delivery.0.clone();
    let (started, patience) = (Instant::now(), Duration::try_from_secs_f64(seconds).unwrap_or_default());
    while let Some(left) = patience.checked_sub(started.elapsed()) {
        if without_gvl(&gvl(ruby), || ticket.settles_within(left.min(SLICE))) {
            break;
        }
        ruby.thread_check_ints()?;
    }
    Ok(ticket.wait(Duration::ZERO))
}

/// Stops the Collector and waits for every last profile.
///
/// It keeps the GVL, so that no other thread and no trap handler runs in a process that has been told to end.
fn depart(ruby: &Ruby, abruptly: bool) -> Result<(), Error> {
    let step = |session: &mut Session| {
        drop(session.stop_collector(if abruptly { Ending::Abrupt } else { Ending::Orderly }));
        std::mem::take(&mut session.control.deliveries).finish();
    };
    Engine::existing().map_or(Ok(()), |_| in_session(ruby, step))
}

fn end_period_within(seconds: u64) {
    guard(on::RUNNING, |engine| {
        Some(engine.control.lock().recorder.as_ref()?.cut_within(Duration::from_secs(seconds)))
    });
}

/// They outlive a fork, so that no job pays for listing them. Only the holder of the GVL takes this lock.
static LIBRARIES: Lock<Option<Arc<Vec<Library>>>> = Lock::new(None);

fn describe_libraries(ruby: &Ruby, libraries: Value) -> Result<(), Error> {
    from_ruby(ruby, libraries).map(|libraries| *LIBRARIES.lock() = Some(libraries))
}

fn process_from(ruby: &Ruby, process: Value) -> Result<Process, Error> {
    from_ruby(ruby, process)
        .map(|process| Process { libraries: LIBRARIES.lock().clone().unwrap_or_default(), ..process })
}

fn describe_process(ruby: &Ruby, process: Value) -> Result<(), Error> {
    let process = process_from(ruby, process)?;
    guard(on::RUNNING, |engine| engine.ledger.lock().describe_process(&process));
    Ok(())
}

fn probe(ruby: &Ruby, sampling: Value) -> Result<Value, Error> {
    let sampling = prepare(ruby, sampling)?;
    let mut plan = mode::plan(ruby, &sampling);
    let against = mode::against_allocation_hook(ruby).filter(|_| sampling.allocation_enabled);
    plan.notes.extend(against.map(|why| format!("allocation profiling is off, because {why}")));
    to_ruby(ruby, &plan)
}

fn join(ruby: &Ruby, sampling: Value) -> Result<u64, Error> {
    let sampling = prepare(ruby, sampling)?;
    in_session(ruby, |session| session.join(sampling))?.map_err(|reason| refusal(ruby, reason))
}

/// Profiles the block. No object of ours is allocated between the two ends.
fn capture(ruby: &Ruby, user: u64, process: Value) -> Result<(), Error> {
    let process = process_from(ruby, process)?;
    in_session(ruby, |session| session.open_period(user, process))?;
    ruby.yield_values::<_, Value>(())?;
    in_session(ruby, |session| {
        let ended = session.cut_period(user, false);
        session.control.captured.extend(ended.map(|ended| (user, ended)));
    })
}

/// The block's profile as uncompressed pprof, up to now if the block has not returned. It is empty in a child that the
/// block forked, as the period is the parent's.
fn captured(ruby: &Ruby, user: u64) -> Result<RString, Error> {
    let ended = in_session(ruby, |session| session.fetch_period(user))?;
    let encode = || {
        let mut bytes = memory::Buffer::default();
        profile::pprof::write(&ended.map_or_else(Period::empty_profile, Into::into), &mut bytes).map(|()| bytes.0)
    };
    let bytes = contain(ruby, || without_gvl(&gvl(ruby), encode))?;
    Ok(ruby.str_from_slice(&bytes.map_err(|_| refusal(ruby, "the process is out of memory".into()))?))
}

/// For a thread that was there before the profiler.
fn adopt_thread(ruby: &Ruby, thread: Thread, native: u32) {
    guard(on::RUNNING, |engine| {
        let object = thread.as_value().as_raw();
        if engine.threads.of_thread(object).is_none() {
            threads::register(engine, &gvl(ruby), object, native, listener::thread_name(thread));
        }
    });
}

fn forget_thread(thread: Thread) {
    guard(on::RUNNING, |engine| {
        engine.threads.of_thread(thread.as_value().as_raw()).map(|slot| threads::retire(engine, slot))
    });
}

fn name_thread(thread: Thread, name: Option<RString>) {
    // A frozen thread keeps the name that it had.
    drop(thread.ivar_set(*listener::THREAD_NAME, name));
    let name = listener::thread_name(thread);
    guard(on::RUNNING, |engine| engine.threads.of_thread(thread.as_value().as_raw()).map(|slot| slot.rename(name)));
}

fn leave_handler(why: &'static str) {
    mode::AGAINST_HANDLER.get_or_init(|| why);
    guard(on::RUNNING, mode::recheck);
}

fn prepare_for_ractor(ruby: &Ruby) -> Result<(), Error> {
    match mode::HAS_RACTORS.set(()) {
        Ok(()) if Engine::existing().is_some() => in_session(ruby, |session| session.prepare_for_ractor()),
        _ => Ok(()),
    }
}

#[derive(Default, Serialize)]
struct Stats {
    running: bool,
    mode: Option<&'static str>,
    interval_ms: f64,
    threads: usize,
    samples: u64,
    cpu_samples: u64,
    allocation_samples: u64,
    shared_walks: u64,
    frames_walked: u64,
    frames_reused: u64,
    tracked_objects: usize,
    overhead_ms: f64,
    dictionary: dictionary::Size,
    dropped: BTreeMap<String, u64>,
    notes: Vec<String>,
    failures: Vec<String>,
    profiles: u64,
    destinations: BTreeMap<&'static str, export::DestinationStats>,
}

fn stats(ruby: &Ruby) -> Result<Value, Error> {
    let Some(engine) = Engine::existing() else { return to_ruby(ruby, &Stats::default()) };
    let counters = &engine.counters;
    let mut stats = Stats {
        running: is_running(),
        mode: engine.is(on::RUNNING).then(|| mode::name(|switch| engine.is(switch))),
        interval_ms: engine.interval.get() as f64 / 1e6,
        threads: engine.threads.live().count(),
        samples: counters.samples.get(),
        cpu_samples: counters.cpu_samples.get(),
        allocation_samples: counters.allocation_samples.get(),
        shared_walks: counters.shared_walks.get(),
        overhead_ms: counters.overhead_ns() as f64 / 1e6,
        dropped: counters.losses().since(Default::default()),
        notes: engine.notes.current(),
        failures: engine.notes.failures(),
        ..Stats::default()
    };
    stats.tracked_objects = engine.heap.lock().tracked();
    if let Some(export) = engine.control.lock().recorder.as_ref().map(|recorder| recorder.stats()) {
        (stats.profiles, stats.destinations) = (export.profiles, export.destinations.into_iter().collect());
        stats.failures.extend(export.failure);
    }
    if let Some(tables) = engine.tables.lock().as_ref() {
        stats.dictionary = tables.dictionary.size();
        (stats.frames_walked, stats.frames_reused) =
            tables.walker.as_ref().map_or((0, 0), |w| (w.frames_walked, w.frames_reused));
    }
    to_ruby(ruby, &stats)
}
