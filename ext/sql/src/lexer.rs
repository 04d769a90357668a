//! Splits a statement into tokens, by the rules of quoting of one database.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Postgres,
    Mysql,
    Sqlite,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// White space or a comment.
    Space,
    Word,
    /// An identifier in quotes.
    Name,
    /// Text in double quotes, where that can be an identifier or a string.
    NameOrValue,
    /// A string, a number or a parameter.
    Value,
    /// A string that would end elsewhere if a setting of the server gave backslashes the other meaning.
    DoubtfulValue,
    Sign(u8),
    /// The rest of the statement, which cannot be split safely.
    Unreadable,
}

pub struct Lexer<'a> {
    rest: &'a [u8],
    dialect: Dialect,
}

#[inline(always)]
pub fn is_word(byte: u8) -> bool {
    const IS_WORD: [bool; 256] = {
        let (mut table, mut at) = ([false; 256], 0);
        while at < table.len() {
            table[at] = (at as u8).is_ascii_alphanumeric() || matches!(at as u8, b'_' | b'$' | 0x80..);
            at += 1;
        }
        table
    };
    IS_WORD[usize::from(byte)]
}

/// Where the run of such bytes that begins at `from` ends.
#[inline(always)]
pub fn run(text: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    text[from..].iter().position(|&byte| !belongs(byte)).map_or(text.len(), |length| from + length)
}

/// Where the text in quotes that begins at `from` ends. A doubled quote stands for itself.
fn quoted(text: &[u8], from: usize, has_escapes: bool) -> Option<usize> {
    let (quote, mut at) = (text[from], from + 1);
    loop {
        at += text.get(at..)?.iter().position(|&byte| byte == quote || (has_escapes && byte == b'\\'))?;
        if text[at] == quote && text.get(at + 1) != Some(&quote) {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn find(text: &[u8], from: usize, wanted: &[u8]) -> Option<usize> {
    text[from..].windows(wanted.len()).position(|window| window == wanted).map(|at| from + at + wanted.len())
}

fn nested_comment(text: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        match text.get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

/// It takes in letters too, as of `0xff` and `1e-9`.
fn number(text: &[u8]) -> usize {
    let end = run(text, 0, |byte| is_word(byte) || byte == b'.');
    let has_exponent = matches!(text[end - 1..], [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]);
    if has_exponent { run(text, end + 1, is_word) } else { end }
}

impl<'a> Lexer<'a> {
    pub fn new(statement: &'a [u8], dialect: Dialect) -> Self {
        Self { rest: statement, dialect }
    }

    #[inline(always)]
    fn string(&self, from: usize) -> Option<(Token, usize)> {
        let text = self.rest;
        // Most strings have neither a backslash nor a quote in them.
        let first = run(text, from + 1, |byte| byte != text[from] && byte != b'\\');
        if text.get(first) == Some(&text[from]) && text.get(first + 1) != Some(&text[from]) {
            return Some((Token::Value, first + 1));
        }
        self.string_with_escapes(from)
    }

    fn string_with_escapes(&self, from: usize) -> Option<(Token, usize)> {
        let (text, has_escapes) = (self.rest, self.dialect == Dialect::Mysql);
        let end = quoted(text, from, has_escapes)?;
        let is_sure = self.dialect == Dialect::Sqlite
            || !text[..end].contains(&b'\\')
            || quoted(text, from, !has_escapes) == Some(end);
        match self.dialect {
            _ if is_sure => Some((Token::Value, end)),
            Dialect::Unknown => None,
            _ => Some((Token::DoubtfulValue, end)),
        }
    }

    /// A word, or a string with a prefix such as `E`, `x` or `_utf8`.
    #[inline(always)]
    fn word(&self) -> Option<(Token, usize)> {
        let (text, end) = (self.rest, run(self.rest, 0, is_word));
        if text.get(end) != Some(&b'\'') {
            return Some((Token::Word, end));
        }
        match (&text[..end], self.dialect) {
            (b"E" | b"e", Dialect::Postgres) => Some((Token::Value, quoted(text, end, true)?)),
            // Oracle's strings choose their own quotes.
            ([b'q' | b'Q'] | [b'n' | b'N', b'q' | b'Q'], _) => None,
            ([_] | [b'_', ..], _) => self.string(end),
            _ => Some((Token::Word, end)),
        }
    }

    /// A parameter, or one of PostgreSQL's strings between `$tag$` and `$tag$`.
    fn dollar(&self) -> Option<(Token, usize)> {
        let (text, end) = (self.rest, run(self.rest, 1, |byte| is_word(byte) && byte != b'$'));
        let is_tag = text.get(end) == Some(&b'$') && !text[1].is_ascii_digit();
        Some((Token::Value, if is_tag { find(text, end + 1, &text[..=end])? } else { end }))
    }

    /// The next token and its length, or `None` if it has no certain end.
    #[inline(always)]
    fn peek(&self) -> Option<(Token, usize)> {
        use Dialect::{Mysql, Postgres, Sqlite, Unknown};
        let text = self.rest;
        let line = || Some((Token::Space, run(text, 0, |byte| byte != b'\n')));
        match (text, self.dialect) {
            ([b'\0'..=b' ', ..], _) => Some((Token::Space, run(text, 0, |byte| byte <= b' '))),
            ([b'"', ..], Postgres) | ([b'`', ..], _) => Some((Token::Name, quoted(text, 0, false)?)),
            ([b'"', ..], Mysql) | ([b'\'', ..], _) => self.string(0),
            ([b'"', ..], _) => Some((Token::NameOrValue, self.string(0)?.1)),
            ([b'[', ..], Sqlite) => Some((Token::Name, find(text, 1, b"]")?)),
            ([b'-', b'-', b'!'..=0xff, ..], Mysql) => Some((Token::Sign(b'-'), 1)),
            ([b'-', b'-', ..], Postgres) => Some((Token::Space, run(text, 0, |byte| !matches!(byte, b'\n' | b'\r')))),
            // Some databases end a comment at a lone carriage return, and others do not.
            ([b'-', b'-', ..], Unknown) => line().filter(|&(_, end)| !text[..end - 1].contains(&b'\r')),
            ([b'-', b'-', ..], _) | ([b'#', ..], Mysql) => line(),
            ([b'#', ..], Unknown) => None,
            ([b'/', b'*', ..], Postgres | Unknown) => Some((Token::Space, nested_comment(text)?)),
            ([b'/', b'*', ..], _) => Some((Token::Space, find(text, 2, b"*/")?)),
            ([b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..], _) => Some((Token::Value, number(text))),
            ([b'?', ..], _) => Some((Token::Value, run(text, 1, |byte| byte.is_ascii_digit()))),
            ([b':' | b'@' | b'$', next, ..], Sqlite) if is_word(*next) => Some((Token::Value, run(text, 1, is_word))),
            ([b'$', ..], _) => self.dollar(),
            ([b'U' | b'u', b'&', b'\'', ..], Postgres) => Some((Token::Value, quoted(text, 2, false)?)),
            ([b'\\', ..], _) => None,
            ([first, ..], _) if is_word(*first) => self.word(),
            _ => Some((Token::Sign(text[0]), 1)),
        }
    }

    /// What follows the last token.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = (Token, &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.rest.first()?;
        let (token, length) = self.peek().unwrap_or((Token::Unreadable, self.rest.len()));
        let text;
        (text, self.rest) = self.rest.split_at(length);
        Some((token, text))
    }
}
