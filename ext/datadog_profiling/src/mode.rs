//! Chooses how to sample on this Ruby with these settings, and retreats when the application makes that unsafe.

use std::sync::OnceLock;

use magnus::{Error, Module, RString, Ruby};
use serde::{Deserialize, Serialize};
use vm::os::{Claim, timer};
use vm::private::Vm;
use vm::token::Gvl;
use vm::{Version, gvl_events};

use crate::engine::{CHECKED_VM, Engine, on};
use crate::sources::cpu;
use crate::{lab, plain_data};

/// `Settings#sampling`.
#[derive(Clone, Copy, Deserialize)]
pub struct Sampling {
    pub interval_ms: f64,
    pub max_frames: usize,
    pub show_classes: bool,
    pub allocation_enabled: bool,
    pub allocation_exact: bool,
    pub heap_enabled: bool,
    pub heap_size_enabled: bool,
    pub heap_sample_rate: u32,
    pub gc_enabled: bool,
    pub gvl_enabled: bool,
    pub endpoint_collection_enabled: bool,
    pub overhead_target_percentage: f64,
    pub no_signals: bool,
    pub sighandler_sampling: bool,
    pub private_vm_access: bool,
}

/// Set for good once the process has started a Ractor.
pub static HAS_RACTORS: OnceLock<()> = OnceLock::new();

/// Why no stack may be walked in the signal handler from now on.
pub static AGAINST_HANDLER: OnceLock<&str> = OnceLock::new();

/// It rewrites a stack in place, which a signal handler must not see.
pub const CALLCC: &str = "sampling at safe points, which slows long loops under YJIT, because `callcc` is loaded";
pub const ZJIT: &str = "sampling at safe points, because ZJIT is on and a signal handler cannot trust its frames";

const RACTORS: &str = "the application uses Ractors";
const FOREIGN_HANDLER: &str = "the application has its own handler for SIGURG";

#[derive(Default, Serialize)]
pub struct Plan {
    #[serde(skip)]
    pub switches: u32,
    /// Why not the fast path, if the user did not ask for that.
    #[serde(skip)]
    pub warning: Option<String>,
    pub mode: &'static str,
    pub notes: Vec<String>,
}

pub fn name(is_on: impl Fn(u32) -> bool) -> &'static str {
    match (is_on(on::TIMERS), is_on(on::WALKS_IN_HANDLER)) {
        (true, true) => "signal",
        (true, false) => "safe-point",
        (false, _) => "fallback",
    }
}

fn fallback_note(reason: &str) -> String {
    format!("sampling in the fallback mode, which is slower and less exact, because {reason}")
}

fn description(ruby: &Ruby) -> String {
    ruby.class_object().const_get::<_, RString>("RUBY_DESCRIPTION").map(plain_data::text).unwrap_or_default()
}

/// Runs the self-check if [`plan`] will need it. Other threads may run meanwhile, so it is for before any lock.
pub fn check_vm(ruby: &Ruby, gvl: &Gvl, sampling: &Sampling) -> Result<(), Error> {
    while sampling.private_vm_access && !has_other_collector(ruby) && CHECKED_VM.get().is_none() {
        match Vm::check(gvl, lab::layout()) {
            Some(outcome) => drop(CHECKED_VM.set(outcome)),
            None => ruby.thread_check_ints()?,
        }
    }
    Ok(())
}

/// The error is the reason not to, and whether the user has asked for that.
fn private_vm(ruby: &Ruby, sampling: &Sampling) -> Result<&'static Vm, (String, bool)> {
    if !sampling.private_vm_access {
        return Err(("private VM access is switched off".into(), true));
    }
    if has_other_collector(ruby) {
        return Err(("this Ruby runs another garbage collector".into(), false));
    }
    let vm = CHECKED_VM.get().expect("the self-check comes first").as_ref().map_err(|why| (why.clone(), false))?;
    if !vm.has_single_ractor() {
        HAS_RACTORS.get_or_init(|| ());
    }
    HAS_RACTORS.get().map_or(Ok(vm), |()| Err((RACTORS.into(), false)))
}

fn has_other_collector(ruby: &Ruby) -> bool {
    description(ruby).contains("+GC[")
}

