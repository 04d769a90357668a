//! What `dump` says of each thread: where it is, what it is doing there, and for how long.

use std::collections::HashMap;

use capture::Registry;
use profile::metadata::Process;
use profile::names::states;
use recording::kind::{self, FRAMES_FOR_RULES};
use serde::Serialize;
use sources::wall;
use vm::os::clock;
use vm::os::scheduling::{self, SleepClock};
use vm::polls::Polled;

use super::stacks::{self, Frame, Sighting};
use super::status::UnderWay;
use crate::profiler::Profiler;

const RUNNING: &str = "running";
const RUNNING_WITHOUT_GVL: &str = "running without gvl";
const COLLECTING: &str = "collecting garbage";

#[derive(Serialize)]
pub struct Dump {
    process: Process,
    threads: Vec<Described>,
    note: Option<String>,
}

#[derive(Serialize)]
struct Described {
    number: u32,
    native_id: u32,
    name: Option<String>,
    state: &'static str,
    /// For how long it has been in that state, where Ruby tells that.
    seconds: Option<f64>,
    /// For how long the kernel has not run it. One wait can be many such sleeps.
    asleep_seconds: Option<f64>,
    lock_holder: Option<u32>,
    peer: Option<String>,
    request: Option<UnderWay>,
    frames: Option<Vec<Frame>>,
}

pub fn of(profiler: &'static Profiler) -> Result<Dump, String> {
    if !profiler.sampler.parts.is_running() {
        return Err("profiling is off in this process, after a failure that its log names".into());
    }
    // Making a copy of the process can stall a thread that runs, so the kernel is asked first.
    let sleeps = sleeps(&profiler.sampler.runtime.threads);
    let (threads, note) = stacks::read(profiler);
    let describe = |thread: Sighting| {
        let sleep = sleeps.get(&thread.native_thread).filter(|_| !thread.is_reading);
        let sleep = sleep.and_then(|sleep| sleep.as_of_now(thread.native_thread));
        describe(thread, sleep)
    };
    Ok(Dump {
        process: profiler.control.lock().process.clone(),
        threads: threads.into_iter().map(describe).collect(),
        note,
    })
}

/// A native thread that the kernel has had asleep.
struct Sleep {
    seen_at: u64,
    cpu: u64,
    length: Option<u64>,
}

impl Sleep {
    /// `None` if the thread has been at work since. One that has only woken to look at something is still waiting.
    fn as_of_now(&self, native_thread: u32) -> Option<Option<u64>> {
        let used = clock::cpu_of(native_thread).saturating_sub(self.cpu);
        (used < ((clock::monotonic() - self.seen_at) / 20).min(500_000)).then_some(self.length.filter(|_| used == 0))
    }
}

fn sleeps(threads: &Registry) -> HashMap<u32, Sleep> {
    let mut sleep_clock = SleepClock::default();
    let look = |native| {
        let (seen_at, cpu) = (clock::monotonic(), clock::cpu_of(native));
        scheduling::is_asleep(native).then(|| (native, Sleep { seen_at, cpu, length: sleep_clock.asleep_for(native) }))
    };
    threads.live().map(|thread| thread.clock.native_thread()).filter_map(look).collect()
}

/// `sleep` is there if the kernel had the thread asleep, with its length if that is known.
fn describe(thread: Sighting, sleep: Option<Option<u64>>) -> Described {
    let frames = thread.frames.iter().flatten().take(FRAMES_FOR_RULES);
    let frames: Vec<_> = frames.map(|frame| kind::Frame { name: &frame.name, file: &frame.file }).collect();
    let (wait, peer) = wall::explain_wait(&frames, thread.descriptor, Polled(thread.polled));
    let state = match sleep {
        _ if thread.is_collecting => COLLECTING,
        Some(_) if thread.has_gvl => states::HOLDING_GVL,
        None if thread.has_gvl => RUNNING,
        _ if thread.wants_gvl => states::WAITING_FOR_GVL,
        _ if thread.lock_holder.is_some() => states::BLOCKED,
        None if wait == states::UNKNOWN && thread.frames.is_some() => RUNNING_WITHOUT_GVL,
        _ => wait,
    };
    let seconds = |nanoseconds: u64| nanoseconds as f64 / 1e9;
    Described {
        number: thread.serial,
        native_id: thread.native_thread,
        state,
        seconds: thread.nanoseconds.filter(|_| state != COLLECTING).map(seconds),
        asleep_seconds: sleep.flatten().map(seconds),
        lock_holder: thread.lock_holder,
        peer: peer.filter(|_| state == states::NETWORK),
        name: thread.name,
        request: thread.request,
        frames: thread.frames,
    }
}
