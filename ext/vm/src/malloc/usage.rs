//! What the allocator says of the memory that it holds.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;

use crate::os;

/// In bytes, of which some may never have been touched.
#[derive(Clone, Copy)]
pub struct Usage {
    pub in_use: u64,
    /// Freed, but not returned to the system.
    pub free: u64,
}

/// glibc's `mallinfo2` has ten words, and the `mallinfo` of its releases before 2.33 has ten `int`s.
#[repr(C)]
struct Info<T>([T; 10]);

/// Ruby 3.2 takes its transient heap from the allocator in one piece, of which little may ever be written.
const TRANSIENT_HEAP: u64 = if cfg!(all(ruby_lt_3_3, not(ruby_lt_3_2))) { 32 << 20 } else { 0 };

const MAPPED: usize = 4;
const ALLOCATED: usize = 7;
const FREE: usize = 8;

type Control = unsafe extern "C" fn(*const c_char, *mut c_void, *mut usize, *mut c_void, usize) -> c_int;

#[derive(Clone, Copy)]
enum Question {
    Jemalloc(Control),
    Words(unsafe extern "C" fn() -> Info<usize>),
    Ints(unsafe extern "C" fn() -> Info<u32>),
}

/// A function of the library whose `malloc` is in use. Another's would tell of a heap that nobody uses.
pub(super) fn of_allocator(name: &CStr) -> Option<NonNull<c_void>> {
    let library = |function: NonNull<c_void>| {
        // SAFETY: zeroes are a valid `Dl_info`, and the call only writes it.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(function.as_ptr(), &mut info) != 0).then_some(info.dli_fbase)
        }
    };
    os::exported(name).filter(|&function| library(function) == os::exported(c"malloc").and_then(library))
}

/// glibc goes through its free blocks for this, and each arena's threads wait meanwhile. `None` if the allocator does
/// not tell, or if it counts in 32 bits and the process is too large for that.
pub fn usage(rss: u64) -> Option<Usage> {
    static QUESTION: OnceLock<Option<Question>> = OnceLock::new();
    // SAFETY: these are the signatures that the functions have wherever they exist.
    let find = || unsafe {
        let jemalloc = of_allocator(c"mallctl").map(|found| Question::Jemalloc(os::function(found)));
        let words = || of_allocator(c"mallinfo2").map(|found| Question::Words(os::function(found)));
        jemalloc.or_else(words).or_else(|| of_allocator(c"mallinfo").map(|found| Question::Ints(os::function(found))))
    };
    let of_info = |info: [u64; 10]| Usage { in_use: info[ALLOCATED] + info[MAPPED], free: info[FREE] };
    let usage = match (*QUESTION.get_or_init(find))? {
        Question::Jemalloc(control) => ask_jemalloc(control),
        // SAFETY: neither kind of `mallinfo` takes an argument.
        Question::Words(info) => Some(of_info(unsafe { info() }.0.map(|value| value as u64))),
        // SAFETY: as above.
        Question::Ints(info) => (rss < 2 << 30).then(|| of_info(unsafe { info() }.0.map(u64::from))),
    }?;
    Some(Usage { in_use: usage.in_use.saturating_sub(TRANSIENT_HEAP), ..usage })
}

fn ask_jemalloc(control: Control) -> Option<Usage> {
    let read = |name: &CStr| {
        let (mut value, mut size) = (0u64, size_of::<u64>());
        // SAFETY: these names stand for one word, which the call writes.
        let error = unsafe { control(name.as_ptr(), (&raw mut value).cast(), &mut size, std::ptr::null_mut(), 0) };
        (error == 0).then_some(value)
    };
    let mut epoch = 1u64;
    // SAFETY: writing any word to this name brings the statistics up to date.
    unsafe { control(c"epoch".as_ptr(), std::ptr::null_mut(), std::ptr::null_mut(), (&raw mut epoch).cast(), 8) };
    let (in_use, resident) = (read(c"stats.allocated")?, read(c"stats.resident")?);
    Some(Usage { in_use, free: resident.saturating_sub(in_use) })
}
