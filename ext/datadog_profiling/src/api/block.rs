//! The methods of `Native` behind `DatadogProfiling.profile`, and behind the recording of one request.

use magnus::{Error, Object, RModule, RString, Ruby, Value, function};
use profile::Profile;
use profile::names::{labels, operations, types};
use recording::{RecordingId, Scope};
use vm::blocking::without_gvl;

use super::calls::{contain, gvl, in_session, prepare, refusal};
use super::process::process_from;
use crate::memory;

pub fn define(native: RModule) -> Result<(), Error> {
    native.define_singleton_method("join", function!(join, 1))?;
    native.define_singleton_method(
        "capture",
        function!(|ruby: &Ruby, user, process| capture(ruby, user, Scope::Process, process), 2),
    )?;
    native.define_singleton_method("record_request", function!(record_request, 2))?;
    native.define_singleton_method("captured_request", function!(captured_request, 1))?;
    native.define_singleton_method("captured_queries", function!(captured_queries, 1))?;
    native.define_singleton_method("captured", function!(captured, 1))?;
    native.define_singleton_method("leave", function!(leave, 1))
}

fn leave(ruby: &Ruby, user: u64) -> Result<(), Error> {
    in_session(ruby, |session| session.leave(RecordingId(user)))
}

/// Returns the number by which the other methods know this user of the profiler.
fn join(ruby: &Ruby, sampling: Value) -> Result<u64, Error> {
    let sampling = prepare(ruby, sampling)?;
    in_session(ruby, |session| session.join(sampling))?.map(|id| id.0).map_err(|reason| refusal(ruby, reason))
}

/// Profiles the block. No object of ours is allocated between the two ends.
pub fn capture(ruby: &Ruby, user: u64, scope: Scope, process: Value) -> Result<(), Error> {
    let process = process_from(ruby, process)?;
    in_session(ruby, |session| session.open_recording(RecordingId(user), scope, process))?;
    ruby.yield_values::<_, Value>(())?;
    in_session(ruby, |session| session.stop_recording(RecordingId(user)))
}

/// Opens a recording of the request that the calling fiber serves. Where requests are not followed, it is of the thread.
fn record_request(ruby: &Ruby, user: u64, process: Value) -> Result<(), Error> {
    let process = process_from(ruby, process)?;
    let opened = in_session(ruby, |session| {
        let thread = session.profiler.sampler.runtime.threads.current(session.gvl)?;
        let scope = match thread.request_id() {
            0 => Scope::Thread(thread.id()),
            request => Scope::Request(request),
        };
        session.open_recording(RecordingId(user), scope, process);
        Some(())
    })?;
    opened.ok_or_else(|| refusal(ruby, "the profiler does not follow this thread".into()))
}

/// Ends a request's recording, and returns its profile. That begins with the request, which is a little older than its
/// recording: a request that outlasts its profile is read as two that overlapped.
fn captured_request(ruby: &Ruby, user: u64) -> Result<RString, Error> {
    in_session(ruby, |session| session.stop_recording(RecordingId(user)))?;
    encoded(ruby, user, |profile| {
        let request = profile.metadata.as_ref().and_then(|metadata| metadata.slowest_requests.first());
        let lead = request.map_or(0, |request| (profile.start_ns - request.start_ns).max(0));
        profile.start_ns -= lead;
        profile.duration_ns += lead;
        digests::add_even_if_short(profile);
    })
}

/// The block's profile as uncompressed pprof, up to now if the block has not returned. It is empty in a child that the
/// block forked, as the period is the parent's.
fn captured(ruby: &Ruby, user: u64) -> Result<RString, Error> {
    encoded(ruby, user, digests::add_to)
}

/// `adjust` may start a thread.
fn encoded(ruby: &Ruby, user: u64, adjust: fn(&mut Profile)) -> Result<RString, Error> {
    let bytes = with_profile(ruby, user, |mut profile| {
        vm::os::with_signals_blocked(|| adjust(&mut profile));
        let mut bytes = memory::Buffer::default();
        profile::pprof::write(&profile, &mut bytes).map(|()| bytes.0)
    })?;
    Ok(ruby.str_from_slice(&bytes.map_err(|_| refusal(ruby, "the process is out of memory".into()))?))
}

/// How many queries a recording has so far, and their nanoseconds. It is nil if it does not count operations.
fn captured_queries(ruby: &Ruby, user: u64) -> Result<Option<(i64, i64)>, Error> {
    with_profile(ruby, user, |profile| {
        profile.metadata.as_ref().filter(|metadata| metadata.counts_operations)?;
        // The first such label is the operation's own, and the others are of those around it.
        let is_query = |set| {
            let mut keys = profile.labels(set).iter().map(|label| profile.string(label.key));
            keys.find_map(|key| key.strip_prefix(labels::OPERATION_PREFIX)) == Some(operations::QUERY)
        };
        let total = |(name, _): (&str, &str)| {
            let queries = profile.samples.iter().filter(|sample| is_query(sample.labels));
            profile.type_index(name).map_or(0, |column| queries.map(|sample| sample.values[column]).sum())
        };
        Some((total(types::OPERATION_COUNT), total(types::OPERATION_SELF_TIME)))
    })
}

/// Makes a recording's profile and reads it, both without the GVL.
fn with_profile<T: Send>(ruby: &Ruby, user: u64, read: impl FnOnce(Profile) -> T + Send) -> Result<T, Error> {
    let (ended, has_native_frames) = in_session(ruby, |session| {
        (session.fetch_period(RecordingId(user)), session.profiler.sampler.runtime.has_native_frames.get())
    })?;
    let work = || read(ended.map_or_else(recording::empty_profile, Into::into));
    contain(ruby, || without_gvl(&gvl(ruby), || if has_native_frames { on_own_thread(work) } else { work() }))
}

/// Keeps the reading of symbols off the application's threads, whose stacks can be as small as a fiber's.
fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let outcome = std::thread::scope(|scope| vm::os::with_signals_blocked(|| scope.spawn(work)).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
