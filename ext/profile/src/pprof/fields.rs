//! Writes and steps over single protobuf fields, for the samples and the outermost message, where derived messages
//! are too slow or would hold a whole profile in memory.
//!
//! `prost::encoding` is hidden from prost's documentation and may change in any release. Only this file uses it.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, encoded_len_varint, skip_field};

pub const PROFILE_SAMPLE: u32 = 2;
/// The first byte of that field.
pub const SAMPLE: u8 = (PROFILE_SAMPLE as u8) << 3 | 2;

// The first byte of each field of a sample: its number, and 2 for a length or 0 for a number.
pub const SAMPLE_LOCATION_ID: u8 = 1 << 3 | 2;
pub const SAMPLE_VALUE: u8 = 2 << 3 | 2;
pub const SAMPLE_LABEL: u8 = 3 << 3 | 2;
pub const LABEL_KEY: u8 = 1 << 3;
pub const LABEL_NUM: u8 = 3 << 3;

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
#[inline]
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

/// The samples of a pprof whose outermost fields have been found whole.
pub fn samples(mut pprof: &[u8]) -> impl Iterator<Item = &[u8]> {
    let fields = std::iter::from_fn(move || (!pprof.is_empty()).then(|| next_field(&mut pprof).ok())?);
    fields.filter_map(|(tag, body)| (tag == PROFILE_SAMPLE).then_some(body))
}

/// One field of any message.
pub struct Part<'a> {
    pub first_byte: u8,
    /// It is empty for a number.
    pub body: &'a [u8],
    pub whole: &'a [u8],
}

#[inline]
pub fn next_part<'a>(rest: &mut &'a [u8]) -> Option<Part<'a>> {
    let (from, (tag, wire_type)) = (*rest, decode_key(rest).ok()?);
    let length = match wire_type {
        WireType::LengthDelimited => decode_varint(rest).ok()?.try_into().ok()?,
        _ => skip_field(wire_type, tag, rest, DecodeContext::default()).ok().map(|()| 0)?,
    };
    let body = rest.split_off(..length)?;
    Some(Part { first_byte: from[0], body, whole: &from[..from.len() - rest.len()] })
}

/// Takes the last number off a packed list.
#[inline]
pub fn pop_varint(list: &mut &[u8]) -> Option<u64> {
    match **list {
        [ref before @ .., 0..=0x7f, low @ 0x80..=0xff, high @ 0..=0x7f] => {
            *list = &list[..=before.len()];
            Some(u64::from(low & 0x7f) | u64::from(high) << 7)
        }
        [ref before @ .., _] => {
            let (before, mut last) = list.split_at(before.iter().rposition(|&byte| byte < 0x80).map_or(0, |at| at + 1));
            *list = before;
            decode_varint(&mut last).ok()
        }
        [] => None,
    }
}
