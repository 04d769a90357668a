//! Looks, from one of our own threads, for threads that are asleep in the kernel with a GVL.

use std::time::Duration;

use capture::Thread;
use sources::{Source, Stall};
use vm::gc_hold::Hold;
use vm::os::{clock, scheduling};
use vm::private::Vm;
use vm::token::Outside;

use super::{Sampler, dispatch};
use crate::triggers::{Sight, WatchdogThread};

impl Sampler {
    /// Runs on the watchdog thread. Returns how long that is to sleep at most, or `None` if it is to end.
    pub fn watchdog_woke(&self, thread: &mut WatchdogThread) -> Option<Option<Duration>> {
        self.runtime.counters().sampling_ns.add(thread.take_cost());
        self.triggers.watchdog.woke(thread, self.runtime.interval(), |length| {
            let sight = self.look_for_stalls(length);
            self.follow_up();
            if self.runtime.suspects_stalls.replace(false) { Sight::Stalled } else { sight }
        })
    }

    pub(super) fn follow_up(&self) {
        if self.runtime.needs_watchdog.replace(false) {
            self.parts.while_running(|_| dispatch!(self, |source| source.follow_up(&self.runtime)));
        }
    }

    /// A stall that is found stands for `length`.
    pub(super) fn look_for_stalls(&self, length: u64) -> Sight {
        let look = |outside: &Outside| {
            let (vm, threads) = (self.runtime.private_vm()?, &self.runtime.threads);
            let Some(hold) = Hold::between_collections(outside) else { return Some(Sight::Running) };
            let look_at = |thread| self.look_at(vm, outside, &hold, thread, length);
            if vm.has_single_ractor() {
                threads.of_pointer(vm.gvl_owner(outside)?).map(look_at)
            } else {
                threads.live().map(look_at).max()
            }
        };
        self.parts.while_running(look).flatten().unwrap_or(Sight::Nobody)
    }

    fn look_at(&self, vm: &Vm, outside: &Outside, hold: &Hold, thread: &Thread, length: u64) -> Sight {
        // SAFETY: the thread was in the registry after the hold was taken, so it is alive and keeps its Ractor so.
        let owner = || unsafe { vm.gvl_owner_in(outside, thread.ractor()) };
        let has_gvl = || !thread.clock.is_waiting() && owner() == Some(thread.pointer());
        let native = thread.clock.native_thread();
        if native == 0 || !has_gvl() {
            return Sight::Nobody;
        }
        let cpu = clock::cpu_of(native);
        let has_not_run = &|| has_gvl() && thread.clock.native_thread() == native && clock::cpu_of(native) == cpu;
        if !(has_not_run() && scheduling::is_asleep(native)) {
            return Sight::Running;
        }
        let stall = Stall { vm, hold, thread, has_not_run, end: clock::monotonic(), length };
        dispatch!(self, |source| source.thread_stalled(&self.runtime, &stall));
        Sight::Stalled
    }
}
