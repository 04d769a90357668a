//! A quick way to know a statement again when only its values have changed.

use std::hash::Hasher;

use crate::lexer::{is_word, run};

/// The bytes at which something other than plain text may begin.
const STOPS: [bool; 256] = {
    let (mut table, mut at) = ([false; 256], 0);
    while at < table.len() {
        table[at] = matches!(at as u8, b'0'..=b'9' | b'\'' | b'"' | b'`' | b'\\' | b'$' | b'-' | b'/' | b'#' | b'[');
        at += 1;
    }
    table
};

/// Hashes a statement without its plain numbers and strings. Statements with one outline have one [`shape`](crate::shape)
/// in each dialect, since all that follows a comment, a backslash or another doubtful sign is hashed as it is.
pub fn outline(statement: &[u8], hasher: &mut impl Hasher) {
    let (mut hashed, mut at) = (0, 0);
    loop {
        at = run(statement, at, |byte| !STOPS[usize::from(byte)]);
        let end = match statement[at..] {
            [b'0'..=b'9', ..] if at > 0 && is_word(statement[at - 1]) => run(statement, at, is_word),
            [b'0'..=b'9', ..] => {
                hasher.write(&statement[hashed..at]);
                hasher.write_u8(b'0');
                hashed = run(statement, at, |byte| byte.is_ascii_digit());
                hashed
            }
            [quote @ (b'\'' | b'"' | b'`'), ..] => {
                let end = run(statement, at + 1, |byte| byte != quote && byte != b'\\');
                if statement.get(end) != Some(&quote) {
                    break;
                }
                if quote == b'\'' {
                    hasher.write(&statement[hashed..=at]);
                    hashed = end;
                }
                end + 1
            }
            [b'-', b'-', ..] | [b'/', b'*', ..] => break,
            [b'-' | b'/', ..] | [b'$', b'0'..=b'9', ..] => at + 1,
            _ => break,
        };
        at = end;
    }
    hasher.write(&statement[hashed..]);
}
