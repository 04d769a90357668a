//! One sample on its way through the queue: a small record of fixed size whose IDs point into the dictionary.

use crate::dictionary::Marks;
use crate::{LabelSetId, StackId, StringId};

/// Allocation weights are fractions, counted in these parts of an object.
pub const WEIGHT_UNIT: u64 = 256;

/// In the dictionary, a span is one label with this key, whose value is [`Span::to_bytes`].
pub const SPAN_KEY: &[u8] = b"";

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

/// Indices into [`GC_CAUSES`] and [`GC_REASONS`]. A collection with a reason is a major one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Collection {
    pub cause: u8,
    pub reason: u8,
}

/// Values of `GC.latest_gc_info(:gc_by)` with their labels. The first stands for a collection that no hook saw.
pub const GC_CAUSES: [(&str, &str); 7] = [
    ("", ""),
    ("", "unknown"),
    ("newobj", "object allocation"),
    ("malloc", "malloc()"),
    ("method", "GC.start()"),
    ("capi", "rb_gc()"),
    ("stress", "stress"),
];

/// Values of `GC.latest_gc_info(:major_by)` with their labels. The first stands for a minor collection.
pub const GC_REASONS: [(&str, &str); 7] = [
    ("", ""),
    ("", "unknown"),
    ("nofree", "not enough free slots (NOFREE)"),
    ("oldgen", "old generation full (OLDGEN)"),
    ("shady", "too many objects without write barriers (SHADY)"),
    ("force", "requested (FORCE)"),
    ("oldmalloc", "heap bytes allocated threshold (OLDMALLOC)"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    Cpu,
    Gc(Collection),
    Wait,
    /// Part of a wait that is seen again and again. It joins the thread's last record if nothing has changed.
    PolledWait,
    GvlWait {
        holder: RequestId,
        holder_name: StringId,
    },
    /// `vm_type` is the name of the object's `T_` constant.
    Allocation {
        class: StringId,
        vm_type: StringId,
        exact: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub origin: Origin,
    pub event: Event,
    /// By the monotonic clock.
    pub end_ns: u64,
    /// CPU and wall nanoseconds, or for an allocation its weight and 0.
    pub values: [u64; 2],
}

pub const WORDS: usize = 8;

fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

impl Record {
    #[inline]
    pub fn pack(&self) -> [u64; WORDS] {
        let (kind, detail) = match self.event {
            Event::Cpu => (0, 0),
            Event::Gc(collection) => (1, join(collection.cause.into(), collection.reason.into())),
            Event::Wait => (2, 0),
            Event::PolledWait => (3, 0),
            Event::GvlWait { holder, holder_name } => (4, join(holder, holder_name.0)),
            Event::Allocation { class, vm_type, exact } => (5 + u64::from(exact), join(class.0, vm_type.0)),
        };
        let Origin { stack, labels, thread, thread_name, request } = self.origin;
        let [first, second] = self.values;
        let (place, thread) = (join(stack.0, labels.0), join(thread.native, thread.serial));
        [kind, detail, place, thread, join(thread_name.0, request), self.end_ns, first, second]
    }

    pub fn unpack([kind, detail, place, thread, owner, end_ns, first, second]: [u64; WORDS]) -> Self {
        let [detail, place, thread, owner] =
            [detail, place, thread, owner].map(|word| (word as u32, (word >> 32) as u32));
        let event = match kind {
            0 => Event::Cpu,
            1 => Event::Gc(Collection { cause: detail.0 as u8, reason: detail.1 as u8 }),
            2 => Event::Wait,
            3 => Event::PolledWait,
            4 => Event::GvlWait { holder: detail.0, holder_name: StringId(detail.1) },
            _ => Event::Allocation { class: StringId(detail.0), vm_type: StringId(detail.1), exact: kind == 6 },
        };
        let origin = Origin {
            stack: StackId(place.0),
            labels: LabelSetId(place.1),
            thread: ThreadId { native: thread.0, serial: thread.1 },
            thread_name: StringId(owner.0),
            request: owner.1,
        };
        Self { origin, event, end_ns, values: [first, second] }
    }
}

impl Marks<'_> {
    pub fn sample(&mut self, origin: &Origin, event: &Event) {
        self.stack(origin.stack);
        self.labels(origin.labels);
        self.string(origin.thread_name);
        match *event {
            Event::GvlWait { holder_name, .. } => self.string(holder_name),
            Event::Allocation { class, vm_type, .. } => [class, vm_type].into_iter().for_each(|id| self.string(id)),
            _ => {}
        }
    }
}
