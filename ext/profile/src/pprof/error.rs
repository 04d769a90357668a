//! What can be wrong with a pprof.

use std::fmt;

use super::fields::Unreadable;

/// Why some bytes are not a profile. It reads as the end of a sentence that starts with the file's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DecodeError {
    Empty,
    Foreign,
    Cut,
    Invalid(String),
}

impl fmt::Display for DecodeError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => write!(out, "is empty"),
            Self::Foreign => write!(out, "is not a pprof profile"),
            Self::Cut => write!(out, "is cut short"),
            Self::Invalid(cause) => write!(out, "is not valid pprof: {cause}"),
        }
    }
}

impl std::error::Error for DecodeError {}

impl From<Unreadable> for DecodeError {
    fn from(unreadable: Unreadable) -> Self {
        match unreadable {
            Unreadable::Cut => Self::Cut,
            Unreadable::Foreign => Self::Foreign,
        }
    }
}

pub fn invalid(cause: impl fmt::Display) -> DecodeError {
    DecodeError::Invalid(cause.to_string())
}

pub fn damaged_sample() -> DecodeError {
    invalid("a sample is damaged")
}
