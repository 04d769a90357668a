//! Keeps our failures from the application, and tells the user what is off and why.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::engine::{Engine, on};
use crate::lab;
use crate::shared::{Lock, Word};

const PREFIX: &str = "[datadog-profiling] ";
const OUT_OF_MEMORY_LINE: &str =
    "[datadog-profiling] profiling is off and the open period is dropped, because the process is out of memory\n";

/// One line on standard error.
pub fn warn(message: &str) {
    vm::os::write_to_stderr(&format!("{PREFIX}{message}\n"));
}

/// Switches profiling off. It allocates nothing and takes no lock, so the allocator can call it.
pub fn run_out_of_memory() {
    if let Some(engine) = Engine::existing().filter(|engine| engine.switch(on::RUNNING, false)) {
        engine.notes.out_of_memory.set(1);
        vm::os::write_to_stderr(OUT_OF_MEMORY_LINE);
    }
}

/// The default hook takes locks that a fork can leave held. The extension has a standard library of its own, so this
/// changes nothing for other Rust code in the process.
pub fn silence_panics() {
    std::panic::set_hook(Box::new(|_| ()));
}

/// Forked children inherit it, and so do not repeat their parent.
static SAID: Lock<Vec<String>> = Lock::new(Vec::new());

/// Sentences for `Collector.stats` and for each profile's audit.
#[derive(Default)]
pub struct Notes {
    /// Those of this run of the profiler.
    current: Lock<Vec<String>>,
    failures: Lock<Vec<String>>,
    /// For each part, a panic that has not been reported yet.
    panics: [Lock<Option<Panic>>; PARTS.len()],
    out_of_memory: Word,
}

type Panic = Box<dyn std::any::Any + Send>;

const PARTS: [(u32, &str); 7] = [
    (on::CPU, "CPU profiling"),
    (on::WALL, "wall-time profiling"),
    (on::GC, "GC profiling"),
    (on::ALLOCATIONS, "allocation profiling"),
    (on::HEAP, "heap profiling"),
    (on::LABELS, "labelling"),
    (on::RUNNING, "profiling"),
];

/// With labels or errors in them, notes could be endless.
const MAX_NOTES: usize = 64;

/// False if the list has the note, or is full. A fork may have left its lock held, and then every note is new.
fn add_once(list: &Lock<Vec<String>>, note: &str) -> bool {
    let Some(mut list) = list.lock_briefly() else { return true };
    let is_new = list.len() < MAX_NOTES && !list.iter().any(|known| known == note);
    list.extend(is_new.then(|| note.into()));
    is_new
}

impl Notes {
    /// For what the user has asked for or cannot change.
    pub fn add(&self, note: &str) {
        add_once(&self.current, note);
    }

    /// Also logs it, once for the process.
    pub fn warn(&self, note: &str) {
        self.add(note);
        if add_once(&SAID, note) {
            warn(note);
        }
    }

    pub fn ran_out_of_memory(&self) -> bool {
        self.out_of_memory.get() != 0
    }

    pub fn report_panics(&self) {
        if self.ran_out_of_memory() {
            add_once(&self.failures, OUT_OF_MEMORY_LINE[PREFIX.len()..].trim_end());
        }
        for ((_, part), unreported) in PARTS.iter().zip(&self.panics) {
            if let Some(panic) = unreported.lock().take() {
                let note = format!("{part} is off after an internal error: {}", cause(panic.as_ref()));
                add_once(&self.failures, &note);
                self.warn(&note);
            }
        }
    }

    pub fn current(&self) -> Vec<String> {
        self.report_panics();
        self.current.lock().clone()
    }

    pub fn failures(&self) -> Vec<String> {
        self.report_panics();
        self.failures.lock().clone()
    }

    pub fn clear(&self) {
        self.report_panics();
        self.out_of_memory.set(0);
        self.current.lock().clear();
    }
}

/// Runs one entry into a part of the profiler, if that part is on. A panic switches the part off.
#[inline(always)]
pub fn guard<T>(part: u32, work: impl FnOnce(&'static Engine) -> T) -> Option<T> {
    let engine = Engine::existing().filter(|engine| engine.is(part | on::RUNNING))?;
    let work = AssertUnwindSafe(|| {
        lab::panic_if_asked(part);
        work(engine)
    });
    catch_unwind(work).map_err(|panic| fail(engine, part, panic)).ok()
}

/// It can run in the signal handler, so it leaves the message to [`Notes::report_panics`].
#[cold]
fn fail(engine: &Engine, part: u32, panic: Panic) {
    engine.switch(part, false);
    let place = PARTS.iter().zip(&engine.notes.panics).find(|((bit, _), _)| part & bit != 0);
    match place.and_then(|(_, unreported)| unreported.try_lock()) {
        Some(mut unreported) if unreported.is_none() => *unreported = Some(panic),
        _ => std::mem::forget(panic),
    }
}

pub fn cause(panic: &(dyn std::any::Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown")
}
