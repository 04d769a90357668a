//! Reads the stacks of a pprof's samples into one tree.

use foldhash::HashMap;
use prost::Message;
use smallvec::SmallVec;

use super::error::{DecodeError, damaged_sample, invalid};
use super::fields::{Part, SAMPLE_LABEL, SAMPLE_LOCATION_ID, SAMPLE_VALUE, next_part, pop_varint, samples, varint};
use super::wire;
use crate::child_index::ChildIndex;
use crate::{LocationId, StackId, StackNode};

/// Inlined calls let a small file describe a tree of any size.
const MAX_STACK_NODES: usize = 1 << 24;

/// The frames of each of the file's locations, outermost first.
pub type Locations = HashMap<u64, SmallVec<[LocationId; 2]>>;

/// Returns the tree, and each sample's place in it.
pub fn read_stacks(pprof: &[u8], locations: &Locations) -> Result<(Vec<StackNode>, Vec<StackId>), DecodeError> {
    let (children, last, path) = Default::default();
    let (mut tree, mut packed) =
        (Tree { locations, nodes: vec![StackNode::default()], children, last, path }, Vec::new());
    let leaves = samples(pprof).map(|sample| {
        pack_locations(sample, &mut packed).ok_or_else(damaged_sample)?;
        tree.add(&mut packed)
    });
    let leaves = leaves.collect::<Result<_, _>>()?;
    Ok((tree.nodes, leaves))
}

/// Nearly every producer has packed them already.
fn pack_locations(mut sample: &[u8], packed: &mut Vec<u8>) -> Option<()> {
    packed.clear();
    while !sample.is_empty() {
        match next_part(&mut sample)? {
            Part { first_byte: SAMPLE_LOCATION_ID, body: ids @ [.., 0..=0x7f], .. } => packed.extend_from_slice(ids),
            Part { first_byte: SAMPLE_VALUE | SAMPLE_LABEL, .. } => {}
            other => wire::Sample::decode(other.whole).ok()?.location_id.into_iter().for_each(|id| varint(id, packed)),
        }
    }
    Some(())
}

struct Tree<'a> {
    locations: &'a Locations,
    nodes: Vec<StackNode>,
    children: ChildIndex<u64>,
    /// The previous sample's packed locations, of which the next one shares most. For each of them from the root, `path`
    /// has the number of bytes from there on, and the stack.
    last: Vec<u8>,
    path: Vec<(usize, StackId)>,
}

impl Tree<'_> {
    fn add(&mut self, packed: &mut Vec<u8>) -> Result<StackId, DecodeError> {
        let words = packed.as_rchunks::<8>().1.iter().rev().zip(self.last.as_rchunks::<8>().1.iter().rev());
        // One byte less, since a number begins where the one before it ends.
        let shared = (8 * words.take_while(|(new, old)| new == old).count()).saturating_sub(1);
        self.path.truncate(self.path.partition_point(|&(bytes, _)| bytes <= shared));
        let (known, mut stack) = self.path.last().copied().unwrap_or_default();
        let mut rest = &packed[..packed.len() - known];
        while !rest.is_empty() {
            let id = pop_varint(&mut rest).ok_or_else(damaged_sample)?;
            stack = self.children.get(stack, id).map_or_else(|| self.extend(stack, id), Ok)?;
            self.path.push((packed.len() - rest.len(), stack));
        }
        std::mem::swap(&mut self.last, packed);
        Ok(stack)
    }

    fn extend(&mut self, parent: StackId, id: u64) -> Result<StackId, DecodeError> {
        let frames = self.locations.get(&id).ok_or_else(|| invalid(format!("location {id} is missing")))?;
        if self.nodes.len() + frames.len() > MAX_STACK_NODES {
            return Err(invalid(format!("its stacks have more than {MAX_STACK_NODES} distinct frames")));
        }
        let stack = frames.iter().fold(parent, |parent, &location| {
            self.nodes.push(StackNode { parent, location });
            StackId(self.nodes.len() as u32 - 1)
        });
        Ok(self.children.insert(parent, id, stack))
    }
}
