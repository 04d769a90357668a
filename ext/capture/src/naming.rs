//! Names the frames that public calls have captured, and then queues their samples. It runs at a safe point.

use std::sync::Arc;

use profile::dictionary::Dictionary;
use profile::{Function, Location, LocationId, StackId, StringId};
use vm::Value;
use vm::public_frames::{self, Description, GAP};
use vm::token::Gvl;

use crate::counters::Loss;
use crate::runtime::Runtime;
use crate::unnamed::{MAX_WAITING, PendingStack, Unnamed};

/// Leaves the samples for [`name_all`]. If too many wait already, they are queued without their stack.
pub(crate) fn defer(runtime: &Runtime, unnamed: Unnamed) {
    if let Some(refused) = runtime.unnamed.lock().add(unnamed) {
        runtime.counters().lose(Loss::NamingBacklogFull, 1);
        enqueue(runtime, &refused, StackId::SKIPPED, None);
    }
}

fn enqueue(runtime: &Runtime, unnamed: &Unnamed, stack: StackId, thread_name: Option<StringId>) {
    for mut record in unnamed.records.iter().copied() {
        record.origin.stack = stack;
        if record.origin.thread_name == StringId::EMPTY {
            record.origin.thread_name = thread_name.unwrap_or_default();
        }
        runtime.enqueue(record);
    }
}

/// Names all the stacks that wait, and those that are added by the collections which that sets off. `on_named` is
/// told the ID of each pending stack, while no ID can be reclaimed.
pub fn name_all(runtime: &Runtime, gvl: &Gvl, on_named: impl Fn(PendingStack, StackId)) {
    let next_depth = || runtime.unnamed.lock().waiting.front().map(|unnamed| unnamed.frames.len());
    // Naming one frame can move the next, so each is read afresh.
    let frame_at = |index: usize| runtime.unnamed.lock().waiting.front().map(|unnamed| unnamed.frames[index]);
    if next_depth().is_none() {
        return;
    }
    let show_classes = runtime.tables.lock().as_ref().is_some_and(|tables| tables.options.show_classes);
    let _ours = runtime.begin_own_allocations();
    for depth in std::iter::from_fn(next_depth).take(MAX_WAITING) {
        let frames = (0..depth).filter_map(frame_at);
        let described: Vec<_> = frames.map(|(code, line)| (describe(runtime, gvl, code, show_classes), line)).collect();
        let mut tables = runtime.tables.lock();
        let (Some(tables), Some(unnamed)) = (tables.as_mut(), runtime.unnamed.lock().waiting.pop_front()) else {
            return;
        };
        tables.dictionary.make_room();
        let stack = intern(&mut tables.dictionary, &described).unwrap_or_else(|| {
            runtime.counters().lose(Loss::DictionaryFull, 1);
            StackId::SKIPPED
        });
        let data = unnamed.thread.and_then(|handle| runtime.threads.get(handle)?.data.try_lock());
        enqueue(runtime, &unnamed, stack, data.and_then(|mut data| tables.thread_name(&mut data, stack)));
        if let Some(pending) = unnamed.pending {
            on_named(pending, stack);
        }
    }
}

/// `None` for the gap in a deep stack.
fn describe(runtime: &Runtime, gvl: &Gvl, code: Value, show_classes: bool) -> Option<Arc<Description>> {
    if code == GAP {
        return None;
    }
    let known = runtime.unnamed.lock().descriptions().get(&code).cloned();
    known.or_else(|| {
        // SAFETY: the frame is still in the backlog, which the collector marks.
        let fresh = Arc::new(unsafe { public_frames::describe(gvl, code, show_classes) });
        runtime.unnamed.lock().descriptions().insert(code, fresh.clone());
        Some(fresh)
    })
}

fn intern(dictionary: &mut Dictionary, frames: &[(Option<Arc<Description>>, i32)]) -> Option<StackId> {
    let mut place = (StringId::EMPTY, 0);
    let mut stack = StackId::EMPTY;
    for (description, line) in frames {
        let location = match description {
            None => LocationId::TRUNCATED,
            Some(description) => {
                if !description.path.is_empty() {
                    place = (dictionary.string(&description.path)?, *line);
                }
                let name = dictionary.string(&description.name)?;
                let function =
                    dictionary.function(Function { name, file: place.0, start_line: description.start_line })?;
                dictionary.location(Location { function, line: place.1 })?
            }
        };
        stack = dictionary.stack(stack, location)?;
    }
    Some(if frames.is_empty() { StackId::IN_NATIVE_CODE } else { stack })
}
