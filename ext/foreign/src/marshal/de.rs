//! Shows Marshal's values to serde, so that one description of a dump serves for Marshal and for JSON.
//!
//! Only what the description asks for is visited, so a list that contains itself does no harm.

use std::cell::Cell;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use super::Value;
use crate::error::{Error, Result};

/// Links let a small file repeat a large list any number of times. Real dumps repeat only the names of their files.
const STEPS_PER_BYTE: usize = 8;
const LEAST_STEPS: usize = 1 << 20;

struct Document<'a> {
    bytes: &'a [u8],
    lists: &'a [Vec<Value>],
    steps_left: Cell<usize>,
}

#[derive(Clone, Copy)]
struct Node<'a>(&'a Document<'a>, Value);

pub fn deserialize<T: DeserializeOwned>(bytes: &[u8], lists: &[Vec<Value>], root: Value) -> Result<T> {
    let steps_left = Cell::new(bytes.len().saturating_mul(STEPS_PER_BYTE).max(LEAST_STEPS));
    T::deserialize(Node(&Document { bytes, lists, steps_left }, root))
}

impl<'a> Document<'a> {
    fn spend<T>(&self, items: &'a [T]) -> Result<&'a [T]> {
        let left = self.steps_left.get().checked_sub(items.len());
        self.steps_left.set(left.ok_or_else(|| Error::refused("repeats its own data too often"))?);
        Ok(items)
    }
}

impl<'de> IntoDeserializer<'de, Error> for Node<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Node<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Self(document, value) = self;
        let list = |number: u32| document.spend(&document.lists[number as usize]);
        match value {
            Value::Nil => visitor.visit_unit(),
            Value::Bool(truth) => visitor.visit_bool(truth),
            Value::Integer(number) => visitor.visit_i64(number),
            Value::Float(number) => visitor.visit_f64(number),
            Value::Text { start, end } => visitor
                .visit_str(&String::from_utf8_lossy(document.spend(&document.bytes[start as usize..end as usize])?)),
            Value::Array(number) => {
                visitor.visit_seq(SeqDeserializer::new(list(number)?.iter().map(|&value| Node(document, value))))
            }
            Value::Hash(number) => {
                let pairs =
                    list(number)?.chunks_exact(2).map(|pair| (Node(document, pair[0]), Node(document, pair[1])));
                visitor.visit_map(MapDeserializer::new(pairs))
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if matches!(self.1, Value::Nil) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier
    }
}
