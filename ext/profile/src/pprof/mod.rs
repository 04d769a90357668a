//! The pprof format, uncompressed.

mod decode;
mod encode;
mod fields;
mod sample_parts;
mod tables;
pub mod wire;

pub use decode::{DecodeError, decode};
pub use encode::{encode, write, write_derived};

/// One block of zstd.
const CHUNK_BYTES: usize = 128 << 10;
