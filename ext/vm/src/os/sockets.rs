//! Asks the kernel what is at the other end of a descriptor. Nothing here allocates.

use std::ffi::c_int;
use std::fmt::Write;
use std::net::{IpAddr, SocketAddr};

use crate::names::Name;

/// Linux gives the ports from this one up to connections that go out.
const FIRST_EPHEMERAL_PORT: u16 = 32_768;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Socket,
    /// A pipe, a terminal or a file.
    Other,
}

/// `None` if the descriptor is closed, or is only a means to wake a thread, as an eventfd is.
pub fn channel(descriptor: c_int) -> Option<Channel> {
    // SAFETY: zeroes are a valid `stat`, and the call only writes it.
    let mode = unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some(status.st_mode)?
    };
    match mode & libc::S_IFMT {
        0 => None,
        libc::S_IFSOCK => Some(Channel::Socket),
        _ => Some(Channel::Other),
    }
}

type Question = unsafe extern "C" fn(c_int, *mut libc::sockaddr, *mut libc::socklen_t) -> c_int;

fn address(socket: c_int, ask: Question) -> Option<libc::sockaddr_storage> {
    // SAFETY: zeroes are a valid address, and the call writes no more than the length that it is given.
    unsafe {
        let mut address: libc::sockaddr_storage = std::mem::zeroed();
        let mut length = size_of_val(&address) as libc::socklen_t;
        (ask(socket, (&raw mut address).cast(), &mut length) == 0).then_some(address)
    }
}

fn host_and_port(address: &libc::sockaddr_storage) -> Option<SocketAddr> {
    let storage = std::ptr::from_ref(address);
    // SAFETY: the storage has the size and alignment of every kind of address, and its family says which it holds.
    let (host, port): (IpAddr, _) = unsafe {
        match address.ss_family.into() {
            libc::AF_INET => {
                let address = &*storage.cast::<libc::sockaddr_in>();
                (address.sin_addr.s_addr.to_ne_bytes().into(), address.sin_port)
            }
            libc::AF_INET6 => {
                let address = &*storage.cast::<libc::sockaddr_in6>();
                (address.sin6_addr.s6_addr.into(), address.sin6_port)
            }
            _ => return None,
        }
    };
    Some(SocketAddr::new(host.to_canonical(), u16::from_be(port)))
}

/// An accepted socket has the options of the one that listens, and servers set this one. It also has that one's port.
fn was_accepted(socket: c_int, peer: SocketAddr) -> bool {
    let (mut reuses, mut length): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
    // SAFETY: the call writes no more than the length that it is given.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_REUSEADDR, (&raw mut reuses).cast(), &mut length) };
    let own = || host_and_port(&address(socket, libc::getsockname)?);
    reuses != 0 || own().is_none_or(|own| own.port() < peer.port().min(FIRST_EPHEMERAL_PORT))
}

/// Writes the host and port, or the path, that a socket has connected to. The address of a client is its user's data,
/// so for a socket that was accepted it writes nothing.
pub fn write_peer(socket: c_int, name: &mut Name) {
    let Some(peer) = address(socket, libc::getpeername) else { return };
    if c_int::from(peer.ss_family) == libc::AF_UNIX {
        // SAFETY: the storage has the size and alignment of every kind of address, and its family says which it holds.
        let path = unsafe { &*(&raw const peer).cast::<libc::sockaddr_un>() }.sun_path.map(|byte| byte as u8);
        // A name in Linux's abstract namespace begins with a zero.
        let is_abstract = path[0] == 0 && path[1] != 0;
        name.push(if is_abstract { b"@" } else { b"" });
        name.push(path[is_abstract.into()..].split(|&byte| byte == 0).next().unwrap_or_default());
    } else if let Some(peer) = host_and_port(&peer).filter(|&peer| !was_accepted(socket, peer)) {
        let _ = write!(name, "{peer}");
    }
}
