//! The clocks that the arithmetic is given.

/// All readings are in nanoseconds. Some cost a system call, so they are asked for only when they are needed.
pub trait Clocks {
    fn monotonic(&self) -> u64;
    /// The monotonic clock as of the kernel's last tick, which is several times cheaper to read.
    fn coarse(&self) -> u64;
    /// The CPU time of the native thread that is calling.
    fn own_cpu(&self) -> u64;
    fn cpu_of(&self, native_thread: u32) -> u64;
    /// The kernel's number for the native thread that is calling.
    fn own_native_thread(&self) -> u32;
    /// How often the native thread that is calling has blocked, and has been preempted, where the system counts that.
    fn own_switches(&self) -> Option<[u64; 2]>;
    /// How long a thread has run, and has been ready to run without a core. It is not for signal handlers.
    fn run_and_wait_of(&self, native_thread: u32) -> Option<[u64; 2]>;
}

#[cfg(test)]
pub mod fake {
    use std::cell::Cell;

    pub const KERNEL_TICK: u64 = 4_000_000;

    /// The clocks of a machine with one native thread, which move only when a test moves them.
    pub struct FakeClocks {
        pub now: Cell<u64>,
        pub cpu: Cell<u64>,
        pub waited: Cell<u64>,
        pub times_blocked: Cell<u64>,
    }

    impl FakeClocks {
        pub fn at(now: u64) -> Self {
            Self { now: Cell::new(now), cpu: Cell::new(1_000), waited: Cell::new(0), times_blocked: Cell::new(1) }
        }

        pub fn idle(&self, time: u64) {
            self.now.set(self.now.get() + time);
        }

        pub fn run(&self, time: u64) {
            self.idle(time);
            self.cpu.set(self.cpu.get() + time);
        }
    }

    impl super::Clocks for FakeClocks {
        fn monotonic(&self) -> u64 {
            self.now.get()
        }

        fn coarse(&self) -> u64 {
            self.now.get() / KERNEL_TICK * KERNEL_TICK
        }

        fn own_cpu(&self) -> u64 {
            self.cpu.get()
        }

        fn cpu_of(&self, _: u32) -> u64 {
            self.cpu.get()
        }

        fn own_native_thread(&self) -> u32 {
            1
        }

        fn own_switches(&self) -> Option<[u64; 2]> {
            Some([self.times_blocked.get(), self.waited.get()])
        }

        fn run_and_wait_of(&self, _: u32) -> Option<[u64; 2]> {
            Some([self.cpu.get(), self.waited.get()])
        }
    }
}
