//! Unwinds the machine stack from a signal's registers. It runs in the handler, and neither allocates nor waits.

use super::libraries::Unwindable;
use super::rules::Rules;
use super::stack::{NativeFrame, NativeStack};
use crate::os::{Registers, elf};

/// No system has smaller pages.
const PAGE: u64 = 4096;

/// The libraries that were loaded at one moment, in the order of their addresses.
#[derive(Default)]
pub struct Catalogue {
    loads: u64,
    libraries: Vec<Unwindable>,
}

impl Catalogue {
    pub const IS_SUPPORTED: bool = true;

    /// True if a library has been loaded since the last call. It takes the loader's lock, so no fork may happen meanwhile.
    pub fn catch_up(&mut self) -> bool {
        if std::mem::replace(&mut self.loads, elf::loads()) == self.loads {
            return false;
        }
        let before = std::mem::take(&mut self.libraries);
        elf::while_mapped(|module| {
            let is_same = |known: &&Unwindable| {
                known.library.base == module.base
                    && (module.path.is_empty() || *known.library.path == *module.path.as_bytes())
            };
            // SAFETY: the loader unmaps nothing while it calls us.
            self.libraries
                .extend(before.iter().find(is_same).cloned().or_else(|| unsafe { Unwindable::copy(&module) }));
        });
        self.libraries.sort_by_key(|library| library.code.start);
        true
    }
}

pub struct Unwinder {
    libraries: Vec<Unwindable>,
    rules: Rules,
    /// The function that runs bytecode, if this Ruby has one.
    interpreter: Option<NativeFrame>,
    stack: NativeStack,
}

impl Unwinder {
    /// `in_interpreter` is the address of the code for some instruction.
    pub fn new(catalogue: &Catalogue, in_interpreter: usize) -> Self {
        let libraries = catalogue.libraries.clone();
        let interpreter = frame_at(&libraries, in_interpreter).map(|(_, frame)| frame);
        Self { rules: Rules::new(&libraries), libraries, interpreter, stack: NativeStack::default() }
    }

    /// It ends at code that has no tables, such as a JIT's, and so never guesses a caller.
    pub fn unwind(&mut self, mut registers: Registers) -> &NativeStack {
        let Self { libraries, rules, interpreter, stack } = self;
        let (mut readable, mut callee) = (u64::MAX, None);
        let mut read = |address: u64| {
            if !address.is_multiple_of(8) || (address / PAGE != readable && !is_readable(address)) {
                return None;
            }
            readable = address / PAGE;
            // SAFETY: the kernel has just read that page.
            Some(unsafe { (address as *const u64).read_volatile() })
        };
        stack.fill(std::iter::from_fn(|| {
            if let Some((library, is_leaf)) = callee {
                registers = rules.caller(library, registers, is_leaf, &mut read)?;
            }
            // A call can be the last instruction of its function, so the address that it returns to can be another's.
            let is_leaf = callee.is_none();
            let (library, frame) = frame_at(libraries, registers.instruction.checked_sub((!is_leaf).into())? as usize)?;
            callee = Some((library, is_leaf));
            (Some(frame) != *interpreter).then_some(frame)
        }));
        stack
    }
}

fn frame_at(libraries: &[Unwindable], address: usize) -> Option<(&Unwindable, NativeFrame)> {
    let found = libraries.get(libraries.partition_point(|library| library.code.end <= address))?;
    let function = found.code.contains(&address).then(|| found.function_at(address))??;
    Some((found, NativeFrame { library: found.library, function }))
}

/// The kernel reads a new signal mask before it looks at what to do with it. So a request that makes no sense changes
/// nothing, and its error tells whether the word could be read.
fn is_readable(address: u64) -> bool {
    // SAFETY: the kernel checks the address, and `errno` is the calling thread's own.
    address != 0
        && unsafe {
            libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0usize, 8usize) == -1
                && *libc::__errno_location() == libc::EINVAL
        }
}
