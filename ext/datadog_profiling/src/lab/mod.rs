//! `Native::Lab`: switches that leave a technique out or plant a fault, for the specs and benchmarks.

mod recordings;
mod timing;
mod walks;

use capture::lab::Switch;
use magnus::{Error, Module, Object, RModule, Ruby, Symbol, function};

use crate::faults::{INTERVAL, LAYOUT_ERRORS, PANICKING_PART};
use crate::parts::Part;

const SWITCHES: [(&str, Switch); 7] = [
    ("no_frame_reuse", Switch::NoFrameReuse),
    ("no_lasting_dictionary", Switch::NoLastingDictionary),
    ("no_shared_walk", Switch::NoSharedWalk),
    ("empty_handler", Switch::EmptyHandler),
    ("wall_clock_timers", Switch::WallClockTimers),
    ("wake_on_enqueue", Switch::WakeOnEnqueue),
    ("panic_on_tick", Switch::PanicOnTick),
];

fn position(ruby: &Ruby, name: Symbol, mut known: impl Iterator<Item = &'static str>) -> Result<usize, Error> {
    let name = name.name()?;
    known
        .position(|known| known == name)
        .ok_or_else(|| Error::new(ruby.exception_arg_error(), format!("unknown: {name}")))
}

fn switch(ruby: &Ruby, name: Symbol, on: bool) -> Result<(), Error> {
    position(ruby, name, SWITCHES.iter().map(|switch| switch.0)).map(|place| capture::lab::set(SWITCHES[place].1, on))
}

fn panic_in(ruby: &Ruby, part: Symbol) -> Result<(), Error> {
    position(ruby, part, Part::names().map(|names| names.0)).map(|place| PANICKING_PART.set(place))
}

fn shift_layout(field: usize, bytes: isize) {
    LAYOUT_ERRORS[field % LAYOUT_ERRORS.len()].set(bytes as usize);
}

pub fn define(native: RModule) -> Result<(), Error> {
    let lab = native.define_module("Lab")?;
    lab.define_singleton_method("switch", function!(switch, 2))?;
    lab.define_singleton_method("panic_in", function!(panic_in, 1))?;
    lab.define_singleton_method("shift_layout", function!(shift_layout, 2))?;
    lab.define_singleton_method("interval_ns=", function!(|interval| INTERVAL.set(interval), 1))?;
    recordings::define(lab)?;
    walks::define(lab)?;
    timing::define(lab)
}
