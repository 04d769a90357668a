//! A copy of the names of Ruby's IDs. With a second Ractor, Ruby takes the VM's lock to tell one, which a signal
//! handler must not.

use super::functions::Functions;
use crate::object;
use crate::token::Gvl;

/// An ID is its serial number above this many bits, but for operators, whose IDs are their serial numbers.
const SCOPE_BITS: u32 = 4;
/// All operators' IDs are below this, and all others above.
const OPERATORS: usize = 2048;

pub(super) fn serial_number(id: usize) -> usize {
    if id < OPERATORS { id } else { id >> SCOPE_BITS }
}

#[derive(Default)]
pub struct SymbolNames {
    /// The serial number of the first.
    first: usize,
    ends: Vec<u32>,
    text: Vec<u8>,
}

impl SymbolNames {
    /// The names from that serial number on. Another Ractor may collect meanwhile, so no lock may be held.
    pub(super) fn read(gvl: &Gvl, functions: &Functions, first: usize) -> Self {
        let mut names = Self { first, ..Self::default() };
        // SAFETY: we hold the GVL, `rb_id2str` takes any number, and each name is copied before the next call.
        unsafe {
            for serial in first..=(functions.last_symbol_id)() {
                let name = rb_sys::rb_id2str((serial << SCOPE_BITS) as rb_sys::ID);
                names.text.extend_from_slice(object::bytes(gvl, name));
                names.ends.push(names.text.len() as u32);
            }
        }
        names
    }

    /// The serial number of the first name that it lacks.
    pub fn end(&self) -> usize {
        self.first + self.ends.len()
    }

    /// It ignores names that do not follow on from its own.
    pub fn append(&mut self, more: Self) {
        if more.first == self.end() {
            self.ends.extend(more.ends.iter().map(|end| end + self.text.len() as u32));
            self.text.extend(more.text);
        }
    }

    pub(super) fn get(&self, id: usize) -> Option<&[u8]> {
        let place = serial_number(id).checked_sub(self.first)?;
        let end = *self.ends.get(place)?;
        Some(&self.text[place.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..end as usize])
    }
}
