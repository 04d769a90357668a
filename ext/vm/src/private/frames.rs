//! Reads control frames. It may run in the signal handler, so it checks each link before it follows it.

use super::layout::*;
use super::memory::Memory;
use super::pointers::FiberPointer;
use crate::Value;

const MAGIC_MASK: usize = 0x7fff_0001;
const MAGIC_C_METHOD: usize = 0x5555_0001;
const MAGIC_RESCUE: usize = 0x7888_0001;
const MAGIC_DUMMY: usize = 0x7999_0001;
const FLAG_LOCAL: usize = 0x2;
const FLAG_DEFINE_METHOD: usize = 0x40;
const FLAG_C_FRAME: usize = 0x80;

const IMEMO_MASK: usize = 0xf01f;
const IMEMO_SVAR: usize = 0x201a;
const IMEMO_METHOD_ENTRY: usize = 0x601a;
const IMEMO_ISEQ: usize = 0x701a;

/// No code nests blocks deeper, so a longer chain is a torn one.
const MAX_NESTING: usize = 1_000;

/// What tells one frame from another. A C method has only its entry.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RawFrame {
    pub iseq: usize,
    pub pc: usize,
    pub entry: usize,
}

/// The control frames of a fiber, without the dummy at the root.
#[derive(Clone, Copy)]
pub struct VmStack {
    root: usize,
    frame_size: usize,
    pub len: usize,
}

/// The low bits of an environment's flags make them a Fixnum. While an environment moves to the heap, its old place
/// holds a pointer instead.
#[inline(always)]
fn are_flags(flags: usize) -> bool {
    flags & 1 == 1 && flags >> 32 == 0 && flags & 0x7000_0000 != 0
}

#[inline(always)]
fn is_pointer(word: usize) -> bool {
    word & 7 == 0 && word >= 4096
}

impl VmStack {
    /// `None` for a fiber that has not begun or has ended.
    ///
    /// # Safety
    ///
    /// The fiber must be null, or be alive and hold still, here and while the result is used.
    #[inline(always)]
    pub unsafe fn of_fiber(memory: &impl Memory, layout: &Layout, fiber: FiberPointer) -> Option<Self> {
        let context = Some(fiber.0).filter(|&context| is_pointer(context))?;
        // SAFETY: the caller vouches for the fiber.
        let (base, words, top) = unsafe {
            let field = |offset| memory.word(context + offset);
            (field(CONTEXT_STACK)?, field(CONTEXT_STACK_WORDS)?, field(CONTEXT_FRAME)?)
        };
        let end = base.checked_add(words.checked_mul(8)?)?;
        if base == 0 || top < base || top >= end || !(end - top).is_multiple_of(layout.frame_size) {
            return None;
        }
        let frame_size = layout.frame_size;
        Some(Self { root: end.wrapping_sub(2 * frame_size), frame_size, len: (end - top) / frame_size - 1 })
    }

    /// The frame `index` places from the root: `Some(None)` if backtraces leave it out, and `None` if it is torn.
    /// `known` is a live method entry or 0. Meeting it again saves reading its header, which is seldom in the cache.
    ///
    /// # Safety
    ///
    /// `index` must be below `len`, and the thread must still hold still.
    #[inline(always)]
    pub unsafe fn frame(&self, memory: &impl Memory, index: usize, known: usize) -> Option<Option<RawFrame>> {
        let frame = self.root - index * self.frame_size;
        // SAFETY: the frame is on the stack, and a pushed frame's `ep` points at its flags.
        unsafe {
            let ep = memory.word(frame + FRAME_EP).filter(|&ep| is_pointer(ep))?;
            let flags = memory.word(ep).filter(|&flags| are_flags(flags))?;
            if flags & FLAG_C_FRAME != 0 {
                if flags & MAGIC_MASK != MAGIC_C_METHOD {
                    return Some(None);
                }
                let entry = method_entry(memory, ep, flags, known)?;
                return Some((entry != 0).then_some(RawFrame { iseq: 0, pc: 0, entry }));
            }
            let (iseq, pc) = (memory.word(frame + FRAME_ISEQ)?, memory.word(frame + FRAME_PC)?);
            // A JIT sets the pc of the top frame only when it calls out.
            if iseq == 0 || (pc == 0 && (index + 1 < self.len || flags & MAGIC_MASK == MAGIC_DUMMY)) {
                return Some(None);
            }
            Some(Some(RawFrame { iseq, pc, entry: method_entry(memory, ep, flags, known)? }))
        }
    }

