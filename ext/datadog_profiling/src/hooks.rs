//! Gives each source a hook of its own for Ruby's events, and configures the sources, which is when they ask for it.

use std::cell::Cell;

use capture::{Thread, Walk};
use magnus::Ruby;
use sources::{Host, MallocUse, SampledObject, Setup, Source};
use vm::events::{self, Event, Hook};
use vm::malloc::{self, Call, Domain, Reach};
use vm::token::{Gvl, InHook};

use crate::control::User;
use crate::environment;
use crate::parts::Part;
use crate::profiler::Profiler;
use crate::sampler::{Sampler, dispatch};
use crate::sampling::Sampling;

static HOOKS: [Hook; sources::NAMES.len()] = [const { Hook::unused() }; sources::NAMES.len()];

/// Leads events to the source that has this place in the list.
struct ToSource<const WANTED: usize>;

impl<const WANTED: usize> events::Listener for ToSource<WANTED> {
    #[inline]
    fn event(hook: &InHook, event: &Event) {
        let Some(profiler) = Profiler::existing() else { return };
        sources::each!(profiler.sampler.sources, |PLACE, source| if PLACE == WANTED && !source.skips_event() {
            deliver(Part(PLACE), source, hook, event);
        });
    }
}

/// It is kept out of the hook, so that an event which the source skips costs only a few instructions.
#[inline(never)]
fn deliver(part: Part, source: &impl Source, hook: &InHook, event: &Event) {
    if Profiler::enter(part, |profiler| source.on_event(&profiler.sampler.runtime, hook, event, profiler)).is_none() {
        // The source was switched off without the GVL, and an errand waits to remove this hook.
        Profiler::enter(Part::PROFILING, |profiler| profiler.sampler.errands.remind(hook));
    }
}

impl Host for Profiler {
    fn share(&self, hook: &InHook, thread: &Thread, walk: &mut Walk, object: &SampledObject) {
        dispatch!(self.sampler, |source| source.object_sampled(&self.sampler.runtime, hook, thread, walk, object));
    }

    fn relieve_queue(&self) {
        Profiler::relieve_queue(self);
    }
}

/// Leads calls of `malloc` to the sampler. A forked child has the hooks before it has a profiler.
struct ToSampler;

impl malloc::Listener for ToSampler {
    #[inline]
    fn skips(domain: Domain, lane: usize, bytes: u64) -> bool {
        Profiler::existing().is_none_or(|profiler| profiler.sampler.mallocs.pace(domain).skips(lane, bytes))
    }

    #[inline]
    fn may_follow(address: usize) -> bool {
        Profiler::existing().is_some_and(|profiler| profiler.sampler.runtime.process.blocks.may_have(address))
    }

    fn released(address: usize) {
        Profiler::enter(Part::PROFILING, |profiler| drop(profiler.sampler.runtime.process.blocks.take(address)));
    }

    fn called(call: &mut dyn Call) {
        Profiler::enter(Part::PROFILING, |profiler| {
            profiler.sampler.malloc_called(call);
            if call.domain() == Domain::Ruby {
                profiler.relieve_queue_if_free();
            }
        });
    }
}

/// What the sources ask of `malloc` as they are configured, by domain.
#[derive(Default)]
struct MallocUses([Cell<Option<MallocUse>>; 2]);

impl MallocUses {
    fn add(&self, domain: Domain, new: MallocUse) -> Result<(), &'static str> {
        let reach = if domain == Domain::Ruby { Reach::Ruby } else { Reach::Everything };
        malloc::set::<ToSampler>(reach.max(malloc::reach()))?;
        let old = self.0[domain as usize].get().unwrap_or_default();
        let (is_exact, follows_blocks) = (old.is_exact || new.is_exact, old.follows_blocks || new.follows_blocks);
        self.0[domain as usize].set(Some(MallocUse { is_exact, follows_blocks }));
        Ok(())
    }

    /// Also removes the hooks that nobody has asked for. One that cannot be removed does no harm.
    fn apply(self, sampler: &Sampler) {
        let [of_ruby, native] = self.0.map(Cell::into_inner);
        sampler.mallocs.use_for(Domain::Ruby, of_ruby);
        sampler.mallocs.use_for(Domain::Native, native);
        let reach = native.map(|_| Reach::Everything).or(of_ruby.map(|_| Reach::Ruby));
        let _ = malloc::set::<ToSampler>(reach.unwrap_or_default());
        if ![of_ruby, native].into_iter().flatten().any(|wanted| wanted.follows_blocks) {
            sampler.runtime.process.blocks.clear();
        }
    }
}

/// Switches each source on or off to suit the users' settings. `first` are those that the profiler was started with.
pub fn configure_sources(ruby: &Ruby, gvl: &Gvl, sampler: &Sampler, first: &Sampling, users: &[User]) {
    let all: Vec<_> = users.iter().map(|user| &user.sampling.for_sources).collect();
    let (against_gc, against_allocations) =
        (environment::against_gc_hooks(ruby), environment::against_allocation_hook(ruby));
    let malloc_uses = MallocUses::default();
    let watch_malloc = |domain, wanted| match users.iter().all(|user| user.sampling.malloc_hooks) {
        true => malloc_uses.add(domain, wanted),
        false => Err("DD_PROFILING_MALLOC_HOOKS_ENABLED is false"),
    };
    sources::each!(sampler.sources, |PLACE, source| {
        let (parts, part) = (&sampler.parts, Part(PLACE));
        let setup = Setup {
            runtime: &sampler.runtime,
            gvl,
            is_on: parts.on().has(part),
            first: &first.for_sources,
            all: &all,
            overhead_target: first.overhead_target_percentage / 100.0,
            has_timers: sampler.triggers.uses_timers(),
            has_ractors: environment::has_ractors(),
            against_gc_hooks: against_gc.as_deref(),
            against_allocation_hook: against_allocations.as_deref(),
            listen: &|events| HOOKS[PLACE].set::<ToSource<PLACE>>(gvl, events),
            watch_malloc: &watch_malloc,
            prepare_uneven_ticks: &|| sampler.triggers.start_ticker(&sampler.runtime),
        };
        if !parts.has_failed(part) && parts.contain(part, || source.configure(&setup)) == Some(true) {
            parts.switch(part, true);
        } else {
            stop::<PLACE>(gvl, sampler, source);
        }
    });
    malloc_uses.apply(sampler);
}

pub fn stop_sources(gvl: &Gvl, sampler: &Sampler) {
    sources::each!(sampler.sources, |PLACE, source| stop::<PLACE>(gvl, sampler, source));
    MallocUses::default().apply(sampler);
    sampler.mallocs.forget_samples();
}

fn stop<const PLACE: usize>(gvl: &Gvl, sampler: &Sampler, source: &impl Source) {
    sampler.parts.switch(Part(PLACE), false);
    source.stop();
    HOOKS[PLACE].set::<ToSource<PLACE>>(gvl, 0);
}
