//! One walk of a thread's stack, and the records that are made of it. Every source's samples come through here.

use std::sync::MutexGuard;

use profile::{StackId, StringId};
use recording::record::{Event, Origin, Record};
use vm::private::Miss;
use vm::public_frames::{self, Frame};
use vm::token::{self, Gvl, InHook, InSignal, Paused, Still};
use vm::{Value, jobs};

use crate::counters::Loss;
use crate::lab::{self, Switch};
use crate::naming;
use crate::ractor::Ractor;
use crate::tables::Tables;
use crate::thread::{Thread, ThreadData};
use crate::unnamed::{PendingStack, Unnamed};

/// A token with which stacks can be walked. Only those of a Ruby thread outside a handler allow public calls.
pub trait CanWalk: Still {
    /// Reads a thread's frames with public calls, and asks for the job that will name them.
    fn public_frames(&self, _thread: Value, _max_frames: usize) -> Option<Vec<Frame>> {
        None
    }

    fn risks_stack_overflow(&self) -> bool {
        false
    }
}

impl CanWalk for InSignal {}
impl CanWalk for Paused {}

macro_rules! on_ruby_thread {
    ($($token:ty),*) => {$(
        impl CanWalk for $token {
            fn public_frames(&self, thread: Value, max_frames: usize) -> Option<Vec<Frame>> {
                public_frames::capture(self, thread, max_frames).inspect(|_| jobs::request(self))
            }

            #[inline]
            fn risks_stack_overflow(&self) -> bool {
                token::stack_is_nearly_full(self)
            }
        }
    )*};
}
on_ruby_thread!(Gvl, InHook);

/// It holds the lock of the tables, so that its IDs cannot be reclaimed before its records are in the queue.
pub struct Walk<'a> {
    ractor: &'a Ractor,
    tables: Option<MutexGuard<'a, Option<Tables>>>,
    pub origin: Origin,
    /// The frames that public calls gave, whose records must wait for them to be named.
    unnamed: Option<Unnamed>,
}

impl<'a> Walk<'a> {
    /// It gives `None` only in the signal handler, which should try again at the next tick. Any other failure gives a
    /// placeholder stack, and is counted.
    #[inline]
    pub fn of<T: CanWalk>(ractor: &'a Ractor, token: &T, thread: &Thread) -> Option<Self> {
        if token.risks_stack_overflow() {
            ractor.counters().lose(Loss::MachineStackFull, 1);
            return Some(Self::skipped(ractor, thread));
        }
        Self::begin(ractor, thread, T::IN_SIGNAL, |tables, data, unnamed| {
            let (Some(_), Some(walker)) = (ractor.private_vm(), &mut tables.walker) else {
                let frames = token.public_frames(thread.object(), tables.options.max_frames);
                *unnamed = frames.map(|frames| Unnamed::new(frames, thread.handle()));
                return Ok(StackId::UNATTRIBUTED);
            };
            if lab::is(Switch::NoFrameReuse) {
                walker.forget_buffers();
            }
            // SAFETY: the registry keeps its threads alive, and `private_vm` has seen a single Ractor.
            match unsafe { walker.walk(token, thread.pointer(), &mut data.buffer, &mut tables.dictionary) } {
                Ok(StackId::EMPTY) | Err(Miss::NoStack) => Ok(StackId::IN_NATIVE_CODE),
                other => other,
            }
        })
    }

    /// For time whose thread and labels are known, but not its frames. It does not touch the VM.
    pub fn without_frames(ractor: &'a Ractor, thread: &Thread, stack: StackId, in_signal: bool) -> Option<Self> {
        Self::begin(ractor, thread, in_signal, |_, _, _| Ok(stack))
    }

    /// For what no Ruby code has done. `stack` must be one of the placeholders.
    pub fn without_thread(ractor: &'a Ractor, stack: StackId) -> Self {
        Self { ractor, tables: None, origin: Origin { stack, ..Origin::default() }, unnamed: None }
    }

    /// What can be said of a thread without taking any lock.
    #[inline]
    fn skipped(ractor: &'a Ractor, thread: &Thread) -> Self {
        let (stack, request) = (StackId::SKIPPED, thread.request_id());
        let origin = Origin { stack, thread: thread.id(), request, ..Origin::default() };
        Self { ractor, tables: None, origin, unnamed: None }
    }

