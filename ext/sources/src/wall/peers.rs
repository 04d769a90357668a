//! Finds out what a wait's descriptor leads to. It can run in the signal handler.

use std::ffi::c_int;

use capture::Walk;
use recording::kind::Details;
use vm::os::sockets::{self, Channel};
use vm::polls::Polled;

use super::wait_state::{NO_SOCKET, SOCKET};

/// The ID of the peer's name, and what kind of descriptor it is. `of_receiver` is that of the IO whose method waits.
pub fn describe(walk: &mut Walk, of_receiver: Option<c_int>, Polled(polled): Polled) -> Details {
    let candidates = of_receiver.map_or(polled, |descriptor| [descriptor, -1]).into_iter().filter(|&it| it >= 0);
    let mut open = candidates.filter_map(|descriptor| Some((descriptor, sockets::channel(descriptor)?)));
    match (open.next(), open.next()) {
        (Some((socket, Channel::Socket)), None) => {
            let peer = walk.tables().and_then(|tables| tables.intern_name(|name| sockets::write_peer(socket, name)));
            [peer.unwrap_or_default().0, SOCKET]
        }
        (Some((_, Channel::Other)), None) => [0, NO_SOCKET],
        _ => [0; 2],
    }
}
