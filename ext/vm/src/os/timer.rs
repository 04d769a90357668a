//! One timer for each thread, on its own CPU clock, and the handler of their signal.
//!
//! The signal is SIGURG because its default action is to be ignored: a tick that outlives the handler, through `exec`
//! or a reset, harms nobody. A thread that waits burns no CPU, so no system call is interrupted.
//!
//! CPU timers fire only on the kernel's ticks. One on the exact clock would favour the ticks that follow a long gap,
//! and so misplace the time of code that pauses in a rhythm. These use the clock that counts ticks, which has no such
//! preference.

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::sync::OnceLock;

use super::{Claim, Registers, Tick, clock};

/// Tells our timers from those of others that use the same signal.
const TOKEN_TAG: usize = 0xd09f << 16;

static ON_TICK: OnceLock<fn(Tick)> = OnceLock::new();

/// The start of a `siginfo_t` that a timer sent.
#[repr(C)]
struct TimerInfo {
    number: c_int,
    errno: c_int,
    code: c_int,
    timer: TimerFields,
}

#[repr(C)]
struct TimerFields {
    id: c_int,
    overruns: c_int,
    value: usize,
}

extern "C" fn handle(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a `siginfo_t`, of which `TimerInfo` is a prefix, and a `ucontext_t`.
    let (info, context) = unsafe { (&*info.cast::<TimerInfo>(), &*context.cast::<libc::ucontext_t>()) };
    let Some(on_tick) = ON_TICK.get() else { return };
    if info.code != libc::SI_TIMER || info.timer.value & !0xffff != TOKEN_TAG {
        return;
    }
    let (registers, alternate) = (registers(context), context.uc_stack);
    let nested =
        registers.is_none_or(|at| (at.stack as usize).wrapping_sub(alternate.ss_sp as usize) < alternate.ss_size);
    let tick =
        Tick { token: info.timer.value as u16, timer: info.timer.id, registers: registers.unwrap_or_default(), nested };
    // SAFETY: `errno` is a valid thread-local of the C library.
    let errno = unsafe { *libc::__errno_location() };
    on_tick(tick);
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

#[cfg(all(known_machine, target_arch = "x86_64"))]
fn registers(context: &libc::ucontext_t) -> Option<Registers> {
    let [instruction, stack, frame] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|which| context.uc_mcontext.gregs[which as usize] as u64);
    Some(Registers { instruction, stack, frame, link: 0 })
}

#[cfg(all(known_machine, target_arch = "aarch64"))]
fn registers(context: &libc::ucontext_t) -> Option<Registers> {
    let machine = &context.uc_mcontext;
    Some(Registers { instruction: machine.pc, stack: machine.sp, frame: machine.regs[29], link: machine.regs[30] })
}

#[cfg(not(known_machine))]
fn registers(_: &libc::ucontext_t) -> Option<Registers> {
    None
}

fn handler() -> usize {
    // SAFETY: zeroes are a valid `sigaction`, and the call only writes it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGURG, std::ptr::null(), &mut current);
        current.sa_sigaction
    }
}

/// True under gVisor, whose timers also fire at a thread that has gone on to wait, and so interrupt system calls.
/// It names itself, or gives the build date of a kernel that it poses as.
pub fn interrupts_waits() -> bool {
    // SAFETY: zeroes are a valid `utsname`, in which the call leaves C strings.
    unsafe {
        let mut system: libc::utsname = std::mem::zeroed();
        libc::uname(&mut system);
        let [release, version] = [&system.release, &system.version].map(|text| CStr::from_ptr(text.as_ptr()));
        version == c"#1 SMP Sun Jan 10 15:06:54 PST 2016" || release.to_string_lossy().contains("gvisor")
    }
}

/// True if the signal is ours, or free to take.
pub fn signal_is_available() -> bool {
    [libc::SIG_DFL, libc::SIG_IGN, handle as *const () as usize].contains(&handler())
}

/// True if the calling thread blocks the signal, as the threads that it starts then will.
pub fn signal_is_blocked() -> bool {
    // SAFETY: zeroes are a valid signal set, and the calls only write and read it.
    unsafe {
        let mut blocked = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        libc::sigismember(&blocked, libc::SIGURG) == 1
    }
}

/// Installs the handler unless somebody else has one. It is never removed, and `on_tick` must not unwind.
pub fn claim_signal(on_tick: fn(Tick)) -> Claim {
    ON_TICK.get_or_init(|| on_tick);
    match handler() {
        // SAFETY: zeroes are a valid `sigaction`, and `handle` has the signature that SA_SIGINFO asks for.
        libc::SIG_DFL | libc::SIG_IGN => unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            // On the alternate stack, a tick cannot overflow a machine stack that is nearly full.
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigfillset(&mut action.sa_mask);
            libc::sigdelset(&mut action.sa_mask, libc::SIGSEGV);
            libc::sigdelset(&mut action.sa_mask, libc::SIGBUS);
            if libc::sigaction(libc::SIGURG, &action, std::ptr::null_mut()) == 0 {
                Claim::Taken
            } else {
                Claim::Foreign
            }
        },
        ours if ours == handle as *const () as usize => Claim::Kept,
        _ => Claim::Foreign,
    }
}

/// The kernel's number for a timer. A forked child has none of its parent's.
#[derive(Clone, Copy)]
pub struct Timer(pub c_int);

impl Timer {
    /// With `on_wall_clock` the timer is not bound to kernel ticks, but interrupts system calls.
    pub fn create(native_thread: u32, token: u16, on_wall_clock: bool) -> io::Result<Self> {
        let clock = if on_wall_clock { libc::CLOCK_MONOTONIC } else { clock::ticked_clock_of(native_thread) };
        let mut id: c_int = 0;
        // SAFETY: zeroes are a valid `sigevent`. The call reads it and writes `id`.
        let status = unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGURG;
            event.sigev_notify_thread_id = native_thread as c_int;
            event.sigev_value.sival_ptr = (TOKEN_TAG | usize::from(token)) as *mut c_void;
            libc::syscall(libc::SYS_timer_create, clock, &event, &mut id)
        };
        if status == 0 { Ok(Self(id)) } else { Err(io::Error::last_os_error()) }
    }

    /// Makes it fire when its clock reads `at`, and after each `interval` from then on. 0 stands for never in both.
    pub fn arm(self, at: u64, interval: u64) {
        let time = |ns: u64| libc::timespec { tv_sec: (ns / 1_000_000_000) as _, tv_nsec: (ns % 1_000_000_000) as _ };
        let times = libc::itimerspec { it_interval: time(interval), it_value: time(at) };
        // SAFETY: the call only reads `times`.
        unsafe { libc::syscall(libc::SYS_timer_settime, self.0, libc::TIMER_ABSTIME, &times, 0usize) };
    }

    pub fn delete(self) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
