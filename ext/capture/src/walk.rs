//! One walk of a thread's stack, and the records that are made of it. Every source's samples come through here.

use std::cell::Cell;
use std::sync::MutexGuard;

use concurrency::Lock;
use profile::{StackId, StringId};
use recording::record::{Event, Origin, Record};
use vm::private::{CopiedStack, FiberPointer, Miss};
use vm::public_frames::{self, Frame};
use vm::token::{self, Gvl, InHook, InSignal, Paused, Still};
use vm::{Value, jobs};

use crate::context::{Context, OperationName, SharedContext};
use crate::counters::Loss;
use crate::lab::{self, Switch};
use crate::naming;
use crate::native_ticks::Leaves;
use crate::runtime::Runtime;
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
    runtime: &'a Runtime,
    tables: Option<MutexGuard<'a, Option<Tables>>>,
    pub origin: Origin,
    /// The frames that public calls gave, whose records must wait for them to be named.
    unnamed: Option<Unnamed>,
    /// They are kept only while native frames are on.
    leaves: Option<Leaves>,
    in_signal: bool,
}

impl<'a> Walk<'a> {
    /// It gives `None` in the signal handler, which should try again at the next tick, and with Ractors for a name that
    /// the job which it asks for has yet to copy. Any other failure gives a placeholder stack, and is counted.
    ///
    /// The token must be of the thread's Ractor.
    #[inline]
    pub fn of<T: CanWalk>(runtime: &'a Runtime, token: &T, thread: &Thread) -> Option<Self> {
        if token.risks_stack_overflow() {
            runtime.counters().lose(Loss::MachineStackFull, 1);
            return Some(Self::skipped(runtime, thread));
        }
        let leaves = Cell::new(None);
        let mut walk = Self::begin(runtime, thread, None, T::IN_SIGNAL, |tables, data, unnamed| {
            let (Some(vm), Some(walker)) = (runtime.private_vm(), &mut tables.walker) else {
                let frames = token.public_frames(thread.object(), tables.options.max_frames);
                *unnamed = frames.map(|frames| Unnamed::new(frames, thread.handle()));
                return Ok(StackId::UNATTRIBUTED);
            };
            if lab::is(Switch::NoFrameReuse) {
                walker.forget_buffers();
            }
            // SAFETY: the registry keeps its threads alive, and the token keeps this one still.
            unsafe {
                let fiber = (vm.running_fiber(token, thread.pointer()), thread.callers());
                let stack = settle(token, walker.walk(token, fiber, &mut data.buffer, &mut tables.dictionary))?;
                if runtime.has_native_frames.get() && stack != StackId::IN_NATIVE_CODE {
                    let file = tables.dictionary.place(tables.dictionary.node(stack).location).0.file;
                    let is_built_in = tables.dictionary.bytes(file).starts_with(b"<internal:");
                    let mut frames = data.buffer.c_functions(token);
                    leaves.set(Some(Leaves {
                        frames: std::array::from_fn(|_| frames.next().unwrap_or_default()),
                        is_built_in,
                    }));
                }
                Ok(stack)
            }
        })?;
        walk.leaves = leaves.get();
        Some(walk)
    }

    /// The same for one of the thread's fibers that is suspended, with the private walker.
    ///
    /// # Safety
    ///
    /// The fiber must be alive.
    pub unsafe fn of_fiber<T: CanWalk>(
        runtime: &'a Runtime,
        token: &T,
        thread: &Thread,
        fiber: FiberPointer,
        context: &SharedContext,
    ) -> Option<Self> {
        Self::begin(runtime, thread, Some(context), T::IN_SIGNAL, |tables, _, _| {
            let Tables { walker: Some(walker), spare_buffer, dictionary, .. } = tables else { return Err(Miss::Torn) };
            // SAFETY: the caller vouches for the fiber, and the token keeps it still.
            settle(token, unsafe { walker.walk(token, (fiber, thread.callers()), spare_buffer, dictionary) })
        })
    }

    /// For time whose thread and labels are known, but not its frames. It does not touch the VM.
    pub fn without_frames(runtime: &'a Runtime, thread: &Thread, stack: StackId, in_signal: bool) -> Option<Self> {
        Self::begin(runtime, thread, None, in_signal, |_, _, _| Ok(stack))
    }

