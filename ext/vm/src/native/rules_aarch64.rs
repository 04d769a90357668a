//! Finds a function's caller on aarch64. `framehop` cannot read the tables of code that signs its return address, as
//! that of most distributions does, and would guess.

use gimli::{AArch64, CfaRule, Register, RegisterRule, UnwindContext, Vendor};

use super::libraries::Unwindable;
use crate::os::Registers;

/// A function saves at most x19 to x30 and d8 to d15. One more rule says whether x30 is signed.
struct Small;

impl gimli::UnwindContextStorage<usize> for Small {
    type Rules = [(Register, RegisterRule<usize>); 21];
    type Stack = [gimli::UnwindTableRow<usize, Self>; 4];
}

pub struct Rules(Box<UnwindContext<usize, Small>>);

impl Rules {
    pub fn new(_: &[Unwindable]) -> Self {
        Self(Box::new(UnwindContext::new_in()))
    }

    /// The registers of the caller, whose instruction is the one to return to.
    pub fn caller(
        &mut self,
        library: &Unwindable,
        callee: Registers,
        is_leaf: bool,
        read: &mut impl FnMut(u64) -> Option<u64>,
    ) -> Option<Registers> {
        let in_file = callee.instruction - u64::from(!is_leaf) - library.library.base as u64;
        let (mut rules, bases) = library.tables();
        rules.set_vendor(Vendor::AArch64);
        let row = library.entry(in_file)?.unwind_info_for_address(&rules, &bases, &mut self.0, in_file).ok()?;
        let stack = match *row.cfa() {
            CfaRule::RegisterAndOffset { register: AArch64::SP, offset } => callee.stack.checked_add_signed(offset)?,
            CfaRule::RegisterAndOffset { register: AArch64::X29, offset } => callee.frame.checked_add_signed(offset)?,
            _ => return None,
        };
        let mut restore = |register, unchanged| match row.register(register) {
            None | Some(RegisterRule::SameValue) => unchanged,
            Some(RegisterRule::Offset(offset)) => read(stack.checked_add_signed(offset)?),
            Some(_) => None,
        };
        // A function that has called another has saved the link register.
        let instruction = unsigned(restore(AArch64::X30, is_leaf.then_some(callee.link))?);
        let frame = restore(AArch64::X29, Some(callee.frame))?;
        (is_leaf || stack > callee.stack).then_some(Registers { instruction, stack, frame, link: 0 })
    }
}

/// Takes the signature off a return address.
fn unsigned(mut address: u64) -> u64 {
    // SAFETY: the hint is `xpaclri`, which changes only the link register, and nothing where addresses are not signed.
    unsafe { std::arch::asm!("hint #7", inout("lr") address, options(pure, nomem, nostack, preserves_flags)) };
    address
}
