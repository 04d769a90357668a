//! The native extension: the profiler's lifecycle, the dispatch of ticks and hooks to the sources, and the methods of
//! `DatadogProfiling::Native`.
//!
//! Only the entry points look the profiler up, in `api`, `lab`, `listener` and `hooks`. Everything below them is given
//! what it uses.

mod api;
mod control;
mod environment;
mod errands;
mod faults;
mod fiber_watch;
mod fibers;
mod helpers;
mod hooks;
#[cfg(feature = "lab")]
mod lab;
mod lifecycle;
mod listener;
mod memory;
mod on_demand;
mod parts;
mod periods;
mod plain_data;
mod plan;
mod profiler;
mod recorder_task;
mod sampler;
mod sampling;
mod scan;
mod standby;
mod thread_names;
mod triggers;
mod wrapped;

use magnus::value::ReprValue;
use magnus::{Error, Module, Ruby};

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    parts::silence_panics();
    memory::on_shortage(listener::out_of_memory);
    digests::note_start(ruby.module_process().funcall("argv0", ()).map(plain_data::text).unwrap_or_default());
    let native = ruby.define_module("DatadogProfiling")?.define_module("Native")?;
    fibers::define(ruby, native)?;
    helpers::define(ruby, native)?;
    #[cfg(feature = "lab")]
    lab::define(native)?;
    api::define(ruby, native)
}
