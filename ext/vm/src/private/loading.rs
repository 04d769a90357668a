//! Sees each `require`, `require_relative` and `load`.
//!
//! A wrapper in Ruby would fight with those of Bundler, Bootsnap and Zeitwerk, show in backtraces, and mislead
//! `require_relative`. So the C function in the definition of each method is exchanged for one that calls it. All aliases
//! share that definition. The exchange is never undone, since a definition can be freed.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicUsize, fence};

use super::frames::{Method, VmStack};
use super::layout::{DEFINITION_C_FUNCTION, ENTRY_DEFINITION};
use super::memory::Direct;
use super::{ThreadPointer, Vm};
use crate::token::Gvl;
use crate::{Value, object};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loader {
    Require,
    RequireRelative,
    Load,
}

/// Its methods run in every Ractor, and must not call Ruby, raise or panic.
pub trait LoadListener {
    type Begun: Copy;

    /// It must give `None` outside the main Ractor.
    fn began(gvl: &Gvl) -> Option<Self::Begun>;

    /// A file has been loaded whole. Its path is empty if `load` was given anything but a String.
    fn loaded(gvl: &Gvl, begun: Self::Begun, path: &[u8]);
}

/// Ruby's own function for each [`Loader`].
static ORIGINALS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

/// For a hook. Ruby found the hook by a plain load, maybe in another Ractor than the one that has just put it there.
fn original(loader: usize) -> usize {
    fence(Acquire);
    ORIGINALS[loader].load(Relaxed)
}

type WithOne = unsafe extern "C" fn(Value, Value) -> Value;
type WithMany = unsafe extern "C" fn(c_int, *const Value, Value) -> Value;

/// An exception jumps over this frame, which is why it holds nothing that needs dropping.
fn around<L: LoadListener>(argument: Option<Value>, load: impl Fn() -> Value) -> Value {
    // SAFETY: Ruby calls a method with the GVL.
    let gvl = unsafe { Gvl::assume() };
    let (begun, result) = (L::began(&gvl), load());
    if let Some(begun) = begun.filter(|_| rb_sys::TEST(result)) {
        // SAFETY: the main Ractor can read that Array, to which `require` has just added. The listener does not call Ruby.
        let path = unsafe {
            let last_feature = || rb_sys::rb_ary_entry(rb_sys::rb_gv_get(c"$LOADED_FEATURES".as_ptr()), -1);
            object::bytes(&gvl, argument.unwrap_or_else(last_feature))
        };
        L::loaded(&gvl, begun, path);
    }
    result
}

unsafe extern "C" fn require<L: LoadListener, const LOADER: usize>(receiver: Value, feature: Value) -> Value {
    // SAFETY: the original was stored before this function took its place, and has its signature.
    around::<L>(None, || unsafe { std::mem::transmute::<usize, WithOne>(original(LOADER))(receiver, feature) })
}

unsafe extern "C" fn load<L: LoadListener>(count: c_int, arguments: *const Value, receiver: Value) -> Value {
    let original = original(Loader::Load as usize);
    // SAFETY: as in `require`. Ruby passes that many arguments.
    unsafe {
        let call = || std::mem::transmute::<usize, WithMany>(original)(count, arguments, receiver);
        around::<L>((count > 0).then(|| *arguments), call)
    }
}

/// Where the library that has this address begins.
fn library_of(address: usize) -> Option<*mut c_void> {
    // SAFETY: zeroes are a valid `Dl_info`, and `dladdr` takes any address.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut info) != 0).then_some(info.dli_fbase)
    }
}

impl Vm {
    /// Hooks the method that is asking its argument for a path. The calling C method must be called by that `to_path`.
    ///
    /// # Safety
    ///
    /// `thread` must be the calling one, and that method must have the arity of the loader.
    pub unsafe fn hook_loader<L: LoadListener>(&self, gvl: &Gvl, thread: ThreadPointer, loader: Loader) -> Option<()> {
        let (name, ours) = match loader {
            Loader::Require => (c"require", require::<L, 0> as WithOne as usize),
            Loader::RequireRelative => (c"require_relative", require::<L, 1> as WithOne as usize),
            Loader::Load => (c"load", load::<L> as WithMany as usize),
        };
        // SAFETY: the stack is the caller's own. The field that is written has just been read as a function of Ruby's,
        // in the definition of a running C method, and the GVL keeps others from calling that meanwhile.
        unsafe {
            let stack = VmStack::of_fiber(&Direct, &self.layout, self.running_fiber(gvl, thread))?;
            let frame = stack.frame(&Direct, stack.len.checked_sub(3)?, 0)??;
            let method = (frame.iseq == 0).then(|| frame.method(&Direct))??;
            (method.kind == Method::C && method.id == rb_sys::rb_intern(name.as_ptr()) as usize).then_some(())?;
            if method.c_function == ours {
                return Some(());
            }
            (library_of(method.c_function)? == library_of(self.in_interpreter)?).then_some(())?;
            let known = ORIGINALS[loader as usize].compare_exchange(0, method.c_function, Relaxed, Relaxed);
            (known.is_ok() || known == Err(method.c_function)).then_some(())?;
            fence(Release);
            *((*((frame.entry + ENTRY_DEFINITION) as *const usize) + DEFINITION_C_FUNCTION) as *mut usize) = ours;
        }
        Some(())
    }
}
