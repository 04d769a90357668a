//! One walk of a thread's stack, and the samples that it serves. Every source of events comes through here.

pub mod naming;

use std::sync::MutexGuard;

use profile::dictionary::Dictionary;
use profile::record::{Event, Origin, Record};
use profile::{LabelSetId, StackId, StringId};
use vm::names::Name;
use vm::private::{Miss, Options, Vm, Walker};
use vm::public_frames::{self, Frame};
use vm::token::{self, Gvl, InHook, InSignal, Paused, Still};
use vm::{Value, jobs};

use self::naming::Unnamed;
use crate::counters::Loss;
use crate::engine::Engine;
use crate::lab::{self, Switch};
use crate::threads::{Slot, ThreadData};

/// What walks write to. Whoever holds its lock may intern, and no ID is reclaimed meanwhile.
pub struct Tables {
    pub dictionary: Dictionary,
    pub walker: Option<Walker>,
    pub options: Options,
    /// Rises when IDs are reclaimed.
    pub generation: u32,
    pub scratch: Name,
}

impl Tables {
    pub fn new(vm: Option<&Vm>, options: Options) -> Self {
        let walker = vm.map(|vm| Walker::new(vm, options));
        Self { dictionary: Dictionary::default(), walker, options, generation: 0, scratch: Name::default() }
    }

    fn labels(&mut self, data: &mut ThreadData) -> Option<LabelSetId> {
        if data.labels_id.is_none_or(|(generation, _)| generation != self.generation) {
            data.labels_id = Some((self.generation, data.current.context.intern(&mut self.dictionary)?));
        }
        data.labels_id.map(|(_, id)| id)
    }

    /// A thread without a name is called after the place of its block, which is known once it has been walked.
    pub fn thread_name(&mut self, data: &mut ThreadData, mut stack: StackId) -> Option<StringId> {
        if let Some((_, id)) = data.name_id.filter(|&(generation, _)| generation == self.generation) {
            return Some(id);
        }
        let name = self.scratch.clear();
        if let Some(given) = &data.name {
            name.push_without_addresses(given);
        } else {
            while self.dictionary.node(stack).parent != StackId::EMPTY {
                stack = self.dictionary.node(stack).parent;
            }
            let (root, _) = self.dictionary.place(self.dictionary.node(stack).location);
            if root.file == StringId::EMPTY {
                return Some(StringId::EMPTY);
            }
            name.push(self.dictionary.bytes(root.file));
            // Formatting a number allocates nothing.
            let _ = std::fmt::Write::write_fmt(name, format_args!(":{}", root.start_line));
        }
        let id = self.dictionary.string(name.as_bytes())?;
        data.name_id = Some((self.generation, id));
        Some(id)
    }
}

/// A place from which stacks can be walked. Only those on a Ruby thread can make public calls.
pub trait Vantage: Still {
    /// It asks for the job that will name the frames.
    fn capture(&self, _thread: Value, _max_frames: usize) -> Option<Vec<Frame>> {
        None
    }

    fn risks_stack_overflow(&self) -> bool {
        false
    }
}

impl Vantage for InSignal {}
impl Vantage for Paused {}

macro_rules! on_thread {
    ($($token:ty),*) => {$(
        impl Vantage for $token {
            fn capture(&self, thread: Value, max_frames: usize) -> Option<Vec<Frame>> {
                public_frames::capture(self, thread, max_frames).inspect(|_| jobs::request(self))
            }

            fn risks_stack_overflow(&self) -> bool {
                token::stack_is_nearly_full(self)
            }
        }
    )*};
}
on_thread!(Gvl, InHook);

pub struct Walk<'a> {
    engine: &'a Engine,
    tables: Option<MutexGuard<'a, Option<Tables>>>,
    pub origin: Origin,
    /// The fallback's frames, whose samples wait for a safe point to be named.
    unnamed: Option<Unnamed>,
}

