//! Everything that differs between Ruby versions and operating systems.

pub mod blocking;
