//! Chooses how to sample on this Ruby with these settings.

use capture::StackReader;
use magnus::Ruby;
use vm::os::timer;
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

fn against_timers(sampling: &Sampling, shares_native_threads: bool) -> Option<Obstacle> {
    let reasons = [
        (sampling.no_signals, "signals are switched off", true),
        (timer::interrupts_waits(), "gVisor's CPU timers would interrupt system calls", false),
        (shares_native_threads, "Ruby threads share native threads (M:N)", false),
        (!timer::signal_is_available(), FOREIGN_HANDLER, false),
        (timer::signal_is_blocked(), "SIGURG is blocked", false),
    ];
    let (_, reason, is_asked_for) = reasons.into_iter().find(|(applies, ..)| *applies)?;
    Some(Obstacle { reason: reason.into(), is_asked_for })
}

pub fn plan(ruby: &Ruby, sampling: &Sampling) -> Plan {
    let shares_native_threads = environment::has_feature(ruby, "+MN");
    let (reader, obstacle) = match private_reader(ruby, sampling) {
        Ok(reader) => (reader, against_timers(sampling, shares_native_threads)),
        Err(obstacle) => (StackReader::Public, Some(obstacle)),
    };
    let (mut notes, mut warning) = (Vec::new(), None);
    let trigger = if let Some(Obstacle { reason, is_asked_for }) = obstacle {
        notes.push(fallback_note(&reason));
        warning = (!is_asked_for).then(|| fallback_note(&reason));
        if shares_native_threads { Trigger::TickerOnSharedThreads } else { Trigger::Ticker }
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
    Plan { trigger, reader, splits_gvl_waits: sampling.gvl_enabled && gvl_events::SUPPORTED, notes, warning }
}
