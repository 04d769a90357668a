//! Stops a panic before it ends a thread or reaches the application, and puts it into words.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Turns a panic into its message.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| message(panic.as_ref()))
}

/// It allocates, so a signal handler must leave it for later.
pub fn message(panic: &(dyn Any + Send)) -> String {
    let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    format!("internal error: {}", cause.unwrap_or("unknown"))
}