pub fn plan(ruby: &Ruby, sampling: &Sampling) -> Plan {
    let description = description(ruby);
    let many_to_n = description.contains("+MN");
    let private = private_vm(ruby, sampling);
    let against_timers = private.as_ref().err().cloned().or_else(|| {
        let reasons = [
            (sampling.no_signals, "signals are switched off", true),
            (timer::interrupts_waits(), "gVisor's CPU timers would interrupt system calls", false),
            (many_to_n, "Ruby threads share native threads (M:N)", false),
            (!timer::signal_is_available(), FOREIGN_HANDLER, false),
            (timer::signal_is_blocked(), "SIGURG is blocked", false),
        ];
        reasons.into_iter().find(|reason| reason.0).map(|(_, reason, asked_for)| (reason.into(), asked_for))
    });
    let timers = against_timers.is_none();
    let zjit = description.contains("+ZJIT");
    let in_handler = sampling.sighandler_sampling && Version::running().allows_walks_in_handlers() && !zjit;

    let mut plan = Plan::default();
    let switches = [
        (on::TIMERS, timers),
        (on::WALKS_IN_HANDLER, timers && in_handler),
        (on::PRIVATE_WALKER, private.is_ok()),
        (on::MANY_TO_N, many_to_n),
        (on::GVL, sampling.gvl_enabled && gvl_events::SUPPORTED),
        (on::ENDPOINTS, sampling.endpoint_collection_enabled),
    ];
    plan.switches = switches.into_iter().filter(|switch| switch.1).map(|switch| switch.0).sum();
    plan.mode = name(|switch| plan.switches & switch != 0);
    if let Some((reason, asked_for)) = against_timers {
        plan.notes.push(fallback_note(&reason));
        plan.warning = (!asked_for).then(|| fallback_note(&reason));
    }
    plan.notes.extend((timers && zjit).then(|| ZJIT.into()));
    if sampling.gvl_enabled && !gvl_events::SUPPORTED {
        plan.notes.push("waiting for the GVL is not told apart from other waiting, because that needs Ruby 3.2".into());
    }
    plan
}

/// Why no hook may watch the collector, if so.
pub fn against_gc_hooks(ruby: &Ruby) -> Option<String> {
    let version = Version::running();
    if has_other_collector(ruby) {
        Some("this Ruby runs another garbage collector".into())
    } else if HAS_RACTORS.get().is_none() {
        None
    } else if version.crashes_with_gc_hooks_and_ractors() {
        Some(format!("{RACTORS}, and with those the hooks crash Ruby {version} (bug 18464)"))
    } else {
        Some(format!("{RACTORS}, which allocate and collect in parallel and can switch the hooks off (bug 19112)"))
    }
}

pub fn against_allocation_hook(ruby: &Ruby) -> Option<String> {
    let version = Version::running();
    let crashes = || format!("its hook crashes Ruby {version} (bug 19482). Ruby 3.2.3 has the fix");
    version.crashes_with_allocation_hook().then(crashes).or_else(|| against_gc_hooks(ruby))
}

/// Goes over from timers to the ticker. Any thread may call it.
pub fn fall_back(engine: &Engine, reason: &str) {
    if engine.switch(on::TIMERS, false) {
        engine.switch(on::WALKS_IN_HANDLER, false);
        engine.threads.live().for_each(|slot| slot.cpu.delete_timer());
        engine.notes.warn(&fallback_note(reason));
        engine.ticker.start(engine);
    }
}

/// Takes the signal back after a reset, and leaves it to a handler of the application's.
pub fn recheck(engine: &Engine) {
    if engine.is(on::PRIVATE_WALKER) && (HAS_RACTORS.get().is_some() || engine.private_vm().is_none()) {
        HAS_RACTORS.get_or_init(|| ());
        engine.switch(on::PRIVATE_WALKER, false);
        engine.notes.warn(&fallback_note(RACTORS));
        fall_back(engine, RACTORS);
    }
    if let Some(why) = AGAINST_HANDLER.get().filter(|_| engine.switch(on::WALKS_IN_HANDLER, false)) {
        engine.notes.warn(why);
    }
    match engine.is(on::TIMERS).then(|| timer::claim_signal(cpu::on_tick)) {
        Some(Claim::Foreign) => fall_back(engine, FOREIGN_HANDLER),
        Some(Claim::Taken) => engine.threads.live().for_each(|slot| slot.cpu.start_timer(engine.interval.get(), 0)),
        Some(Claim::Kept) | None => {}
    }
}

/// Leaves the timers if a thread burns CPU time and gets no tick, as when something has blocked the signal.
pub fn watch_for_silence(engine: &Engine) {
    if engine.is(on::TIMERS) && engine.threads.live().any(|slot| slot.cpu.has_gone_silent()) {
        fall_back(engine, "SIGURG does not reach one of the threads");
    }
}
