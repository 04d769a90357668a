//! One call. The caller sends lines of JSON. Each answer is a line of JSON, and then as many raw bytes as its `bytes` says.

use std::io::{self, ErrorKind, Read};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bell;
use crate::lines::{self, Taken};

const MAX_REQUEST_BYTES: usize = 1024;
/// A caller that says nothing for this long, or takes this long to read an answer, is hung up on.
const PATIENCE: Duration = Duration::from_secs(30);
const BETWEEN_REQUESTS: Duration = Duration::from_millis(10);
/// How long one read or write waits.
const TURN: Duration = Duration::from_millis(50);

pub enum Heard<T> {
    Request(T),
    /// The process is ending, and waits briefly for a last answer.
    Ending,
    /// The caller has gone, or has been refused.
    Nothing,
}

pub struct Connection {
    /// The line closes it.
    stream: ManuallyDrop<UnixStream>,
    line: Taken,
    unread: Vec<u8>,
    heard_at: Option<Instant>,
}

fn can_go_on(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl Connection {
    /// `None` if nobody listens there, or a user who gets no answer.
    pub(crate) fn call_back(line: Taken, number: usize) -> Option<Self> {
        let stream = ManuallyDrop::new(bell::call_back(number).ok()?);
        line.own(stream.as_raw_fd());
        stream.set_read_timeout(Some(TURN)).and_then(|()| stream.set_write_timeout(Some(TURN))).ok()?;
        bell::is_trusted(&stream).then_some(Self { stream, line, unread: Vec::new(), heard_at: None })
    }

    pub fn hear<T: DeserializeOwned>(&mut self) -> Heard<T> {
        self.heard_at.inspect(|last| std::thread::sleep(BETWEEN_REQUESTS.saturating_sub(last.elapsed())));
        let started = Instant::now();
        while self.line.0.is_intact() {
            if lines::is_winding_up() {
                return Heard::Ending;
            }
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                self.heard_at = Some(Instant::now());
                let request = serde_json::from_slice(self.unread.drain(..=end).as_slice());
                return request
                    .map_or_else(|error| self.give_up(&format!("the request is malformed: {error}")), Heard::Request);
            }
            let mut room = vec![0; MAX_REQUEST_BYTES - self.unread.len()];
            if room.is_empty() {
                return self.give_up(&format!("the request is longer than {MAX_REQUEST_BYTES} bytes"));
            } else if started.elapsed() > PATIENCE {
                return self.give_up(&format!("no request came for {} s", PATIENCE.as_secs()));
            }
            match self.stream.read(&mut room) {
                Ok(count @ 1..) => self.unread.extend(&room[..count]),
                Err(error) if can_go_on(&error) => {}
                _ => break,
            }
        }
        Heard::Nothing
    }

    /// For work that takes long.
    pub fn is_still_wanted(&self) -> bool {
        let mut hung_up = libc::pollfd { fd: self.stream.as_raw_fd(), events: 0, revents: 0 };
        // SAFETY: the call reads and writes that one entry.
        !lines::is_winding_up() && self.line.0.is_intact() && unsafe { libc::poll(&mut hung_up, 1, 0) } <= 0
    }

    /// False if the caller has not taken it. `answer` must be a struct or a map.
    pub fn answer(&mut self, answer: &impl Serialize, attachment: &[u8]) -> bool {
        #[derive(Serialize)]
        struct Head<'a, T> {
            #[serde(flatten)]
            answer: &'a T,
            bytes: usize,
        }
        let deadline = Instant::now() + PATIENCE;
        serde_json::to_vec(&Head { answer, bytes: attachment.len() })
            .is_ok_and(|head| [&head[..], b"\n", attachment].into_iter().all(|part| self.send(part, deadline)))
    }

    pub fn refuse(&mut self, why: &str) {
        self.answer(&serde_json::json!({ "error": why }), &[]);
    }

    fn give_up<T>(&mut self, why: &str) -> Heard<T> {
        self.refuse(why);
        Heard::Nothing
    }

    fn send(&self, mut bytes: &[u8], deadline: Instant) -> bool {
        while !bytes.is_empty() && Instant::now() < deadline && self.line.0.is_intact() {
            // SAFETY: the pointer and length are those of `bytes`.
            let sent =
                unsafe { libc::send(self.stream.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) };
            match usize::try_from(sent) {
                Ok(count) => bytes = &bytes[count..],
                Err(_) if can_go_on(&io::Error::last_os_error()) => {}
                Err(_) => break,
            }
        }
        bytes.is_empty()
    }
}
