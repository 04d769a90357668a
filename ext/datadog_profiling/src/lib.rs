//! The native extension: event sources, their lifecycle, and the methods of `DatadogProfiling::Native`.

mod calls;
mod capture_api;
mod collector_api;
mod context;
mod counters;
mod engine;
mod exit;
mod export_api;
mod failure;
mod feed;
#[cfg_attr(not(feature = "lab"), path = "no_lab.rs")]
mod lab;
mod ledger;
mod lifecycle;
mod listener;
mod memory;
mod mode;
mod overhead;
mod plain_data;
mod process_api;
mod report_api;
mod sampling;
mod shared;
mod sources;
mod stats;
mod threads;
mod wrapped;

use magnus::{Error, Module, Ruby};

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    failure::silence_panics();
    memory::on_shortage(failure::run_out_of_memory);
    let native = ruby.define_module("DatadogProfiling")?.define_module("Native")?;
    collector_api::define(ruby, native)?;
    capture_api::define(native)?;
    process_api::define(native)?;
    context::api::define(ruby, native)?;
    lab::define(native)?;
    export_api::define(ruby, native)?;
    report_api::define(ruby, native)
}
