//! The recorder thread and the destinations of profiles.
//!
//! The recorder cuts a profile each period and encodes it for every destination. Each destination has a lane: a bounded
//! backlog, and a thread that exists only while the backlog has something in it.
//!
//! Nothing here reads the environment, asks for the local time or loads a library, because a fork can come at any
//! moment and would inherit the locks that those take. The resolver does all three, so [`fork_guard`] watches it.

#![forbid(unsafe_code)]

mod backlog;
mod config;
mod container;
mod destinations;
#[cfg(test)]
mod fixtures;
pub mod fork_guard;
mod http;
mod lane;
mod outage;
mod recorder;
mod reduce;
mod stats;
mod system;
mod ticket;

pub use config::Config;
pub use destinations::{Answer, datadog_body, probe};
pub use outage::is_in_outage;
pub use recorder::{Recorder, Source};
pub use stats::{DestinationStats, Stats};
pub use system::hostname;
pub use ticket::Ticket;

/// Writes one line to the application's log. It is called from this crate's threads.
pub type Warn = fn(&str);
