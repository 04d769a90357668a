//! What every source of samples builds on: the threads, what each is working on, and the walk that turns
//! a thread's stack into records in the queue. It knows no source, and reads no global state of the profiler's.

mod blocks;
mod clocks;
pub mod context;
pub mod counters;
pub mod lab;
mod live;
pub mod naming;
mod native_ticks;
pub mod notes;
mod per_thread;
mod ractors;
mod registry;
mod runtime;
mod tables;
mod thread;
mod unnamed;
mod walk;

pub use blocks::{Block, Blocks};
pub use clocks::SystemClocks;
pub use live::{Birth, LiveBlocks, Piece, SampledBlock, SampledBlocks};
pub use per_thread::PerThread;
pub use registry::{NewThread, Registry};
pub use runtime::{ProcessState, Runtime, StackReader};
pub use tables::Tables;
pub use thread::{Thread, ThreadHandle};
pub use unnamed::PendingStack;
pub use walk::{CanWalk, Walk};
