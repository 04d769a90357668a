//! The functions that take the place of `malloc` and its kin.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::call::{Call, Domain, Listener, Reach};
use super::imports::{self, Import};
use crate::os;

pub use super::imports::{catch_up, reach};

/// Right after `realloc` returns, Ruby still points at the old block. That can be its list of symbols or a class's
/// variables, which a walk reads. Neither is ever this large.
const UNREAD_BYTES: usize = 128 << 10;

/// jemalloc's and tcmalloc's answer to how large a block they would give.
static NALLOCX: OnceLock<Option<unsafe extern "C" fn(usize, c_int) -> usize>> = OnceLock::new();

/// Changes the imports of the libraries in reach, and restores those of the others. The error says why Ruby's own
/// could not be changed.
pub fn set<L: Listener>(reach: Reach) -> Result<(), &'static str> {
    static IMPORTS: OnceLock<[Import; 7]> = OnceLock::new();
    if reach != Reach::Nothing {
        // SAFETY: this is the signature that both allocators give it.
        NALLOCX.get_or_init(|| super::usage::of_allocator(c"nallocx").map(|found| unsafe { os::function(found) }));
    }
    macro_rules! import {
        ($name:ident, $of_ruby:expr, $native:expr) => {
            Import {
                name: stringify!($name),
                real: libc::$name as *const () as usize,
                of_ruby: $of_ruby as *const () as usize,
                native: $native as *const () as usize,
            }
        };
    }
    // Ruby aligns only the pages of its heap and its arenas, whose contents are counted as objects.
    let imports = IMPORTS.get_or_init(|| {
        [
            import!(malloc, malloc::<L, true>, malloc::<L, false>),
            import!(free, free::<L>, free::<L>),
            import!(calloc, calloc::<L, true>, calloc::<L, false>),
            import!(realloc, realloc::<L, true>, realloc::<L, false>),
            import!(posix_memalign, libc::posix_memalign, posix_memalign::<L>),
            import!(aligned_alloc, libc::aligned_alloc, aligned_alloc::<L>),
            import!(memalign, libc::memalign, memalign::<L>),
        ]
    });
    imports::set(imports, reach)
}

fn errno() -> *mut c_int {
    // SAFETY: the call cannot fail.
    unsafe { libc::__errno_location() }
}

struct Pending<F> {
    domain: Domain,
    old: *mut c_void,
    old_size: usize,
    size: usize,
    real: F,
    result: Option<*mut c_void>,
    /// While the listener runs, what the caller is to find in `errno`.
    errno: Option<c_int>,
}

impl<F: FnMut() -> *mut c_void> Call for Pending<F> {
    fn domain(&self) -> Domain {
        self.domain
    }

    /// Threads' stacks lie far apart. A thread-local would not do: the loader calls `malloc` to make one.
    #[inline(always)]
    fn lane(&self) -> usize {
        let on_stack = 0u8;
        let place = (&raw const on_stack).addr() >> 20;
        if self.domain == Domain::Ruby { 0 } else { place.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56 }
    }

    fn old_address(&self) -> usize {
        if self.result.is_none() { self.old.addr() } else { 0 }
    }

    fn size(&self) -> u64 {
        self.size as u64
    }

    /// Growth is counted from one usable size to the next, or many small steps would each hide in the slack.
    #[inline(always)]
    fn growth(&mut self) -> u64 {
        let after = if self.old.is_null() {
            self.size
        } else if self.size <= self.old_size {
            0
        } else if self.domain == Domain::Ruby && self.old_size < UNREAD_BYTES {
            let of_libc =
                if cfg!(target_env = "musl") { self.size } else { self.size.saturating_add(23) / 16 * 16 - 8 };
            // SAFETY: the size is not 0.
            NALLOCX.get().copied().flatten().map_or(of_libc, |nallocx| unsafe { nallocx(self.size, 0) })
        } else {
            self.perform();
            // SAFETY: it is null, or the block that the allocator has just given.
            self.result.map_or(0, |new| unsafe { libc::malloc_usable_size(new) })
        };
        after.saturating_sub(self.old_size) as u64
    }

