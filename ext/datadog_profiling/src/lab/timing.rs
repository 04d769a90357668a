//! Times single operations, for the benchmarks.

use std::hint::black_box;
use std::sync::LazyLock;

use magnus::{Error, Object, RModule, Ruby, Symbol, function};
use sources::Source;
use vm::os::clock;

use super::position;
use crate::api::calls::{gvl, in_session};
use crate::profiler::Profiler;

pub fn define(lab: RModule) -> Result<(), Error> {
    lab.define_singleton_method("time", function!(time, 2))?;
    lab.define_singleton_method("time_export", function!(time_export, 2))
}

/// Reads more memory than the processor's caches hold.
fn evict_caches() {
    static FILLER: LazyLock<Vec<u8>> = LazyLock::new(|| vec![1; 96 << 20]);
    black_box(FILLER.iter().step_by(64).fold(0u8, |sum, byte| sum.wrapping_add(*byte)));
}

/// The nanoseconds that one operation takes on the calling stack. `nothing` gives the cost of timing itself.
fn time(ruby: &Ruby, operation: Symbol, cold: bool) -> Result<Option<u64>, Error> {
    let operation = position(ruby, operation, ["nothing", "sample", "rb_profile_frames"].into_iter())?;
    let gvl = gvl(ruby);
    let Some(profiler @ Profiler { sampler, .. }) = Profiler::existing() else { return Ok(None) };
    let Some(thread) = sampler.runtime.threads.current(&gvl) else { return Ok(None) };
    let (mut codes, mut lines) = ([0; 512], [0; 512]);
    profiler.relieve_queue();
    if cold {
        evict_caches();
    }
    clock::monotonic();
    let started = clock::monotonic();
    match operation {
        0 => {}
        1 => {
            thread.clock.add_cpu(1);
            sampler.sources.cpu.can_walk(&sampler.runtime, &gvl, thread);
        }
        _ => drop(black_box(vm::public_frames::profile_frames(&gvl, thread.object(), &mut codes, &mut lines))),
    }
    Ok(Some(clock::monotonic() - started))
}

/// Ends the Collector's period. Returns its samples and the CPU nanoseconds that ending and building it took, and then
/// for each round and compression those of making the Datadog upload from it, with the upload's size.
fn time_export(ruby: &Ruby, compressions: Vec<String>, rounds: usize) -> Result<Export, Error> {
    let refusal = |why: String| Error::new(ruby.exception_arg_error(), why);
    let started = clock::thread_cpu();
    let ended =
        in_session(ruby, |session| session.end_collectors_period())?.ok_or_else(|| refusal("not running".into()))?;
    let cut = clock::thread_cpu();
    let profile = profile::Profile::from(ended);
    let built = (cut - started, clock::thread_cpu() - cut);
    let upload = |compression: &String| {
        let started = clock::thread_cpu();
        let body = export::datadog_body(&profile, compression.parse()?)?;
        Ok((clock::thread_cpu() - started, body.len()))
    };
    let rounds: Result<_, String> = (0..rounds).map(|_| compressions.iter().map(upload).collect()).collect();
    Ok((profile.samples.len(), built, rounds.map_err(refusal)?))
}

type Export = (usize, (u64, u64), Vec<Vec<(u64, usize)>>);
