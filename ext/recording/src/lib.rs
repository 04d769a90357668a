//! Recordings, each of which selects from the sampler's records and turns each of its periods into a profile.
//!
//! Nothing here knows Ruby or any particular source of samples. A record points at its [`Kind`], which says how it
//! is summed and labelled.

#![forbid(unsafe_code)]

mod assembly;
mod closing;
mod ended;
mod endpoints;
mod filter;
mod id_map;
pub mod kind;
mod labelling;
mod operations;
mod period;
mod readings;
pub mod record;
mod recording;
mod recordings;
mod request;
mod slowest_of_each;
mod stack_copier;
mod sums;
#[cfg(test)]
mod tests;

pub use assembly::empty_profile;
pub use closing::Closing;
pub use ended::{Ended, Estimate};
pub use endpoints::UnfinishedRequest;
pub use filter::{Filter, Scope};
pub use kind::Kind;
pub use readings::Readings;
pub use recording::{Options, PeriodEnd, Recording};
pub use recordings::{RecordingId, Recordings};
pub use request::FinishedRequest;
