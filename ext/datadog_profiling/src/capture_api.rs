//! The methods of `Native` behind `DatadogProfiling.profile`.

use magnus::{Error, Object, RModule, RString, Ruby, Value, function};
use profile::period::Period;
use vm::blocking::without_gvl;

use crate::calls::{contain, gvl, in_session, prepare, refusal};
use crate::memory;
use crate::process_api::process_from;

pub fn define(native: RModule) -> Result<(), Error> {
    native.define_singleton_method("join", function!(join, 1))?;
    native.define_singleton_method("capture", function!(capture, 2))?;
    native.define_singleton_method("captured", function!(captured, 1))?;
    native.define_singleton_method("leave", function!(|ruby: &Ruby, user| in_session(ruby, |s| s.leave(user)), 1))
}

fn join(ruby: &Ruby, sampling: Value) -> Result<u64, Error> {
    let sampling = prepare(ruby, sampling)?;
    in_session(ruby, |session| session.join(sampling))?.map_err(|reason| refusal(ruby, reason))
}

/// Profiles the block. No object of ours is allocated between the two ends.
fn capture(ruby: &Ruby, user: u64, process: Value) -> Result<(), Error> {
    let process = process_from(ruby, process)?;
    in_session(ruby, |session| session.open_period(user, process))?;
    ruby.yield_values::<_, Value>(())?;
    in_session(ruby, |session| {
        let ended = session.cut_period(user, false);
        session.control.captured.extend(ended.map(|ended| (user, ended)));
    })
}

/// The block's profile as uncompressed pprof, up to now if the block has not returned. It is empty in a child that the
/// block forked, as the period is the parent's.
fn captured(ruby: &Ruby, user: u64) -> Result<RString, Error> {
    let ended = in_session(ruby, |session| session.fetch_period(user))?;
    let encode = || {
        let mut bytes = memory::Buffer::default();
        profile::pprof::write(&ended.map_or_else(Period::empty_profile, Into::into), &mut bytes).map(|()| bytes.0)
    };
    let bytes = contain(ruby, || without_gvl(&gvl(ruby), encode))?;
    Ok(ruby.str_from_slice(&bytes.map_err(|_| refusal(ruby, "the process is out of memory".into()))?))
}
