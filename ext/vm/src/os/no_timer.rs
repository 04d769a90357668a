//! Stands in for `timer.rs` on systems that have no timers on a thread's CPU clock.

use std::io;

use super::{Claim, Tick};

pub fn interrupts_waits() -> bool {
    false
}

pub fn signal_is_blocked() -> bool {
    false
}

pub fn signal_is_available() -> bool {
    false
}

pub fn claim_signal(_: fn(Tick)) -> Claim {
    Claim::Foreign
}

#[derive(Clone, Copy)]
pub struct Timer(pub i32);

impl Timer {
    pub fn create(_: u32, _: u16, _: bool) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn arm(self, _: u64, _: u64) {}

    pub fn delete(self) {}
}
