//! The methods behind `Context` and `with_labels`. Each does nothing while the profiler is off, and in other Ractors.

use std::sync::Arc;

use magnus::{Error, Integer, Module, Object, RArray, RModule, RString, Ruby, function, method};
use profile::names::labels::RESERVED;
use profile::record::Span;
use vm::token::Gvl;

use super::request::Request;
use super::{Context, Labels, fibers};
use crate::calls::{gvl, ractor_safe};
use crate::engine::{Engine, on};
use crate::failure::guard;
use crate::shared::Lock;
use crate::threads::Slot;
use crate::wrapped::{self, wrap};

const MAX_LABELS: usize = 32;
/// In bytes, for keys, values and the names of endpoints.
const MAX_TEXT: usize = 256;

/// A fiber's context, or the labels to go back to.
pub struct Scope(pub Lock<Context>);

impl Scope {
    pub fn holding(context: Context) -> Self {
        Self(Lock::new(context))
    }
}

struct RequestHandle(Arc<Request>);

wrap!(Scope, SCOPE_CLASS, c"datadog-profiling scope");
wrap!(RequestHandle, REQUEST_CLASS, c"datadog-profiling request");

pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    wrapped::define_class(ruby, native, "Scope", &SCOPE_CLASS)?;
    let request = wrapped::define_class(ruby, native, "Request", &REQUEST_CLASS)?;
    request.define_method("name", method!(|handle: &RequestHandle| handle.0.name().map(|name| name.to_string()), 0))?;
    request.define_method("name=", method!(|handle: &RequestHandle, name| handle.0.rename(optional_text(name)), 1))?;
    request.define_method("finish", method!(finish, 0))?;
    request.define_method("join", method!(join, 0))?;
    request.define_method("leave", method!(leave, 0))?;
    ractor_safe(|| {
        native.define_singleton_method("add_labels", function!(add_labels, 1))?;
        native.define_singleton_method("restore_labels", function!(restore_labels, 1))?;
        native.define_singleton_method("set_span", function!(set_span, 3))?;
        native.define_singleton_method("begin_request", function!(begin_request, 1))?;
        native.define_singleton_method("request", function!(current_request, 0))
    })
}

fn text(string: RString) -> Arc<str> {
    // SAFETY: the bytes are copied before any Ruby code can run.
    let bytes = unsafe { string.as_slice() };
    String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_TEXT)]).into()
}

fn optional_text(string: Option<RString>) -> Option<Arc<str>> {
    string.map(text).filter(|text| !text.is_empty())
}

fn on_own_slot<T>(ruby: &Ruby, work: impl FnOnce(&Engine, &Gvl, &Slot) -> Option<T>) -> Option<T> {
    let gvl = gvl(ruby);
    guard(on::LABELS, |engine| work(engine, &gvl, engine.threads.current(&gvl)?))?
}

fn update<T>(ruby: &Ruby, change: impl FnOnce(&mut Context) -> T) -> Option<T> {
    on_own_slot(ruby, |engine, gvl, slot| fibers::update(engine, ruby, gvl, slot, change))
}

/// `pairs` alternates keys and values. A nil or empty value removes its key. Returns what `restore_labels` needs.
fn add_labels(ruby: &Ruby, pairs: RArray) -> Option<Scope> {
    let mut texts = pairs.into_iter().map(|item| optional_text(RString::from_value(item)));
    let pairs: Vec<_> = std::iter::from_fn(|| Some((texts.next()?, texts.next()?))).collect();
    let before = update(ruby, |context| {
        let mut labels = context.labels.as_deref().unwrap_or_default().to_vec();
        for (key, value) in pairs.into_iter().filter_map(|(key, value)| Some((key?, value))) {
            labels.retain(|(known, _)| *known != key);
            if RESERVED.contains(&&*key) {
                warn(&format!("with_labels ignores {key:?}, which the profiler sets itself"));
            } else if labels.len() == MAX_LABELS {
                warn(&format!("with_labels ignores labels beyond the first {MAX_LABELS}"));
            } else {
                labels.extend(value.map(|value| (key, value)));
            }
        }
        std::mem::replace(&mut context.labels, (!labels.is_empty()).then(|| Labels::from(labels)))
    })?;
    Some(Scope::holding(Context { labels: before, ..Context::default() }))
}

fn warn(note: &str) {
    Engine::existing().inspect(|engine| engine.notes.warn(note));
}

/// It works while the profiler is off too, since it may have stopped inside the block and may start again.
fn restore_labels(ruby: &Ruby, before: &Scope) {
    let labels = before.0.lock().labels.clone();
    if update(ruby, |context| context.labels = labels.clone()).is_none() {
        fibers::scope(ruby).inspect(|scope| scope.0.lock().labels = labels);
    }
}

fn set_span(ruby: &Ruby, id: Option<Integer>, root_id: Option<Integer>, trace_id: Option<Integer>) {
    let number = |number: Option<Integer>| number.and_then(|number| number.to_u128().ok());
    let span = number(id).map(|id| Span {
        id: id as u64,
        local_root_id: number(root_id).unwrap_or(id) as u64,
        trace_id: number(trace_id).unwrap_or(0),
    });
    update(ruby, |context| context.span = span);
}

fn begin_request(ruby: &Ruby, name: Option<RString>) -> Option<RequestHandle> {
    on_own_slot(ruby, |engine, gvl, slot| {
        engine.is(on::ENDPOINTS).then_some(())?;
        fibers::update(engine, ruby, gvl, slot, |context| {
            let request = Arc::new(Request::new(slot.id(), context.request()));
            request.rename(optional_text(name));
            engine.requests.announce(engine, &request);
            RequestHandle(context.request.insert(request).clone())
        })
    })
}

fn current_request(ruby: &Ruby) -> Option<RequestHandle> {
    on_own_slot(ruby, |_, _, slot| slot.data.lock_briefly()?.current.context.request().cloned().map(RequestHandle))
}

fn finish(ruby: &Ruby, handle: &RequestHandle) {
    if !handle.0.is_finished() {
        leave(ruby, handle);
        handle.0.finish();
    }
}

fn join(ruby: &Ruby, handle: &RequestHandle) {
    update(ruby, |context| context.request = Some(handle.0.clone()));
}

fn leave(ruby: &Ruby, handle: &RequestHandle) {
    on_own_slot(ruby, |engine, gvl, slot| {
        if slot.request.get() != u64::from(handle.0.id) {
            slot.data.lock_briefly()?.current.charge(slot);
            return None;
        }
        fibers::update(engine, ruby, gvl, slot, |context| context.request = handle.0.outer.clone())
    });
}
