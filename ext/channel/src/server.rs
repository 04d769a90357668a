//! The thread that waits to be rung, and gives each call a thread of its own.

use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use concurrency::{Atomic, panics};

use crate::bell;
use crate::connection::Connection;
use crate::lines::Taken;

/// Callers know a process for one of ours by a thread with this name.
const THREAD_NAME: &str = "ddprof-control";
const BETWEEN_CALLS: Duration = Duration::from_millis(10);

/// Dropping it lets the calls that are under way finish.
pub struct Channel {
    thread: JoinHandle<()>,
    is_closed: Arc<Atomic<bool>>,
}

impl Channel {
    /// The caller must have every signal blocked, which the threads inherit.
    pub fn open(serve: impl Fn(&mut Connection) + Copy + Send + 'static) -> io::Result<Self> {
        if !bell::IS_SUPPORTED {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "it needs Linux"));
        }
        let is_closed = Arc::new(Atomic::new(false));
        let has_closed = is_closed.clone();
        let listen = move || {
            while !has_closed.get() {
                let Some(number) = bell::wait() else { continue };
                // A caller that finds every line taken rings again.
                Taken::next_free().map(|line| start_call(line, number, serve));
                std::thread::sleep(BETWEEN_CALLS);
            }
        };
        Ok(Self { thread: Builder::new().name(THREAD_NAME.into()).stack_size(128 << 10).spawn(listen)?, is_closed })
    }
}

fn start_call(line: Taken, number: usize, serve: impl Fn(&mut Connection) + Send + 'static) -> io::Result<()> {
    let call = move || {
        let mut connection = Connection::call_back(line, number)?;
        panics::contain(|| serve(&mut connection)).err().map(|panic| connection.refuse(&panic))
    };
    Builder::new().name("ddprof-call".into()).spawn(call).map(drop)
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.is_closed.set(true);
        // SAFETY: the handle keeps the thread's ID valid.
        unsafe { libc::pthread_kill(self.thread.as_pthread_t() as _, bell::SIGNAL) };
    }
}
