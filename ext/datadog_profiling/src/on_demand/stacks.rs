//! Reads every thread's stack as of one moment.
//!
//! The private walker does that in a copy of the process. So it needs nothing of the application, whatever that is stuck in,
//! and a frame that it finds half built can harm only the copy. Public calls need a thread at a safe point.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use capture::{Runtime, Thread, Walk};
use profile::StackId;
use profile::dictionary::Dictionary;
use serde::{Deserialize, Serialize};
use vm::os::{Snapshot, clock};
use vm::private::Vm;
use vm::token::{Gvl, InSignal, Outside, Paused};
use vm::{gc, public_frames};

use super::errand::Errand;
use super::status::UnderWay;
use crate::profiler::Profiler;

/// The copy fails if it was made while some thread had a lock that it needs.
const TRIES: usize = 3;
/// Only what is written of it becomes resident.
const ROOM: usize = 64 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(10);
const WAIT_FOR_SAFE_POINT: Duration = Duration::from_secs(1);

#[derive(Deserialize, Serialize)]
pub struct Frame {
    pub name: String,
    pub file: String,
    /// It is 0 where it is not known.
    pub line: i32,
}

/// One thread, as it was at that moment.
#[derive(Default, Deserialize, Serialize)]
pub struct Sighting {
    pub serial: u32,
    pub native_thread: u32,
    pub name: Option<String>,
    pub request: Option<UnderWay>,
    /// Leaf first.
    pub frames: Option<Vec<Frame>>,
    pub has_gvl: bool,
    /// It is the one that has read the stacks, at a safe point.
    pub is_reading: bool,
    pub is_collecting: bool,
    pub wants_gvl: bool,
    /// Since it last got the GVL, gave it up or asked for it. Ruby 3.1 does not tell.
    pub nanoseconds: Option<u64>,
    /// The serial number of the thread that has the lock which it waits for.
    pub lock_holder: Option<u32>,
    pub descriptor: Option<c_int>,
    pub polled: [c_int; 2],
}

impl Sighting {
    fn without_frames(runtime: &Runtime, thread: &Thread, now: u64) -> Self {
        let request = thread.with_context(|context| context.served().cloned()).flatten();
        let since = thread.clock.ready_since().or(thread.changed_at.get());
        Self {
            serial: thread.id().serial,
            native_thread: thread.clock.native_thread(),
            name: thread.name().map(|name| String::from_utf8_lossy(&name).into()),
            request: request.map(|request| UnderWay::of(&request, now)),
            has_gvl: vm::gvl_events::SUPPORTED
                && runtime.gvl_holder.get() == thread.handle()
                && !thread.clock.is_waiting(),
            wants_gvl: thread.clock.is_ready(),
            nanoseconds: since.map(|since| now.saturating_sub(since)),
            polled: thread.polled.get().0,
            ..Self::default()
        }
    }
}

/// The threads, and why some have no frames if that is known.
pub fn read(profiler: &'static Profiler) -> (Vec<Sighting>, Option<String>) {
    let (runtime, _alone) = (&profiler.sampler.runtime, profiler.dumping.lock());
    let cause = match runtime.private_vm().map(|vm| in_copies(profiler, vm)) {
        Some(Ok(threads)) => return (threads, None),
        Some(Err(cause)) => cause,
        None => "there is no private VM access".into(),
    };
    match Errand::post(profiler, |gvl| with_public_calls(runtime, gvl)).within(WAIT_FOR_SAFE_POINT) {
        Some(threads) if threads.iter().all(|thread| thread.frames.is_some()) => (threads, None),
        Some(threads) => (threads, Some(format!("stacks are missing, because {cause} and Ruby tells only some"))),
        None => {
            let threads =
                runtime.threads.live().map(|thread| Sighting::without_frames(runtime, thread, clock::monotonic()));
            (threads.collect(), Some(format!("the stacks are missing, because {cause} and no Ruby code is running")))
        }
    }
}

/// If no copy shows every stack, the last one that has answered counts.
fn in_copies(profiler: &Profiler, vm: &Vm) -> Result<Vec<Sighting>, String> {
    let mut best = Err("a copy of the process did not answer".to_owned());
    for _ in 0..TRIES {
        let take = |outside: &Outside| {
            let work = |out: &mut dyn std::io::Write| {
                look(&profiler.sampler.runtime, vm, outside).is_some_and(|all| serde_json::to_writer(out, &all).is_ok())
            };
            Snapshot::take(c"ddprof-dump", ROOM, TIME_LIMIT, work)
        };
        let taken = profiler.sampler.parts.while_running(take).ok_or("profiling is off")?;
        let (mut copy, started) =
            (taken.map_err(|error| format!("the process could not be copied ({error})"))?, Instant::now());
        while !copy.has_ended() && started.elapsed() < TIME_LIMIT {
            std::thread::sleep(Duration::from_millis(2));
        }
        match copy.answer().and_then(|(json, _)| serde_json::from_slice::<Vec<Sighting>>(json).ok()) {
            Some(threads) if threads.iter().all(|thread| thread.frames.is_some()) => return Ok(threads),
            Some(threads) => best = Ok(threads),
            None => {}
        }
    }
    best
}

