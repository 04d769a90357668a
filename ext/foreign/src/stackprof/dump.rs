//! What `StackProf.results` returns.

use std::collections::BTreeMap;
use std::fmt;

use profile::names::labels;
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};

use crate::frame::Frame;

const GC_FRAMES: [&str; 3] = ["(garbage collection)", "(marking)", "(sweeping)"];

#[derive(Deserialize)]
#[serde(expecting = "the hash of a profile")]
pub struct Dump {
    pub mode: String,
    /// Microseconds, or allocations.
    pub interval: Option<u32>,
    pub samples: u64,
    pub missed_samples: Option<i64>,
    pub frames: BTreeMap<Key, Method>,
    /// For each run of equal samples: the depth, the frames from the root, and the number of samples.
    pub raw: Option<Vec<u64>>,
    /// The same with lines in place of frames, since stackprof 0.2.26.
    pub raw_lines: Option<Vec<i64>>,
    /// For each sample, the microseconds since the one before.
    pub raw_timestamp_deltas: Option<Vec<i64>>,
}

#[derive(Deserialize)]
#[serde(expecting = "the hash of a frame")]
pub struct Method {
    pub name: Option<String>,
    pub file: Option<String>,
    pub line: Option<i64>,
    pub samples: u64,
    pub total_samples: u64,
    /// How often it was found calling each other frame.
    #[serde(default)]
    pub edges: BTreeMap<Key, u64>,
    #[serde(default)]
    pub lines: BTreeMap<Key, Counts>,
}

/// A frame's address, or a line. JSON has it as text, and a sum of dumps has a digest in place of the address.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Number(u64),
    Text(String),
}

/// The samples that had a line anywhere in their stack, and those that ended in it.
pub struct Counts {
    pub total: u64,
    pub own: u64,
}

impl Method {
    pub fn frame(&self) -> Frame<'_> {
        let (name, file) = (self.name.as_deref().unwrap_or_default(), self.file.as_deref().unwrap_or_default());
        Frame { first_line: self.line.unwrap_or(0), ..Frame::new(name, file, 0) }
    }

    /// Those of the samples that end in it.
    pub fn labels(&self) -> &'static [(&'static str, &'static str)] {
        if GC_FRAMES.contains(&self.frame().name) { &[(labels::EVENT, labels::EVENT_GC)] } else { &[] }
    }

    pub fn lines(&self) -> impl Iterator<Item = (i64, &Counts)> {
        self.lines.iter().filter_map(|(line, counts)| match line {
            Key::Number(line) => Some((i64::try_from(*line).ok()?, counts)),
            Key::Text(_) => None,
        })
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Reader;
        impl Visitor<'_> for Reader {
            type Value = Key;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("the number of a frame or of a line")
            }

            fn visit_i64<E>(self, number: i64) -> Result<Key, E> {
                Ok(Key::Number(number as u64))
            }

            fn visit_str<E>(self, text: &str) -> Result<Key, E> {
                Ok(text.parse().map_or_else(|_| Key::Text(text.into()), Key::Number))
            }
        }
        from.deserialize_any(Reader)
    }
}

impl<'de> Deserialize<'de> for Counts {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Reader;
        impl<'de> Visitor<'de> for Reader {
            type Value = Counts;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("the counts of a line")
            }

            // The first releases counted only the samples that ended in a line.
            fn visit_u64<E>(self, own: u64) -> Result<Counts, E> {
                Ok(Counts { total: own, own })
            }

            fn visit_i64<E: de::Error>(self, own: i64) -> Result<Counts, E> {
                self.visit_u64(own.try_into().map_err(E::custom)?)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> Result<Counts, A::Error> {
                let mut next = |at| pair.next_element()?.ok_or_else(|| de::Error::invalid_length(at, &self));
                Ok(Counts { total: next(0)?, own: next(1)? })
            }
        }
        from.deserialize_any(Reader)
    }
}
