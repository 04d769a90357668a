//! How a caller wakes the channel's thread, and how that finds the caller. It is all that is particular to Linux.

use std::ffi::c_int;
use std::io;
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

pub const IS_SUPPORTED: bool = true;

/// It is ignored by default, so one that goes astray is harmless.
pub const SIGNAL: c_int = libc::SIGURG;

/// The start of `siginfo_t`, as `sigqueue` fills it.
#[repr(C)]
struct Queued {
    head: [c_int; 3],
    sender: Sender,
}

#[repr(C)]
struct Sender {
    pid: libc::pid_t,
    uid: libc::uid_t,
    value: usize,
}

/// Asks that thread of that process to call back at the socket with this number.
pub fn ring(pid: i32, native_thread: i32, number: usize) -> io::Result<()> {
    // SAFETY: zeroes are a valid `siginfo_t`, which is larger than `Queued` and as aligned. The call only reads it.
    let outcome = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        (info.si_signo, info.si_code) = (SIGNAL, libc::SI_QUEUE);
        (*(&raw mut info).cast::<Queued>()).sender = Sender { pid: libc::getpid(), uid: libc::getuid(), value: number };
        libc::syscall(libc::SYS_rt_tgsigqueueinfo, pid, native_thread, SIGNAL, &raw const info)
    };
    if outcome == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Sleeps until the calling thread, which has every signal blocked, is woken. Returns the number if that was a ring.
pub fn wait() -> Option<usize> {
    // SAFETY: zeroes are a valid signal set and `siginfo_t`, whose value is read only for the code that has one.
    unsafe {
        let (mut signals, mut info): (libc::sigset_t, libc::siginfo_t) = std::mem::zeroed();
        libc::sigaddset(&mut signals, SIGNAL);
        (libc::sigwaitinfo(&signals, &mut info) == SIGNAL).then_some(())?;
        match info.si_code {
            libc::SI_QUEUE => return Some(info.si_value().sival_ptr as usize),
            _ if info.si_code <= 0 && info.si_pid() == libc::getpid() => {}
            // It was sent to the process as a whole, so it is the application's.
            _ => _ = libc::syscall(libc::SYS_tgkill, libc::getpid(), libc::getpid(), SIGNAL),
        }
        None
    }
}

/// The name is in the abstract namespace, so it is no file, and no number can make it another program's.
pub fn call_back(number: usize) -> io::Result<UnixStream> {
    UnixStream::connect_addr(&SocketAddr::from_abstract_name(format!("datadog-profiling/{number:x}"))?)
}

/// True if the other end belongs to root, or to the user that this process runs as now.
pub fn is_trusted(stream: &UnixStream) -> bool {
    let (mut peer, mut length) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the call writes no more than the length that it is given.
    unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut length)
            == 0
            && [0, libc::geteuid()].contains(&peer.uid)
    }
}
