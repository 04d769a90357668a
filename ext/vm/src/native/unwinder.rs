//! Unwinds the machine stack from a signal's registers. It runs in the handler, and neither allocates nor waits.

use std::sync::Arc;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{AllocationPolicy, ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};

use super::libraries::Unwindable;
use super::stack::{NativeFrame, NativeStack};
use crate::os::{Registers, elf};

const PAGE: u64 = 4096;

/// framehop's own fixed storage has rows for 192 registers, which would not fit on Ruby's stack for signals.
struct Small;

impl<O: gimli::ReaderOffset> gimli::UnwindContextStorage<O> for Small {
    type Rules = [(gimli::Register, gimli::RegisterRule<O>); 18];
    type Stack = [gimli::UnwindTableRow<O, Self>; 4];
}

impl<R: gimli::Reader> gimli::EvaluationStorage<R> for Small {
    type Stack = [gimli::Value; 8];
    type ExpressionStack = [(R, R); 1];
    type Result = [gimli::Piece<R>; 1];
}

impl AllocationPolicy for Small {
    type GimliUnwindContextStorage<O: gimli::ReaderOffset> = Self;
    type GimliEvaluationStorage<R: gimli::Reader> = Self;
}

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
    rules: UnwinderX86_64<Arc<[u8]>, Small>,
    cache: CacheX86_64<Small>,
    /// The function that runs bytecode, if this Ruby has one.
    interpreter: Option<NativeFrame>,
    stack: NativeStack,
}

impl Unwinder {
    /// `in_interpreter` is the address of the code for some instruction.
    pub fn new(catalogue: &Catalogue, in_interpreter: usize) -> Self {
        let (libraries, mut rules) = (catalogue.libraries.clone(), UnwinderX86_64::new());
        for Unwindable { library, code, index, rules: all } in &libraries {
            let sections = ExplicitModuleSectionInfo {
                eh_frame_hdr_svma: Some(index.0..index.0 + index.1.len() as u64),
                eh_frame_hdr: Some(index.1.clone()),
                eh_frame_svma: Some(all.0..all.0 + all.1.len() as u64),
                eh_frame: Some(all.1.clone()),
                ..ExplicitModuleSectionInfo::default()
            };
            rules.add_module(Module::new(
                String::new(),
                code.start as u64..code.end as u64,
                library.base as u64,
                sections,
            ));
        }
        let interpreter = frame_at(&libraries, in_interpreter);
        Self { libraries, rules, cache: CacheX86_64::new_in(), interpreter, stack: NativeStack::default() }
    }

    /// It ends at code that has no tables, such as a JIT's, and so never guesses a caller.
    pub fn unwind(&mut self, registers: Registers) -> &NativeStack {
        let Self { libraries, rules, cache, interpreter, stack } = self;
        let mut state = UnwindRegsX86_64::new(registers.instruction, registers.stack, registers.frame);
        let (mut readable, mut last) = (u64::MAX, None);
        let mut read = |address: u64| {
            if !address.is_multiple_of(8) || (address / PAGE != readable && !is_readable(address)) {
                return Err(());
            }
            readable = address / PAGE;
            // SAFETY: the kernel has just read that page.
            Ok(unsafe { (address as *const u64).read_volatile() })
        };
        stack.fill(std::iter::from_fn(|| {
            let address = match last {
                None => FrameAddress::from_instruction_pointer(registers.instruction),
                Some(callee) => {
                    FrameAddress::from_return_address(rules.unwind_frame(callee, &mut state, cache, &mut read).ok()??)?
                }
            };
            last = Some(address);
            frame_at(libraries, address.address_for_lookup() as usize).filter(|&frame| Some(frame) != *interpreter)
        }));
        stack
    }
}

fn frame_at(libraries: &[Unwindable], address: usize) -> Option<NativeFrame> {
    let found = libraries.get(libraries.partition_point(|library| library.code.end <= address))?;
    let function = found.code.contains(&address).then(|| found.function_at(address))??;
    Some(NativeFrame { library: found.library, function })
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