    /// For what no Ruby code has done. `stack` must be one of the placeholders.
    pub fn without_thread(runtime: &'a Runtime, stack: StackId) -> Self {
        let origin = Origin { stack, ..Origin::default() };
        Self { runtime, tables: None, origin, unnamed: None, leaves: None, in_signal: false }
    }

    /// For records whose origin is known already. `None` if the lock of the tables was not to be had.
    pub fn of_tables(runtime: &'a Runtime, in_signal: bool) -> Option<Self> {
        let mut walk = Self::without_thread(runtime, StackId::SKIPPED);
        walk.tables = Some(if in_signal { runtime.tables.try_lock() } else { runtime.tables.lock_briefly() }?);
        Some(walk)
    }

    /// Gives an origin the stack of frames that were copied earlier.
    ///
    /// # Safety
    ///
    /// The copy's objects must have been kept alive.
    pub unsafe fn name_copy(
        &mut self,
        token: &impl CanWalk,
        copy: &CopiedStack,
        origin: Origin,
    ) -> Result<Origin, Miss> {
        let tables = self.tables().ok_or(Miss::Busy)?;
        let walker = tables.walker.as_mut().ok_or(Miss::Torn)?;
        // SAFETY: the caller vouches for the copy.
        let stack = settle(token, unsafe { walker.name_copy(token, copy, &mut tables.dictionary) })?;
        let named = Some(origin.thread_name).filter(|&name| name != StringId::EMPTY);
        Ok(Origin { stack, thread_name: named.or_else(|| tables.name_after_root(stack)).ok_or(Miss::Full)?, ..origin })
    }

    /// What can be said of a thread without taking any lock.
    #[inline]
    fn skipped(runtime: &'a Runtime, thread: &Thread) -> Self {
        let mut walk = Self::without_thread(runtime, StackId::SKIPPED);
        (walk.origin.thread, walk.origin.request) = (thread.id(), thread.request_id());
        walk
    }

    /// `suspended` is the context of a fiber other than the one that is running.
    #[inline]
    fn begin(
        runtime: &'a Runtime,
        thread: &Thread,
        suspended: Option<&SharedContext>,
        in_signal: bool,
        mut find_stack: impl FnMut(&mut Tables, &mut ThreadData, &mut Option<Unnamed>) -> Result<StackId, Miss>,
    ) -> Option<Self> {
        let mut walk = Self::skipped(runtime, thread);
        walk.in_signal = in_signal;
        walk.tables = if in_signal { Some(runtime.tables.try_lock()?) } else { runtime.tables.lock_briefly() };
        let data = if in_signal { Some(thread.data.try_lock()?) } else { thread.data.lock_briefly() };
        let (Some(Some(tables)), Some(mut data)) = (walk.tables.as_deref_mut(), data) else {
            runtime.counters().lose(Loss::LockBusy, 1);
            return Some(walk);
        };

        let has_ractors = runtime.private_vm().is_some_and(|vm| !vm.has_single_ractor());
        let mut attempt = |tables: &mut Tables| {
            let ThreadData { context, labels_id, ractor_name, .. } = &mut *data;
            let lock = |context| if in_signal { Lock::try_lock(context) } else { Lock::lock_briefly(context) };
            let context = suspended.or(context.as_ref()).map(|it| lock(it).ok_or(Miss::Busy)).transpose()?;
            walk.origin.request = context.as_ref().and_then(|it| it.served()).map_or(0, |it| it.note_sampled());
            if walk.origin.request == 0 && suspended.is_none() {
                thread.helped.set(0);
            }
            let ractor = has_ractors.then(|| ractor_name.as_deref().unwrap_or(b"main"));
            let cache = if suspended.is_some() { &mut None } else { labels_id };
            walk.origin.labels = tables.labels(ractor, context.as_deref(), cache).ok_or(Miss::Full)?;
            drop(context);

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
            Err(Miss::NewName) => return None,
            Err(Miss::Busy) if in_signal => return None,
            Err(Miss::Busy) => runtime.counters().lose(Loss::LockBusy, 1),
            Err(Miss::Full) => runtime.counters().lose(Loss::DictionaryFull, 1),
            Err(Miss::Torn | Miss::NoStack) => {
                runtime.counters().lose(Loss::TornStack, 1);
                walk.origin.stack = StackId::UNATTRIBUTED;
            }
        }
        Some(walk)
    }

