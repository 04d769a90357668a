//! Queries, differences and reports on stored profiles.

#![forbid(unsafe_code)]
