//! The recorder thread and the destinations of profiles.
//!
//! The recorder cuts a profile each period and encodes it for every destination. Each destination has an outbox: a
//! bounded backlog, and a thread that exists only while the backlog has something in it.
//!
//! Nothing here reads the environment, asks for the local time or loads a library, because a fork can come at any
//! moment and would inherit the locks that those take. The resolver does all three, so [`fork_guard`] watches it.

#![forbid(unsafe_code)]

mod backlog;
mod config;
mod container;
mod delivery;
mod destinations;
mod failure;
#[cfg(test)]
mod fixtures;
pub mod fork_guard;
mod http;
mod outage;
mod outbox;
mod parse;
mod probe;
mod recorder;
mod reduce;
mod stats;
mod system;

pub use config::Config;
pub use delivery::Delivery;
pub use destinations::datadog_body;
pub use outage::is_in_outage;
pub use probe::{Answer, listens, probe};
pub use recorder::{Provider, Recorder, SHORTEST_JOB, SHORTEST_RUN};
pub use stats::{DestinationStats, Stats};
pub use system::hostname;

/// Writes one line to the application's log. It is called from this crate's threads.
pub type Warn = fn(&str);