    /// A short cut for most frames: true if the frame is `known`, and its method entry is in its own environment.
    ///
    /// # Safety
    ///
    /// As for [`Self::frame`].
    #[inline(always)]
    pub unsafe fn is_plainly(&self, index: usize, known: &RawFrame) -> bool {
        let field = |offset| (self.root - index * self.frame_size + offset) as *const usize;
        // SAFETY: the frame is on the stack, and a pushed frame's `ep` points into its environment, old or moved.
        unsafe {
            (*field(FRAME_ISEQ) ^ known.iseq) | (*field(FRAME_PC) ^ known.pc) == 0
                && known.entry != 0
                && *((*field(FRAME_EP) - 16) as *const usize) == known.entry
        }
    }

    #[inline(always)]
    unsafe fn field(&self, index: usize, offset: usize) -> usize {
        // SAFETY: the caller vouches for the index and the stack.
        unsafe { *((self.root - index * self.frame_size + offset) as *const usize) }
    }

    /// For each frame, its code and pc and, where methods can share their code, its method entry. Those tell it from others.
    ///
    /// # Safety
    ///
    /// The stack must hold still until the result is dropped, outside a signal handler.
    #[inline]
    pub unsafe fn identities(self) -> impl Iterator<Item = RawFrame> {
        // SAFETY: the frame is on the stack, and its `ep` points at its flags, two words above its entry.
        (0..self.len).map(move |index| unsafe {
            let ep = self.field(index, FRAME_EP) as *const usize;
            let (is_c, is_defined) = (*ep & FLAG_C_FRAME != 0, *ep & FLAG_DEFINE_METHOD != 0);
            let (iseq, entry) =
                (if is_c { 0 } else { self.field(index, FRAME_ISEQ) }, if is_c || is_defined { *ep.sub(2) } else { 0 });
            RawFrame { iseq, pc: self.field(index, FRAME_PC), entry }
        })
    }

    /// # Safety
    ///
    /// As for [`Self::frame`].
    #[inline]
    pub unsafe fn receiver(&self, index: usize) -> Value {
        // SAFETY: the frame is on the stack.
        unsafe { self.field(index, FRAME_SELF) as Value }
    }

    /// # Safety
    ///
    /// As for [`Self::frame`], outside a signal handler.
    pub unsafe fn is_rescue(&self, index: usize) -> bool {
        // SAFETY: the frame is on the stack, and its `ep` points at its flags.
        unsafe { *(self.field(index, FRAME_EP) as *const usize) & MAGIC_MASK == MAGIC_RESCUE }
    }

    /// Only compiled code leaves an address to return to. It stays if the interpreter takes the frame over.
    ///
    /// # Safety
    ///
    /// The stack must hold still.
    #[inline]
    pub unsafe fn leaf_was_entered_compiled(&self) -> bool {
        // SAFETY: the frame is on the stack.
        cfg!(ruby_gte_3_3) && self.len > 0 && unsafe { self.field(self.len - 1, FRAME_JIT_RETURN) } != 0
    }

    /// True for the body of a method made by `define_method`, as against a block inside it.
    ///
    /// # Safety
    ///
    /// [`Self::frame`] must have read the frame.
    pub unsafe fn is_method_body(&self, memory: &impl Memory, index: usize) -> bool {
        // SAFETY: the caller has checked both links.
        let flags =
            unsafe { memory.word(self.root - index * self.frame_size + FRAME_EP).and_then(|ep| memory.word(ep)) };
        flags.is_some_and(|flags| flags & FLAG_DEFINE_METHOD != 0)
    }
}

