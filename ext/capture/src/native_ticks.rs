//! The C functions that a thread's ticks have interrupted, until a walk says which Ruby stack they belong beneath.

use accounting::Random;
use profile::dictionary::Dictionary;
use profile::names::UNNAMED_NATIVE;
use profile::{Function, Location, LocationId, StackId};
use vm::names::Name;
use vm::native::NativeStack;

/// How many different stacks are kept for one call without the GVL.
const CAPACITY: usize = 32;

/// What is running at the leaf of a Ruby stack.
#[derive(Clone, Copy, Default)]
pub enum Leaf {
    #[default]
    Ruby,
    /// A C method, with the address of its function.
    CMethod(usize),
    /// One of Ruby's own methods that is written in Ruby, and calls C without a frame for that.
    BuiltIn,
}

pub(crate) struct NativeTick {
    stack: NativeStack,
    has_gvl: bool,
    pub weight: u64,
}

#[derive(Default)]
pub struct NativeTicks {
    ticks: Vec<NativeTick>,
    random: Random,
}

impl NativeTicks {
    /// Until it is called, nothing is kept.
    pub fn make_room(&mut self) {
        self.ticks.reserve_exact(CAPACITY - self.ticks.len());
    }

    /// It allocates nothing. When it is full, one of two stacks gets the weight of both, by a chance that is fair.
    pub fn add(&mut self, stack: &NativeStack, has_gvl: bool, weight: u64) {
        if let Some(known) = self.ticks.iter_mut().find(|tick| tick.has_gvl == has_gvl && tick.stack == *stack) {
            known.weight += weight;
        } else if self.ticks.len() < self.ticks.capacity() {
            self.ticks.push(NativeTick { stack: stack.clone(), has_gvl, weight });
        } else if let Some(lightest) =
            self.ticks.iter_mut().filter(|tick| tick.has_gvl == has_gvl).min_by_key(|tick| tick.weight)
        {
            lightest.weight += weight;
            if self.random.below(lightest.weight) < weight {
                lightest.stack.clone_from(stack);
            }
        }
    }

    /// Takes out those with the GVL, or those without.
    pub(crate) fn take(&mut self, has_gvl: bool, mut each: impl FnMut(&NativeTick)) {
        self.ticks.iter().filter(|tick| tick.has_gvl == has_gvl).for_each(&mut each);
        self.ticks.retain(|tick| tick.has_gvl != has_gvl);
    }
}

impl NativeTick {
    /// How many of its frames are the leaf's own. The others are the VM's way of calling it. `is_of_leaf` is false if
    /// the thread may have gone on to another method between the tick and the walk.
    fn depth_beneath(&self, leaf: Leaf, is_of_leaf: bool) -> usize {
        // A function that ends in a call has left no frame.
        let without_own_frame = || match self.stack.depth_outside_ruby() {
            0 if is_of_leaf => self.stack.depth(),
            depth => depth,
        };
        match leaf {
            Leaf::Ruby => 0,
            Leaf::CMethod(function) => self.stack.depth_of(function).unwrap_or_else(without_own_frame),
            Leaf::BuiltIn if is_of_leaf => self.stack.depth(),
            Leaf::BuiltIn => 0,
        }
    }

    /// The stack with its frames on top. `None` if the dictionary has no room.
    pub fn graft(
        &self,
        (mut stack, leaf): (StackId, Leaf),
        is_in_signal: bool,
        dictionary: &mut Dictionary,
        name: &mut Name,
    ) -> Option<StackId> {
        let depth = self.depth_beneath(leaf, is_in_signal || !self.has_gvl);
        if self.stack.is_cut() && depth == self.stack.depth() {
            stack = dictionary.stack(stack, LocationId::TRUNCATED)?;
        }
        self.stack.last(depth).try_fold(stack, |stack, frame| {
            name.clear().push(UNNAMED_NATIVE.as_bytes());
            name.push(frame.library.build_id.as_bytes());
            let (name, file) = (dictionary.string(name.as_bytes())?, dictionary.string(&frame.library.path)?);
            let function = dictionary.function(Function { name, file, start_line: frame.function as i32 })?;
            let location = dictionary.location(Location { function, line: 0 })?;
            dictionary.stack(stack, location)
        })
    }
}
