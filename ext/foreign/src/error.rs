//! Why a file could not be read.

use std::fmt;

use profile::pprof::DecodeError;

/// Messages quote the file, which can be of any length.
const MAX_CAUSE_CHARACTERS: usize = 200;

/// It reads as the end of a sentence that starts with the file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// It is in none of the formats.
    Unknown,
    Cut,
    Pprof(DecodeError),
    /// It breaks a rule of its format.
    Invalid {
        format: String,
        cause: String,
    },
    /// It may be valid, but is not read.
    Refused(String),
}

pub type Result<T> = std::result::Result<T, Error>;

fn brief(text: impl fmt::Display) -> String {
    let text = text.to_string();
    text.char_indices().nth(MAX_CAUSE_CHARACTERS).map_or_else(|| text.clone(), |(at, _)| format!("{}…", &text[..at]))
}

impl Error {
    pub(crate) fn invalid(cause: impl fmt::Display) -> Self {
        Self::Invalid { format: String::new(), cause: brief(cause) }
    }

    pub(crate) fn refused(reason: impl fmt::Display) -> Self {
        Self::Refused(brief(reason))
    }

    /// Names the format whose rule was broken.
    pub(crate) fn of(self, format: &str) -> Self {
        match self {
            Self::Invalid { cause, .. } => Self::Invalid { format: format.into(), cause },
            other => other,
        }
    }
}

/// The entry of a table that another one refers to.
pub fn entry<'a, T>(table: &'a [T], index: usize, noun: &str) -> Result<&'a T> {
    table.get(index).ok_or_else(|| Error::invalid(format!("{noun} {index} is missing")))
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => write!(out, "is not a pprof profile, nor stackprof, vernier, speedscope or folded stacks"),
            Self::Cut => write!(out, "is cut short"),
            Self::Pprof(cause) => cause.fmt(out),
            Self::Invalid { format, cause } => write!(out, "is not a valid {format}: {cause}"),
            Self::Refused(reason) => out.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::invalid(cause)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::Cut } else { Self::invalid(error) }
    }
}
