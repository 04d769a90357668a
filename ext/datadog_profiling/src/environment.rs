//! What has been found out about this Ruby and this application. It holds for the process and its children, whether
//! the profiler is on or off.

use std::sync::OnceLock;

use magnus::{Error, Module, RString, Ruby};
use vm::Version;
use vm::private::Vm;
use vm::token::Gvl;

use crate::{faults, plain_data};

/// The outcome of the self-check.
static CHECKED_VM: OnceLock<Result<Vm, String>> = OnceLock::new();
static HAS_RACTORS: OnceLock<()> = OnceLock::new();

/// Why no stack may be walked in the signal handler from now on.
pub static AGAINST_HANDLER: OnceLock<&str> = OnceLock::new();

/// It rewrites a stack in place, which a signal handler must not see.
pub const CALLCC: &str = "sampling at safe points, which slows long loops under YJIT, because `callcc` is loaded";
pub const ZJIT: &str = "sampling at safe points, because ZJIT is on and a signal handler cannot trust its frames";
const RACTORS: &str = "the application uses Ractors";
const OTHER_COLLECTOR: &str = "this Ruby runs another garbage collector";

/// Once it is true it stays so.
pub fn has_ractors() -> bool {
    HAS_RACTORS.get().is_some()
}

/// Returns true if that is news.
pub fn note_ractors() -> bool {
    HAS_RACTORS.set(()).is_ok()
}

/// Whether `RUBY_DESCRIPTION` names that feature, such as `+ZJIT`.
pub fn has_feature(ruby: &Ruby, feature: &str) -> bool {
    let description = ruby.class_object().const_get::<_, RString>("RUBY_DESCRIPTION");
    description.is_ok_and(|description| plain_data::text(description).contains(feature))
}

fn has_other_collector(ruby: &Ruby) -> bool {
    has_feature(ruby, "+GC[")
}

/// Runs the self-check unless it has been run. Other threads may run meanwhile, so no lock may be held.
pub fn check_vm(ruby: &Ruby, gvl: &Gvl) -> Result<(), Error> {
    if CHECKED_VM.get().is_none() && !has_other_collector(ruby) {
        drop(CHECKED_VM.set(Vm::check(gvl, faults::layout(), || ruby.thread_check_ints())?));
    }
    Ok(())
}

/// The VM whose private structures may be read, or the reason why they may not. [`check_vm`] must come first.
pub fn private_vm(ruby: &Ruby) -> Result<&'static Vm, String> {
    if has_other_collector(ruby) {
        return Err(OTHER_COLLECTOR.into());
    }
    let vm = CHECKED_VM.get().expect("the self-check comes first").as_ref()?;
    if !vm.has_single_ractor() {
        note_ractors();
    }
    if has_ractors() && !vm.can_follow_ractors { Err(against_ractors()) } else { Ok(vm) }
}

/// Why only the main Ractor is sampled, where that is so.
pub fn against_ractors() -> String {
    let need =
        if Version::running().reports_threads_of_all_ractors() { "timers and the self-check" } else { "Ruby 3.3" };
    format!("{RACTORS}, and sampling them all needs {need}")
}

/// Why no hook may watch the collector, if so.
pub fn against_gc_hooks(ruby: &Ruby) -> Option<String> {
    let version = Version::running();
    if has_other_collector(ruby) {
        Some(OTHER_COLLECTOR.into())
    } else if version.is_newer_than_the_gem() {
        Some(format!("Ruby {version} is newer than this gem, which does not know its garbage collector"))
    } else if !has_ractors() {
        None
    } else if version.crashes_with_gc_hooks_and_ractors() {
        Some(format!("{RACTORS}, and with those the hooks crash Ruby {version} (bug 18464)"))
    } else {
        Some(format!("{RACTORS}, which allocate and collect in parallel and can switch the hooks off (bug 19112)"))
    }
}

/// Why no hook may watch allocations, if so.
pub fn against_allocation_hook(ruby: &Ruby) -> Option<String> {
    let version = Version::running();
    let crashes = || format!("its hook crashes Ruby {version} (bug 19482). Ruby 3.2.3 has the fix");
    version.crashes_with_allocation_hook().then(crashes).or_else(|| against_gc_hooks(ruby))
}
