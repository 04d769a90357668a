//! Finds out what a wait's descriptor leads to. It can run in the signal handler.

use std::ffi::c_int;

use capture::Walk;
use recording::kind::Details;
use vm::os::sockets::{self, Channel};
use vm::polls::Polled;

use super::wait_state::{NO_SOCKET, SOCKET};

/// The one descriptor that a wait is for. `of_receiver` is that of the IO whose method waits.
pub fn awaited(of_receiver: Option<c_int>, Polled(polled): Polled) -> Option<(c_int, Channel)> {
    let candidates = of_receiver.map_or(polled, |descriptor| [descriptor, -1]).into_iter().filter(|&it| it >= 0);
    let mut open = candidates.filter_map(|descriptor| Some((descriptor, sockets::channel(descriptor)?)));
    open.next().filter(|_| open.next().is_none())
}

pub fn kind_of(awaited: Option<(c_int, Channel)>) -> u32 {
    awaited.map_or(0, |(_, channel)| if channel == Channel::Socket { SOCKET } else { NO_SOCKET })
}

/// The ID of the peer's name, and what kind of descriptor it is.
pub fn describe(walk: &mut Walk, of_receiver: Option<c_int>, polled: Polled) -> Details {
    let awaited = awaited(of_receiver, polled);
    let socket = awaited.filter(|&(_, channel)| channel == Channel::Socket);
    let peer = socket.and_then(|(socket, _)| walk.tables()?.intern_name(|name| sockets::write_peer(socket, name)));
    [peer.unwrap_or_default().0, kind_of(awaited)]
}
