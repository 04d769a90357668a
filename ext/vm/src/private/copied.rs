//! Copies the frames of a thread that has the GVL and is asleep in the kernel.
//!
//! Nothing keeps that thread from waking, so every read is checked, and the copy counts only if its CPU clock has stood
//! still. The frames get their names later, from somebody who has the GVL.

use super::Vm;
use super::fibers::Callers;
use super::frames::RawFrame;
use super::memory::{Buffered, Memory};
use super::pointers::{FiberPointer, ThreadPointer};
use crate::Value;
use crate::gc_hold::Hold;
use crate::truncation::kept_ends;

/// A deeper stack is not copied.
const MAX_FRAMES: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CopiedFrame {
    pub raw: RawFrame,
    pub is_method_body: bool,
}

/// Root first, and `None` for the gap in a deep stack. Its keeper must mark its objects from before the hold ends.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct CopiedStack(pub(super) Vec<Option<CopiedFrame>>);

impl CopiedStack {
    /// Calls the function with each object that it refers to, and keeps the address that it returns.
    pub fn update_objects(&mut self, update: &dyn Fn(Value) -> Value) {
        let objects = self.0.iter_mut().flatten().flat_map(|frame| [&mut frame.raw.iseq, &mut frame.raw.entry]);
        objects.filter(|object| **object != 0).for_each(|object| *object = update(*object as Value) as usize);
    }
}

impl Vm {
    /// `has_not_run` says whether the thread has stood still since before this call.
    pub fn copy_stack(
        &self,
        _: &Hold,
        (thread, callers): (ThreadPointer, Callers),
        max_frames: usize,
        has_not_run: impl FnOnce() -> bool,
    ) -> Option<CopiedStack> {
        let memory = Buffered::open()?;
        let mut frames = Vec::new();
        // SAFETY: `Buffered` reads any address, and every index is below the length.
        unsafe {
            let fiber = FiberPointer(memory.word(thread.0 + self.layout.thread_context)?);
            let stack = self.stack_of(&memory, fiber, callers).filter(|stack| stack.len <= MAX_FRAMES)?;
            for index in 0..stack.len {
                let copy = |raw| Some(CopiedFrame { raw, is_method_body: stack.is_method_body(&memory, index) });
                frames.extend(stack.frame(&memory, index, 0)?.map(copy));
            }
        }
        if frames.len() > max_frames {
            let (root, leaf) = kept_ends(max_frames);
            frames.splice(root..frames.len() - leaf, [None]);
        }
        has_not_run().then_some(CopiedStack(frames))
    }
}
