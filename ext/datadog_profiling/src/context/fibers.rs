//! Keeps each fiber's context on its Fiber object, where the application cannot see it, and follows fiber switches.

use magnus::value::LazyId;
use magnus::{Object, Ruby};
use vm::events::{self, Hook};
use vm::public_frames;
use vm::token::Gvl;

use super::api::Scope;
use super::{Context, enter};
use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::listener::Events;
use crate::threads::Slot;

/// Without an `@`, Ruby code can neither list nor read it.
static SCOPE: LazyId = LazyId::new("datadog_profiling_scope");

/// `Ruby::get` keeps a thread-local, and the loader aborts the process if it has no memory for one.
pub fn ruby(_: &Gvl) -> Ruby {
    // SAFETY: the token says that this thread holds the GVL.
    unsafe { Ruby::get_unchecked() }
}

pub fn scope(ruby: &Ruby) -> Option<&Scope> {
    ruby.fiber_current().ivar_get::<_, Option<&Scope>>(*SCOPE).ok()?
}

fn store(ruby: &Ruby, context: &Context) {
    match scope(ruby) {
        Some(scope) => *scope.0.lock() = context.clone(),
        // A frozen fiber keeps its context only until it is switched from.
        None => drop(ruby.fiber_current().ivar_set(*SCOPE, Scope::holding(context.clone()))),
    }
}

/// Changes the context of the running fiber.
pub fn update<T>(
    engine: &Engine,
    ruby: &Ruby,
    gvl: &Gvl,
    slot: &Slot,
    change: impl FnOnce(&mut Context) -> T,
) -> Option<T> {
    let mut context = slot.data.lock_briefly()?.current.context.clone();
    let result = change(&mut context);
    events::set::<Events>(gvl, Hook::Fibers, true);
    let _ours = engine.allocations.mute();
    store(ruby, &context);
    enter(engine, slot, context);
    Some(result)
}

/// Takes up the context that the running fiber had before a restart or a fork.
pub fn load(engine: &Engine, ruby: &Ruby, gvl: &Gvl, slot: &Slot) {
    if let Some(context) = scope(ruby).map(|scope| scope.0.lock().clone()).filter(|context| !context.is_empty()) {
        context.requests().for_each(|request| engine.requests.announce(engine, request));
        update(engine, ruby, gvl, slot, |current| *current = context);
    }
}

/// A new fiber inherits the context of the one that starts it.
pub fn switched(gvl: &Gvl) {
    guard(on::LABELS, |engine| {
        let (ruby, slot) = (ruby(gvl), engine.threads.current(gvl)?);
        let before = slot.data.lock_briefly()?.current.context.clone();
        match scope(&ruby).map(|scope| scope.0.lock().clone()) {
            Some(own) => enter(engine, slot, own),
            None if before.is_empty() => {}
            None if public_frames::stack_is_empty(gvl) => {
                let _ours = engine.allocations.mute();
                store(&ruby, &before);
            }
            None => enter(engine, slot, Context::default()),
        }
        Some(())
    });
}
