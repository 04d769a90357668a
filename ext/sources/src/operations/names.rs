//! Turns what the application says of an operation into a name that has none of its data, within a limit.

use std::hash::BuildHasher;
use std::sync::Arc;

use capture::context::OperationName;
use foldhash::{HashMap, quality};
use profile::names::{labels, operations};
use sql::Dialect;

/// How many names of one kind a period keeps. A boot loads more files than that.
const MAX_NAMES: usize = 1_000;
const MAX_FILES: usize = 20_000;
const MAX_KINDS: usize = 32;
/// In bytes. A longer name loses its middle, since statements differ most at their ends.
const MAX_NAME: usize = 2_048;
const MAX_KIND: usize = 64;
/// Statements with values in them never repeat.
const MAX_REMEMBERED: usize = 4_096;

/// An operation as the application tells of it.
#[derive(Clone, Copy, Hash)]
pub struct Description<'a> {
    pub kind: &'a [u8],
    pub text: &'a [u8],
    pub dialect: Dialect,
}

type ByText = HashMap<Box<[u8]>, Arc<OperationName>>;

#[derive(Default)]
pub struct Names {
    hasher: quality::RandomState,
    /// By the hash of a description, so that no value is kept.
    remembered: HashMap<u64, Arc<OperationName>>,
    by_kind: HashMap<Box<[u8]>, ByText>,
}

/// The host and port of what may be a whole URL.
fn authority(text: &[u8]) -> &[u8] {
    let before = |text: &'_ [u8]| text.iter().position(|byte| b"/?#".contains(byte)).unwrap_or(text.len());
    let text = text[before(text)..].strip_prefix(b"//").unwrap_or(text);
    text[..before(text)].rsplit(|&byte| byte == b'@').next().unwrap_or_default()
}

fn clean(Description { kind, text, dialect }: Description) -> Vec<u8> {
    let name = match str::from_utf8(kind) {
        Ok(operations::QUERY | operations::CACHED_QUERY | operations::SCHEMA_QUERY) => sql::shape(text, dialect),
        Ok(operations::HOST) => authority(text).into(),
        _ => text.into(),
    };
    match name.len() {
        0 => b"(no name)".into(),
        1..=MAX_NAME => name,
        length => [&name[..MAX_NAME / 2], " … ".as_bytes(), &name[length - MAX_NAME / 2..]].concat(),
    }
}

impl Names {
    /// The name, and whether it is `(other)` because a limit was reached.
    #[inline]
    pub fn find(&mut self, description: Description) -> (Arc<OperationName>, bool) {
        let hash = self.hasher.hash_one(description);
        if let Some(name) = self.remembered.get(&hash) {
            return (name.clone(), false);
        }
        let (kind, text) = (&description.kind[..description.kind.len().min(MAX_KIND)], clean(description));
        let known = self.by_kind.get(kind).and_then(|names| names.get(&*text)).cloned();
        let (name, is_past_limit) = known.map_or_else(|| self.add(kind, &text), |name| (name, false));
        if self.remembered.len() == MAX_REMEMBERED {
            self.remembered.clear();
        }
        if !is_past_limit {
            self.remembered.insert(hash, name.clone());
        }
        (name, is_past_limit)
    }

    #[cold]
    fn add(&mut self, kind: &[u8], text: &[u8]) -> (Arc<OperationName>, bool) {
        let (overflow, is_own) =
            (labels::OVERFLOW.as_bytes(), operations::ALL.iter().any(|own| own.as_bytes() == kind));
        let kind_fits = is_own || self.by_kind.len() < MAX_KINDS || self.by_kind.contains_key(kind);
        let kind = if kind_fits { kind } else { overflow };
        let names = self.by_kind.entry(kind.into()).or_default();
        let fits =
            kind_fits && names.len() < if kind == operations::REQUIRE.as_bytes() { MAX_FILES } else { MAX_NAMES };
        let text = if fits { text } else { overflow };
        (names.entry(text.into()).or_insert_with(|| Arc::new(OperationName::new(kind, text))).clone(), !fits)
    }
}
