//! Walks a thread's stack root first into its buffer of [`FrameInfo`]. It can run in the signal handler.
//!
//! A frame that is the same as in the thread's last walk keeps its location, and while all frames so far are the same,
//! its node in the tree of stacks too. So only the frames that changed are looked up.

use std::ops::Range;

use profile::dictionary::Dictionary;
use profile::{LocationId, StackId};

use super::Vm;
use super::copied::CopiedStack;
use super::fibers::Callers;
use super::frames::{Method, RawFrame, VmStack};
use super::memory::Direct;
use super::miss::Miss;
use super::pointers::FiberPointer;
use super::resolver::{Resolver, Subject};
use super::stack::Stack;
use super::symbols::SymbolNames;
use crate::gc_root::{self, Epoch};
use crate::token::Still;
use crate::truncation::kept_ends;

#[derive(Clone, Copy, Default)]
pub struct FrameInfo {
    raw: RawFrame,
    pub location: LocationId,
    /// The stack from the root to this frame.
    pub stack: StackId,
    pub same_frame: bool,
    /// Only a major collection can free its code.
    old: bool,
}

/// One thread's frames as they were in its last walk.
#[derive(Default)]
pub struct FrameBuffer {
    frames: Vec<FrameInfo>,
    epoch: Epoch,
    generation: u32,
}

impl FrameBuffer {
    pub fn new(max_frames: usize) -> Self {
        Self { frames: Vec::with_capacity(max_frames), ..Self::default() }
    }

    pub fn frames(&self) -> &[FrameInfo] {
        &self.frames
    }

    /// For each frame from the leaf, the stack that ends with it and, if it is a C method, the address of its function.
    ///
    /// # Safety
    ///
    /// The stack must hold still from its walk until the result is dropped.
    pub unsafe fn c_functions(&self, _: &impl Still) -> impl Iterator<Item = (StackId, Option<usize>)> {
        self.frames.iter().rev().map(|frame| {
            // SAFETY: the frame is still on the stack.
            let method = (frame.raw.iseq == 0 && frame.raw.entry != 0).then(|| unsafe { frame.raw.method(&Direct) });
            (frame.stack, method.flatten().filter(|method| method.kind == Method::C).map(|method| method.c_function))
        })
    }

    /// Forgets the addresses that a collection may have given to other code since, and the IDs of an older dictionary.
    #[inline]
    fn refresh(&mut self, epoch: Epoch, generation: u32) {
        if self.generation != generation {
            self.frames.clear();
        } else if self.epoch != epoch {
            let major = self.epoch.major != epoch.major;
            self.frames.iter_mut().filter(|info| major || !info.old).for_each(|info| info.raw = RawFrame::default());
        }
        (self.epoch, self.generation) = (epoch, generation);
    }
}

#[derive(Clone, Copy)]
pub struct Options {
    /// At least 3. A walk keeps no more frames than its buffer was made for.
    pub max_frames: usize,
    pub show_classes: bool,
}

pub struct Walker {
    vm: &'static Vm,
    resolver: Resolver,
    max_frames: usize,
    generation: u32,
    pub frames_walked: u64,
    pub frames_reused: u64,
}

/// How far one walk has come.
#[derive(Default)]
struct Progress {
    depth: usize,
    stack: StackId,
    /// Some frame so far has another location than last time.
    diverged: bool,
    /// The last Ruby frame, and whether it was the same frame.
    place: (RawFrame, bool),
}

struct Walk<'a, S> {
    still: &'a S,
    stack: &'a Stack,
    frames: &'a mut Vec<FrameInfo>,
    dictionary: &'a mut Dictionary,
    resolver: &'a mut Resolver,
    epoch: Epoch,
    changed: usize,
}

impl Walker {
    pub fn new(vm: &'static Vm, options: Options) -> Self {
        Self {
            vm,
            resolver: Resolver::new(vm, options.show_classes),
            max_frames: options.max_frames,
            generation: 0,
            frames_walked: 0,
            frames_reused: 0,
        }
    }

    /// Makes the next walk of each thread look every frame up in the frame cache.
    pub fn forget_buffers(&mut self) {
        self.generation = self.generation.wrapping_add(1);
    }

    /// For when the dictionary has reclaimed entries.
    pub fn forget_ids(&mut self) {
        self.forget_buffers();
        gc_root::forget_addresses();
    }

    /// The names that it uses while there is more than one Ractor.
    pub fn symbols(&mut self) -> &mut SymbolNames {
        &mut self.resolver.symbols
    }

