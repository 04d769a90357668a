//! Turns what the application says of an operation into a name that has none of its data, within a limit.

use std::hash::{BuildHasher, Hash, Hasher};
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
const MAX_REMEMBERED: usize = 8_192;
/// A statement of this many bytes is worth remembering with its values too, in case those repeat.
const LONG_STATEMENT: usize = 256;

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
    /// By the hash of a description or of its outline, so that no value is kept.
    remembered: HashMap<u64, Arc<OperationName>>,
    by_kind: HashMap<Box<[u8]>, ByText>,
}

/// The host and port of what may be a whole URL.
fn authority(text: &[u8]) -> &[u8] {
    let before = |text: &'_ [u8]| text.iter().position(|byte| b"/?#".contains(byte)).unwrap_or(text.len());
    let text = text[before(text)..].strip_prefix(b"//").unwrap_or(text);
    text[..before(text)].rsplit(|&byte| byte == b'@').next().unwrap_or_default()
}

fn is_statement(kind: &[u8]) -> bool {
    [operations::QUERY, operations::CACHED_QUERY, operations::SCHEMA_QUERY].iter().any(|own| own.as_bytes() == kind)
}

fn clean(Description { kind, text, dialect }: Description) -> Vec<u8> {
    let name = match kind {
        _ if is_statement(kind) => sql::shape(text, dialect),
        _ if kind == operations::HOST.as_bytes() => authority(text).into(),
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
        let outline = is_statement(description.kind).then(|| {
            let mut hasher = self.hasher.build_hasher();
            (description.kind, description.dialect).hash(&mut hasher);
            sql::outline(description.text, &mut hasher);
            hasher.finish()
        });
        let (name, is_past_limit) = match outline.and_then(|outline| self.remembered.get(&outline)) {
            Some(name) if description.text.len() < LONG_STATEMENT => return (name.clone(), false),
            Some(name) => (name.clone(), false),
            None => self.add(&description.kind[..description.kind.len().min(MAX_KIND)], &clean(description)),
        };
        if self.remembered.len() >= MAX_REMEMBERED {
            self.remembered.clear();
        }
        self.remembered
            .extend(outline.into_iter().chain([hash]).filter(|_| !is_past_limit).map(|key| (key, name.clone())));
        (name, is_past_limit)
    }

    fn add(&mut self, kind: &[u8], text: &[u8]) -> (Arc<OperationName>, bool) {
        let (overflow, is_own) =
            (labels::OVERFLOW.as_bytes(), operations::ALL.iter().any(|own| own.as_bytes() == kind));
        let kind_fits = is_own || self.by_kind.len() < MAX_KINDS || self.by_kind.contains_key(kind);
        let kind = if kind_fits { kind } else { overflow };
        let names = self.by_kind.entry(kind.into()).or_default();
        let limit = if kind == operations::REQUIRE.as_bytes() { MAX_FILES } else { MAX_NAMES };
        let fits = kind_fits && (names.len() < limit || names.contains_key(text));
        let text = if fits { text } else { overflow };
        (names.entry(text.into()).or_insert_with(|| Arc::new(OperationName::new(kind, text))).clone(), !fits)
    }
}