/// It runs in the copy, which has no other thread.
fn look(runtime: &Runtime, vm: &Vm, outside: &Outside) -> Option<Vec<Sighting>> {
    drop(runtime.tables.try_lock()?);
    // SAFETY: nothing runs in the copy. If it was made amid a compaction, a bad read ends only the copy.
    let (paused, interrupted, now) = unsafe { (Paused::assume(), InSignal::assume(), clock::monotonic()) };
    // SAFETY: the registry keeps its threads alive, with their Ractors, and none of them runs.
    let sight = |thread: &Thread| unsafe {
        let pointer = thread.pointer();
        vm.has_stack(&paused, pointer).then_some(())?;
        let has_gvl = vm.gvl_owner_in(outside, thread.ractor()) == Some(pointer) && !thread.clock.is_ready();
        runtime.tables.try_lock()?.as_mut()?.dictionary.make_room();
        // The owner was stopped wherever it happened to be, as by a signal.
        let walk = has_gvl.then(|| Walk::of(runtime, &interrupted, thread)).flatten();
        let mut walk = walk.or_else(|| Walk::of(runtime, &paused, thread));
        let (stack, dictionary) =
            walk.as_mut().and_then(|walk| Some((walk.origin.stack, &walk.tables()?.dictionary))).unzip();
        let (frames, is_in_ruby) = stack
            .zip(dictionary)
            .map(|(stack, names)| (frames_of(stack, names), ends_in_ruby(stack, names)))
            .unwrap_or_default();
        let known = Sighting::without_frames(runtime, thread, now);
        let lock = vm.awaited_lock(&paused, pointer).filter(|lock| !lock.is_free());
        let holds = |other: &&Thread| lock.is_some_and(|lock| vm.runs_holder_of(&paused, other.pointer(), lock));
        Some(Sighting {
            frames,
            has_gvl,
            wants_gvl: known.wants_gvl || (!has_gvl && is_in_ruby),
            is_collecting: has_gvl && gc::is_running(outside),
            lock_holder: lock.and_then(|_| runtime.threads.live().find(holds)).map(|holder| holder.id().serial),
            descriptor: vm.descriptor_at(&paused, vm.running_fiber(&paused, pointer), 0),
            ..known
        })
    };
    Some(runtime.threads.live().filter_map(sight).collect())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// Only a method of Ruby's own or one in C can wait for anything but the GVL.
fn ends_in_ruby(stack: StackId, dictionary: &Dictionary) -> bool {
    let (function, _) = dictionary.place(dictionary.node(stack).location);
    function.start_line != 0 && !dictionary.bytes(function.file).starts_with(b"<internal:")
}

fn frames_of(leaf: StackId, dictionary: &Dictionary) -> Option<Vec<Frame>> {
    let stacks = std::iter::successors(Some(leaf), |&stack| Some(dictionary.node(stack).parent));
    let frame = |stack| {
        let (function, line) = dictionary.place(dictionary.node(stack).location);
        Frame { name: text(dictionary.bytes(function.name)), file: text(dictionary.bytes(function.file)), line }
    };
    (![StackId::SKIPPED, StackId::UNATTRIBUTED].contains(&leaf))
        .then(|| stacks.take_while(|&stack| stack != StackId::EMPTY).map(frame).collect())
}

fn with_public_calls(runtime: &Runtime, gvl: &Gvl) -> Vec<Sighting> {
    let (_ours, now) = (runtime.begin_own_allocations(), clock::monotonic());
    let sight = |thread: &Thread| {
        let mut place = (String::new(), 0);
        let name = |(code, line)| {
            if code == public_frames::GAP {
                return Frame { name: "Truncated Frames".into(), file: String::new(), line: 0 };
            }
            // SAFETY: the frame has just been captured, and the collector is off.
            let described = unsafe { public_frames::describe(gvl, code, true) };
            if !described.path.is_empty() {
                place = (text(&described.path), line);
            }
            Frame { name: text(&described.name), file: place.0.clone(), line: place.1 }
        };
        let captured =
            thread.is_in_main_ractor().then(|| public_frames::capture(gvl, thread.object(), runtime.max_frames.get()));
        let mut frames: Option<Vec<_>> = captured.flatten().map(|frames| frames.into_iter().map(name).collect());
        frames.iter_mut().for_each(|frames| frames.reverse());
        let has_gvl = runtime.threads.current(gvl).is_some_and(|current| std::ptr::eq(current, thread));
        Sighting { frames, has_gvl, is_reading: has_gvl, ..Sighting::without_frames(runtime, thread, now) }
    };
    gc::while_disabled(gvl, || runtime.threads.live().map(sight).collect())
}