    /// # Safety
    ///
    /// The copy's objects must have been kept alive.
    pub unsafe fn name_copy(
        &mut self,
        still: &impl Still,
        copy: &CopiedStack,
        dictionary: &mut Dictionary,
    ) -> Result<StackId, Miss> {
        let (epoch, mut place) = (gc_root::epoch(), RawFrame::default());
        copy.0.iter().try_fold(StackId::EMPTY, |stack, frame| {
            place = frame.map_or(RawFrame::default(), |frame| if frame.raw.iseq == 0 { place } else { frame.raw });
            let Some(frame) = frame else { return dictionary.stack(stack, LocationId::TRUNCATED).ok_or(Miss::Full) };
            let subject = Subject { frame: frame.raw, place };
            let cached = match self.resolver.cached(subject, epoch) {
                Some(cached) => cached,
                // SAFETY: the caller vouches for the frames, which were whole when they were copied.
                None => unsafe { self.resolver.location(still, dictionary, subject, frame.is_method_body, epoch) }?,
            };
            dictionary.stack(stack, LocationId(cached.id)).ok_or(Miss::Full)
        })
    }

    /// # Safety
    ///
    /// The fiber must be alive, and the token must be of its Ractor.
    pub unsafe fn walk<S: Still>(
        &mut self,
        still: &S,
        (fiber, callers): (FiberPointer, Callers),
        buffer: &mut FrameBuffer,
        dictionary: &mut Dictionary,
    ) -> Result<StackId, Miss> {
        // SAFETY: the caller vouches for the fiber, and the token keeps it still.
        let stack = &unsafe {
            let mut stack = self.vm.stack_of(&Direct, fiber, callers).ok_or(Miss::NoStack)?;
            if S::IN_SIGNAL {
                stack.distrust_compiled_leaf();
            }
            stack
        };
        let epoch = gc_root::epoch();
        buffer.refresh(epoch, self.generation);
        let max_frames = self.max_frames.min(buffer.frames.capacity());
        let frames = &mut buffer.frames;
        let mut walk = Walk { still, stack, frames, dictionary, resolver: &mut self.resolver, epoch, changed: 0 };
        let mut progress = Progress::default();
        let result = walk.run(&mut progress, max_frames);
        self.frames_walked += progress.depth as u64;
        self.frames_reused += (progress.depth - walk.changed) as u64;
        buffer.frames.truncate(progress.depth);
        result.map(|()| progress.stack)
    }
}

/// The loop that most frames take, kept apart so that it runs in registers. Returns how many it has marked.
///
/// # Safety
///
/// The indices must be below the stack's length, and the stack must hold still.
#[inline(never)]
unsafe fn mark_plain_frames(stack: VmStack, indices: Range<usize>, known: &mut [FrameInfo]) -> usize {
    let count = known.len().min(indices.len());
    for (offset, info) in known[..count].iter_mut().enumerate() {
        // SAFETY: the caller vouches for the index and the stack.
        if !unsafe { stack.is_plainly(indices.start + offset, &info.raw) } {
            return offset;
        }
        info.same_frame = true;
    }
    count
}

