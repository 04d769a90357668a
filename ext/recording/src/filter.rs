//! Which records a recording keeps.

use profile::names::types;

use crate::kind::SampleType;
use crate::record::{RequestId, ThreadId};

/// The columns that every profile begins with.
pub const TIME_TYPES: [SampleType; 3] = [types::CPU_TIME, types::CPU_SAMPLES, types::WALL_TIME];

/// Whose samples a recording keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Process,
    Thread(ThreadId),
    /// Every thread's samples while this is its innermost request.
    Request(RequestId),
}

impl Scope {
    #[inline]
    pub fn has(self, thread: ThreadId, request: RequestId) -> bool {
        match self {
            Self::Process => true,
            Self::Thread(own) => own == thread,
            Self::Request(own) => own == request,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub scope: Scope,
    /// The sample types that it has beside those of time. A record that counts any other is left out.
    pub types: Vec<SampleType>,
    pub has_operations: bool,
}

impl Filter {
    #[inline]
    pub(crate) fn position(&self, wanted: SampleType) -> Option<usize> {
        self.types.iter().position(|&known| known == wanted)
    }
}
