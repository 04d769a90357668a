//! What is kept of a sample for as long as its memory is in use, and a bounded list of those of `malloc`.

use std::sync::{Arc, Weak};

use accounting::Random;
use profile::StackId;
use profile::dictionary::Marks;
use recording::kind::{Kind, amount};
use recording::record::{Event, ThreadId};
use recording::{Closing, Estimate};
use vm::malloc::Domain;

use crate::blocks::Block;
use crate::context::Request;
use crate::thread::Thread;
use crate::unnamed::PendingStack;
use crate::walk::Walk;

/// At this length the list keeps a random part of its smaller samples, with more weight each.
const MAX_PIECES: usize = 16_000;

/// Where and when memory was allocated.
#[derive(Clone)]
pub struct Birth {
    pub stack: StackId,
    pending_stack: Option<PendingStack>,
    thread: ThreadId,
    request: Option<Arc<Request>>,
    /// By the monotonic clock.
    at: u64,
}

impl Birth {
    pub fn new(walk: &mut Walk, thread: Option<&Thread>, at: u64) -> Self {
        let (stack, request) = (walk.origin.stack, thread.and_then(Thread::request));
        Self { stack, pending_stack: walk.pending_stack(), thread: walk.origin.thread, request, at }
    }

    /// Takes the stack if it is the one that it waits for, and says whether it was.
    pub fn name_stack(&mut self, pending: PendingStack, stack: StackId) -> bool {
        (self.pending_stack == Some(pending)).then(|| self.stack = stack).is_some()
    }

    /// `None` if the recording is not about this memory.
    pub fn estimate(&self, closing: &Closing, event: Event, values: [f64; 2]) -> Option<Estimate> {
        let request = self.request.as_ref();
        closing.covers(self.thread, request.map_or(0, |request| request.id), self.at).then(|| Estimate {
            stack: self.stack,
            event,
            endpoint: request.and_then(|request| request.name()),
            texts: Vec::new(),
            values,
        })
    }
}

/// A sampled call of `malloc` or its kin.
pub struct SampledBlock {
    /// How many new bytes it stands for.
    pub bytes: u64,
    /// It leads nowhere if the block has been freed, or if no source follows the blocks of its domain.
    pub block: Weak<Block>,
    /// By the monotonic clock.
    pub at: u64,
}

/// Samples that have one domain and one stack.
#[derive(Clone, Copy)]
pub struct SampledBlocks<'a> {
    pub domain: Domain,
    pub all: &'a [SampledBlock],
}

impl SampledBlocks<'_> {
    pub fn bytes(&self) -> u64 {
        self.all.iter().map(|sampled| sampled.bytes).sum()
    }

    pub fn last_at(&self) -> u64 {
        self.all.last().map_or(0, |last| last.at)
    }

    /// Makes one record for them all, of a kind that counts bytes.
    pub fn emit(&self, walk: &mut Walk, kind: &'static Kind) {
        walk.emit(Event::plain(kind), self.last_at(), [amount(self.bytes() as f64), 0]);
    }
}

/// The bytes that one call has added to a block, with what the source wants to remember of them.
pub struct Piece<T> {
    pub birth: Birth,
    pub extra: T,
    block: Weak<Block>,
    /// What the bytes would have been before the block first shrank. All its pieces shrink alike.
    unshrunk_bytes: f64,
}

impl<T> Piece<T> {
    /// `None` if it has been freed.
    pub fn block(&self) -> Option<Arc<Block>> {
        self.block.upgrade()
    }

    pub fn bytes(&self) -> f64 {
        self.block().map_or(0.0, |block| self.unshrunk_bytes * block.remainder())
    }
}

pub struct LiveBlocks<T> {
    pieces: Vec<Piece<T>>,
    pruned_at: usize,
    /// Lighter pieces are kept by chance, and then weigh this much.
    least_bytes: f64,
    random: Random,
}

impl<T> LiveBlocks<T> {
    pub fn new(seed: u64) -> Self {
        Self { pieces: Vec::new(), pruned_at: 0, least_bytes: 0.0, random: Random::seeded(seed) }
    }

    /// Oldest first. Some may have been freed.
    pub fn pieces(&mut self) -> &mut [Piece<T>] {
        &mut self.pieces
    }

    /// `describe` is called only if the sample is kept.
    pub fn add(&mut self, sampled: &SampledBlock, describe: impl FnOnce() -> (Birth, T)) {
        if self.pieces.len() >= (2 * self.pruned_at).clamp(256, MAX_PIECES) {
            self.prune();
        }
        let Some(block) = sampled.block.upgrade() else { return };
        if let Some(bytes) = self.random.thin(sampled.bytes as f64, self.least_bytes) {
            let ((birth, extra), unshrunk_bytes) = (describe(), bytes / block.remainder().max(f64::MIN_POSITIVE));
            self.pieces.push(Piece { birth, extra, block: sampled.block.clone(), unshrunk_bytes });
        }
    }

    fn prune(&mut self) {
        self.pieces.retain(|piece| piece.bytes() > 0.0);
        if self.pieces.len() < MAX_PIECES / 8 {
            self.least_bytes /= 2.0;
        }
        while self.pieces.len() > MAX_PIECES * 3 / 4 {
            let mut sizes: Vec<_> = self.pieces.iter().map(Piece::bytes).collect();
            let middle = sizes.len() / 2;
            self.least_bytes = 2.0 * *sizes.select_nth_unstable_by(middle, f64::total_cmp).1;
            self.pieces.retain_mut(|piece| {
                let bytes = piece.bytes();
                let kept = self.random.thin(bytes, self.least_bytes).filter(|_| bytes > 0.0);
                kept.map(|kept| piece.unshrunk_bytes *= kept / bytes).is_some()
            });
        }
        self.pruned_at = self.pieces.len();
    }

    pub fn name_stack(&mut self, pending: PendingStack, stack: StackId) {
        let births = self.pieces.iter_mut().rev().map(|piece| &mut piece.birth);
        let recent = births.take_while(|birth| birth.pending_stack.is_none_or(|own| own >= pending));
        recent.for_each(|birth| _ = birth.name_stack(pending, stack));
    }

    pub fn mark_ids(&self, marks: &mut Marks) {
        self.pieces.iter().for_each(|piece| marks.stack(piece.birth.stack));
    }
}
