//! A request's name, ID or path. Most fit in place, and none is decoded until it is read.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use super::labels::MAX_TEXT;

#[derive(Default)]
pub struct Text(SmallVec<[u8; 48]>);

impl Text {
    /// What is beyond the limit is cut off.
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[..bytes.len().min(MAX_TEXT - self.0.len())]);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if it is empty.
    pub fn shared(&self) -> Option<Arc<str>> {
        (!self.is_empty()).then(|| String::from_utf8_lossy(&self.0).into())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(&self.0))
    }
}