impl<'a> Walk<'a> {
    /// `None` only in the signal handler, when it should try again at the next tick. Any other failure gives a
    /// placeholder stack and is counted.
    #[inline]
    pub fn of<V: Vantage>(engine: &'a Engine, vantage: &V, slot: &Slot) -> Option<Self> {
        if vantage.risks_stack_overflow() {
            engine.counters.lose(Loss::MachineStackFull, 1);
            return Some(Self::unlocked(engine, slot));
        }
        Self::begin(engine, slot, V::IN_SIGNAL, |tables, data, unnamed| {
            let (Some(_), Some(walker)) = (engine.private_vm(), &mut tables.walker) else {
                let frames = vantage.capture(slot.object(), tables.options.max_frames);
                *unnamed = frames.map(|frames| Unnamed::new(frames, slot));
                return Ok(StackId::UNATTRIBUTED);
            };
            if lab::is(Switch::NoFrameReuse) {
                walker.forget_buffers();
            }
            // SAFETY: the slot keeps its thread alive, and `private_vm` has seen a single Ractor.
            match unsafe { walker.walk(vantage, slot.pointer(), &mut data.buffer, &mut tables.dictionary) } {
                Ok(StackId::EMPTY) | Err(Miss::NoStack) => Ok(StackId::IN_NATIVE_CODE),
                other => other,
            }
        })
    }

    /// For time whose thread and labels are known, but not its frames. It does not touch the VM.
    pub fn without_frames(engine: &'a Engine, slot: &Slot, stack: StackId, in_signal: bool) -> Option<Self> {
        Self::begin(engine, slot, in_signal, |_, _, _| Ok(stack))
    }

    fn unlocked(engine: &'a Engine, slot: &Slot) -> Self {
        let request = slot.request.get() as u32;
        let origin = Origin { stack: StackId::SKIPPED, thread: slot.id(), request, ..Origin::default() };
        Self { engine, tables: None, origin, unnamed: None }
    }

    #[inline]
    fn begin(
        engine: &'a Engine,
        slot: &Slot,
        in_signal: bool,
        mut find_stack: impl FnMut(&mut Tables, &mut ThreadData, &mut Option<Unnamed>) -> Result<StackId, Miss>,
    ) -> Option<Self> {
        let mut walk = Self::unlocked(engine, slot);
        walk.tables = if in_signal { Some(engine.tables.try_lock()?) } else { engine.tables.lock_briefly() };
        let data = if in_signal { Some(slot.data.try_lock()?) } else { slot.data.lock_briefly() };
        let (Some(Some(tables)), Some(mut data)) = (walk.tables.as_deref_mut(), data) else {
            engine.counters.lose(Loss::LockBusy, 1);
            return Some(walk);
        };
        walk.origin.request = data.current.context.sampled_request();

        let mut attempt = |tables: &mut Tables| {
            walk.origin.labels = tables.labels(&mut data).ok_or(Miss::Full)?;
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
            Err(Miss::Busy) => return None,
            Err(Miss::Full) => engine.counters.lose(Loss::DictionaryFull, 1),
            Err(Miss::Torn | Miss::NoStack) => {
                engine.counters.lose(Loss::TornStack, 1);
                walk.origin.stack = StackId::UNATTRIBUTED;
            }
        }
        Some(walk)
    }

    /// `None` if the lock was not to be had.
    pub fn tables(&mut self) -> Option<&mut Tables> {
        self.tables.as_deref_mut()?.as_mut()
    }

    /// In the fallback, the number under which the stack will be made known.
    pub fn ticket(&mut self) -> u64 {
        self.unnamed.as_mut().map_or(0, |unnamed| unnamed.ticket(self.engine))
    }

    #[inline]
    pub fn emit(&mut self, event: Event, end_ns: u64, values: [u64; 2]) {
        let record = Record { origin: self.origin, event, end_ns, values };
        match &mut self.unnamed {
            Some(unnamed) => unnamed.records.push(record),
            None => self.engine.enqueue(&record),
        }
    }
}

impl Drop for Walk<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(unnamed) = self.unnamed.take() {
            naming::defer(self.engine, unnamed);
        }
    }
}
