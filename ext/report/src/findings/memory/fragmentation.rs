//! Finds memory that is resident but free, in `malloc` or in Ruby's heap.

use profile::metadata::Memory;
use profile::names::types;

use crate::findings::finding::{Finding, Saving, percent};
use crate::sites::Sites;
use crate::text::bytes;

const MIN_FREE_BYTES: u64 = 50_000_000;
/// Of the free memory. A line that took less cannot be where it came from.
const MIN_LINE_SHARE: f64 = 0.5;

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
pub fn find(sites: &Sites) -> impl Iterator<Item = Finding> {
    let (blame, run) = (sites.blame, &sites.blame.merged.run);
    ALLOCATORS.iter().filter_map(|allocator| {
        let all = run.memory.values().filter_map(|last| Some(((allocator.free)(&last.memory)?, last)));
        let wasteful = all.filter(|&(free, last)| {
            free >= MIN_FREE_BYTES && free as f64 >= allocator.least_share * last.memory.rss as f64
        });
        let (free, last) = wasteful.max_by_key(|&(free, _)| free)?;
        let process = if run.memory.len() > 1 { format!(" of process {}", last.pid) } else { String::new() };
        let line = blame
            .top(blame.costs(types::PEAK_RSS_GROWTH), 1)
            .pop()
            .filter(|line| line.value >= MIN_LINE_SHARE * free as f64);
        let rise = line.as_ref().map(|line| format!(" This line raised the peak RSS most, by {}.", bytes(line.value)));
        Some(Finding {
            kind: "fragmentation",
            title: "Fragmentation",
            subject: Some(allocator.subject.into()),
            detail: format!(
                "{}, {} of the RSS{process}, is free but not given back to the system.{}",
                bytes(free as f64),
                percent(free as f64, last.memory.rss as f64),
                rise.unwrap_or_default()
            ),
            endpoint: None,
            remedy: allocator.advice,
            line,
            saving: Saving::Bytes(free as f64),
            shown_by: "Peak RSS growth",
        })
    })
}
