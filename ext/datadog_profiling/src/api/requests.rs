//! Requests and jobs, as `Context` and `Integrations::Work` see them. Every request of the application comes through
//! here with cold caches, where one call of ours costs far less than the Ruby code that would do the same.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use capture::Thread;
use capture::context::{Context, Request, Text};
use magnus::rb_sys::AsRawValue;
use magnus::typed_data::Obj;
use magnus::value::{LazyId, ReprValue};
use magnus::{Error, Module, Object, RModule, RString, Ruby, Value, function, method};
use vm::os::clock;

use super::calls::{number, ractor_safe};
use super::context::{change, on_own_thread};
use crate::helpers;
use crate::sampler::Sampler;
use crate::wrapped::{self, wrap};

/// The fiber-local variable that has the work which a fiber is doing. ActionController::Live copies it to its thread.
static CURRENT: LazyId = LazyId::new("datadog_profiling_work");

struct Handle {
    request: Arc<Request>,
    /// The address of the context of the fiber that began it.
    fiber: usize,
    is_job: bool,
    /// That of its name. The ranks are those of `Integrations::Work`.
    rank: Cell<u8>,
    /// Only the response's body is left to send.
    has_responded: Cell<bool>,
    path: RefCell<Text>,
}

wrap!(Handle, REQUEST_CLASS, c"datadog-profiling request");

pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    LazyId::force(&CURRENT, ruby);
    let class = wrapped::define_class(ruby, native, "Request", &REQUEST_CLASS)?;
    class.define_method("name", method!(|it: &Handle| it.request.name().map(|name| name.to_string()), 0))?;
    class.define_method("name=", method!(|it: &Handle, name| it.request.rename(text(&[name])), 1))?;
    class.define_method("wants?", method!(Handle::wants, 1))?;
    class.define_method("offer", method!(|it: &Handle, name, rank| it.offer(&[name], rank), 2))?;
    class.define_method("identify", method!(|it: &Handle, id| it.request.identify(text(&[id])), 1))?;
    class.define_method("job?", method!(|it: &Handle| it.is_job, 0))?;
    class.define_method("path", method!(|it: &Handle| it.path.borrow().to_string(), 0))?;
    class.define_method("path=", method!(|it: &Handle, path| drop(it.path.replace(text(&[path]))), 1))?;
    class.define_method("responded!", method!(|it: &Handle| it.has_responded.set(true), 0))?;
    class.define_method("join", method!(join, 0))?;
    class.define_method("leave", method!(|ruby: &Ruby, it: &Handle| !it.is_own(ruby) && leave(ruby, it), 0))?;
    class.define_method("finish", method!(finish, 0))?;
    ractor_safe(|| {
        native.define_singleton_method("begin_request", function!(begin_request, 1))?;
        native.define_singleton_method("request", function!(current_request, 0))?;
        native.define_singleton_method("pass_request_to", function!(pass_request_to, 1))?;
        native.define_singleton_method("start_work", function!(start_work, 4))?;
        native.define_singleton_method("work", function!(current_work, 0))?;
        native.define_singleton_method("offer_action", function!(offer_action, 3))
    })
}

/// The Strings among these, with `#` between the places. Anything else is empty.
fn text(parts: &[Value]) -> Text {
    let mut text = Text::default();
    for (place, part) in parts.iter().enumerate() {
        text.push(if place > 0 { b"#" } else { b"" });
        // SAFETY: the bytes are copied before any Ruby code can run.
        RString::from_value(*part).inspect(|part| text.push(unsafe { part.as_slice() }));
    }
    text
}

fn address(context: &mut Context) -> usize {
    std::ptr::from_mut(context).addr()
}

impl Handle {
    fn new(request: Arc<Request>, fiber: usize) -> Self {
        let (is_job, rank, has_responded, path) = Default::default();
        Self { request, fiber, is_job, rank, has_responded, path }
    }

    fn wants(&self, rank: Value) -> bool {
        number(rank).is_some_and(|rank: u8| rank > self.rank.get())
    }

    /// The first name of the best rank is kept. One that ends in nil is none.
    fn offer(&self, name: &[Value], rank: Value) {
        if self.wants(rank) && name.last().is_some_and(|last| !last.is_nil()) {
            self.rank.set(number(rank).unwrap_or_default());
            self.request.rename(text(name));
        }
    }

