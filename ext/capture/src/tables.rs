//! What walks write to. Whoever holds the lock around it may intern, and no ID is reclaimed meanwhile.

use profile::dictionary::{Dictionary, Marks};
use profile::{LabelSetId, StackId, StringId};
use vm::names::Name;
use vm::private::{Options, Vm, Walker};

use crate::context::Context;
use crate::thread::{Interned, ThreadData};

pub struct Tables {
    pub dictionary: Dictionary,
    /// It is absent if the sampler started with public calls only.
    pub walker: Option<Walker>,
    pub options: Options,
    /// It rises when IDs are reclaimed.
    generation: u32,
    scratch: Name,
}

impl Tables {
    pub fn new(vm: Option<&Vm>, options: Options) -> Self {
        let walker = vm.map(|vm| Walker::new(vm, options));
        Self { dictionary: Dictionary::default(), walker, options, generation: 0, scratch: Name::default() }
    }

    /// Interns the name that `write` makes. It allocates nothing, and gives `None` if the dictionary has no room.
    pub fn intern_name(&mut self, write: impl FnOnce(&mut Name)) -> Option<StringId> {
        write(self.scratch.clear());
        self.dictionary.string(self.scratch.as_bytes())
    }

    /// Frees the dictionary's entries that `mark` does not reach, and makes every cache of IDs forget them.
    pub fn reclaim(&mut self, mark: impl FnOnce(&mut Marks)) {
        self.dictionary.reclaim(mark);
        self.generation = self.generation.wrapping_add(1);
        self.walker.iter_mut().for_each(Walker::forget_ids);
    }

    /// A context is interned only when a sample needs it, and then once until it changes.
    #[inline]
    pub(crate) fn labels(&mut self, context: &Context, cache: &mut Option<Interned<LabelSetId>>) -> Option<LabelSetId> {
        let (generation, version) = (self.generation, context.version());
        if cache.is_none_or(|known| (known.generation, known.version) != (generation, version)) {
            *cache = Some(Interned { id: context.intern(&mut self.dictionary)?, generation, version });
        }
        cache.map(|known| known.id)
    }

    /// A thread without a name is called after the place of its block, which is the root of `stack`.
    #[inline]
    pub(crate) fn thread_name(&mut self, data: &mut ThreadData, stack: StackId) -> Option<StringId> {
        match data.name_id.filter(|known| known.generation == self.generation) {
            Some(known) => Some(known.id),
            None => self.intern_thread_name(data, stack),
        }
    }

    fn intern_thread_name(&mut self, data: &mut ThreadData, mut stack: StackId) -> Option<StringId> {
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
        data.name_id = Some(Interned { id, generation: self.generation, version: 0 });
        Some(id)
    }
}
