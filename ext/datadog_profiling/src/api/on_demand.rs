//! The methods of `Native` behind standby and the control channel, at both of its ends.

use magnus::{Error, Object, RModule, Ruby, Value, function};

use super::calls::{in_session, prepare, refusal};
use super::process::process_from;
use crate::on_demand;

pub fn define(native: RModule) -> Result<(), Error> {
    native.define_singleton_method("stand_by", function!(stand_by, 2))?;
    native.define_singleton_method("open_channel", function!(open_channel, 0))?;
    native.define_singleton_method("ring", function!(ring, 3))
}

fn stand_by(ruby: &Ruby, sampling: Value, process: Value) -> Result<(), Error> {
    let (sampling, process) = (prepare(ruby, sampling)?, process_from(ruby, process)?);
    in_session(ruby, |session| session.stand_by(sampling, process))?.map_err(|reason| refusal(ruby, reason))
}

/// It stays open while the Collector runs or the profiler stands by. Returns why it could not be opened, or nil.
fn open_channel(ruby: &Ruby) -> Result<Option<String>, Error> {
    in_session(ruby, |session| {
        if session.control.channel.is_none() && session.control.usual_sampling().is_some() {
            session.control.channel = Some(on_demand::open_channel(session.profiler)?);
        }
        std::io::Result::Ok(())
    })
    .map(|opened| opened.err().map(|error| error.to_string()))
}

/// Returns the `errno`, or nil if the signal was sent.
fn ring(pid: i32, native_thread: i32, number: usize) -> Option<i32> {
    channel::ring(pid, native_thread, number).err().map(|error| error.raw_os_error().unwrap_or_default())
}
