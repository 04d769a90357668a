//! Which blocks of `malloc` an object owns. Ruby does not tell, so the addresses in the object are given, for the caller
//! to look up among the blocks that it knows.

use rb_sys::ruby_fl_type::{RUBY_FL_USER2, RUBY_FL_USER3, RUBY_FL_USER12, RUBY_FL_USER13};
use rb_sys::ruby_value_type::{RUBY_T_ARRAY, RUBY_T_DATA, RUBY_T_HASH, RUBY_T_OBJECT, RUBY_T_STRUCT};

use crate::Value;
use crate::object::{SMALLEST_SLOT, flags, slot_size};
use crate::token::Still;

/// Before 3.3, a young object's buffer of up to 32 kB lies in an arena. It moves to `malloc` if the object survives.
pub const HAS_TRANSIENT_HEAP: bool = cfg!(ruby_lt_3_3);

const WORD: usize = size_of::<usize>();
/// An object begins with its flags and its class.
const HEADER_WORDS: usize = 2;
/// The size of a hash's `st_table`, which lies in its slot from 3.3, and in a block of its own before.
const TABLE_WORDS: usize = 7;
const HASH_HAS_TABLE: Value = RUBY_FL_USER3 as Value;

/// Calls `found` with each word of the object that may be the address of its memory.
///
/// # Safety
///
/// The object must be alive.
pub unsafe fn each_address(still: &impl Still, object: Value, mut found: impl FnMut(usize)) {
    // SAFETY: the caller vouches for the object, no read goes past its slot, and a hash's flag vouches for its table.
    unsafe {
        let words = |start: usize, count: usize| std::slice::from_raw_parts(start as *const usize, count);
        let kind = rb_sys::RB_BUILTIN_TYPE(object);
        let has_table = kind == RUBY_T_HASH && flags(still, object) & HASH_HAS_TABLE != 0;
        // The rest of a larger slot holds elements, or what an earlier object left there.
        let size = match kind {
            RUBY_T_DATA => slot_size(still, object),
            RUBY_T_HASH if has_table => slot_size(still, object).min((HEADER_WORDS + 1 + TABLE_WORDS) * WORD),
            _ => SMALLEST_SLOT,
        };
        let own = &words(object as usize, size / WORD)[HEADER_WORDS..];
        let table = if has_table && cfg!(ruby_lt_3_3) && own[0] != 0 { words(own[0], TABLE_WORDS) } else { &[] };
        own.iter()
            .chain(table)
            .filter(|&&word| word >= 4096 && word.is_multiple_of(WORD))
            .for_each(|&word| found(word));
    }
}

/// True if the object's buffer is in the transient heap.
///
/// # Safety
///
/// The object must be alive.
pub unsafe fn is_transient(still: &impl Still, object: Value) -> bool {
    // SAFETY: the caller vouches for the object.
    let (kind, flags) = unsafe { (rb_sys::RB_BUILTIN_TYPE(object), flags(still, object)) };
    let flag = match kind {
        RUBY_T_ARRAY => RUBY_FL_USER13,
        RUBY_T_HASH => RUBY_FL_USER12,
        RUBY_T_STRUCT => RUBY_FL_USER3,
        RUBY_T_OBJECT if cfg!(ruby_lt_3_2) => RUBY_FL_USER13,
        RUBY_T_OBJECT => RUBY_FL_USER2,
        _ => return false,
    };
    HAS_TRANSIENT_HEAP && flags & flag as Value != 0
}
