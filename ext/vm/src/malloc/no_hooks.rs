//! Stands in for the hooks on systems whose imports we cannot change.

use super::call::{Listener, Reach};

#[allow(clippy::extra_unused_type_parameters)]
pub fn set<L: Listener>(reach: Reach) -> Result<(), &'static str> {
    if reach == Reach::Nothing { Ok(()) } else { Err("`malloc` can be watched only on Linux, on x86-64 and aarch64") }
}

pub fn reach() -> Reach {
    Reach::Nothing
}

pub fn catch_up() {}
