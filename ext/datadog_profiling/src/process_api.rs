//! The methods of `Native` by which Ruby says what the process is, and what is about to change in it.

use std::sync::Arc;

use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Error, Object, RModule, RString, Ruby, Thread, Value, function};
use profile::metadata::{Library, Process};
use vm::jobs;
use vm::token::Gvl;

use crate::calls::{gvl, in_session, ractor_safe};
use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::plain_data::from_ruby;
use crate::shared::Lock;
use crate::{listener, mode, threads};

pub fn define(native: RModule) -> Result<(), Error> {
    native.define_singleton_method("describe_process", function!(describe_process, 1))?;
    native.define_singleton_method("describe_libraries", function!(describe_libraries, 1))?;
    native.define_singleton_method("adopt_thread", function!(adopt_thread, 2))?;
    native.define_singleton_method("forget_thread", function!(forget_thread, 1))?;
    ractor_safe(|| {
        native.define_singleton_method("name_thread", function!(name_thread, 2))?;
        native
            .define_singleton_method("recheck_signal", function!(|| guard(on::RUNNING, mode::recheck).is_some(), 0))?;
        native.define_singleton_method("prepare_for_callcc", function!(|| leave_handler(mode::CALLCC), 0))?;
        native.define_singleton_method("prepare_for_zjit", function!(|| leave_handler(mode::ZJIT), 0))?;
        native.define_singleton_method("hold_jobs", function!(|ruby: &Ruby| in_main_ractor(ruby, jobs::hold), 0))?;
        native
            .define_singleton_method("release_jobs", function!(|ruby: &Ruby| in_main_ractor(ruby, jobs::release), 0))?;
        native.define_singleton_method("prepare_for_ractor", function!(prepare_for_ractor, 0))
    })
}

/// They outlive a fork, so that no job pays for listing them. Only the holder of the GVL takes this lock.
static LIBRARIES: Lock<Option<Arc<Vec<Library>>>> = Lock::new(None);

fn describe_libraries(ruby: &Ruby, libraries: Value) -> Result<(), Error> {
    from_ruby(ruby, libraries).map(|libraries| *LIBRARIES.lock() = Some(libraries))
}

pub fn process_from(ruby: &Ruby, process: Value) -> Result<Process, Error> {
    from_ruby(ruby, process)
        .map(|process| Process { libraries: LIBRARIES.lock().clone().unwrap_or_default(), ..process })
}

fn describe_process(ruby: &Ruby, process: Value) -> Result<(), Error> {
    let process = process_from(ruby, process)?;
    guard(on::RUNNING, |engine| engine.ledger.lock().describe_process(&process));
    Ok(())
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

/// Only threads of the main Ractor have a slot, and only they are asked for jobs.
fn in_main_ractor(ruby: &Ruby, action: fn(&Gvl)) {
    let gvl = gvl(ruby);
    guard(on::RUNNING, |engine| engine.threads.current(&gvl).map(|_| action(&gvl)));
}

fn prepare_for_ractor(ruby: &Ruby) -> Result<(), Error> {
    match mode::HAS_RACTORS.set(()) {
        Ok(()) if Engine::existing().is_some() => in_session(ruby, |session| session.prepare_for_ractor()),
        _ => Ok(()),
    }
}
