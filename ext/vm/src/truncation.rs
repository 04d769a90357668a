//! The rule by which both walkers shorten a deep stack.

/// How many frames a truncated stack keeps at its root and at its leaf, around the one that marks the gap.
pub fn kept_ends(max_frames: usize) -> (usize, usize) {
    let root = (max_frames - 1) / 2;
    (root, max_frames - 1 - root)
}
