//! Walks and ticks fired by hand.

use capture::Walk;
use magnus::{Error, Object, RModule, Ruby, function};
use profile::StackId;
use profile::dictionary::Dictionary;
use vm::private::{FrameBuffer, Walker};

use crate::api::calls::gvl;
use crate::listener;
use crate::profiler::Profiler;

/// Name, file and line.
type Row = (String, String, i32);

pub fn define(lab: RModule) -> Result<(), Error> {
    lab.define_singleton_method("walk", function!(walk, 0))?;
    lab.define_singleton_method("add_pending", function!(add_pending, 1))?;
    lab.define_singleton_method("sample", function!(sample, 1))
}

fn rows(dictionary: &Dictionary, stack: StackId) -> Vec<Row> {
    let nodes = std::iter::successors(Some(dictionary.node(stack)), |node| Some(dictionary.node(node.parent)));
    let text = |id| String::from_utf8_lossy(dictionary.bytes(id)).into_owned();
    let places = nodes.take_while(|node| node.location.0 != 0).map(|node| dictionary.place(node.location));
    places.map(|(function, line)| (text(function.name), text(function.file), line)).collect()
}

/// The stack, leaf first, as the running profiler walks it and as a walker with empty caches does. Then the first
/// walk's `same_frame` flags.
fn walk(ruby: &Ruby) -> Option<(Vec<Row>, Vec<Row>, Vec<bool>)> {
    let (runtime, gvl) = (&Profiler::existing()?.sampler.runtime, gvl(ruby));
    let thread = runtime.threads.current(&gvl)?;
    let mut walk = Walk::of(runtime, &gvl, thread)?;
    let stack = walk.origin.stack;
    let tables = walk.tables()?;
    let flags = thread.last_frames().iter().rev().map(|frame| frame.same_frame).collect();

    let (mut dictionary, mut buffer) = (Dictionary::default(), FrameBuffer::new(tables.options.max_frames));
    // SAFETY: it is the current thread.
    let fresh = unsafe {
        let vm = runtime.private_vm()?;
        let fiber = (vm.running_fiber(&gvl, thread.pointer()), thread.callers());
        Walker::new(vm, tables.options).walk(&gvl, fiber, &mut buffer, &mut dictionary)
    };
    Some((rows(&tables.dictionary, stack), rows(&dictionary, fresh.ok()?), flags))
}

/// Leaves CPU time pending, as a tick does in the safe-point mode, but asks for no job.
fn add_pending(ruby: &Ruby, nanoseconds: u64) -> Option<u64> {
    Profiler::existing()?.sampler.runtime.threads.current(&gvl(ruby))?.clock.add_cpu(nanoseconds);
    Some(nanoseconds)
}

/// One CPU sample of this weight, in any mode.
fn sample(ruby: &Ruby, nanoseconds: u64) {
    add_pending(ruby, nanoseconds);
    listener::job(&gvl(ruby));
}
