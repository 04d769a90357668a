//! One sample on its way through the queue: a small record of fixed size whose IDs point into the dictionary.

use profile::dictionary::Marks;
use profile::{LabelSetId, StackId, StringId};

use crate::kind::{Details, Kind};

/// In the dictionary, a span is one label with this key, whose value is [`Span::to_bytes`].
pub const SPAN_KEY: &[u8] = b"";

/// In the dictionary, the key of an operation's label is this byte and then its kind.
pub const OPERATION_MARK: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub id: u64,
    pub local_root_id: u64,
    pub trace_id: u128,
}

impl Span {
    pub fn to_bytes(self) -> [u8; 32] {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&self.id.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.local_root_id.to_le_bytes());
        bytes[16..].copy_from_slice(&self.trace_id.to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (id, rest) = bytes.split_first_chunk()?;
        let (root, trace) = rest.split_first_chunk()?;
        let trace_id = u128::from_le_bytes(trace.try_into().ok()?);
        Some(Self { id: u64::from_le_bytes(*id), local_root_id: u64::from_le_bytes(*root), trace_id })
    }
}

/// Zero stands for no thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ThreadId {
    pub native: u32,
    /// Counts the Ruby threads of the process, since native threads are shared and reused.
    pub serial: u32,
}

impl std::fmt::Display for ThreadId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} ({})", self.native, self.serial)
    }
}

/// Zero stands for no request.
pub type RequestId = u32;

/// Where something happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub stack: StackId,
    pub labels: LabelSetId,
    pub thread: ThreadId,
    pub thread_name: StringId,
    pub request: RequestId,
}

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub kind: &'static Kind,
    pub details: Details,
}

impl Event {
    /// For a kind whose labels need no details.
    #[inline]
    pub fn plain(kind: &'static Kind) -> Self {
        Self { kind, details: [0; 2] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub origin: Origin,
    pub event: Event,
    /// By the monotonic clock.
    pub end_ns: u64,
    /// The kind's [`Measure`](crate::kind::Measure) says what they are.
    pub values: [u64; 2],
}

const _: () = assert!(size_of::<Record>() <= 64);

/// Keeps the dictionary's entries that a sample refers to.
pub fn mark(origin: &Origin, event: &Event, marks: &mut Marks) {
    marks.stack(origin.stack);
    marks.labels(origin.labels);
    marks.string(origin.thread_name);
    event.kind.mark(event.details, marks);
}
