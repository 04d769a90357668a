//! Questions about the last few frames of a fiber.

use std::ffi::c_int;

use rb_sys::ruby_value_type::RUBY_T_FILE;

use super::Vm;
use super::frames::VmStack;
use super::layout::{FILE_IO, IO_DESCRIPTOR};
use super::memory::Direct;
use super::pointers::FiberPointer;
use crate::token::Still;
use crate::{Value, object};

/// A bare `raise` is no more than this many frames above its `rescue`, even through a helper and its block.
const FRAMES_ABOVE_RESCUE: usize = 8;

impl Vm {
    /// The descriptor of the IO whose method is that many frames from the leaf. `Kernel`'s methods, such as `sleep`,
    /// have nothing to do with their receiver.
    ///
    /// # Safety
    ///
    /// The fiber must be alive and hold still.
    pub unsafe fn descriptor_at(&self, still: &impl Still, fiber: FiberPointer, depth: usize) -> Option<c_int> {
        // SAFETY: the caller vouches for the fiber, whose frames keep their receivers alive. The self-check has read
        // the descriptor of an IO, which has no structure until it is initialized.
        unsafe {
            let stack = VmStack::of_fiber(&Direct, &self.layout, fiber)?;
            let index = stack.len.checked_sub(depth + 1).filter(|_| self.reads_descriptors)?;
            let is_io = |&receiver: &Value| object::flags(still, receiver) & object::TYPE_MASK == RUBY_T_FILE as Value;
            let receiver = Some(stack.receiver(index)).filter(is_io)?;
            let frame = stack.frame(&Direct, index, 0)?.filter(|frame| frame.entry != 0)?;
            frame.method(&Direct).filter(|method| method.owner as Value != rb_sys::rb_mKernel)?;
            let io = Some(*((receiver as usize + FILE_IO) as *const usize)).filter(|&io| io != 0)?;
            Some(*((io + IO_DESCRIPTOR) as *const c_int)).filter(|&descriptor| descriptor >= 0)
        }
    }

    /// True in a `rescue` or `ensure` clause that an exception has led to, and in what that has just called.
    ///
    /// # Safety
    ///
    /// The fiber must be alive and hold still.
    pub unsafe fn is_rescuing(&self, _: &impl Still, fiber: FiberPointer) -> bool {
        // SAFETY: the caller vouches for the fiber, and every index is below the length.
        unsafe {
            VmStack::of_fiber(&Direct, &self.layout, fiber)
                .is_some_and(|stack| (0..stack.len).rev().take(FRAMES_ABOVE_RESCUE).any(|index| stack.is_rescue(index)))
        }
    }
}
