//! The system's clocks, in the form that the arithmetic takes them in.

use vm::os::{self, clock};

pub struct SystemClocks;

impl accounting::Clocks for SystemClocks {
    #[inline]
    fn monotonic(&self) -> u64 {
        clock::monotonic()
    }

    #[inline]
    fn coarse(&self) -> u64 {
        clock::coarse()
    }

    #[inline]
    fn own_cpu(&self) -> u64 {
        clock::thread_cpu()
    }

    #[inline]
    fn cpu_of(&self, native_thread: u32) -> u64 {
        clock::cpu_of(native_thread)
    }

    #[inline]
    fn own_native_thread(&self) -> u32 {
        os::native_thread_id()
    }

    fn own_switches(&self) -> Option<[u64; 2]> {
        os::switches()
    }

    fn run_and_wait_of(&self, native_thread: u32) -> Option<[u64; 2]> {
        os::scheduling::run_and_wait(native_thread)
    }
}
