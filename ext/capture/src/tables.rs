//! What walks write to. Whoever holds the lock around it may intern, and no ID is reclaimed meanwhile.

use profile::dictionary::{Dictionary, Marks};
use profile::names::labels;
use profile::{LabelSetId, StackId, StringId};
use vm::names::Name;
use vm::private::{FrameBuffer, Options, Vm, Walker};

use crate::context::{Context, OperationName};
use crate::thread::{Interned, ThreadData};

pub struct Tables {
    pub dictionary: Dictionary,
    /// It is absent if the sampler started with public calls only.
    pub walker: Option<Walker>,
    pub options: Options,
    /// It rises when IDs are reclaimed.
    generation: u32,
    pub(crate) scratch: Name,
    /// For the walks of fibers that no thread is running.
    pub(crate) spare_buffer: FrameBuffer,
}

impl Tables {
    pub fn new(vm: Option<&'static Vm>, options: Options) -> Self {
        let walker = vm.map(|vm| Walker::new(vm, options));
        Self {
            dictionary: Dictionary::default(),
            walker,
            options,
            generation: 0,
            scratch: Name::default(),
            spare_buffer: FrameBuffer::new(options.max_frames),
        }
    }

    /// Interns the name that `write` makes. It allocates nothing, and gives `None` if the dictionary has no room.
    pub fn intern_name(&mut self, write: impl FnOnce(&mut Name)) -> Option<StringId> {
        write(self.scratch.clear());
        self.dictionary.string(self.scratch.as_bytes())
    }

    /// Begins to free the dictionary's unused entries, and makes every cache of IDs forget them.
    pub fn begin_reclaim(&mut self) -> Marks {
        self.forget_ids();
        self.dictionary.begin_reclaim()
    }

    /// Frees them all.
    pub fn clear(&mut self) {
        self.forget_ids();
        self.dictionary.reclaim(|_| ());
    }

    fn forget_ids(&mut self) {
        self.generation = self.generation.wrapping_add(1);
        self.walker.iter_mut().for_each(Walker::forget_ids);
    }

    /// A context is interned only when a sample needs it, and then once until it changes. `ractor` is absent while there
    /// is only one.
    #[inline]
    pub(crate) fn labels(
        &mut self,
        ractor: Option<&[u8]>,
        context: Option<&Context>,
        cache: &mut Option<Interned<LabelSetId>>,
    ) -> Option<LabelSetId> {
        let (generation, version) =
            (self.generation, 2 * context.map_or(0, Context::version) + u64::from(ractor.is_some()));
        if cache.is_none_or(|known| (known.generation, known.version) != (generation, version)) {
            let of_ractor = |name| self.dictionary.label(LabelSetId::EMPTY, labels::RACTOR.as_bytes(), name);
            let base = ractor.map_or(Some(LabelSetId::EMPTY), of_ractor)?;
            let id = context.map_or(Some(base), |context| context.intern(&mut self.dictionary, base))?;
            *cache = Some(Interned { id, generation, version });
        }
        cache.map(|known| known.id)
    }

    /// The application's labels, with that of one operation.
    #[inline]
    pub(crate) fn operation_labels(&mut self, name: &OperationName, context: Option<&Context>) -> Option<LabelSetId> {
        let (generation, id) = &name.interned;
        if generation.get() != self.generation.wrapping_add(1) {
            id.set(self.dictionary.label(LabelSetId::EMPTY, &name.key, &name.text)?.0);
            generation.set(self.generation.wrapping_add(1));
        }
        context.map_or(Some(LabelSetId(id.get())), |context| {
            context.intern_own(&mut self.dictionary, LabelSetId(id.get()))
        })
    }

    /// A thread without a name is called after the place of its block, which is the root of `stack`.
    #[inline]
    pub(crate) fn thread_name(&mut self, data: &mut ThreadData, stack: StackId) -> Option<StringId> {
        match data.name_id.filter(|known| known.generation == self.generation) {
            Some(known) => Some(known.id),
            None => self.intern_thread_name(data, stack),
        }
    }

    fn intern_thread_name(&mut self, data: &mut ThreadData, stack: StackId) -> Option<StringId> {
        let id = match &data.name {
            Some(given) => self.intern_name(|name| name.push_without_addresses(given))?,
            None => self.name_after_root(stack)?,
        };
        data.name_id = (id != StringId::EMPTY).then_some(Interned { id, generation: self.generation, version: 0 });
        Some(id)
    }

    pub(crate) fn name_after_root(&mut self, mut stack: StackId) -> Option<StringId> {
        while self.dictionary.node(stack).parent != StackId::EMPTY {
            stack = self.dictionary.node(stack).parent;
        }
        let (root, _) = self.dictionary.place(self.dictionary.node(stack).location);
        if root.file == StringId::EMPTY {
            return Some(StringId::EMPTY);
        }
        let name = self.scratch.clear();
        name.push(self.dictionary.bytes(root.file));
        // Formatting a number allocates nothing.
        let _ = std::fmt::Write::write_fmt(name, format_args!(":{}", root.start_line));
        self.dictionary.string(name.as_bytes())
    }
}
