//! The methods behind `DatadogProfiling.operation` and the integrations that count queries, calls, views and loads.
//! Each does nothing while the profiler is off, and in other Ractors.

use capture::Thread;
use capture::context::Elapsed;
use capture::counters::charge;
use magnus::rb_sys::AsRawValue;
use magnus::{Error, Object, RModule, Ruby, Value, function};
use profile::names::operations::{REQUIRE, VIEW};
use sources::SourceId;
use sources::operations::{Description, Dialect, Measured, Timing, Unlabelled};
use vm::os::clock;
use vm::private::{LoadListener, Loader};
use vm::token::Gvl;

use super::calls::{gvl, number, ractor_safe};
use super::context::change;
use crate::parts::Part;
use crate::profiler::Profiler;
use crate::sampler::Sampler;

pub fn define(native: RModule) -> Result<(), Error> {
    native.define_singleton_method("hook_loader", function!(hook_loader, 1))?;
    ractor_safe(|| {
        native.define_singleton_method("begin_operation", function!(begin, 3))?;
        native.define_singleton_method("begin_view", function!(begin_view, 2))?;
        native.define_singleton_method("end_operation", function!(end, 2))?;
        native.define_singleton_method("add_operation", function!(add, 5))
    })
}

#[inline]
fn on_own_thread<T>(gvl: &Gvl, work: impl FnOnce(&Profiler, &Thread) -> Option<T>) -> Option<T> {
    Profiler::enter(Part(SourceId::Operations as usize), |profiler| {
        work(profiler, profiler.sampler.runtime.threads.current(gvl).filter(|thread| thread.is_in_main_ractor())?)
    })?
}

/// The bytes of a String or a Symbol.
///
/// # Safety
///
/// No Ruby code may run, and no Ruby object be allocated, while the bytes are in use.
#[inline]
unsafe fn bytes(gvl: &Gvl, value: Value) -> Option<&[u8]> {
    // SAFETY: an argument is alive, and the caller keeps it from changing or moving.
    unsafe { vm::object::text(gvl, value.as_raw()) }
}

pub(super) fn is_counting(gvl: &Gvl) -> bool {
    on_own_thread(gvl, |_, _| Some(())).is_some()
}

/// The numbers are those of `Integrations::Operation::DIALECTS`.
#[inline]
pub(super) fn dialect_of(value: Value) -> Option<Dialect> {
    Some(
        *[Dialect::Postgres, Dialect::Mysql, Dialect::Sqlite].get(number::<usize>(value)?).unwrap_or(&Dialect::Unknown),
    )
}

/// # Safety
///
/// As for [`bytes`].
#[inline]
unsafe fn describe(gvl: &Gvl, kind: Value, text: Value, dialect: Value) -> Option<Description<'_>> {
    // SAFETY: the caller vouches for the strings.
    unsafe { Some(Description { kind: bytes(gvl, kind)?, text: bytes(gvl, text)?, dialect: dialect_of(dialect)? }) }
}

/// True if it is being counted, and nil if that needs a kind and a name that are Strings or Symbols.
fn begin(ruby: &Ruby, kind: Value, text: Value, dialect: Value) -> Option<bool> {
    let gvl = gvl(ruby);
    // SAFETY: the source copies what it keeps, and does not call Ruby.
    begin_described(ruby, &|| unsafe { describe(&gvl, kind, text, dialect) })
}

/// Its name is its path, without that of the application's root.
fn begin_view(ruby: &Ruby, path: Value, root: Value) {
    let gvl = gvl(ruby);
    begin_described(ruby, &|| {
        // SAFETY: as in `begin`.
        let [path, root] = [path, root].map(|text| unsafe { bytes(&gvl, text) }.unwrap_or_default());
        let text = path.strip_prefix(root).unwrap_or(path);
        Some(Description { kind: VIEW.as_bytes(), text, dialect: Dialect::Unknown })
    });
}

/// `describe` is called only once no Ruby object will be allocated.
#[inline(never)]
pub(super) fn begin_described<'a>(ruby: &Ruby, describe: &dyn Fn() -> Option<Description<'a>>) -> Option<bool> {
    let begun = on_own_thread(&gvl(ruby), |Profiler { sampler, .. }, thread| {
        change(ruby, sampler, thread, |context| {
            sampler.sources.operations.begin(&sampler.runtime, thread, context, describe()?);
            Some(true)
        })
    });
    begun.unwrap_or(Some(false))
}

fn end(ruby: &Ruby, kind: Value, count: Value) {
    let gvl = gvl(ruby);
    // SAFETY: the source reads the kind before it walks, and nothing in it allocates an object.
    unsafe { bytes(&gvl, kind) }.zip(number(count)).inspect(|&(kind, count)| end_kind(&gvl, kind, count));
}

#[inline(never)]
pub(super) fn end_kind(gvl: &Gvl, kind: &[u8], count: u32) {
    on_own_thread(gvl, |profiler, thread| {
        let Sampler { sources, runtime, .. } = &profiler.sampler;
        sources.operations.end(runtime, gvl, thread, kind, count)?;
        profiler.relieve_queue();
        Some(())
    });
}

/// For an operation that another thread has done for this one, which waited `waited` nanoseconds for it.
fn add(ruby: &Ruby, kind: Value, text: Value, dialect: Value, time: u64, waited: u64) {
    let gvl = gvl(ruby);
    on_own_thread(&gvl, |profiler, thread| {
        let own = Elapsed { time: waited.min(time), delay: 0 };
        let measured = Measured { count: 1, time, own, end_ns: clock::monotonic(), timing: Timing::Awaited };
        // SAFETY: `record` does not call Ruby.
        record(profiler, &gvl, thread, unsafe { describe(&gvl, kind, text, dialect) }?, measured)
    });
}

fn record(profiler: &Profiler, gvl: &Gvl, thread: &Thread, description: Description, measured: Measured) -> Option<()> {
    let (Sampler { sources, runtime, .. }, started) = (&profiler.sampler, measured.end_ns);
    sources.operations.record(runtime, gvl, thread, &*sources.operations.name(description)?, measured);
    charge(&runtime.counters().hooks_ns, started);
    profiler.relieve_queue();
    Some(())
}

struct Loads;

impl LoadListener for Loads {
    type Begun = Unlabelled;

    fn began(gvl: &Gvl) -> Option<Unlabelled> {
        on_own_thread(gvl, |Profiler { sampler, .. }, thread| {
            Some(sampler.sources.operations.begin_unlabelled(&sampler.runtime, thread))
        })
    }

    fn loaded(gvl: &Gvl, begun: Unlabelled, text: &[u8]) {
        on_own_thread(gvl, |profiler, thread| {
            let Sampler { sources, runtime, .. } = &profiler.sampler;
            let measured = sources.operations.end_unlabelled(runtime, thread, begun)?;
            let description = Description { kind: REQUIRE.as_bytes(), text, dialect: Dialect::Unknown };
            record(profiler, gvl, thread, description, measured)
        });
    }
}

/// The numbers are the places in `Integrations::Loads::ARITIES`.
fn hook_loader(ruby: &Ruby, loader: usize) -> bool {
    let hooked = on_own_thread(&gvl(ruby), |Profiler { sampler, .. }, thread| {
        let loader = *[Loader::Require, Loader::RequireRelative, Loader::Load].get(loader)?;
        // SAFETY: it is the calling thread, and Ruby has checked the arity.
        unsafe { sampler.runtime.private_vm()?.hook_loader::<Loads>(&gvl(ruby), thread.pointer(), loader) }
    });
    hooked.is_some()
}
