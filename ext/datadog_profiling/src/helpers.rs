//! Lets a thread that a request starts belong to that request. Until the thread begins, the request is kept on its
//! Thread object, where Ruby code cannot see it.

use std::sync::Arc;

use capture::context::Request;
use magnus::value::LazyId;
use magnus::{Error, Object, RModule, Ruby, Thread};

use crate::wrapped::{self, wrap};

/// Without an `@`, Ruby code can neither list nor read it.
static HELPED: LazyId = LazyId::new("datadog_profiling_helped");

struct Helped(Arc<Request>);

wrap!(Helped, HELPED_CLASS, c"datadog-profiling helped request");

pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    wrapped::define_class(ruby, native, "Helped", &HELPED_CLASS).map(drop)
}

/// A frozen thread helps nobody.
pub fn set(thread: Thread, request: Arc<Request>) {
    drop(thread.ivar_set(*HELPED, Helped(request)));
}

pub fn get(thread: Thread) -> Option<Arc<Request>> {
    Some(thread.ivar_get::<_, Option<&Helped>>(*HELPED).ok()??.0.clone())
}
