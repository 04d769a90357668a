//! The arithmetic of time and weights. It reads no clock of its own and knows nothing of Ruby, so its tests can play
//! any history of a thread and compare the samples with what really happened.

#![forbid(unsafe_code)]

pub mod allocation_pace;
pub mod byte_pace;
mod clocks;
mod crowd;
pub mod governor;
mod occurrences;
mod random;
mod resampler;
mod stride;
pub mod thread_clock;
mod tick_schedule;

pub use clocks::Clocks;
pub use crowd::Crowd;
pub use occurrences::Occurrences;
pub use random::Random;
pub use resampler::Resampler;
pub use tick_schedule::TickSchedule;
