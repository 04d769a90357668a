//! Why a command could not answer.

use std::fmt;

/// One sentence for the user, safe to print on a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(message: impl AsRef<str>) -> Self {
        Self(crate::text::printable(message.as_ref()).into_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
