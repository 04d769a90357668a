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

/// Tells for how long threads have not run. It moves the calling thread from core to core until it is dropped.
///
/// The kernel notes when a thread last ran by a clock of that core, which leaves out stolen time and which only a thread on
/// the same core can read.
#[derive(Default)]
pub struct SleepClock {
    #[cfg(linux)]
    allowed: Option<libc::cpu_set_t>,
}

/// In milliseconds. Only kernels with the scheduler's debugging files tell it.
fn last_ran(native_thread: u32) -> Option<f64> {
    let mut buffer = [0; 512];
    let text = String::from_utf8_lossy(read(native_thread, "sched", &mut buffer)?);
    text.lines().find(|line| line.starts_with("se.exec_start"))?.rsplit(' ').next()?.parse().ok().filter(|&at| at > 0.0)
}

fn last_core(native_thread: u32) -> Option<usize> {
    let mut buffer = [0; 1024];
    String::from_utf8_lossy(read(native_thread, "stat", &mut buffer)?)
        .rsplit_once(") ")?
        .1
        .split(' ')
        .nth(36)?
        .parse()
        .ok()
}

impl SleepClock {
    /// In nanoseconds.
    pub fn asleep_for(&mut self, native_thread: u32) -> Option<u64> {
        let (core, then) = (last_core(native_thread)?, last_ran(native_thread)?);
        self.move_to(core)?;
        std::thread::yield_now();
        let now = last_ran(super::native_thread_id())?;
        (last_ran(native_thread) == Some(then) && last_core(native_thread) == Some(core))
            .then_some(((now - then) * 1e6) as u64)
    }

    #[cfg(linux)]
    fn move_to(&mut self, core: usize) -> Option<()> {
        // SAFETY: zeroes are a valid set, the core is within it, and the calls are given its size.
        unsafe {
            let mut cores: libc::cpu_set_t = std::mem::zeroed();
            if self.allowed.is_none() {
                self.allowed =
                    Some((libc::sched_getaffinity(0, size_of_val(&cores), &mut cores) == 0).then_some(cores)?);
            }
            libc::CPU_ZERO(&mut cores);
            (core < 8 * size_of_val(&cores)).then(|| libc::CPU_SET(core, &mut cores))?;
            (libc::sched_setaffinity(0, size_of_val(&cores), &cores) == 0).then_some(())
        }
    }

    #[cfg(not(linux))]
    fn move_to(&mut self, _: usize) -> Option<()> {
        None
    }
}

impl Drop for SleepClock {
    fn drop(&mut self) {
        #[cfg(linux)]
        // SAFETY: the call is given the size of the set, which it only reads.
        self.allowed.inspect(|cores| _ = unsafe { libc::sched_setaffinity(0, size_of_val(cores), cores) });
    }
}
