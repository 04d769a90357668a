//! Finds the fiber that has resumed another, and tells a fiber that waits for a scheduler from one that is idle.
//!
//! A fiber's size differs from build to build. So the place of the link is not in the layout table, but is searched for
//! in a fiber that has been resumed, and is known by the link that leads back from the resumer.

use super::Vm;
use super::frames::VmStack;
use super::layout::*;
use super::memory::{Checked, Direct, Memory};
use super::pointers::{FiberPointer, ThreadPointer};
use super::stack::Stack;
use crate::Value;
use crate::token::{Gvl, Still, current_thread};

/// The link is no further than this from the start of a fiber's context.
const SEARCHED_BYTES: usize = 1024;
/// A scheduler's own frames are among this many at the leaf of a fiber that waits for it.
const SCHEDULER_FRAMES: usize = 16;

/// Where the link to the resumer is in a fiber. The link to the fiber that it has resumed follows it.
#[derive(Clone, Copy)]
pub struct ResumerLink(usize);

/// Which of the fibers that wait for a fiber to yield are shown beneath it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callers {
    All,
    /// Under a scheduler, whoever resumes a fiber has not asked for its work, unless it is an Enumerator's.
    OfEnumerators,
}

impl Vm {
    pub fn knows_resumers(&self) -> bool {
        self.resumer_link.get().is_some()
    }

    /// It finds nothing unless the running fiber has been resumed by another.
    pub fn look_for_resumer_link(&self, gvl: &Gvl) -> Option<()> {
        let memory = Checked::open()?;
        // SAFETY: the current thread is alive.
        let (thread, context) = unsafe {
            let thread = self.thread(gvl, current_thread(gvl));
            (thread, self.running_fiber(gvl, thread).0)
        };
        let fiber = context - self.fiber_context;
        let leads_back = |link: &usize| {
            memory.read(fiber + link).is_some_and(|resumer| {
                let field = |offset| memory.read(resumer.wrapping_add(offset));
                resumer != fiber
                    && field(link + 8) == Some(fiber)
                    && field(self.fiber_context + CONTEXT_FIBER) == Some(resumer)
                    && field(self.fiber_context + CONTEXT_THREAD) == Some(thread.0)
            })
        };
        let link = (self.fiber_context..self.fiber_context + SEARCHED_BYTES).step_by(8).find(leads_back)?;
        self.resumer_link.set(ResumerLink(link)).ok()
    }

    /// # Safety
    ///
    /// The thread's object must be alive, and the thread must hold still.
    #[inline]
    pub unsafe fn running_fiber(&self, _: &impl Still, thread: ThreadPointer) -> FiberPointer {
        // SAFETY: the caller vouches for the thread, and the self-check has read this field.
        FiberPointer(unsafe { *((thread.0 + self.layout.thread_context) as *const usize) })
    }

    /// The Fiber object, or 0 for a thread's first fiber if nobody has asked for that.
    ///
    /// # Safety
    ///
    /// The fiber must be alive.
    pub unsafe fn fiber_object(&self, _: &impl Still, fiber: FiberPointer) -> Value {
        // SAFETY: the caller vouches for the fiber, and the self-check has read this field.
        unsafe { *((fiber.0 - self.fiber_context + FIBER_SELF) as *const Value) }
    }

    /// `None` for a fiber that has not begun or has ended.
    ///
    /// # Safety
    ///
    /// The fiber must be alive and hold still, here and while the result is used.
    #[inline(always)]
    pub(super) unsafe fn stack_of(&self, memory: &impl Memory, fiber: FiberPointer, callers: Callers) -> Option<Stack> {
        // SAFETY: the caller vouches for the fiber. It keeps its resumer alive, which cannot run until it yields.
        unsafe {
            let (mut stack, mut callee) = (Stack::new(VmStack::of_fiber(memory, &self.layout, fiber)?), fiber);
            while let Some((resumer, frames)) = self.resumer_of(memory, callee)
                && (callers == Callers::All || ends_in_enumerator(memory, frames))
                && stack.add_caller(frames)
            {
                callee = resumer;
            }
            Some(stack)
        }
    }

    #[inline(always)]
    unsafe fn resumer_of(&self, memory: &impl Memory, fiber: FiberPointer) -> Option<(FiberPointer, VmStack)> {
        let (&ResumerLink(link), start) = (self.resumer_link.get()?, fiber.0 - self.fiber_context);
        // SAFETY: the caller vouches for the fiber, whose link is null or leads to a live fiber.
        unsafe {
            let resumer = memory.word(start + link).filter(|&resumer| resumer != 0)?;
            memory.word(resumer + link + 8).filter(|&resumed| resumed == start)?;
            let resumer = FiberPointer(resumer + self.fiber_context);
            Some((resumer, VmStack::of_fiber(memory, &self.layout, resumer)?))
        }
    }

    /// If the fiber is in a method of that scheduler: how many frames from its leaf the caller of the scheduler is.
    /// A fiber that has ended, or that waits for an Enumerator's next value, is in none.
    ///
    /// # Safety
    ///
    /// The fiber must be alive, and not running.
    pub unsafe fn depth_of_wait(&self, _: &impl Still, fiber: FiberPointer, scheduler: Value) -> Option<usize> {
        // SAFETY: the caller vouches for the fiber, and every index is below the length.
        unsafe {
            let stack = VmStack::of_fiber(&Direct, &self.layout, fiber)?;
            let is_schedulers = |depth: &usize| stack.receiver(stack.len - 1 - depth) == scheduler;
            let outermost = (0..stack.len.min(SCHEDULER_FRAMES)).rfind(is_schedulers)?;
            (!ends_in_enumerator(&Direct, stack)).then_some(outermost + 1)
        }
    }
}

/// # Safety
///
/// The stack must hold still.
unsafe fn ends_in_enumerator(memory: &impl Memory, stack: VmStack) -> bool {
    // SAFETY: the caller vouches for the stack, and the class is set once, as Ruby starts.
    unsafe {
        let leaf = stack.len.checked_sub(1).and_then(|index| stack.frame(memory, index, 0)?);
        let method = leaf.filter(|leaf| leaf.iseq == 0).and_then(|leaf| leaf.method(memory));
        method.is_some_and(|method| method.owner as Value == rb_sys::rb_cEnumerator)
    }
}
