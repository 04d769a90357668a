//! What the methods of `Native` have in common.

use concurrency::panics;
use magnus::{Error, Fixnum, Ruby, Value};
use vm::token::Gvl;

use crate::lifecycle::Session;
use crate::plain_data::from_ruby;
use crate::profiler::Profiler;
use crate::sampling::Sampling;
use crate::{environment, listener, memory};

pub fn gvl(_: &Ruby) -> Gvl {
    // SAFETY: Magnus gives out a `Ruby` only to a thread that holds the GVL.
    unsafe { Gvl::assume() }
}

/// Unlike Magnus's own conversion, it does not call Ruby.
#[inline]
pub fn number<T: TryFrom<i64>>(value: Value) -> Option<T> {
    Fixnum::from_value(value)?.to_i64().try_into().ok()
}

/// Lets every Ractor call the methods that `define` defines.
pub fn ractor_safe<T>(define: impl FnOnce() -> T) -> T {
    vm::set_ractor_safe(true);
    let defined = define();
    vm::set_ractor_safe(false);
    defined
}

pub fn in_session<T>(ruby: &Ruby, work: impl FnOnce(&mut Session) -> T) -> Result<T, Error> {
    let profiler = Profiler::get_or_create(&listener::TRIGGERS);
    contain(ruby, || work(&mut Session { profiler, ruby, gvl: &gvl(ruby), control: &mut profiler.control.lock() }))
}

/// Magnus would turn a panic into `fatal`, which cannot be rescued.
pub fn contain<T>(ruby: &Ruby, work: impl FnOnce() -> T) -> Result<T, Error> {
    panics::contain(work).map_err(|message| refusal(ruby, message))
}

pub fn refusal(ruby: &Ruby, reason: String) -> Error {
    Error::new(ruby.exception_runtime_error(), reason)
}

/// Reads the settings, and does what must come before a start and outside any lock.
pub fn prepare(ruby: &Ruby, sampling: Value) -> Result<Sampling, Error> {
    const FIRST_TABLES: usize = 2 << 20;
    if !memory::has_room(FIRST_TABLES) {
        if !Profiler::existing().is_some_and(|profiler| profiler.sampler.parts.is_running()) {
            memory::release_reserve();
        }
        return Err(refusal(ruby, "the process is out of memory".into()));
    }
    let sampling: Sampling = from_ruby(ruby, sampling)?;
    if sampling.private_vm_access {
        contain(ruby, || environment::check_vm(ruby, &gvl(ruby)))??;
    }
    Ok(sampling)
}
