//! Keeps stacks within Pyroscope's limit on their depth.

use std::borrow::Cow;

use profile::names::placeholders;
use profile::{Profile, StackId, StackNode};

use crate::reduce::{append, append_placeholder};

/// The limit is 1,000 frames, and two are kept free for the holder and the class of an object.
const MAX_DEPTH: usize = 998;

/// The server would cut off the leaf end of a stack that is too deep. This takes out the middle.
pub fn shorten_stacks(local: &Profile) -> Cow<'_, Profile> {
    let mut depths = vec![0; local.stacks.len()];
    for (index, node) in local.stacks.iter().enumerate().skip(1) {
        depths[index] = depths[node.parent.index()] + 1;
    }
    let too_deep = |stack: StackId| depths[stack.index()] > MAX_DEPTH;
    if !local.samples.iter().any(|sample| too_deep(sample.stack)) {
        return Cow::Borrowed(local);
    }
    let mut profile = local.clone();
    let gap = append_placeholder(&mut profile, placeholders::TRUNCATED_FRAMES);
    let mut nodes = foldhash::HashMap::default();
    for sample in profile.samples.iter_mut().filter(|sample| too_deep(sample.stack)) {
        let frames: Vec<_> = local.frames(sample.stack).collect();
        let (leaves, roots) = (&frames[..MAX_DEPTH / 2], &frames[frames.len() - (MAX_DEPTH / 2 - 1)..]);
        sample.stack = leaves.iter().chain([&gap]).chain(roots).rev().fold(StackId::EMPTY, |parent, &location| {
            let node = StackNode { parent, location };
            *nodes.entry(node).or_insert_with(|| StackId(append(&mut profile.stacks, node)))
        });
    }
    Cow::Owned(profile)
}
