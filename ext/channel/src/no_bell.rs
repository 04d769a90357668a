//! Other systems have no signal for one thread of another process, and so no channel.

use std::io;
use std::os::unix::net::UnixStream;

pub const IS_SUPPORTED: bool = false;
pub const SIGNAL: std::ffi::c_int = libc::SIGURG;

pub fn ring(_: i32, _: i32, _: usize) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn wait() -> Option<usize> {
    None
}

pub fn call_back(_: usize) -> io::Result<UnixStream> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn is_trusted(_: &UnixStream) -> bool {
    false
}