    /// Gives it the labels and the request of an operation of the calling thread's. `None` if the dictionary is full.
    #[inline]
    pub fn label_as_operation(&mut self, thread: &Thread, name: &OperationName) -> Option<()> {
        let tables = self.tables()?;
        let mut describe = |context: Option<&Context>| {
            let labels = tables.operation_labels(name, context).or_else(|| {
                tables.dictionary.make_room();
                tables.operation_labels(name, context)
            });
            Some((labels?, context.and_then(Context::served).map_or(0, |request| request.note_sampled())))
        };
        let (labels, request) =
            thread.with_context(|context| describe(Some(context))).unwrap_or_else(|| describe(None))?;
        self.origin = Origin { labels, request, thread: thread.id(), ..self.origin };
        Some(())
    }

    pub fn is_in_signal(&self) -> bool {
        self.in_signal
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
        Some(*unnamed.pending.get_or_insert_with(|| self.runtime.unnamed.lock().new_pending_stack()))
    }

    /// Its origin, for a later [`Self::emit_at`]. `None` if its frames have yet to be named. Whoever keeps it must mark
    /// its IDs.
    pub fn lasting_origin(&self) -> Option<Origin> {
        self.unnamed.is_none().then_some(self.origin)
    }

    /// Makes one record with the stack and labels of an earlier walk.
    pub fn emit_at(&mut self, origin: Origin, event: Event, end_ns: u64, values: [u64; 2]) {
        self.runtime.enqueue(Record { origin, event, end_ns, values });
    }

    /// Makes one record with this walk's stack and labels. `end_ns` is by the monotonic clock.
    #[inline]
    pub fn emit(&mut self, event: Event, end_ns: u64, values: [u64; 2]) {
        let record = Record { origin: self.origin, event, end_ns, values };
        match &mut self.unnamed {
            Some(unnamed) => unnamed.records.push(record),
            None => self.runtime.enqueue(record),
        }
    }

    /// Like [`Self::emit`], for the thread's CPU time with the GVL or without it. The part of each tick that has found C
    /// functions goes beneath those.
    #[inline]
    pub fn emit_cpu(&mut self, thread: &Thread, has_gvl: bool, event: Event, mut end_ns: u64, mut values: [u64; 2]) {
        if self.runtime.has_native_frames.get()
            && let (Some(mut ticks), Some(Some(tables))) = (thread.native_ticks.try_lock(), self.tables.as_deref_mut())
        {
            let (origin, Tables { dictionary, scratch, .. }) = (self.origin, tables);
            ticks.take(has_gvl, |tick| {
                let stack =
                    self.leaves.as_ref().and_then(|leaves| tick.graft(leaves, self.in_signal, dictionary, scratch));
                if let Some(stack) = stack.filter(|_| values[0] > 0) {
                    let share = tick.weight.min(values[0]) as f64 / values[0] as f64;
                    let part = values.map(|value| (value as f64 * share) as u64);
                    self.runtime.enqueue(Record { origin: Origin { stack, ..origin }, event, end_ns, values: part });
                    (end_ns, values) = (end_ns.saturating_sub(part[1]), [values[0] - part[0], values[1] - part[1]]);
                }
            });
        }
        if values != [0; 2] {
            self.emit(event, end_ns, values);
        }
    }
}

/// Gives a thread without frames its placeholder, and asks for the job that copies new names.
#[inline]
fn settle(token: &impl CanWalk, outcome: Result<StackId, Miss>) -> Result<StackId, Miss> {
    match outcome {
        Ok(StackId::EMPTY) | Err(Miss::NoStack) => Ok(StackId::IN_NATIVE_CODE),
        Err(Miss::NewName) => {
            jobs::request(token);
            outcome
        }
        _ => outcome,
    }
}

impl Drop for Walk<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(unnamed) = self.unnamed.take() {
            naming::defer(self.runtime, unnamed);
        }
    }
}