impl<S: Still> Walk<'_, S> {
    #[inline(always)]
    fn read(&self, index: usize, known: usize) -> Result<Option<RawFrame>, Miss> {
        // SAFETY: every index comes from a range that ends at `len`, and the token keeps the stack still.
        unsafe { self.stack.frame(&Direct, index, known) }.ok_or(Miss::Torn)
    }

    fn run(&mut self, progress: &mut Progress, max_frames: usize) -> Result<(), Miss> {
        let len = self.stack.len;
        let Some(gap) = self.gap(max_frames)? else { return self.visit(progress, 0..len) };
        self.visit(progress, 0..gap.start)?;
        self.place(progress, FrameInfo { location: LocationId::TRUNCATED, ..FrameInfo::default() })?;
        for index in gap.clone().rev() {
            if let Some(caller) = self.read(index, 0)?.filter(|frame| frame.iseq != 0) {
                progress.place.0 = caller;
                break;
            }
        }
        progress.place.1 = false;
        self.visit(progress, gap.end..len)
    }

    /// The control frames to leave out, if more than `max_frames` would show.
    fn gap(&self, max_frames: usize) -> Result<Option<Range<usize>>, Miss> {
        if self.stack.len <= max_frames {
            return Ok(None);
        }
        if max_frames < 3 {
            return Err(Miss::NoStack);
        }
        let (root, leaf) = kept_ends(max_frames);
        let nth_shown = |indices: &mut dyn Iterator<Item = usize>, mut nth: usize| {
            for index in indices {
                nth -= usize::from(self.read(index, 0)?.is_some());
                if nth == 0 {
                    return Ok(Some(index));
                }
            }
            Ok(None)
        };
        let Some(last_root) = nth_shown(&mut (0..self.stack.len), root)? else { return Ok(None) };
        let Some(first_leaf) = nth_shown(&mut (last_root + 1..self.stack.len).rev(), leaf)? else { return Ok(None) };
        let mut gap = last_root + 1..first_leaf;
        Ok(nth_shown(&mut gap, 2)?.map(|_| last_root + 1..first_leaf))
    }

    fn visit(&mut self, progress: &mut Progress, mut indices: Range<usize>) -> Result<(), Miss> {
        if !progress.diverged {
            self.skip_unchanged(progress, &mut indices)?;
        }
        for index in indices {
            let before = self.frames.get(progress.depth).copied().unwrap_or_default();
            let Some(raw) = self.read(index, before.raw.entry)? else { continue };
            // A C method borrows its caller's line, so it is the same only if its caller is.
            let same_frame = raw == before.raw && (raw.iseq != 0 || progress.place.1);
            if raw.iseq != 0 {
                progress.place = (raw, same_frame);
            }
            let mut info = FrameInfo { raw, same_frame, ..before };
            if !same_frame {
                (info.location, info.old) = self.resolve(Subject { frame: raw, place: progress.place.0 }, index)?;
            }
            self.place(progress, info)?;
        }
        Ok(())
    }

    /// Passes over the frames that are as they were, writing nothing but their flag.
    #[inline]
    fn skip_unchanged(&mut self, progress: &mut Progress, indices: &mut Range<usize>) -> Result<(), Miss> {
        let (stack, first) = (self.stack, progress.depth);
        let (mut index, mut depth) = (indices.start, first);
        if first > 0 && !progress.place.1 {
            return Ok(());
        }
        loop {
            let rest = self.frames.get_mut(depth..).unwrap_or_default();
            let (part, run) = stack.first_run(index..indices.end);
            // SAFETY: as in `read`.
            let plain = unsafe { mark_plain_frames(part, run, rest) };
            (index, depth) = (index + plain, depth + plain);
            let Some(info) = rest.get_mut(plain).filter(|_| index < indices.end) else { break };
            // SAFETY: as in `read`.
            match unsafe { stack.frame(&Direct, index, info.raw.entry) }.ok_or(Miss::Torn)? {
                Some(raw) if raw == info.raw => (info.same_frame, depth) = (true, depth + 1),
                Some(_) => break,
                None => {}
            }
            index += 1;
        }
        let unchanged = &self.frames[first..depth];
        if let Some(last) = unchanged.last() {
            progress.stack = last.stack;
            progress.place =
                (unchanged.iter().rfind(|info| info.raw.iseq != 0).map_or(progress.place.0, |info| info.raw), true);
        }
        (indices.start, progress.depth) = (index, depth);
        Ok(())
    }

    #[inline(always)]
    fn resolve(&mut self, subject: Subject, index: usize) -> Result<(LocationId, bool), Miss> {
        let cached = match self.resolver.cached(subject, self.epoch) {
            Some(cached) => cached,
            // SAFETY: the frame has just been read from a stack that the token keeps still.
            None => unsafe {
                let is_method_body = self.stack.is_method_body(&Direct, index);
                self.resolver.location(self.still, self.dictionary, subject, is_method_body, self.epoch)?
            },
        };
        Ok((LocationId(cached.id), cached.old))
    }

    /// Stores the next frame, with its node in the tree of stacks.
    #[inline(always)]
    fn place(&mut self, progress: &mut Progress, mut info: FrameInfo) -> Result<(), Miss> {
        let before =
            self.frames.get(progress.depth).filter(|before| !progress.diverged && before.location == info.location);
        progress.diverged = before.is_none();
        info.stack = match before {
            Some(before) => before.stack,
            None => self.dictionary.stack(progress.stack, info.location).ok_or(Miss::Full)?,
        };
        match self.frames.get_mut(progress.depth) {
            Some(slot) => *slot = info,
            // `run` keeps the depth within the capacity, so this does not allocate.
            None => self.frames.push(info),
        }
        self.changed += usize::from(!info.same_frame);
        (progress.stack, progress.depth) = (info.stack, progress.depth + 1);
        Ok(())
    }
}
