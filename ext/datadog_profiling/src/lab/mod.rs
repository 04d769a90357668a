//! `Native::Lab`: switches that leave a technique out or plant a fault, for the specs and benchmarks.

mod timing;
mod walks;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{LazyLock, OnceLock};

use magnus::{Error, Module, Object, RModule, Ruby, Symbol, function};
use vm::Version;
use vm::private::layout::Layout;

use crate::engine::on;

#[derive(Clone, Copy)]
pub enum Switch {
    NoFrameReuse,
    NoLastingDictionary,
    NoSharedWalk,
    EmptyHandler,
    WallClockTimers,
    WakeOnEnqueue,
}

const SWITCHES: [&str; 6] = [
    "no_frame_reuse",
    "no_lasting_dictionary",
    "no_shared_walk",
    "empty_handler",
    "wall_clock_timers",
    "wake_on_enqueue",
];
const PARTS: [(&str, u32); 6] = [
    ("cpu", on::CPU),
    ("wall", on::WALL),
    ("gc", on::GC),
    ("allocations", on::ALLOCATIONS),
    ("heap", on::HEAP),
    ("labels", on::LABELS),
];

static ON: AtomicU32 = AtomicU32::new(0);
static PANICKING: AtomicU32 = AtomicU32::new(0);
static INTERVAL: AtomicU64 = AtomicU64::new(0);
/// Added to each field of the layout, in order.
static LAYOUT_ERRORS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];
static SLEEPER: OnceLock<std::thread::Thread> = OnceLock::new();

#[inline(always)]
pub fn is(switch: Switch) -> bool {
    ON.load(Relaxed) & 1 << switch as u32 != 0
}

/// Stands for a design in which every sample wakes the recorder.
#[inline(always)]
pub fn after_enqueue() {
    if is(Switch::WakeOnEnqueue) {
        SLEEPER.get().inspect(|sleeper| sleeper.unpark());
    }
}

#[inline(always)]
pub fn panic_if_asked(part: u32) {
    assert!(PANICKING.load(Relaxed) & part == 0, "a planted fault");
}

pub fn interval() -> Option<u64> {
    Some(INTERVAL.load(Relaxed)).filter(|&interval| interval != 0)
}

pub fn layout() -> Option<Layout> {
    let [context, owner, size] = LAYOUT_ERRORS.each_ref().map(|error| error.load(Relaxed));
    Layout::of(Version::running()).map(|layout| Layout {
        thread_context: layout.thread_context.wrapping_add(context),
        ractor_gvl_owner: layout.ractor_gvl_owner.wrapping_add(owner),
        frame_size: layout.frame_size.wrapping_add(size),
    })
}

fn position(ruby: &Ruby, name: Symbol, mut known: impl Iterator<Item = &'static str>) -> Result<usize, Error> {
    let name = name.name()?;
    known
        .position(|known| known == name)
        .ok_or_else(|| Error::new(ruby.exception_arg_error(), format!("unknown: {name}")))
}

fn switch(ruby: &Ruby, name: Symbol, on: bool) -> Result<(), Error> {
    static START_SLEEPER: LazyLock<()> = LazyLock::new(|| {
        let sleeper =
            vm::os::with_signals_blocked(|| std::thread::spawn(|| std::iter::repeat_with(std::thread::park).count()));
        SLEEPER.get_or_init(|| sleeper.thread().clone());
    });
    let bit = 1 << position(ruby, name, SWITCHES.into_iter())?;
    ON.store(if on { ON.load(Relaxed) | bit } else { ON.load(Relaxed) & !bit }, Relaxed);
    if is(Switch::WakeOnEnqueue) {
        LazyLock::force(&START_SLEEPER);
    }
    Ok(())
}

fn panic_in(ruby: &Ruby, part: Symbol) -> Result<(), Error> {
    PANICKING.store(PARTS[position(ruby, part, PARTS.iter().map(|part| part.0))?].1, Relaxed);
    Ok(())
}

fn shift_layout(field: usize, bytes: isize) {
    LAYOUT_ERRORS[field % LAYOUT_ERRORS.len()].store(bytes as usize, Relaxed);
}

pub fn define(native: RModule) -> Result<(), Error> {
    let lab = native.define_module("Lab")?;
    lab.define_singleton_method("switch", function!(switch, 2))?;
    lab.define_singleton_method("panic_in", function!(panic_in, 1))?;
    lab.define_singleton_method("shift_layout", function!(shift_layout, 2))?;
    lab.define_singleton_method("interval_ns=", function!(|interval| INTERVAL.store(interval, Relaxed), 1))?;
    walks::define(lab)?;
    timing::define(lab)
}
