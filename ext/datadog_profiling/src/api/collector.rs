//! The methods of `Native` behind `Collector`.

use std::time::{Duration, Instant};

use export::Delivery;
use magnus::{Error, Module, Object, RModule, Ruby, Value, function, method};
use recording::Scope;
use vm::blocking::without_gvl;

use super::calls::{contain, gvl, in_session, prepare, ractor_safe, refusal};
use super::process::process_from;
use super::stats;
use crate::control::Ending;
use crate::lifecycle::Session;
use crate::parts::Part;
use crate::plain_data::{from_ruby, to_ruby};
use crate::profiler::Profiler;
use crate::sampler::Sampler;
use crate::wrapped::{self, wrap};
use crate::{environment, listener, plan};

/// A profile on its way to the destinations.
struct DeliveryHandle(Delivery);

wrap!(DeliveryHandle, DELIVERY_CLASS, c"datadog-profiling delivery");

pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    wrapped::define_class(ruby, native, "Delivery", &DELIVERY_CLASS)?.define_method("wait", method!(wait, 1))?;
    native.define_singleton_method("start", function!(start, 3))?;
    native.define_singleton_method("redirect", function!(redirect, 1))?;
    native.define_singleton_method("flush", function!(|ruby: &Ruby| deliver(ruby, |s| s.flush_collector()), 0))?;
    native.define_singleton_method(
        "stop",
        function!(|ruby: &Ruby| deliver(ruby, |s| s.stop_collector(Ending::Orderly)), 0),
    )?;
    native.define_singleton_method("settle", function!(settle, 1))?;
    native.define_singleton_method("depart", function!(depart, 1))?;
    native.define_singleton_method("end_period_within", function!(end_period_within, 1))?;
    native.define_singleton_method("stats", function!(stats::stats, 0))?;
    native.define_singleton_method("probe", function!(probe, 1))?;
    ractor_safe(|| {
        native.define_singleton_method("running?", function!(stats::is_running, 0))?;
        native.define_singleton_method(
            "depart_from_ractor",
            function!(
                |ruby: &Ruby| contain(ruby, || Profiler::existing().map(Profiler::finish_without_ruby)).map(drop),
                0
            ),
        )
    })
}

/// False if the Collector is running already.
fn start(ruby: &Ruby, sampling: Value, export: Value, process: Value) -> Result<bool, Error> {
    let (sampling, config, process) =
        (prepare(ruby, sampling)?, from_ruby(ruby, export)?, process_from(ruby, process)?);
    let started = in_session(ruby, |session| {
        if !session.profiler.sampler.parts.is_running() {
            session.clear_failure();
        }
        match session.control.collector.is_some() {
            true => Ok(false),
            false => session.start_collector(sampling, config, process).map(|()| true),
        }
    });
    started?.map_err(|reason| refusal(ruby, reason))
}

fn redirect(ruby: &Ruby, export: Value) -> Result<(), Error> {
    let config = from_ruby(ruby, export)?;
    in_session(ruby, |session| session.redirect_collector(config))
}

/// Nil if the Collector was not running.
fn deliver(ruby: &Ruby, cut: fn(&mut Session) -> Option<Delivery>) -> Result<Option<DeliveryHandle>, Error> {
    let delivery = Profiler::existing().map(|_| in_session(ruby, cut)).transpose()?.flatten();
    Ok(delivery.map(DeliveryHandle))
}

/// Whether every destination took the profile in time. Other threads run meanwhile, and interrupts get through.
fn wait(ruby: &Ruby, handle: &DeliveryHandle, seconds: f64) -> Result<bool, Error> {
    const SLICE: Duration = Duration::from_millis(50);
    let delivery = handle.0.clone();
    let (started, patience) = (Instant::now(), Duration::try_from_secs_f64(seconds).unwrap_or_default());
    while let Some(left) = patience.checked_sub(started.elapsed()) {
        if without_gvl(&gvl(ruby), || delivery.settles_within(left.min(SLICE))) {
            break;
        }
        ruby.thread_check_ints()?;
    }
    Ok(delivery.wait(Duration::ZERO))
}

/// Gives the sources that long for their slow work. Other threads run meanwhile, and interrupts get through.
fn settle(ruby: &Ruby, seconds: f64) -> Result<bool, Error> {
    const SLICE: Duration = Duration::from_millis(2);
    let (started, patience) = (Instant::now(), Duration::try_from_secs_f64(seconds).unwrap_or_default());
    let is_done = || listener::in_sampler(Sampler::is_settled).unwrap_or(true);
    listener::in_sampler(|sampler| sampler.begin_slow_work(&gvl(ruby)));
    let mut done = is_done();
    while !done && started.elapsed() < patience {
        without_gvl(&gvl(ruby), || std::thread::sleep(SLICE));
        ruby.thread_check_ints()?;
        done = is_done();
    }
    Ok(done)
}

/// Stops the Collector, and waits for every last profile and for the captures under way to hand over theirs.
///
/// It keeps the GVL, so that no other thread and no trap handler runs in a process that has been told to end.
fn depart(ruby: &Ruby, abruptly: bool) -> Result<(), Error> {
    const PATIENCE_WITH_CAPTURES: Duration = Duration::from_secs(1);
    if channel::is_in_use() {
        in_session(ruby, |session| session.flush_scope(Scope::Process))?;
        channel::wind_up(PATIENCE_WITH_CAPTURES);
    }
    let step = |session: &mut Session| {
        drop(session.stop_collector(if abruptly { Ending::Abrupt } else { Ending::Orderly }));
        session.control.wait_for_deliveries();
    };
    Profiler::existing().map_or(Ok(()), |_| in_session(ruby, step))
}

fn end_period_within(seconds: u64) {
    Profiler::enter(Part::PROFILING, |profiler| {
        profiler.control.lock().recorder.iter().for_each(|recorder| recorder.cut_within(Duration::from_secs(seconds)));
    });
}

/// The mode and the notes that a start with these settings would have.
fn probe(ruby: &Ruby, sampling: Value) -> Result<Value, Error> {
    let sampling = prepare(ruby, sampling)?;
    let mut plan = plan::plan(ruby, &sampling);
    let against =
        environment::against_allocation_hook(ruby).filter(|_| sampling.for_sources.flag("allocation_enabled"));
    plan.notes.extend(against.map(|why| format!("allocation profiling is off, because {why}")));
    to_ruby(ruby, &serde_json::json!({ "mode": plan.trigger.mode(), "notes": plan.notes }))
}
