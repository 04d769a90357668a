//! The methods of `Native` behind the support for RSpec and Minitest.

use std::collections::BTreeMap;

use magnus::{Error, Object, RModule, RString, Ruby, Value, function};
use profile::metadata::Process;
use profile::names::{labels, types};
use profile::{LabelValue, LocationId, Profile, Sample, StackId};
use recording::{RecordingId, Scope};
use serde::Serialize;
use vm::os::clock;

use super::block;
use super::calls::{contain, gvl, in_session, refusal};
use super::process::process_from;
use crate::lifecycle::Session;
use crate::periods::Next;
use crate::plain_data;
use crate::profiler::Profiler;

pub fn define(native: RModule) -> Result<(), Error> {
    // Examples stub Ruby's clocks. These are in nanoseconds.
    native.define_singleton_method("wall_clock", function!(clock::monotonic, 0))?;
    native.define_singleton_method("cpu_clock", function!(cpu_clock, 1))?;
    native.define_singleton_method("record_examples", function!(record_examples, 3))?;
    native.define_singleton_method("capture_own_thread", function!(capture_own_thread, 2))?;
    native.define_singleton_method("operations_by_stack", function!(operations_by_stack, 1))
}

fn cpu_clock(is_of_process: bool) -> u64 {
    if is_of_process { clock::process_cpu() } else { clock::thread_cpu() }
}

fn own_thread(ruby: &Ruby) -> Result<Scope, Error> {
    let thread = Profiler::existing().and_then(|profiler| profiler.sampler.runtime.threads.current(&gvl(ruby)));
    thread.map(|thread| Scope::Thread(thread.id())).ok_or_else(|| refusal(ruby, "it does not see this thread".into()))
}

fn discard(session: &Session, id: RecordingId, next: Next) {
    let mut periods = session.profiler.periods.lock();
    periods.end(&session.profiler.sampler, id, next);
    periods.recordings.remove(id);
}

/// Opens the user's recording, which stays open. What it had recorded is dropped, so `captured` must come first.
fn record_examples(ruby: &Ruby, user: u64, process: Value, is_of_process: bool) -> Result<(), Error> {
    let (id, process) = (RecordingId(user), process_from(ruby, process)?);
    let scope = if is_of_process { Scope::Process } else { own_thread(ruby)? };
    in_session(ruby, |session| {
        // Only the end of a period that another follows frees the dictionary's unused entries.
        discard(session, id, Next::AnotherPeriod);
        session.open_recording(id, scope, process);
    })
}

fn capture_own_thread(ruby: &Ruby, user: u64, process: Value) -> Result<(), Error> {
    let (id, scope) = (RecordingId(user), own_thread(ruby)?);
    // The end of a period renews the limit on the names of operations, which earlier examples may have used up.
    in_session(ruby, |session| {
        session.open_recording(id, scope, Process::default());
        discard(session, id, Next::Nothing);
    })?;
    block::capture(ruby, user, scope, process)
}

#[derive(Serialize)]
struct Operations<'a> {
    app_root: &'a str,
    dropped: BTreeMap<&'a str, u64>,
    frames: Vec<Frame<'a>>,
    operations: Vec<Operation<'a>>,
}

#[derive(Serialize)]
struct Frame<'a> {
    name: &'a str,
    file: &'a str,
    line: i32,
    is_c: bool,
}

/// The operations of one name that were made from one stack.
#[derive(Serialize)]
struct Operation<'a> {
    kind: &'a str,
    name: &'a str,
    count: i64,
    /// Places in the list of frames, the innermost first.
    stack: Vec<usize>,
}

fn operation<'a>(profile: &'a Profile, sample: &Sample, column: usize) -> Option<Operation<'a>> {
    let count = Some(sample.values[column]).filter(|&count| count > 0)?;
    profile.labels(sample.labels).iter().find_map(|label| {
        let LabelValue::Text(name) = label.value else { return None };
        let kind = profile.string(label.key).strip_prefix(labels::OPERATION_PREFIX)?;
        let stack = profile.frames(sample.stack).map(LocationId::index).collect();
        Some(Operation { kind, name: profile.string(name), count, stack })
    })
}

/// By location. A C method has no first line, but neither has a template. Only the first has its caller's place.
fn c_methods(profile: &Profile) -> Vec<bool> {
    let place = |location: LocationId| (profile.function_at(location).file, profile.locations[location.index()].line);
    let mut found = vec![false; profile.locations.len()];
    for node in profile.stacks.iter().filter(|node| node.parent != StackId::EMPTY) {
        let caller = profile.stacks[node.parent.index()].location;
        found[node.location.index()] |=
            profile.function_at(node.location).start_line == 0 && place(node.location) == place(caller);
    }
    found
}

/// Reads the uncompressed pprof that `captured` gives.
fn operations_by_stack(ruby: &Ruby, pprof: RString) -> Result<Value, Error> {
    // SAFETY: decoding copies what it keeps, and does not call Ruby.
    let decoded = contain(ruby, || profile::pprof::decode(unsafe { pprof.as_slice() }))?;
    let profile = &decoded.map_err(|error| refusal(ruby, error.to_string()))?;
    let frames = profile.locations.iter().zip(c_methods(profile)).map(|(location, is_c)| {
        let function = &profile.functions[location.function.index()];
        let (name, file) = (profile.string(function.name), profile.string(function.file));
        Frame { name, file, line: location.line, is_c }
    });
    let (metadata, column) = (profile.metadata.as_ref(), profile.type_index(types::OPERATION_COUNT.0));
    let dropped = metadata.iter().flat_map(|metadata| &metadata.audit.dropped);
    let operations = Operations {
        app_root: metadata.map_or("", |metadata| &metadata.process.app_root),
        dropped: dropped.map(|(reason, &count)| (reason.as_str(), count)).collect(),
        frames: frames.collect(),
        operations: profile.samples.iter().filter_map(|sample| operation(profile, sample, column?)).collect(),
    };
    plain_data::to_ruby(ruby, &operations)
}
