//! The operations that a fiber is inside of: queries, calls to other hosts, views and the application's own.

use std::sync::Arc;

use concurrency::Atomic;
use profile::LabelSetId;
use profile::dictionary::Dictionary;
use recording::record::{OPERATION_MARK, RequestId};

/// How deep operations can nest.
pub const MAX_OPERATIONS: usize = 1_000;

/// What an operation is called, as a label.
pub struct OperationName {
    pub key: Box<[u8]>,
    pub text: Box<[u8]>,
    /// One more than a generation of the dictionary, and the set of this label alone in that.
    pub(crate) interned: (Atomic<u32>, Atomic<u32>),
}

impl OperationName {
    pub fn new(kind: &[u8], text: &[u8]) -> Self {
        Self { key: [&[OPERATION_MARK], kind].concat().into(), text: text.into(), interned: Default::default() }
    }
}

/// Nanoseconds, and the part of them that went to garbage collection or to waiting for the GVL.
#[derive(Clone, Copy, Default)]
pub struct Elapsed {
    pub time: u64,
    pub delay: u64,
}

impl Elapsed {
    pub fn minus(self, other: Self) -> Self {
        Self { time: self.time.saturating_sub(other.time), delay: self.delay.saturating_sub(other.delay) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { time: self.time + other.time, delay: self.delay + other.delay }
    }
}

pub struct OpenOperation {
    pub name: Arc<OperationName>,
    /// Tells its kind from others, so that an operation whose end was never told cannot take another's.
    pub kind: u64,
    /// The clocks and [`OpenOperations::covered`] as it began.
    pub began: Elapsed,
    pub covered: Elapsed,
    pub request: RequestId,
}

#[derive(Default)]
pub struct OpenOperations {
    open: Vec<OpenOperation>,
    /// The start of the profiler since which they are open.
    run: u64,
    /// The self time of all that have ended. What it gains while one is open is that of the operations inside it.
    pub covered: Elapsed,
}

impl OpenOperations {
    /// Forgets those of an earlier run, whose ends may have come while the profiler was off.
    pub fn continue_run(&mut self, run: u64) {
        if std::mem::replace(&mut self.run, run) != run {
            self.open.clear();
        }
    }

    /// Returns how many it had to give up to make room.
    pub fn begin(&mut self, operation: OpenOperation) -> usize {
        let lost = if self.open.len() == MAX_OPERATIONS { self.open.drain(..).count() } else { 0 };
        self.open.push(operation);
        lost
    }

    /// Ends the innermost of that kind, and says whether it is inside another of the same name.
    pub fn end(&mut self, kind: u64) -> Option<(OpenOperation, bool)> {
        self.open.truncate(self.open.iter().rposition(|open| open.kind == kind)? + 1);
        let ended = self.open.pop()?;
        let is_nested = self.open.iter().any(|outer| outer.kind == kind && outer.name.text == ended.name.text);
        Some((ended, is_nested))
    }

    /// Drops what a request has left open, as it does if an interrupt comes between a beginning and its `ensure`.
    pub(super) fn abandon(&mut self, request: RequestId) {
        self.open.retain(|open| open.request != request);
    }

    /// Adds a label for the innermost operation of each kind.
    pub(super) fn intern(&self, dictionary: &mut Dictionary, base: LabelSetId) -> Option<LabelSetId> {
        let is_innermost =
            |&(at, open): &(usize, &OpenOperation)| self.open[at + 1..].iter().all(|it| it.kind != open.kind);
        let mut innermost = self.open.iter().enumerate().filter(is_innermost);
        innermost.try_fold(base, |set, (_, open)| dictionary.label(set, &open.name.key, &open.name.text))
    }
}
