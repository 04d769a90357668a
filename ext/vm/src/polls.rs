//! Sees which descriptor a thread waits for when Ruby does the waiting for it, as it does for database drivers.
//!
//! Ruby's imports of `ppoll` and `select` lead to hooks. Each calls the real function once, with the same arguments,
//! and hands on its result and `errno`. A call can outlast the profiler.

use std::ffi::c_int;

use crate::thread_key::ThreadKey;

/// Before 3.3 Ruby adds one of its own to the descriptor that is waited for, so there can be two. -1 stands for none.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(8))]
pub struct Polled(pub [c_int; 2]);

impl Default for Polled {
    fn default() -> Self {
        Self([-1; 2])
    }
}

pub trait Listener {
    /// It runs without the GVL, and must neither wait nor unwind. `thread` is `None` on a thread that is not Ruby's,
    /// and must not be called once the VM has ended.
    fn polling(thread: impl FnOnce() -> Option<ThreadKey>, descriptors: Polled);
}

#[cfg(not(known_machine))]
pub fn watch<L: Listener>(_on: bool) -> bool {
    false
}

/// False if Ruby's imports could not be changed. No other thread may be changing them.
#[cfg(known_machine)]
pub fn watch<L: Listener>(on: bool) -> bool {
    use libc::{fd_set, nfds_t, pollfd, sigset_t, timespec, timeval};

    use crate::os::elf;

    /// Without GVL events, nothing else says that the wait is over.
    #[inline(always)]
    fn around<L: Listener>(mut descriptors: impl Iterator<Item = c_int>, real: impl FnOnce() -> c_int) -> c_int {
        let polled = Polled([(); 2].map(|()| descriptors.next().unwrap_or(-1)));
        L::polling(ThreadKey::of_caller, if descriptors.next().is_none() { polled } else { Polled::default() });
        let result = real();
        if !crate::gvl_events::SUPPORTED {
            // SAFETY: `errno` is the calling thread's own.
            unsafe {
                let errno = *libc::__errno_location();
                L::polling(ThreadKey::of_caller, Polled::default());
                *libc::__errno_location() = errno;
            }
        }
        result
    }

    unsafe extern "C" fn ppoll<L: Listener>(
        all: *mut pollfd,
        count: nfds_t,
        timeout: *const timespec,
        mask: *const sigset_t,
    ) -> c_int {
        // SAFETY: the arguments are the caller's own, and say that there are that many entries.
        unsafe {
            around::<L>((0..count as usize).map(|at| (*all.add(at)).fd), || libc::ppoll(all, count, timeout, mask))
        }
    }

    unsafe extern "C" fn select<L: Listener>(
        limit: c_int,
        read: *mut fd_set,
        write: *mut fd_set,
        except: *mut fd_set,
        timeout: *mut timeval,
    ) -> c_int {
        // SAFETY: the arguments are the caller's own, and the kernel reads the same words of each set.
        unsafe {
            let of_set = |set: *mut fd_set, word| if set.is_null() { 0 } else { *set.cast::<u64>().add(word) };
            let in_word = |word: usize| {
                let bits = of_set(read, word) | of_set(write, word);
                let rests = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
                rests
                    .take_while(|&bits| bits != 0)
                    .map(move |bits| (64 * word) as c_int + bits.trailing_zeros() as c_int)
            };
            let descriptors = (0..(limit.max(0) as usize).div_ceil(64)).flat_map(in_word);
            around::<L>(descriptors, || libc::select(limit, read, write, except, timeout))
        }
    }

    /// Ruby, and each of its slots with the real function and the hook. The search is too slow for every start.
    type Found = (elf::Module, Vec<([usize; 2], elf::Slot)>);
    static FOUND: std::sync::OnceLock<Option<Found>> = std::sync::OnceLock::new();
    let find = || {
        let ruby = elf::modules().into_iter().find(elf::Module::is_ruby)?;
        let functions = |name: &[u8]| match name {
            b"ppoll" => Some([libc::ppoll as *const () as usize, ppoll::<L> as *const () as usize]),
            b"select" => Some([libc::select as *const () as usize, select::<L> as *const () as usize]),
            _ => None,
        };
        // SAFETY: Ruby is never unloaded.
        let slots = unsafe { ruby.slots(functions) };
        Some((ruby, slots))
    };
    let Some(Some((ruby, slots))) = (if on { Some(FOUND.get_or_init(find)) } else { FOUND.get() }) else {
        return false;
    };
    let redirect = |&&([real, hook], ref slot): &&([usize; 2], elf::Slot)| {
        // SAFETY: Ruby is never unloaded, each hook does what the real function does, and the caller is the one writer.
        unsafe {
            let (slot, wanted) = (slot.read_again(), if on { hook } else { real });
            let is_ours = !ruby.contains(real) && (ruby.is_unbound(&slot) || [real, hook].contains(&slot.value));
            is_ours && (slot.value == wanted || ruby.write(&slot, wanted))
        }
    };
    slots.iter().filter(redirect).count() > 0
}
