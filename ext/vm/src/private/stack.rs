//! The frames that a sample shows: those of a fiber, on top of those of the fibers that wait for it to yield.

use std::ops::Range;

use super::frames::{RawFrame, VmStack};
use super::memory::Memory;

/// A longer chain loses the fibers at its root.
const MAX_FIBERS: usize = 8;

pub struct Stack {
    /// The leaf's first. Each has the index of its first frame in the whole.
    parts: [(usize, VmStack); MAX_FIBERS],
    count: usize,
    pub len: usize,
    /// The last frame's pc may lag behind the code that is running.
    has_stale_leaf: bool,
}

impl Stack {
    #[inline]
    pub fn new(leaf: VmStack) -> Self {
        Self { parts: [(0, leaf); MAX_FIBERS], count: 1, len: leaf.len, has_stale_leaf: false }
    }

    /// Puts another fiber's frames at the root. False if there is no room for more.
    pub fn add_caller(&mut self, caller: VmStack) -> bool {
        self.parts[..self.count].iter_mut().for_each(|(first, _)| *first += caller.len);
        self.parts[self.count] = (0, caller);
        (self.count, self.len) = (self.count + 1, self.len + caller.len);
        self.count < MAX_FIBERS
    }

    /// For a stack that a signal has interrupted. A JIT writes the pc of its frame only when that calls out.
    ///
    /// # Safety
    ///
    /// The stack must hold still.
    #[inline]
    pub unsafe fn distrust_compiled_leaf(&mut self) {
        // SAFETY: the caller vouches for the stack.
        self.has_stale_leaf = unsafe { self.parts[0].1.leaf_was_entered_compiled() };
    }

    /// # Safety
    ///
    /// As for [`VmStack::identities`].
    #[inline]
    pub unsafe fn identities(&self) -> impl Iterator<Item = RawFrame> {
        // SAFETY: the caller vouches for each fiber's stack.
        self.parts[..self.count].iter().flat_map(|(_, part)| unsafe { part.identities() })
    }

    /// The fiber that has the frame, and the frame's index there.
    #[inline(always)]
    fn locate(&self, index: usize) -> (VmStack, usize) {
        let (first, part) = self.parts.iter().find(|(first, _)| index >= *first).unwrap_or(&self.parts[0]);
        (*part, index - first)
    }

    /// As [`VmStack::frame`]. A pc that cannot be trusted reads 0.
    ///
    /// # Safety
    ///
    /// `index` must be below `len`, and the stack must still hold still.
    #[inline(always)]
    pub unsafe fn frame(&self, memory: &impl Memory, index: usize, known: usize) -> Option<Option<RawFrame>> {
        let ((part, place), is_stale) = (self.locate(index), self.has_stale_leaf && index + 1 == self.len);
        // SAFETY: the place is below that fiber's length.
        let frame = unsafe { part.frame(memory, place, known) }?;
        Some(frame.map(|frame| if is_stale { RawFrame { pc: 0, ..frame } } else { frame }))
    }

    /// # Safety
    ///
    /// [`Self::frame`] must have read the frame.
    pub unsafe fn is_method_body(&self, memory: &impl Memory, index: usize) -> bool {
        let (part, place) = self.locate(index);
        // SAFETY: the caller vouches for the frame.
        unsafe { part.is_method_body(memory, place) }
    }

    /// As many of the first of those frames as one fiber has, by their indices there. A stale leaf is left out.
    #[inline(always)]
    pub fn first_run(&self, indices: Range<usize>) -> (VmStack, Range<usize>) {
        let (part, place) = self.locate(indices.start);
        let count = indices.end.min(self.len - usize::from(self.has_stale_leaf)).saturating_sub(indices.start);
        (part, place..part.len.min(place + count))
    }
}
