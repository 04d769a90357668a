//! The methods behind `Context` and `with_labels`. Each does nothing while the profiler is off, and in other Ractors.

use std::io::Write;
use std::sync::LazyLock;

use capture::Thread;
use capture::context::{Context, MAX_LABELS, Mark};
use magnus::{Error, Fixnum, Integer, Object, RModule, RString, Ruby, Value, function};
use profile::names::labels;
use recording::record::{OPERATION_MARK, Span};

use super::calls::{gvl, ractor_safe};
use crate::parts::Part;
use crate::profiler::Profiler;
use crate::sampler::Sampler;
use crate::{fibers, listener};

/// The keys that the profiler sets itself. They are listed when the extension loads, so no fork finds that half done.
static RESERVED_KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let of_sources = sources::KINDS.iter().copied().flatten().flat_map(|kind| kind.labels).map(|&(key, _)| key);
    let all = labels::RESERVED.into_iter().chain(of_sources.filter(|key| !labels::RESERVED.contains(key)));
    // These are only on the live heap, which has none of the application's labels.
    all.filter(|key| ![labels::RETAINER, labels::RETAINER_PATH].contains(key) && !labels::SHARED.contains(key))
        .collect()
});

pub fn define(native: RModule) -> Result<(), Error> {
    LazyLock::force(&RESERVED_KEYS);
    ractor_safe(|| {
        native.define_singleton_method("label_mark", function!(label_mark, 0))?;
        native.define_singleton_method("set_label", function!(set_label, 2))?;
        native.define_singleton_method("restore_labels", function!(restore_labels, 1))?;
        native.define_singleton_method("set_span", function!(set_span, 3))?;
        native.define_singleton_method("watch_fibers", function!(watch_fibers, 0))
    })
}

#[inline]
pub(super) fn on_own_thread<T>(ruby: &Ruby, work: impl FnOnce(&Sampler, &Thread) -> Option<T>) -> Option<T> {
    Profiler::enter(Part::LABELS, |Profiler { sampler, .. }| {
        work(sampler, sampler.runtime.threads.current(&gvl(ruby)).filter(|thread| thread.is_in_main_ractor())?)
    })?
}

/// Changes the context of the running fiber in place. The fiber gets one at its first change.
#[inline]
pub(super) fn change<T>(
    ruby: &Ruby,
    sampler: &Sampler,
    thread: &Thread,
    mut work: impl FnMut(&mut Context) -> T,
) -> Option<T> {
    thread.with_context(&mut work).or_else(|| {
        listener::keep_watching_fibers(&gvl(ruby), sampler);
        sampler.changing_request(thread, || fibers::attach(ruby, &sampler.runtime, thread));
        thread.with_context(work)
    })
}

/// What `restore_labels` needs to undo the labels that are set from now on.
fn label_mark(ruby: &Ruby) -> Option<Mark> {
    on_own_thread(ruby, |sampler, thread| change(ruby, sampler, thread, |context| context.label_mark()))
}

/// The bytes of a String, or the digits of a small Integer. Anything else has none.
///
/// # Safety
///
/// No Ruby code may run, and no Ruby object be allocated, while the bytes are in use.
unsafe fn text<'a>(value: &'a Value, digits: &'a mut [u8; 20]) -> &'a [u8] {
    if let Some(number) = Fixnum::from_value(*value) {
        let mut rest = &mut digits[..];
        write!(rest, "{}", number.to_i64()).expect("20 bytes hold any such number");
        let unused = rest.len();
        return &digits[..digits.len() - unused];
    }
    // SAFETY: `value` keeps the String alive, and the caller keeps it from changing or moving.
    RString::from_value(*value).map_or(&[], |string| unsafe { &*std::ptr::from_ref(string.as_slice()) })
}

/// An empty or nil value hides the key's outer one.
fn set_label(ruby: &Ruby, key: Value, value: Value) {
    on_own_thread(ruby, |sampler, thread| {
        let refusal = change(ruby, sampler, thread, |context| {
            let (mut key_digits, mut value_digits) = ([0; 20], [0; 20]);
            // SAFETY: the bytes are copied within this closure, which does not call Ruby.
            let (key, value) = unsafe { (text(&key, &mut key_digits), text(&value, &mut value_digits)) };
            match RESERVED_KEYS.iter().find(|reserved| reserved.as_bytes() == key) {
                Some(key) => Some(format!("with_labels ignores {key:?}, which the profiler sets itself")),
                None if matches!(key, [] | [OPERATION_MARK, ..]) || context.set_label(key, value).is_ok() => None,
                None => Some(format!("with_labels ignores labels beyond the first {MAX_LABELS}")),
            }
        })?;
        refusal.map(|refusal| sampler.runtime.process.notes.warn(&refusal))
    });
}

/// It works while the profiler is off too, since that may have stopped inside the block and may start again.
fn restore_labels(ruby: &Ruby, mark: Mark) {
    let restore = |context: &mut Context| context.restore_labels(mark);
    if on_own_thread(ruby, |sampler, thread| change(ruby, sampler, thread, restore)).is_none() {
        fibers::current(ruby).and_then(|context| context.lock_briefly().as_deref_mut().map(restore));
    }
}

fn set_span(ruby: &Ruby, id: Option<Integer>, root_id: Option<Integer>, trace_id: Option<Integer>) {
    let number = |number: Option<Integer>| number.and_then(|number| number.to_u128().ok());
    let span = number(id).map(|id| Span {
        id: id as u64,
        local_root_id: number(root_id).unwrap_or(id) as u64,
        trace_id: number(trace_id).unwrap_or(0),
    });
    on_own_thread(ruby, |sampler, thread| change(ruby, sampler, thread, |context| context.set_span(span)));
}

/// For when a thread may have a fiber scheduler. The running fiber may be one of that scheduler's.
fn watch_fibers(ruby: &Ruby) {
    on_own_thread(ruby, |sampler, _| {
        listener::keep_watching_fibers(&gvl(ruby), sampler);
        listener::enter_fiber(&gvl(ruby))
    });
}
