//! Reads plain data in the format of Ruby's `Marshal`, version 4.8. It makes no object of any class.

mod de;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

pub const VERSION: [u8; 2] = [4, 8];
const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 1 << 26;

#[derive(Clone, Copy)]
enum Value {
    Nil,
    Bool(bool),
    Integer(i64),
    Float(f64),
    /// A string or a symbol, as its place in the file.
    Text {
        start: u32,
        end: u32,
    },
    /// The number of its list. Ruby's links can make it contain itself.
    Array(u32),
    /// Likewise. The list has keys and values in turn.
    Hash(u32),
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    lists: Vec<Vec<Value>>,
    /// What links refer to, in Ruby's order.
    objects: Vec<Value>,
    symbols: Vec<Value>,
    /// The sum of the lengths that lists have declared.
    declared: usize,
}

pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    if u32::try_from(bytes.len()).is_err() {
        return Err(Error::refused("is over 4 GiB"));
    }
    let mut parser =
        Parser { bytes, at: VERSION.len(), lists: Vec::new(), objects: Vec::new(), symbols: Vec::new(), declared: 0 };
    let root = parser.value(0)?;
    // `stackprof --dump` ends with a line break.
    if !bytes[parser.at..].trim_ascii().is_empty() {
        return Err(Error::invalid(format!("more follows its end, at byte {}: give each dump a file", parser.at)));
    }
    drop(parser.objects);
    de::deserialize(bytes, &parser.lists, root)
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let taken = self.bytes[self.at..].get(..length).ok_or(Error::Cut)?;
        self.at += length;
        Ok(taken)
    }

    fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    fn damaged(&self) -> Error {
        Error::invalid(format!("damaged at byte {}", self.at - 1))
    }

    /// A small number is one byte, 5 further from zero. Otherwise that byte has the sign, and how many bytes follow.
    fn integer(&mut self) -> Result<i64> {
        let first = i64::from(self.byte()? as i8);
        if first.abs() > 4 {
            return Ok(first - 5 * first.signum());
        }
        let (mut digits, length) = ([if first < 0 { 0xff } else { 0 }; 8], first.unsigned_abs() as usize);
        digits[..length].copy_from_slice(self.take(length)?);
        Ok(i64::from_le_bytes(digits))
    }

    fn length(&mut self) -> Result<usize> {
        usize::try_from(self.integer()?).map_err(|_| self.damaged())
    }

    fn text(&mut self) -> Result<Value> {
        let length = self.length()?;
        let start = self.at as u32;
        self.take(length).map(|_| Value::Text { start, end: self.at as u32 })
    }

    fn float(&mut self) -> Result<Value> {
        let length = self.length()?;
        // Ruby 1.8 put more bits after a zero byte.
        let digits = self.take(length)?.split(|&byte| byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(digits).parse().map(Value::Float).map_err(|_| self.damaged())
    }

    fn big_integer(&mut self) -> Result<Value> {
        let (sign, pairs) = (if self.byte()? == b'-' { -1 } else { 1 }, self.length()?);
        let digits = self.take(pairs.saturating_mul(2))?.iter().rev();
        let exact = digits.clone().try_fold(0_i64, |sum, &digit| sum.checked_mul(256)?.checked_add(digit.into()));
        let rough = || digits.fold(0.0, |sum, &digit| sum * 256.0 + f64::from(digit));
        Ok(exact.map_or_else(|| Value::Float(sign as f64 * rough()), |size| Value::Integer(sign * size)))
    }

    fn keep(&mut self, object: Value) -> Value {
        self.objects.push(object);
        object
    }

    /// `width` values make one entry.
    fn list(&mut self, kind: fn(u32) -> Value, width: usize, depth: usize) -> Result<Value> {
        let length = self.length()?.saturating_mul(width);
        // Each value takes a byte at least, so all lists together cannot ask for more room than the file justifies.
        self.declared = self.declared.saturating_add(length);
        if self.declared > self.bytes.len() {
            return Err(Error::Cut);
        }
        if self.declared + self.lists.len() > MAX_VALUES {
            return Err(Error::refused(format!("has more than {MAX_VALUES} values")));
        }
        let number = self.lists.len();
        self.lists.push(Vec::new());
        let list = self.keep(kind(number as u32));
        let mut values = Vec::with_capacity(length);
        for _ in 0..length {
            values.push(self.value(depth + 1)?);
        }
        self.lists[number] = values;
        Ok(list)
    }

    /// A string's encoding is one of these.
    fn skip_instance_variables(&mut self, depth: usize) -> Result<()> {
        let count = self.length()?.saturating_mul(2);
        self.declared = self.declared.saturating_add(count);
        if self.declared > MAX_VALUES.min(self.bytes.len()) {
            return Err(self.damaged());
        }
        (0..count).try_for_each(|_| self.value(depth + 1).map(drop))
    }

    fn class_name(&mut self, is_symbol: bool, depth: usize) -> Result<&'a [u8]> {
        match if is_symbol { self.value(depth + 1)? } else { self.text()? } {
            Value::Text { start, end } => Ok(&self.bytes[start as usize..end as usize]),
            _ => Err(self.damaged()),
        }
    }

    /// An object that has written its own bytes. A Time, which users put into stackprof's metadata, is passed over.
    fn skip_time(&mut self, depth: usize) -> Result<()> {
        match self.class_name(true, depth)? {
            b"Time" => self.text().map(drop),
            name => Err(refusal(name)),
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(Error::refused(format!("has data that is nested more than {MAX_DEPTH} deep")));
        }
        match self.byte()? {
            b'0' => Ok(Value::Nil),
            tag @ (b'T' | b'F') => Ok(Value::Bool(tag == b'T')),
            b'i' => self.integer().map(Value::Integer),
            b'l' => self.big_integer().map(|number| self.keep(number)),
            b'f' => self.float().map(|number| self.keep(number)),
            b'"' => self.text().map(|text| self.keep(text)),
            b':' => self.text().inspect(|&symbol| self.symbols.push(symbol)),
            tag @ (b';' | b'@') => {
                let index = self.length()?;
                let table = if tag == b';' { &self.symbols } else { &self.objects };
                table.get(index).copied().ok_or_else(|| self.damaged())
            }
            b'[' => self.list(Value::Array, 1, depth),
            b'{' => self.list(Value::Hash, 2, depth),
            // A hash, and then its default.
            b'}' => self.list(Value::Hash, 2, depth).and_then(|hash| self.value(depth + 1).map(|_| hash)),
            // Ruby numbers such an object after its variables, and any other before them.
            b'I' if self.bytes.get(self.at) == Some(&b'u') => {
                self.at += 1;
                self.skip_time(depth)?;
                self.skip_instance_variables(depth).map(|()| self.keep(Value::Nil))
            }
            b'I' => self.value(depth + 1).and_then(|value| self.skip_instance_variables(depth).map(|()| value)),
            b'u' => self.skip_time(depth).map(|()| self.keep(Value::Nil)),
            b'o' | b'U' | b'S' | b'C' | b'd' | b'e' => Err(refusal(self.class_name(true, depth)?)),
            b'c' | b'm' | b'M' => Err(refusal(self.class_name(false, depth)?)),
            b'/' => Err(refusal(b"Regexp")),
            _ => Err(self.damaged()),
        }
    }
}

fn refusal(class: &[u8]) -> Error {
    Error::refused(format!(
        "is refused: only plain data is read, and it has the class {}",
        String::from_utf8_lossy(class)
    ))
}
