//! The hash of a stack's frames.

/// Adds one frame. Each step is reversible, so stacks that differ in a single frame never collide.
#[inline(always)]
pub fn mix(hash: u64, frame: u64) -> u64 {
    (hash.rotate_left(26) ^ frame).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
