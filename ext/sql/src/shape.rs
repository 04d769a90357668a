//! Writes a statement's tokens out again, with `?` for each value and one item for each list of like ones.

use std::ops::Range;

use crate::lexer::{Dialect, Lexer, Token};

/// Stands for the rest of a statement that could not be read.
const CUT: &[u8] = "…".as_bytes();

const USUAL_LENGTH: usize = 4_096;

/// What follows one of these words is an identifier, whatever its quotes.
const BEFORE_NAMES: [&str; 9] = ["AS", "FROM", "INDEX", "INTO", "JOIN", "RETURNING", "SET", "TABLE", "UPDATE"];
/// A minus after one of these is the sign of a number.
const BEFORE_NUMBERS: [&str; 9] = ["AND", "BETWEEN", "ELSE", "LIMIT", "OFFSET", "OR", "SELECT", "THEN", "WHEN"];

#[inline(always)]
fn is_any(word: &[u8], keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    /// The items of `IN` or `ARRAY`.
    Values,
    /// The columns of an `INSERT`.
    Names,
    Anything,
}

/// A bracket that is open. Its places are in the output.
struct Bracket {
    holds: Holds,
    start: usize,
    item_start: usize,
    last_item: Range<usize>,
}

#[derive(Default)]
struct Writer<'a> {
    out: Vec<u8>,
    brackets: Vec<Bracket>,
    /// The last token but for spaces.
    last: Option<(Token, &'a [u8])>,
    last_word: &'a [u8],
    needs_space: bool,
    /// Between `SET` and `WHERE`.
    is_assigning: bool,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    fn push(&mut self, text: &[u8]) {
        if std::mem::take(&mut self.needs_space) && !matches!(self.out.last(), None | Some(b'(' | b'[')) {
            self.out.push(b' ');
        }
        match text {
            [byte] => self.out.push(*byte),
            _ => self.out.extend_from_slice(text),
        }
    }

    fn follows(&self, keywords: &[&str]) -> bool {
        matches!(self.last, Some((Token::Word, word)) if is_any(word, keywords))
    }

    fn is_name(&self, rest: &[u8]) -> bool {
        let after_sign = |sign| matches!(self.last, Some((Token::Sign(last), _)) if last == sign);
        const COMPARISON: &str = "DISTINCT FROM";
        let ending = &self.out[self.out.len().saturating_sub(COMPARISON.len())..];
        rest.starts_with(b".")
            || after_sign(b'.')
            || (self.follows(&BEFORE_NAMES) && !is_any(ending, &[COMPARISON]))
            || self.brackets.last().map_or(self.is_assigning && after_sign(b','), |open| open.holds == Holds::Names)
    }

    fn is_sign_of_number(&self, rest: &[u8]) -> bool {
        let is_operand = matches!(self.last, Some((Token::Sign(sign), _)) if !matches!(sign, b')' | b']'));
        rest.first().is_some_and(u8::is_ascii_digit) && (is_operand || self.follows(&BEFORE_NUMBERS))
    }

    fn open(&mut self, sign: &[u8]) {
        let holds = match self.last {
            _ if self.follows(&["IN", "ARRAY"]) => Holds::Values,
            Some((Token::Name | Token::NameOrValue, _)) if is_any(self.last_word, &["INTO"]) => Holds::Names,
            _ => Holds::Anything,
        };
        self.push(sign);
        let end = self.out.len();
        self.brackets.push(Bracket { holds, start: end - 1, item_start: end, last_item: 0..0 });
    }

    /// Takes back an item of a list that repeats the one before it.
    fn end_item(&mut self) {
        self.needs_space = false;
        let Some(open) = self.brackets.last_mut().filter(|open| open.holds == Holds::Values) else { return };
        let item = open.item_start.min(self.out.len())..self.out.len();
        if !open.last_item.is_empty() && self.out.get(open.last_item.clone()) == Some(&self.out[item.clone()]) {
            self.out.truncate(open.last_item.end);
        } else {
            open.last_item = item;
        }
        open.item_start = self.out.len() + ", ".len();
    }

    /// Takes back a row that repeats the one before it, as in `VALUES (?, ?), (?, ?)`.
    fn close(&mut self, sign: &[u8]) {
        self.end_item();
        self.push(sign);
        let Some(closed) = self.brackets.pop() else { return };
        let (before, row) = self.out.split_at(closed.start);
        if let Some(before) = before.strip_suffix(b", ").filter(|before| before.ends_with(row))
            && self.brackets.last().is_none_or(|outer| outer.holds != Holds::Values)
        {
            self.out.truncate(before.len());
        }
    }

    fn word(&mut self, word: &'a [u8]) {
        let is_value = is_any(word, &["NULL", "TRUE", "FALSE"]) && !self.follows(&["IS", "NOT"]);
        self.push(if is_value { b"?" } else { word });
        self.is_assigning = is_any(word, &["SET"]) || (self.is_assigning && !is_any(word, &["WHERE", "RETURNING"]));
        self.last_word = word;
    }

    fn add(&mut self, token: Token, text: &'a [u8], rest: &[u8]) {
        match token {
            Token::Space => return self.needs_space = true,
            Token::Sign(b'-') if self.is_sign_of_number(rest) => return,
            Token::Word => self.word(text),
            Token::NameOrValue if !self.is_name(rest) => self.push(b"?"),
            Token::Value | Token::DoubtfulValue => self.push(b"?"),
            Token::Sign(b'(' | b'[') => self.open(text),
            Token::Sign(b')' | b']') => self.close(text),
            Token::Sign(b',') => {
                self.end_item();
                self.push(text);
                // Items are compared by their text, so those of lists are all spaced alike.
                let is_list = self.brackets.last().is_some_and(|open| open.holds == Holds::Values);
                self.needs_space = is_list || matches!(self.last, Some((Token::Sign(b')'), _)));
            }
            Token::Name | Token::NameOrValue | Token::Sign(_) => self.push(text),
            Token::Unreadable => self.push(CUT),
        }
        self.last = Some((token, text));
    }
}

/// The statement without its values and comments, on one line.
pub fn shape(statement: &[u8], dialect: Dialect) -> Vec<u8> {
    let (mut lexer, mut writer) = (Lexer::new(statement, dialect), Writer::default());
    writer.out.reserve(statement.len().min(USUAL_LENGTH));
    // How much was written before the first string that may have been misread.
    let mut certain = None;
    while let Some((token, text)) = lexer.next() {
        if token == Token::DoubtfulValue && certain.is_none() {
            writer.push(b"");
            certain = Some(writer.out.len());
        }
        // After a misread string, values stand outside quotes and the statement inside them.
        let touches_word = matches!(token, Token::Value | Token::DoubtfulValue)
            && lexer.rest().first().is_some_and(|&next| next.is_ascii_alphanumeric() || !next.is_ascii());
        if let Some(length) = certain.filter(|_| token == Token::Unreadable || touches_word) {
            return [&writer.out[..length.min(writer.out.len())], CUT].concat();
        }
        writer.add(token, text, lexer.rest());
    }
    writer.out
}
