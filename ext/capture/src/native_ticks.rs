//! The C functions that a thread's ticks have interrupted, until a walk says which Ruby stack they belong beneath.

use accounting::Random;
use profile::dictionary::Dictionary;
use profile::names::UNNAMED_NATIVE;
use profile::{Function, Location, LocationId, StackId};
use vm::names::Name;
use vm::native::NativeStack;

/// How many different stacks are kept for one call without the GVL.
const CAPACITY: usize = 32;

/// The last frames of a Ruby stack.
#[derive(Clone, Copy, Default)]
pub(crate) struct Leaves {
    /// From the leaf: the stack up to each, and the address of its function if it is a C method.
    pub frames: [(StackId, Option<usize>); 4],
    /// The leaf is one of Ruby's own methods that is written in Ruby, and calls C without a frame for that.
    pub is_built_in: bool,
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
    /// The Ruby stack that it is beneath, and how many of its frames are that method's own. The others are the VM's way
    /// of calling it. `is_of_leaf` is false if the thread may have gone on between the tick and the walk.
    fn place(&self, leaves: &Leaves, is_of_leaf: bool) -> Option<(StackId, usize)> {
        let by_function = |&(stack, function): &(_, Option<usize>)| Some((stack, self.stack.depth_of(function?)?));
        let leaf @ (stack, function) = &leaves.frames[0];
        if !is_of_leaf {
            return leaves.frames.iter().find_map(by_function);
        }
        // A function that ends in a call has left no frame.
        let outside_ruby = Some(self.stack.depth_outside_ruby()).filter(|&depth| depth > 0 && function.is_some());
        let has_c = function.is_some() || leaves.is_built_in;
        by_function(leaf).or(has_c.then(|| (*stack, outside_ruby.unwrap_or(self.stack.depth()))))
    }

    /// The Ruby stack with its frames on top. `None` if it has none to add, or the dictionary has no room.
    pub fn graft(
        &self,
        leaves: &Leaves,
        is_in_signal: bool,
        dictionary: &mut Dictionary,
        name: &mut Name,
    ) -> Option<StackId> {
        let (mut stack, depth) = self.place(leaves, is_in_signal || !self.has_gvl).filter(|&(_, depth)| depth > 0)?;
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