/// The entry of the method that an environment belongs to, or 0.
#[inline(always)]
unsafe fn method_entry(memory: &impl Memory, mut ep: usize, mut flags: usize, known: usize) -> Option<usize> {
    for _ in 0..MAX_NESTING {
        // SAFETY: `ep` points at valid flags, below which are the previous environment and an imemo or 0.
        unsafe {
            let mut slot = memory.word(ep - 16)?;
            if slot != 0 {
                if slot == known {
                    return Some(slot);
                }
                if imemo_type(memory, slot)? == IMEMO_SVAR {
                    slot = memory.word(slot + SVAR_ENTRY)?;
                }
                if slot != 0 && imemo_type(memory, slot)? == IMEMO_METHOD_ENTRY {
                    return Some(slot);
                }
            }
            if flags & FLAG_LOCAL != 0 {
                return Some(0);
            }
            ep = Some(memory.word(ep - 8)? & !3).filter(|&ep| is_pointer(ep))?;
            flags = memory.word(ep).filter(|&flags| are_flags(flags))?;
        }
    }
    None
}

#[inline(always)]
unsafe fn imemo_type(memory: &impl Memory, object: usize) -> Option<usize> {
    // SAFETY: the caller read `object` from a place that holds a Ruby value.
    if is_pointer(object) { Some(unsafe { memory.word(object) }? & IMEMO_MASK) } else { None }
}

impl RawFrame {
    /// The index of the running instruction: 0 if the pc is not in this code, and `None` if the code is not code.
    ///
    /// # Safety
    ///
    /// The frame must be a Ruby one from a stack that holds still.
    pub unsafe fn position(&self, memory: &impl Memory) -> Option<usize> {
        // SAFETY: the type is checked before the body is read.
        let (size, code) = unsafe {
            imemo_type(memory, self.iseq).filter(|&kind| kind == IMEMO_ISEQ)?;
            let body = memory.word(self.iseq + ISEQ_BODY).filter(|&body| is_pointer(body))?;
            (memory.half_word(body + BODY_SIZE)? as usize, memory.word(body + BODY_CODE)?)
        };
        let words = self.pc.wrapping_sub(code) / 8;
        // Before 3.3 the pc is one word further on in allocation and GC hooks.
        Some(if (1..=size + 1).contains(&words) { words.min(size).saturating_sub(1) } else { 0 })
    }

    /// # Safety
    ///
    /// The frame must have an entry, and come from a stack that holds still.
    pub unsafe fn method(&self, memory: &impl Memory) -> Option<Method> {
        // SAFETY: the entry's type was checked when the frame was read.
        unsafe {
            let definition = memory.word(self.entry + ENTRY_DEFINITION).filter(|&word| is_pointer(word))?;
            let id = memory.word(definition + DEFINITION_ORIGINAL_ID)?;
            let is_alias = memory.word(self.entry + ENTRY_CALLED_ID)? != id;
            Some(Method {
                kind: memory.word(definition)? & 0xf,
                id,
                owner: if is_alias { self.definer(memory)? } else { memory.word(self.entry + ENTRY_OWNER)? },
                c_function: memory.word(definition + DEFINITION_C_FUNCTION)?,
            })
        }
    }

    /// The class or module that has the method under its first name. An alias is owned by the class that made it.
    ///
    /// # Safety
    ///
    /// As for [`Self::method`].
    pub unsafe fn definer(&self, memory: &impl Memory) -> Option<usize> {
        const INCLUDED_MODULE: usize = rb_sys::ruby_value_type::RUBY_T_ICLASS as usize;
        // SAFETY: the entry of a running method has a class, and the stand-in for a module has that as its class.
        unsafe {
            let class = memory.word(self.entry + ENTRY_DEFINED_CLASS)?;
            let is_stand_in = is_pointer(class) && memory.word(class)? & 0x1f == INCLUDED_MODULE;
            if is_stand_in { memory.word(class + OBJECT_CLASS) } else { Some(class) }
        }
    }
}

pub struct Method {
    pub kind: usize,
    /// Its name before any alias.
    pub id: usize,
    /// The class or module that has it under that name.
    pub owner: usize,
    /// It has a meaning only in a C method.
    pub c_function: usize,
}

impl Method {
    pub const RUBY: usize = 0;
    pub const C: usize = 1;
    pub const DEFINED_BY_BLOCK: usize = 4;
}
