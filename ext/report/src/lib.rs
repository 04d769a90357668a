//! Queries, differences and reports on stored profiles.
//!
//! Every command reads its files through `merge`, which filters and sums them one at a time, and then looks at
//! the sum through a `grouping` of its frames.

#![forbid(unsafe_code)]

mod command;
mod convert;
mod diff;
mod error;
mod filter;
mod grouping;
mod html;
mod input;
mod merge;
mod resident;
mod run;
mod sample_types;
mod snapshots;
mod source;
mod text;
mod top;
mod translate;
mod variance;

pub use command::{Answer, Command};
pub use error::{Error, Result};
pub use input::{Input, Progress};
