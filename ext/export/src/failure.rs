//! Why a destination did not take a profile.

use std::time::Duration;

#[derive(Debug, PartialEq)]
pub enum Failure {
    /// The same bytes may be taken later.
    Passing {
        cause: String,
        retry_after: Option<Duration>,
    },
    Final(String),
    /// This part must not be sent again, but the profile's other parts may still be taken.
    OfPart(String),
}

impl Failure {
    pub fn passing(cause: impl ToString) -> Self {
        Self::Passing { cause: cause.to_string(), retry_after: None }
    }

    pub fn into_cause(self) -> String {
        let (Self::Passing { cause, .. } | Self::Final(cause) | Self::OfPart(cause)) = self;
        cause
    }
}
