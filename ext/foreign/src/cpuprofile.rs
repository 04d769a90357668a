//! Chrome's `.cpuprofile`, in which vernier can write its main thread.
//!
//! vernier writes equal samples in a row as one, without their count, so only the times between samples mean anything.

use foldhash::HashMap;
use profile::names::types;
use profile::{LabelSetId, Profile, StackId};
use serde::Deserialize;

use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::scale::Scale;

/// Times are in microseconds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    nodes: Vec<Node>,
    start_time: f64,
    end_time: f64,
    samples: Vec<u64>,
    /// For each sample, the time since the one before.
    time_deltas: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: u64,
    call_frame: CallFrame,
    #[serde(default)]
    children: Vec<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallFrame {
    function_name: String,
    #[serde(default)]
    url: String,
    /// From 0.
    line_number: Option<i64>,
}

/// The stack of each node under the first, which is the root.
fn stacks(nodes: &[Node], draft: &mut Draft) -> Result<HashMap<u64, StackId>> {
    let by_id: HashMap<_, _> = nodes.iter().map(|node| (node.id, node)).collect();
    let root = nodes.first().ok_or_else(|| Error::invalid("it has no nodes"))?;
    let (mut stacks, mut pending) = (HashMap::from_iter([(root.id, StackId::EMPTY)]), vec![(root, StackId::EMPTY)]);
    while let Some((parent, caller)) = pending.pop() {
        for id in &parent.children {
            let node = *by_id.get(id).ok_or_else(|| Error::invalid(format!("node {id} is missing")))?;
            let CallFrame { function_name, url, line_number } = &node.call_frame;
            let callee =
                draft.callee(Frame::new(function_name, url, line_number.map_or(0, |line| line.saturating_add(1))));
            let stack = draft.call(caller, callee)?;
            if stacks.insert(*id, stack).is_some() {
                return Err(Error::invalid(format!("node {id} has two callers")));
            }
            pending.push((node, stack));
        }
    }
    Ok(stacks)
}

pub fn read(file: File) -> Result<Profile> {
    if file.samples.len() != file.time_deltas.len() {
        let (samples, times) = (file.samples.len(), file.time_deltas.len());
        return Err(Error::invalid(format!("{samples} samples have {times} times")));
    }
    let mut draft = Draft::new(&[types::WALL_TIME]);
    let stacks = stacks(&file.nodes, &mut draft)?;
    draft.duration_ns = Scale::MICROSECONDS.whole(file.end_time - file.start_time)?;

    // A sample lasts until the next. V8 can write one that is a little earlier than the one before it.
    let mut clock = file.time_deltas.first().copied().unwrap_or(0.0);
    let mut start_ns = Scale::MICROSECONDS.whole(clock.max(0.0))?;
    for (at, id) in file.samples.iter().enumerate() {
        let stack = *stacks.get(id).ok_or_else(|| Error::invalid(format!("node {id} is missing")))?;
        clock = file.time_deltas.get(at + 1).map_or(file.end_time - file.start_time, |delta| clock + delta);
        let end_ns = Scale::MICROSECONDS.whole(clock.max(0.0))?.max(start_ns);
        draft.add(stack, LabelSetId::EMPTY, end_ns, [end_ns - start_ns][..].into())?;
        start_ns = end_ns;
    }
    Ok(draft.finish())
}
