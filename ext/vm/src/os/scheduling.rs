//! What the kernel's scheduler knows of our threads. It is read from files, so it is not for signal handlers.

use std::fs::File;
use std::io::Read;

/// The start of a file of that thread's in `/proc`.
fn read<'a>(native_thread: u32, name: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = File::open(format!("/proc/self/task/{native_thread}/{name}")).ok()?.read(buffer).ok()?;
    Some(&buffer[..length])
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
