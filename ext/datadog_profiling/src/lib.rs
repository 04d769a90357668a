//! The native extension: event sources, their lifecycle, and the methods of `DatadogProfiling::Native`.

mod export_api;
pub mod plain_data;
mod report_api;

use magnus::{Error, Module, Ruby};

#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    let native = ruby.define_module("DatadogProfiling")?.define_module("Native")?;
    export_api::define(ruby, native)?;
    report_api::define(ruby, native)
}
