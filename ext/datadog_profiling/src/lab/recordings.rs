//! Recordings that are narrower than the process.

use magnus::{Error, Object, RModule, Ruby, Symbol, Value, function};
use recording::Scope;

use super::position;
use crate::api::block;
use crate::api::calls::{gvl, refusal};
use crate::profiler::Profiler;

pub fn define(lab: RModule) -> Result<(), Error> {
    lab.define_singleton_method("capture", function!(capture, 3))
}

/// It is `Native.capture`, for the calling `:thread` or for its `:request`.
fn capture(ruby: &Ruby, user: u64, process: Value, scope: Symbol) -> Result<(), Error> {
    let thread = Profiler::existing().and_then(|profiler| profiler.sampler.runtime.threads.current(&gvl(ruby)));
    let thread = thread.ok_or_else(|| refusal(ruby, "not running".into()))?;
    let scopes = [Scope::Thread(thread.id()), Scope::Request(thread.request_id())];
    block::capture(ruby, user, scopes[position(ruby, scope, ["thread", "request"].into_iter())?], process)
}