    #[inline(always)]
    fn perform(&mut self) -> usize {
        if self.result.is_none() {
            // SAFETY: `errno` is the calling thread's own.
            unsafe {
                self.errno.inspect(|&before| *errno() = before);
                self.result = Some((self.real)());
                self.errno = self.errno.map(|_| *errno());
            }
        }
        self.result.map_or(0, |result| result.addr())
    }
}

/// # Safety
///
/// `old` must be null or a live block.
#[inline(always)]
unsafe fn watch<L: Listener>(
    is_ruby: bool,
    old: *mut c_void,
    size: usize,
    real: impl FnMut() -> *mut c_void,
) -> *mut c_void {
    let domain = if is_ruby { Domain::Ruby } else { Domain::Native };
    // SAFETY: the caller vouches for the block.
    let old_size = if old.is_null() { 0 } else { unsafe { libc::malloc_usable_size(old) } };
    let mut call = Pending { domain, old, old_size, size, real, result: None, errno: None };
    if (!old.is_null() && L::may_follow(old.addr())) || !L::skips(domain, call.lane(), call.growth()) {
        return tell::<L, _>(call);
    }
    let address = call.perform();
    // An extension can give Ruby the real `free` for its memory. That shows when the address is given out again.
    if L::may_follow(address) {
        release::<L>(address);
    }
    call.result.unwrap_or_default()
}

#[cold]
#[inline(never)]
fn tell<L: Listener, F: FnMut() -> *mut c_void>(mut call: Pending<F>) -> *mut c_void {
    // SAFETY: `errno` is the calling thread's own.
    unsafe {
        call.errno = Some(*errno());
        L::called(&mut call);
        call.perform();
        call.errno.inspect(|&after| *errno() = after);
    }
    call.result.unwrap_or_default()
}

#[cold]
#[inline(never)]
fn release<L: Listener>(address: usize) {
    // SAFETY: `errno` is the calling thread's own.
    unsafe {
        let before = *errno();
        L::released(address);
        *errno() = before;
    }
}

const NEW: *mut c_void = std::ptr::null_mut();

unsafe extern "C" fn malloc<L: Listener, const IS_RUBY: bool>(size: usize) -> *mut c_void {
    // SAFETY: the arguments are the caller's own.
    unsafe { watch::<L>(IS_RUBY, NEW, size, move || libc::malloc(size)) }
}

unsafe extern "C" fn calloc<L: Listener, const IS_RUBY: bool>(count: usize, size: usize) -> *mut c_void {
    // SAFETY: the arguments are the caller's own.
    unsafe { watch::<L>(IS_RUBY, NEW, count.saturating_mul(size), move || libc::calloc(count, size)) }
}

unsafe extern "C" fn realloc<L: Listener, const IS_RUBY: bool>(old: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the arguments are the caller's own.
    unsafe { watch::<L>(IS_RUBY, old, size, move || libc::realloc(old, size)) }
}

unsafe extern "C" fn aligned_alloc<L: Listener>(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: the arguments are the caller's own.
    unsafe { watch::<L>(false, NEW, size, move || libc::aligned_alloc(alignment, size)) }
}

unsafe extern "C" fn memalign<L: Listener>(alignment: usize, size: usize) -> *mut c_void {
    // SAFETY: the arguments are the caller's own.
    unsafe { watch::<L>(false, NEW, size, move || libc::memalign(alignment, size)) }
}

unsafe extern "C" fn posix_memalign<L: Listener>(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    let mut error = 0;
    // SAFETY: the arguments are the caller's own, and a call that succeeds has written `out`.
    unsafe {
        watch::<L>(false, NEW, size, || {
            error = libc::posix_memalign(out, alignment, size);
            if error == 0 { *out } else { NEW }
        });
    }
    error
}

/// The listener hears first, since another thread can be given the address as soon as it is free.
unsafe extern "C" fn free<L: Listener>(block: *mut c_void) {
    if L::may_follow(block.addr()) {
        release::<L>(block.addr());
    }
    // SAFETY: the argument is the caller's own.
    unsafe { libc::free(block) }
}
