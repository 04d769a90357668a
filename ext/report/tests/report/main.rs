//! The commands, run on profiles whose true contents are known.

mod convert;
mod diff;
mod filters;
mod findings;
mod foreign;
mod foreign_mutation;
mod input;
mod leaks;
mod listing;
mod memory;
mod mutation;
mod page;
mod support;
mod top;
