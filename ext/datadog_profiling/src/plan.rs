//! Chooses how to sample on this Ruby with these settings.

use capture::StackReader;
use magnus::Ruby;
use vm::os::{self, scheduling, timer};
use vm::{Version, gvl_events};

use crate::environment::{self, ZJIT};
use crate::sampling::Sampling;
use crate::triggers::{FOREIGN_HANDLER, Trigger, fallback_note};

pub struct Plan {
    pub trigger: Trigger,
    pub reader: StackReader,
    pub splits_gvl_waits: bool,
    /// What the user should know of the choice.
    pub notes: Vec<String>,
    /// The note that says why the fast path is not taken, if the user did not ask for that.
    pub warning: Option<String>,
}

/// A reason not to take the fast path.
struct Obstacle {
    reason: String,
    is_asked_for: bool,
}

fn private_reader(ruby: &Ruby, sampling: &Sampling) -> Result<StackReader, Obstacle> {
    if !sampling.private_vm_access {
        return Err(Obstacle { reason: "private VM access is switched off".into(), is_asked_for: true });
    }
    environment::private_vm(ruby).map(StackReader::Private).map_err(|reason| Obstacle { reason, is_asked_for: false })
}

fn against_timers(sampling: &Sampling) -> Option<Obstacle> {
    let reasons = [
        (sampling.no_signals, "signals are switched off", true),
        (timer::interrupts_waits(), "gVisor's CPU timers would interrupt system calls", false),
        (!timer::signal_is_available(), FOREIGN_HANDLER, false),
        (timer::signal_is_blocked(), "SIGURG is blocked", false),
    ];
    let (_, reason, is_asked_for) = reasons.into_iter().find(|(applies, ..)| *applies)?;
    Some(Obstacle { reason: reason.into(), is_asked_for })
}

/// What profiles will not tell of waits here.
fn blind_spots(reader: StackReader) -> impl Iterator<Item = String> {
    let vm = if let StackReader::Private(vm) = reader { Some(vm) } else { None };
    let spots = [
        (
            vm.is_none(),
            "without private VM access, a profile lacks the holders of locks, the peers of sockets, the waits of \
             suspended fibers, the callers of Enumerators and the stacks of C methods that block with the GVL",
        ),
        (
            vm.is_some_and(|vm| !vm.knows_lock_holders()),
            "the holders of locks are not named, because the self-check could not read a Mutex of this build of Ruby",
        ),
        (
            vm.is_some_and(|vm| !vm.reads_descriptors),
            "some peers are not named, because the self-check could not read an IO of this build of Ruby",
        ),
        (
            scheduling::run_and_wait(os::native_thread_id()).is_none(),
            "waiting for a core is not told apart, because this system has no scheduler statistics for a thread",
        ),
    ];
    spots.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into())
}

pub fn plan(ruby: &Ruby, sampling: &Sampling) -> Plan {
    let (reader, obstacle) = match private_reader(ruby, sampling) {
        Ok(reader) => (reader, against_timers(sampling)),
        Err(obstacle) => (StackReader::Public, Some(obstacle)),
    };
    let (mut notes, mut warning) = (Vec::new(), None);
    let trigger = if let Some(Obstacle { reason, is_asked_for }) = obstacle {
        notes.push(fallback_note(&reason));
        warning = (!is_asked_for).then(|| fallback_note(&reason));
        Trigger::Ticker
    } else if environment::has_feature(ruby, "+ZJIT") {
        notes.push(ZJIT.into());
        Trigger::SafePoint
    } else if sampling.sighandler_sampling && Version::running().allows_walks_in_handlers() {
        Trigger::Signal
    } else {
        Trigger::SafePoint
    };
    if sampling.gvl_enabled && !gvl_events::SUPPORTED {
        notes.push("waiting for the GVL is not told apart from other waiting, because that needs Ruby 3.2".into());
    }
    notes.extend(blind_spots(reader));
    Plan { trigger, reader, splits_gvl_waits: sampling.gvl_enabled && gvl_events::SUPPORTED, notes, warning }
}
