//! Finds a function's caller on x86-64, with `framehop`.

use std::sync::Arc;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{AllocationPolicy, ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};

use super::libraries::Unwindable;
use crate::os::Registers;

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

pub struct Rules {
    rules: UnwinderX86_64<Arc<[u8]>, Small>,
    cache: CacheX86_64<Small>,
}

impl Rules {
    pub fn new(libraries: &[Unwindable]) -> Self {
        let mut rules = UnwinderX86_64::new();
        for Unwindable { library, code, index, rules: all } in libraries {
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
        Self { rules, cache: CacheX86_64::new_in() }
    }

    /// The registers of the caller, whose instruction is the one to return to.
    pub fn caller(
        &mut self,
        _: &Unwindable,
        callee: Registers,
        is_leaf: bool,
        read: &mut impl FnMut(u64) -> Option<u64>,
    ) -> Option<Registers> {
        let address = match is_leaf {
            true => FrameAddress::from_instruction_pointer(callee.instruction),
            false => FrameAddress::from_return_address(callee.instruction)?,
        };
        let mut state = UnwindRegsX86_64::new(callee.instruction, callee.stack, callee.frame);
        let mut read = |address| read(address).ok_or(());
        let instruction = self.rules.unwind_frame(address, &mut state, &mut self.cache, &mut read).ok()??;
        Some(Registers { instruction, stack: state.sp(), frame: state.bp(), link: 0 })
    }
}
