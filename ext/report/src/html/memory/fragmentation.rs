//! Finds memory that is resident but free, in `malloc` or in Ruby's heap.

use profile::metadata::Memory;

use crate::html::finding::{Finding, percent};
use crate::run::Run;
use crate::text::bytes;

const MIN_FREE_BYTES: u64 = 50_000_000;

struct Allocator {
    subject: &'static str,
    free: fn(&Memory) -> Option<u64>,
    /// Of the RSS.
    least_share: f64,
    advice: &'static str,
}

const ALLOCATORS: [Allocator; 2] = [
    Allocator {
        subject: "Free memory in malloc",
        free: |memory| memory.malloc_free,
        least_share: 0.25,
        advice: "Try MALLOC_ARENA_MAX=2, jemalloc, or malloc_trim after large jobs.",
    },
    Allocator {
        subject: "Free slots in Ruby's heap",
        free: |memory| memory.ruby_heap_free,
        least_share: 0.3,
        advice: "Try GC.compact or Process.warmup, and look for a request or job that makes many objects at once.",
    },
];

/// For each allocator, the process in which it wastes most.
pub fn find(run: &Run) -> impl Iterator<Item = Finding> {
    ALLOCATORS.iter().filter_map(|allocator| {
        let all = run.memory.values().filter_map(|last| Some(((allocator.free)(&last.memory)?, last)));
        let wasteful = all.filter(|&(free, last)| {
            free >= MIN_FREE_BYTES && free as f64 >= allocator.least_share * last.memory.rss as f64
        });
        let (free, last) = wasteful.max_by_key(|&(free, _)| free)?;
        let process = if run.memory.len() > 1 { format!(" of process {}", last.pid) } else { String::new() };
        Some(Finding {
            kind: "fragmentation",
            title: "Fragmentation",
            subject: Some(allocator.subject.into()),
            detail: format!(
                "{}, {} of the RSS{process}, is free but not given back to the system. {}",
                bytes(free as f64),
                percent(free as f64, last.memory.rss as f64),
                allocator.advice
            ),
            line: None,
            shown_by: "",
        })
    })
}
