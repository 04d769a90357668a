//! Writes and steps over single protobuf fields, for the samples and the outermost message, where derived messages
//! are too slow or would hold a whole profile in memory.
//!
//! `prost::encoding` is hidden from prost's documentation and may change in any release. Only this file uses it.

use prost::encoding::{WireType, decode_key, decode_varint, encoded_len_varint};

/// Why the next bytes are not a field.
pub enum Unreadable {
    Cut,
    Foreign,
}

/// A field that is a number, or the start of one that has that length.
#[inline]
pub fn field(first_byte: u8, number: u64, out: &mut Vec<u8>) {
    out.push(first_byte);
    varint(number, out);
}

#[inline]
pub fn varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn varint_len(number: u64) -> usize {
    encoded_len_varint(number)
}

/// Steps over one field of a pprof's outermost message. Returns its number and its body, which is empty for a number.
pub fn next_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, &'a [u8]), Unreadable> {
    let varint = |rest: &mut &[u8]| {
        let cut = rest.iter().all(|byte| byte & 0x80 != 0);
        decode_varint(rest).map_err(|_| if cut { Unreadable::Cut } else { Unreadable::Foreign })
    };
    let (tag, wire_type) = decode_key(rest).map_err(|_| Unreadable::Foreign)?;
    let length = match (tag, wire_type) {
        (7.., WireType::Varint) => varint(rest).map(|_| 0)?,
        (1..=6 | 11 | 13 | 16.., WireType::LengthDelimited) => varint(rest)?,
        _ => return Err(Unreadable::Foreign),
    };
    let (body, after) = usize::try_from(length).ok().and_then(|at| rest.split_at_checked(at)).ok_or(Unreadable::Cut)?;
    *rest = after;
    Ok((tag, body))
}
