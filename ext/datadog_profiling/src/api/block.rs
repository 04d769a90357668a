//! The methods of `Native` behind `DatadogProfiling.profile`.

use magnus::{Error, Object, RModule, RString, Ruby, Value, function};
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

/// The block's profile as uncompressed pprof, up to now if the block has not returned. It is empty in a child that the
/// block forked, as the period is the parent's.
fn captured(ruby: &Ruby, user: u64) -> Result<RString, Error> {
    let (ended, has_native_frames) = in_session(ruby, |session| {
        (session.fetch_period(RecordingId(user)), session.profiler.sampler.runtime.has_native_frames.get())
    })?;
    let encode = || {
        let mut bytes = memory::Buffer::default();
        profile::pprof::write(&ended.map_or_else(recording::empty_profile, Into::into), &mut bytes).map(|()| bytes.0)
    };
    let bytes =
        contain(ruby, || without_gvl(&gvl(ruby), || if has_native_frames { on_own_thread(encode) } else { encode() }))?;
    Ok(ruby.str_from_slice(&bytes.map_err(|_| refusal(ruby, "the process is out of memory".into()))?))
}

/// Keeps the reading of symbols off the application's threads, whose stacks can be as small as a fiber's.
fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let outcome = std::thread::scope(|scope| vm::os::with_signals_blocked(|| scope.spawn(work)).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
