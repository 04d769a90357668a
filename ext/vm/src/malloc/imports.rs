//! Decides which libraries' imports lead to the hooks, and keeps that so as more are loaded.

use concurrency::{Atomic, Lock};

use super::call::Reach;
use crate::os::elf::{self, Module, Pinned, Slot, Use};

const NOT_IMPORTED: &str = "this Ruby has its allocator linked in statically, or is not position-independent";
const REDIRECTED: &str = "another tool has redirected Ruby's calls of `malloc`";
const REFUSED: &str = "the system does not let Ruby's imports be changed";
const BUSY: &str = "a library was being loaded for too long";

/// The addresses of one function: the allocator's own, and its stand-ins for Ruby and for other libraries.
pub struct Import {
    pub name: &'static str,
    pub real: usize,
    pub of_ruby: usize,
    pub native: usize,
}

struct Applied {
    imports: &'static [Import],
    loads: u64,
}

/// A forked child has its parent's imports, so these are not the profiler's but the process's.
static REACH: Atomic<Reach> = Atomic::new(Reach::Nothing);
static APPLIED: Lock<Applied> = Lock::new(Applied { imports: &[], loads: 0 });

pub fn reach() -> Reach {
    REACH.get()
}

pub fn set(imports: &'static [Import], reach: Reach) -> Result<(), &'static str> {
    if reach == REACH.get() {
        return Ok(());
    }
    let mut applied = APPLIED.lock_briefly().ok_or(BUSY)?;
    *applied = Applied { imports, loads: elf::loads() };
    apply(imports, reach, reach == Reach::Everything || REACH.get() == Reach::Everything)?;
    REACH.set(reach);
    Ok(())
}

/// Changes the imports of the libraries that have been loaded since the last call, if they are in reach. It takes the
/// loader's locks, so no fork may happen meanwhile.
pub fn catch_up() {
    let Some(mut applied) = APPLIED.try_lock().filter(|_| REACH.get() == Reach::Everything) else { return };
    let loads = elf::loads();
    if std::mem::replace(&mut applied.loads, loads) != loads {
        let _ = apply(applied.imports, Reach::Everything, true);
    }
}

/// The caller holds the lock of [`APPLIED`].
fn apply(imports: &[Import], reach: Reach, with_libraries: bool) -> Result<(), &'static str> {
    let modules = elf::modules();
    let ruby = modules.iter().find(|module| module.is_ruby()).ok_or(NOT_IMPORTED)?;
    let of_ruby = |import: &Import| if reach == Reach::Nothing { import.real } else { import.of_ruby };
    // SAFETY: Ruby is never unloaded.
    unsafe { redirect(ruby, imports, of_ruby) }?;
    if !with_libraries {
        return Ok(());
    }

    // Our own calls must reach the allocator, and the loader's come where no hook may run.
    // SAFETY: the call only reads.
    let (ours, loader) = (apply as *const () as usize, unsafe { libc::getauxval(libc::AT_BASE) } as usize);
    let is_other = |module: &&Module| !(module.is_ruby() || module.contains(ours) || module.contains(loader));
    let pin = |module: &Module| Some((module.path.clone(), Pinned::new(&module.path)?));
    let pinned: Vec<_> = modules.iter().filter(is_other).filter_map(pin).collect();
    let native = |import: &Import| if reach == Reach::Everything { import.native } else { import.real };
    for module in elf::modules().iter().filter(is_other) {
        if pinned.iter().any(|(path, _)| *path == module.path) {
            // SAFETY: it was listed after it had been pinned.
            let _ = unsafe { redirect(module, imports, native) };
        }
    }
    Ok(())
}

/// Changes all of a module's imports or none: a block must go back to the allocator that it came from.
///
/// # Safety
///
/// The module must be wholly loaded, and stay so.
unsafe fn redirect(module: &Module, imports: &[Import], wanted: impl Fn(&Import) -> usize) -> Result<(), &'static str> {
    // Through an allocator's imports, or a program's that stand for its functions, a hook would call itself.
    let is_libc = module.path.to_string_lossy().contains("/libc.so");
    if !is_libc && imports.iter().any(|import| module.contains(import.real)) {
        return Err(NOT_IMPORTED);
    }
    // SAFETY: the caller vouches for the module.
    let slots = unsafe { module.slots(|name| imports.iter().find(|import| import.name.as_bytes() == name)) };
    let is_ours = |(import, slot): &(&Import, Slot)| {
        let is_unbound = module.is_unbound(slot) && (is_libc || !slot.is_defined);
        is_unbound || [import.real, import.of_ruby, import.native].contains(&slot.value)
    };
    if slots.iter().any(|found| found.1.usage != Use::Variable && !is_ours(found)) {
        return Err(REDIRECTED);
    }
    let mut changes = slots.iter().filter(|found| is_ours(found) && found.1.value != wanted(found.0));
    // SAFETY: each hook does what the real function does, and our caller's lock keeps us to one writer.
    let is_done = changes.all(|(import, slot)| unsafe { module.write(slot, wanted(import)) });
    if slots.is_empty() { Err(NOT_IMPORTED) } else { is_done.then_some(()).ok_or(REFUSED) }
}
