//! The pprof format, uncompressed.

mod decode;
mod encode;
mod error;
mod fields;
mod read_samples;
mod read_stacks;
mod tables;
pub mod wire;

pub use decode::decode;
pub use encode::{encode, write, write_derived};
pub use error::DecodeError;

/// One block of zstd.
const CHUNK_BYTES: usize = 128 << 10;
