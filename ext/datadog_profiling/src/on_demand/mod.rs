//! Answers the command line, on threads of the channel's. The requests are a fixed few, and none names a file or code.

mod dump;
mod errand;
mod recording;
mod stacks;
mod status;

use std::io;

use channel::{Channel, Connection, Heard};
use serde::Deserialize;

use crate::profiler::Profiler;

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Request {
    Status,
    Dump,
    Record(recording::Wanted),
}

pub fn open_channel(profiler: &'static Profiler) -> io::Result<Channel> {
    vm::os::with_signals_blocked(|| Channel::open(move |connection| serve(profiler, connection)))
}

fn serve(profiler: &'static Profiler, connection: &mut Connection) {
    let Heard::Request(request) = connection.hear() else { return };
    let outcome = match request {
        Request::Status => Ok(_ = connection.answer(&status::of(profiler), &[])),
        Request::Dump => dump::of(profiler).map(|dump| _ = connection.answer(&dump, &[])),
        Request::Record(wanted) => recording::serve(profiler, connection, wanted),
    };
    outcome.unwrap_or_else(|why| connection.refuse(&why));
}
