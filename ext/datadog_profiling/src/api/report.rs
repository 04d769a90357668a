//! The `report` crate, as methods of `Native`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use magnus::{Error, Object, RArray, RModule, RString, Ruby, TryConvert, Value, function};
use profile::compression::{self, Compression};
use report::{Answer, Command, Input, Progress};
use vm::blocking::without_gvl;

use super::calls::gvl;
use crate::{memory, plain_data};

/// How long an interrupt or a word of progress may have to wait.
const TURN: Duration = Duration::from_millis(100);

pub fn define(_ruby: &Ruby, native: RModule) -> Result<(), Error> {
    native.define_singleton_method("query", function!(query, 2))?;
    native.define_singleton_method("prefer_huge_pages", function!(memory::prefer_huge_pages, 0))?;
    native.define_singleton_method("gzip", function!(gzip, 1))
}

fn out_of_memory(ruby: &Ruby) -> Error {
    Error::new(ruby.exception_no_mem_error(), "the process has too little memory for this profile")
}

fn bytes(ruby: &Ruby, string: RString) -> Result<Vec<u8>, Error> {
    // SAFETY: the bytes are copied before any Ruby code can run.
    memory::has_room(string.len()).then(|| unsafe { string.as_slice() }.to_vec()).ok_or_else(|| out_of_memory(ruby))
}

fn gzip(ruby: &Ruby, profile: RString) -> Result<RString, Error> {
    let profile = bytes(ruby, profile)?;
    without_gvl(&gvl(ruby), || compression::transcode(&profile, Compression::GZIP, usize::MAX))
        .map(|packed| ruby.str_from_slice(&packed))
        .map_err(|error| Error::new(ruby.exception_arg_error(), error.to_string()))
}

/// Each input is an array of paths, or the bytes of a profile. Yields the files read, the files found and any new
/// warnings from time to time. Returns the fields of an [`Answer`].
fn query(ruby: &Ruby, command: Value, inputs: RArray) -> Result<(RString, RString, Value, bool), Error> {
    let command: Command = plain_data::from_ruby(ruby, command)?;
    let inputs = inputs.into_iter().map(|input| match RString::from_value(input) {
        Some(profile) => bytes(ruby, profile).map(Input::Bytes),
        None => Vec::<PathBuf>::try_convert(input).map(Input::Paths),
    });
    let inputs = inputs.collect::<Result<Vec<_>, Error>>()?;

    let progress = Arc::new(Progress::default());
    let answer = follow(ruby, command, inputs, &progress).inspect_err(|_| progress.cancel())?;
    let data = plain_data::to_ruby(ruby, &answer.data)?;
    Ok((ruby.str_new(&answer.text), ruby.str_from_slice(&answer.file), data, answer.failed))
}

/// Runs the command on a thread of its own, so that this one can take interrupts.
fn follow(ruby: &Ruby, command: Command, inputs: Vec<Input>, progress: &Arc<Progress>) -> Result<Answer, Error> {
    let failed = |message: String| Error::new(ruby.exception_runtime_error(), message);
    let (sender, mut receiver) = mpsc::channel();
    let shared = Arc::clone(progress);
    thread::Builder::new()
        .spawn(move || sender.send(command.run(&inputs, &shared)))
        .map_err(|error| failed(format!("cannot start a thread: {error}")))?;
    loop {
        let waiting = &mut receiver;
        let received = without_gvl(&gvl(ruby), move || waiting.recv_timeout(TURN));
        ruby.thread_check_ints()?;
        if ruby.block_given() {
            let (read, found) = progress.files();
            ruby.yield_values::<_, Value>((read, found, progress.take_warnings()))?;
        }
        match received {
            Ok(answer) => return answer.map_err(|error| Error::new(ruby.exception_arg_error(), error.to_string())),
            Err(RecvTimeoutError::Timeout) if memory::keeps_a_thread_waiting() => return Err(out_of_memory(ruby)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(failed("the query failed on an internal error".into())),
        }
    }
}
