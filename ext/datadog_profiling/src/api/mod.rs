//! The methods of `DatadogProfiling::Native`, in one file for each part of the Ruby code that calls them.

pub mod block;
pub mod calls;
mod collector;
mod context;
mod export;
mod on_demand;
mod operations;
mod process;
mod queries;
mod report;
mod requests;
mod stats;
mod suite;

use magnus::{Error, RModule, Ruby};

pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    collector::define(ruby, native)?;
    block::define(native)?;
    suite::define(native)?;
    process::define(native)?;
    on_demand::define(native)?;
    context::define(native)?;
    requests::define(ruby, native)?;
    operations::define(native)?;
    queries::define(ruby, native)?;
    export::define(ruby, native)?;
    report::define(ruby, native)
}
