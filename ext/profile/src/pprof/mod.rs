//! The pprof format, uncompressed.

mod decode;
mod encode;
pub mod wire;

pub use decode::{DecodeError, decode};
pub use encode::{encode, write, write_derived};
