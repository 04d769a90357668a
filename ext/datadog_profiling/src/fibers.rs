//! Keeps each fiber's context on its Fiber object, where the application cannot see it, and gives a thread the context
//! of the fiber that it is running.

use std::sync::Arc;

use capture::context::{Context, SharedContext};
use capture::{Runtime, Thread};
use concurrency::Lock;
use magnus::value::LazyId;
use magnus::{Error, Object, RModule, Ruby};
use vm::public_frames;
use vm::token::Gvl;

use crate::wrapped::{self, wrap};

/// Without an `@`, Ruby code can neither list nor read it.
static CONTEXT: LazyId = LazyId::new("datadog_profiling_context");

struct FiberContext(SharedContext);

wrap!(FiberContext, FIBER_CONTEXT_CLASS, c"datadog-profiling context");

pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    wrapped::define_class(ruby, native, "FiberContext", &FIBER_CONTEXT_CLASS).map(drop)
}

/// The context of the running fiber, if it has one.
pub fn current(ruby: &Ruby) -> Option<SharedContext> {
    Some(ruby.fiber_current().ivar_get::<_, Option<&FiberContext>>(*CONTEXT).ok()??.0.clone())
}

/// Gives the running fiber a context. A frozen fiber keeps it only until it is switched from.
fn give(ruby: &Ruby, runtime: &Runtime, context: Context) -> SharedContext {
    let (context, _ours) = (Arc::new(Lock::new(context)), runtime.begin_own_allocations());
    drop(ruby.fiber_current().ivar_set(*CONTEXT, FiberContext(context.clone())));
    context
}

/// Points the calling thread at the context of its running fiber, which gets an empty one if it has none.
pub fn attach(ruby: &Ruby, runtime: &Runtime, thread: &Thread) {
    thread.set_context(Some(current(ruby).unwrap_or_else(|| give(ruby, runtime, Context::default()))));
}

/// Takes up the context that the running fiber had before a restart or a fork. Returns false if it had none.
pub fn resume(ruby: &Ruby, runtime: &Runtime, thread: &Thread) -> bool {
    let Some(context) = current(ruby) else { return false };
    let announce = |context: &Context| {
        context.requests().for_each(|request| runtime.process.new_requests.add(request, runtime.counters()));
    };
    // If the parent's recorder was reading it at the moment of the fork, its lock is held for good.
    let is_usable = context.lock_briefly().map(|context| announce(&context)).is_some();
    thread.set_context(Some(if is_usable { context } else { give(ruby, runtime, Context::default()) }));
    true
}

/// Follows a switch of fibers, and returns the contexts before and after it. A fiber that is just beginning inherits
/// the context of the one that starts it. Under a scheduler every fiber gets one, by which its waits are known.
pub fn switched(ruby: &Ruby, gvl: &Gvl, runtime: &Runtime, thread: &Thread) -> [Option<SharedContext>; 2] {
    let first = || {
        let context = thread.with_context(|context| public_frames::stack_is_empty(gvl).then(|| context.for_child()));
        let context = context.flatten().flatten().or_else(|| thread.has_scheduler.get().then(Context::default));
        Some(give(ruby, runtime, context?))
    };
    let entered = current(ruby).or_else(first);
    [thread.set_context(entered.clone()), entered]
}
