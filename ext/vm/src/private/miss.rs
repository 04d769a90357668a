//! The ways in which a walk of a stack can fail.

/// Why a walk gave no stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// The thread has not begun or has ended.
    NoStack,
    /// A frame was half built.
    Torn,
    /// The dictionary has no room.
    Full,
    /// It will work a moment later.
    Busy,
    /// A method's name is newer than our copy of them all, which a job can bring up to date.
    NewName,
}
