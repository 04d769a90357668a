//! What the kernel's scheduler knows of our threads. Nothing here allocates, so a signal handler may ask.

use std::ffi::CStr;
use std::io::Write;

/// The start of a file of that thread's in `/proc`.
fn read<'a>(native_thread: u32, name: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut path = [0; 48];
    write!(&mut path[..], "/proc/self/task/{native_thread}/{name}").ok()?;
    let path = CStr::from_bytes_until_nul(&path).ok()?;
    // SAFETY: the path is a C string, the buffer has that length, and the descriptor is this function's own.
    let length = unsafe {
        let file = Some(libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC)).filter(|&file| file >= 0)?;
        let length = libc::read(file, buffer.as_mut_ptr().cast(), buffer.len());
        libc::close(file);
        length
    };
    buffer.get(..usize::try_from(length).ok()?)
}

/// For how many nanoseconds the thread has run, and has been ready to run without a core. gVisor does not tell.
pub fn run_and_wait(native_thread: u32) -> Option<[u64; 2]> {
    let mut buffer = [0; 64];
    let mut numbers = str::from_utf8(read(native_thread, "schedstat", &mut buffer)?).ok()?.split(' ').map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
}

/// True while the thread waits for something other than a core.
pub fn is_asleep(native_thread: u32) -> bool {
    let mut buffer = [0; 64];
    // The state follows the thread's name, which is in parentheses and may contain some.
    let state = |text: &[u8]| text.get(text.iter().rposition(|&byte| byte == b')')? + 2).copied();
    matches!(read(native_thread, "stat", &mut buffer).and_then(state), Some(b'S' | b'D'))
}