    #[inline]
    fn begin(
        ractor: &'a Ractor,
        thread: &Thread,
        in_signal: bool,
        mut find_stack: impl FnMut(&mut Tables, &mut ThreadData, &mut Option<Unnamed>) -> Result<StackId, Miss>,
    ) -> Option<Self> {
        let mut walk = Self::skipped(ractor, thread);
        walk.tables = if in_signal { Some(ractor.tables.try_lock()?) } else { ractor.tables.lock_briefly() };
        let data = if in_signal { Some(thread.data.try_lock()?) } else { thread.data.lock_briefly() };
        let (Some(Some(tables)), Some(mut data)) = (walk.tables.as_deref_mut(), data) else {
            ractor.counters().lose(Loss::LockBusy, 1);
            return Some(walk);
        };

        let mut attempt = |tables: &mut Tables| {
            read_context(tables, &mut data, in_signal, &mut walk.origin)?;
            let stack = find_stack(tables, &mut data, &mut walk.unnamed);
            walk.origin.thread_name = tables.thread_name(&mut data, stack.unwrap_or_default()).ok_or(Miss::Full)?;
            stack
        };
        let mut stack = attempt(tables);
        if stack == Err(Miss::Full) && !in_signal {
            tables.dictionary.make_room();
            stack = attempt(tables);
        }
        match stack {
            Ok(stack) => walk.origin.stack = stack,
            Err(Miss::Busy) if in_signal => return None,
            Err(Miss::Busy) => ractor.counters().lose(Loss::LockBusy, 1),
            Err(Miss::Full) => ractor.counters().lose(Loss::DictionaryFull, 1),
            Err(Miss::Torn | Miss::NoStack) => {
                ractor.counters().lose(Loss::TornStack, 1);
                walk.origin.stack = StackId::UNATTRIBUTED;
            }
        }
        Some(walk)
    }

    /// `None` if their lock was not to be had.
    #[inline]
    pub fn tables(&mut self) -> Option<&mut Tables> {
        self.tables.as_deref_mut()?.as_mut()
    }

    /// The ID of another thread's name, if it can be had at once.
    pub fn name_of(&mut self, other: &Thread) -> Option<StringId> {
        self.tables()?.thread_name(&mut *other.data.try_lock()?, StackId::EMPTY)
    }

    /// For a source that keeps the stack's ID. If the frames have yet to be named, it is what the ID will be told by.
    pub fn pending_stack(&mut self) -> Option<PendingStack> {
        let unnamed = self.unnamed.as_mut()?;
        Some(*unnamed.pending.get_or_insert_with(|| self.ractor.unnamed.lock().new_pending_stack()))
    }

    /// Its origin, for a later [`Self::emit_at`]. `None` if its frames have yet to be named. Whoever keeps it must mark
    /// its IDs.
    pub fn lasting_origin(&self) -> Option<Origin> {
        self.unnamed.is_none().then_some(self.origin)
    }

    /// Makes one record with the stack and labels of an earlier walk.
    pub fn emit_at(&mut self, origin: Origin, event: Event, end_ns: u64, values: [u64; 2]) {
        self.ractor.enqueue(Record { origin, event, end_ns, values });
    }

    /// Makes one record with this walk's stack and labels. `end_ns` is by the monotonic clock.
    #[inline]
    pub fn emit(&mut self, event: Event, end_ns: u64, values: [u64; 2]) {
        let record = Record { origin: self.origin, event, end_ns, values };
        match &mut self.unnamed {
            Some(unnamed) => unnamed.records.push(record),
            None => self.ractor.enqueue(record),
        }
    }
}

/// Fills in the request and the labels of the thread's running fiber.
#[inline]
fn read_context(tables: &mut Tables, data: &mut ThreadData, in_signal: bool, origin: &mut Origin) -> Result<(), Miss> {
    let Some(context) = &data.context else { return Ok(()) };
    let context = if in_signal { context.try_lock() } else { context.lock_briefly() }.ok_or(Miss::Busy)?;
    origin.request = context.request().map_or(0, |request| request.note_sampled());
    origin.labels = tables.labels(&context, &mut data.labels_id).ok_or(Miss::Full)?;
    Ok(())
}

impl Drop for Walk<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(unnamed) = self.unnamed.take() {
            naming::defer(self.ractor, unnamed);
        }
    }
}
