//! One module for each source of samples.

mod allocation_pace;
pub mod allocations;
pub mod cpu;
pub mod gc;
pub mod gvl_holders;
pub mod heap;
pub mod safe_point;
pub mod sweep;
pub mod ticker;
pub mod waits;
