//! Queries, differences and reports on stored profiles.
//!
//! Every command reads its files through `merge`, which filters and sums them one at a time, and then looks at
//! the sum through a `grouping` of its frames.

#![forbid(unsafe_code)]

mod analysis;
mod blame;
mod caveats;
mod command;
mod convert;
mod coverage;
mod cut;
mod diff;
mod endpoints;
mod error;
mod filter;
mod findings;
mod grouping;
mod html;
mod input;
mod listing;
mod merge;
mod operations;
mod parallel;
mod ranking;
mod resident;
mod run;
mod sample_types;
mod sites;
mod slowest;
mod snapshots;
mod source;
mod suite;
mod summary;
mod tally;
mod text;
mod top;
mod translate;
mod variance;
mod warnings;

pub use command::{Answer, Command};
pub use error::{Error, Result};
pub use input::{Input, Progress};
