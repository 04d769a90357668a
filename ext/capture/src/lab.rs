//! Switches that leave a technique out or plant a fault, for the specs and benchmarks.
//! In a released build every one is off.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
pub enum Switch {
    NoFrameReuse,
    NoLastingDictionary,
    NoSharedWalk,
    EmptyHandler,
    WallClockTimers,
    WakeOnEnqueue,
    PanicOnTick,
}

static ON: AtomicU32 = AtomicU32::new(0);
static SLEEPER: OnceLock<std::thread::Thread> = OnceLock::new();

#[inline(always)]
pub fn is(switch: Switch) -> bool {
    cfg!(feature = "lab") && ON.load(Relaxed) & 1 << switch as u32 != 0
}

#[cfg(feature = "lab")]
pub fn set(switch: Switch, on: bool) {
    let bit = 1 << switch as u32;
    ON.store(if on { ON.load(Relaxed) | bit } else { ON.load(Relaxed) & !bit }, Relaxed);
    if is(Switch::WakeOnEnqueue) {
        let sleep = || std::iter::repeat_with(std::thread::park).count();
        SLEEPER.get_or_init(|| vm::os::with_signals_blocked(|| std::thread::spawn(sleep)).thread().clone());
    }
}

/// Stands for a design in which every sample wakes the recorder.
#[inline(always)]
pub(crate) fn after_enqueue() {
    if is(Switch::WakeOnEnqueue) {
        SLEEPER.get().inspect(|sleeper| sleeper.unpark());
    }
}
