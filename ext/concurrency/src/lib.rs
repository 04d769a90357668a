//! Containers that application threads, Ruby's hooks, the signal handler and the profiler's own threads can share,
//! and the means to contain a panic on any of them. Nothing here knows Ruby or profiles.

mod apart;
mod atomic;
pub mod chains;
mod counter;
mod fence;
pub mod gate;
mod lock;
mod model_checked;
pub mod panics;
mod queue;
mod reading;
mod shared_vec;
mod slots;

pub use apart::Apart;
pub use atomic::Atomic;
pub use counter::Counter;
pub use fence::fence_after_exchange;
pub use lock::Lock;
pub use queue::Queue;
pub use reading::Reading;
pub use shared_vec::{SharedVec, View};
pub use slots::{Slots, SlotsView};