    fn is_own(&self, ruby: &Ruby) -> bool {
        on_own_thread(ruby, |sampler, thread| change(ruby, sampler, thread, address)) == Some(self.fiber)
    }
}

/// The running fiber takes part, if another has begun it.
fn join(ruby: &Ruby, handle: &Handle) {
    on_own_thread(ruby, |sampler, thread| {
        (change(ruby, sampler, thread, address)? != handle.fiber)
            .then(|| sampler.changing_request(thread, || thread.set_request(Some(handle.request.clone()))))
    });
}

/// False while the profiler is off.
fn leave(ruby: &Ruby, Handle { request, .. }: &Handle) -> bool {
    let left = on_own_thread(ruby, |sampler, thread| {
        let started = clock::monotonic();
        if thread.own_request_id() == request.id {
            thread.set_request(request.outer.clone());
            sampler.left_request(thread, request.id, started);
        } else {
            thread.charge_requests();
        }
        Some(sampler.runtime.counters().charge_call(started))
    });
    left.is_some()
}

fn finish(ruby: &Ruby, handle: &Handle) {
    if !handle.request.is_finished() {
        leave(ruby, handle);
        handle.request.finish();
    }
}

fn begin(ruby: &Ruby, sampler: &Sampler, thread: &Thread, name: Value) -> Option<Handle> {
    let (runtime, now) = (&sampler.runtime, sampler.collects_endpoints.get().then(clock::monotonic)?);
    let new = |context: &mut Context| {
        Handle::new(Arc::new(Request::new(thread.id(), context.request(), text(&[name]), now)), address(context))
    };
    let (handle, before) = (change(ruby, sampler, thread, new)?, thread.request_id());
    if !sampler.triggers.is_resting() {
        runtime.process.new_requests.add(&handle.request, runtime.counters());
    }
    thread.set_request(Some(handle.request.clone()));
    sampler.left_request(thread, before, now);
    runtime.counters().charge_call(now);
    Some(handle)
}

fn begin_request(ruby: &Ruby, name: Value) -> Option<Handle> {
    on_own_thread(ruby, |sampler, thread| begin(ruby, sampler, thread, name))
}

fn current_request(ruby: &Ruby) -> Option<Handle> {
    on_own_thread(ruby, |_, thread| Some(Handle::new(thread.request()?, 0)))
}

fn current_work(ruby: &Ruby) -> Option<Obj<Handle>> {
    let work = ruby.thread_current().local_aref::<_, Option<Obj<Handle>>>(*CURRENT).ok()?;
    work.filter(|work| !work.request.is_finished())
}

/// False if this fiber is at work already, and nil if requests are not followed.
fn start_work(ruby: &Ruby, name: Value, rank: Value, is_job: bool, path: Value) -> Option<Value> {
    if let Some(previous) = current_work(ruby) {
        if !(previous.has_responded.get() && previous.is_own(ruby)) {
            return Some(ruby.qfalse().as_value());
        }
        // Its response's body was never closed.
        finish(ruby, &previous);
    }
    let (rank, path) = (Cell::new(number(rank)?), RefCell::new(text(&[path])));
    let work = ruby.obj_wrap(Handle { is_job, rank, path, ..begin_request(ruby, name)? });
    drop(ruby.thread_current().local_aset(*CURRENT, work));
    Some(work.as_value())
}

/// Offers `Controller#action` to the current work, without making that String.
fn offer_action(ruby: &Ruby, controller: Value, action: Value, rank: Value) {
    current_work(ruby).inspect(|work| work.offer(&[controller, action], rank));
}

/// For a thread that the caller has just started, which may have begun already. It returns its argument, which can be
/// anything if another library has wrapped the method.
fn pass_request_to(ruby: &Ruby, value: Value) -> Value {
    on_own_thread(ruby, |sampler, thread| {
        let started = magnus::Thread::from_value(value)?;
        let request = thread.with_context(|context| context.served().cloned())??;
        let _ours = sampler.runtime.begin_own_allocations();
        helpers::set(started, request.clone());
        sampler.runtime.threads.of_object(started.as_raw()).map(|begun| begun.help(request))
    });
    value
}
