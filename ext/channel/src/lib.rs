//! The local channel over which the command line talks to a running process.
//!
//! The process listens on nothing. One thread of ours sleeps until a caller rings it with a signal that is meant for that
//! thread alone, which the kernel allows only to the same user and to root. The signal carries a number that names a
//! socket of the caller's, and the process calls back. So between calls there is no descriptor that the application could
//! close or a child inherit, and nothing is left after `kill -9`.

#[cfg_attr(not(all(target_os = "linux", not(feature = "portable"))), path = "no_bell.rs")]
mod bell;
mod connection;
mod lines;
mod server;

pub use bell::ring;
pub use connection::{Connection, Heard};
pub use lines::{after_fork_in_child, is_in_use, wind_up};
pub use server::Channel;
