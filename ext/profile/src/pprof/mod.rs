//! The pprof format, uncompressed.

mod encode;
pub mod wire;

pub use encode::encode;
