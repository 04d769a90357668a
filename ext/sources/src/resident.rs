//! Where the resident memory of the process is, at the end of each period.

use capture::{Runtime, Thread};
use concurrency::{Atomic, Lock};
use profile::metadata::Memory;
use rb_sys::RUBY_INTERNAL_EVENT_GC_END_SWEEP as SWEEP_ENDED;
use recording::{Closing, Kind};
use vm::os::{clock, resident};
use vm::token::{Gvl, InHook, OnThread, Resumed};
use vm::{events, gc, malloc};

use crate::source::{Host, Setup, Source};

/// Ruby's heap is read at most this often after a wait.
const BETWEEN_READINGS_NS: u64 = 500_000_000;
/// The allocator and the kernel go through their tables to answer, and threads that need those wait. A slow answer is
/// not asked for again until this many times its length has passed.
const SLOW_NS: u64 = 10_000_000;
const PAUSE_AFTER_SLOW: u64 = 2_000;
/// The same for any answer, where blocks end their periods in quick succession.
const PAUSE_FOR_BLOCKS: u64 = 50;

#[derive(Default)]
pub struct Resident {
    /// Only a Ruby thread can read the heap, so this is as of the last collection, wait or flush.
    ruby_heap: Lock<Option<[u64; 2]>>,
    can_read_heap: Atomic<bool>,
    read_at: Atomic<u64>,
    /// When the slow questions were last answered, and how long that took.
    last_answer: Lock<(u64, u64)>,
}

impl Resident {
    fn read_heap(&self, on_thread: &impl OnThread) {
        if let Some(mut heap) = self.ruby_heap.try_lock() {
            *heap = self.can_read_heap.get().then(|| gc::heap_bytes(on_thread)).flatten();
        }
    }

    /// Adds the parts that take time to find, unless that is put off.
    fn ask_slowly(&self, memory: &mut Memory, is_continuous: bool) {
        let (mut last_answer, started) = (self.last_answer.lock(), clock::thread_cpu());
        let (at, took) = *last_answer;
        let pause = match (took > SLOW_NS, is_continuous) {
            (true, _) => PAUSE_AFTER_SLOW,
            (false, true) => 0,
            (false, false) => PAUSE_FOR_BLOCKS,
        };
        if clock::monotonic() >= at + pause * took {
            let usage = malloc::usage(memory.rss);
            (memory.malloc_in_use, memory.malloc_free) = usage.map(|usage| (usage.in_use, usage.free)).unzip();
            (memory.jit_code, memory.shared_with_parent) = (resident::generated_code(), resident::shared_with_parent());
            *last_answer = (clock::monotonic(), clock::thread_cpu() - started);
        }
    }
}

/// The allocator also counts pages that were never written or have been given back. So each part, from the surest to
/// the least sure, is cut to what the others have left.
fn fit_parts(memory: &mut Memory) {
    let Memory { files, ruby_heap_live, ruby_heap_free, jit_code, malloc_in_use, malloc_free, .. } = memory;
    memory.other = memory.rss;
    for part in [files, ruby_heap_live, ruby_heap_free, jit_code, malloc_in_use, malloc_free].into_iter().flatten() {
        *part = memory.other.min(*part);
        memory.other -= *part;
    }
}

impl Source for Resident {
    const NAME: &'static str = "the account of resident memory";
    const KINDS: &'static [&'static Kind] = &[];

    /// Before 3.3 a hook on the collector slows allocation, which only GC profiling undoes.
    fn configure(&self, setup: &Setup) -> bool {
        self.can_read_heap.set(setup.against_gc_hooks.is_none());
        (setup.listen)(if self.can_read_heap.get() && setup.first.flag("gc_enabled") { SWEEP_ENDED } else { 0 });
        self.read_heap(setup.gvl);
        true
    }

    fn on_event(&self, _: &Runtime, hook: &InHook, _: &events::Event, _: &impl Host) {
        self.read_heap(hook);
    }

    fn wait_ended(&self, runtime: &Runtime, resumed: &Resumed, _: &Thread, _: accounting::thread_clock::Wait) {
        let now = clock::coarse();
        if self.can_read_heap.get() && now >= self.read_at.get() + BETWEEN_READINGS_NS {
            self.read_at.set(now);
            runtime.private_vm().and_then(|vm| vm.still_on_resuming(resumed)).inspect(|hook| self.read_heap(&**hook));
        }
    }

    fn flush(&self, _: &Runtime, gvl: &Gvl) {
        self.read_heap(gvl);
    }

    fn period_ending(&self, _: &Runtime, closing: &mut Closing) {
        closing.memory = resident::read_totals().map(|totals| {
            let (ruby_heap_live, ruby_heap_free) = self.ruby_heap.lock().map(Into::into).unzip();
            let (rss, peak_rss, files) = (totals.total, totals.peak, totals.files);
            let mut memory = Memory { rss, peak_rss, files, ruby_heap_live, ruby_heap_free, ..Memory::default() };
            self.ask_slowly(&mut memory, closing.is_continuous);
            fit_parts(&mut memory);
            memory
        });
    }
}
