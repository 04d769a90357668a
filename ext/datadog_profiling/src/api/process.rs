//! The methods of `Native` by which Ruby says what the process is, and what is about to change in it.

use std::sync::Arc;

use concurrency::Lock;
use magnus::rb_sys::AsRawValue;
use magnus::value::ReprValue;
use magnus::{Error, Object, RModule, RString, Ruby, Thread, Value, function};
use profile::metadata::{Library, Process};
use vm::jobs;
use vm::token::Gvl;

use super::calls::{gvl, in_session, ractor_safe};
use crate::environment::{self, AGAINST_HANDLER, CALLCC, ZJIT};
use crate::listener::in_sampler;
use crate::parts::Part;
use crate::plain_data::{self, from_ruby};
use crate::profiler::Profiler;
use crate::sampler::Sampler;
use crate::thread_names;

pub fn define(native: RModule) -> Result<(), Error> {
    native.define_singleton_method("describe_process", function!(describe_process, 1))?;
    native.define_singleton_method("describe_libraries", function!(describe_libraries, 1))?;
    native.define_singleton_method("adopt_thread", function!(adopt_thread, 2))?;
    native.define_singleton_method("forget_thread", function!(forget_thread, 1))?;
    ractor_safe(|| {
        native.define_singleton_method("name_thread", function!(name_thread, 2))?;
        native.define_singleton_method("name_ractor", function!(name_ractor, 2))?;
        native.define_singleton_method("recheck_signal", function!(|| in_sampler(Sampler::recheck).is_some(), 0))?;
        native.define_singleton_method("prepare_for_callcc", function!(|| leave_handler(CALLCC), 0))?;
        native.define_singleton_method("prepare_for_zjit", function!(|| leave_handler(ZJIT), 0))?;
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
    Profiler::enter(Part::PROFILING, |profiler| {
        profiler.periods.lock().recordings.iter_mut().for_each(|recording| recording.process = process.clone());
        profiler.control.lock().process = process;
    });
    Ok(())
}

fn registered(sampler: &Sampler, thread: Thread) -> Option<&capture::Thread> {
    sampler.runtime.threads.of_object(thread.as_value().as_raw())
}

/// For a thread that was there before the profiler.
fn adopt_thread(ruby: &Ruby, thread: Thread, native_thread: u32) {
    in_sampler(|sampler| {
        if registered(sampler, thread).is_none() {
            // SAFETY: Ruby has just passed us this Thread.
            unsafe { sampler.add_thread(&gvl(ruby), thread_names::new_thread(thread, native_thread)) };
        }
    });
}

fn forget_thread(thread: Thread) {
    in_sampler(|sampler| registered(sampler, thread).map(|thread| sampler.remove_thread(thread)));
}

fn name_thread(thread: Thread, name: Option<RString>) {
    thread_names::set(thread, name);
    let name = thread_names::get(thread);
    in_sampler(|sampler| registered(sampler, thread).map(|thread| thread.rename(name)));
}

fn leave_handler(why: &'static str) {
    AGAINST_HANDLER.get_or_init(|| why);
    in_sampler(Sampler::recheck);
}

fn name_ractor(ruby: &Ruby, ractor: Value, name: RString) {
    let name = plain_data::text(name).into_bytes().into();
    in_sampler(|Sampler { runtime, .. }| {
        let vm = runtime.private_vm().filter(|_| runtime.follows_ractors.get())?;
        // SAFETY: the caller passes what `Ractor.new` has returned.
        let named = unsafe {
            let pointer = vm.ractor(&gvl(ruby), ractor.as_raw());
            (pointer, vm.number_of(pointer))
        };
        runtime.ractor_names.set(&runtime.threads, named, name);
        Some(())
    });
}

/// On the Rubies that need it, only the threads of the main Ractor are in the registry, and only they are asked for jobs.
fn in_main_ractor(ruby: &Ruby, action: fn(&Gvl)) {
    let gvl = gvl(ruby);
    in_sampler(|sampler| sampler.runtime.threads.current(&gvl).map(|_| action(&gvl)));
}

fn prepare_for_ractor(ruby: &Ruby) -> Result<(), Error> {
    if environment::note_ractors() && Profiler::existing().is_some() {
        in_session(ruby, |session| session.prepare_for_ractor())?;
    }
    Ok(())
}
