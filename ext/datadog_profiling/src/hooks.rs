//! Gives each source a hook of its own for Ruby's events, and configures the sources, which is when they ask for it.

use capture::{Thread, Walk};
use magnus::Ruby;
use sources::{Host, SampledObject, Setup, Source};
use vm::events::{self, Event, Hook};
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
    Profiler::enter(part, |profiler| source.on_event(&profiler.sampler.ractor, hook, event, profiler));
}

impl Host for Profiler {
    fn share(&self, hook: &InHook, thread: &Thread, walk: &mut Walk, object: &SampledObject) {
        dispatch!(self.sampler, |source| source.object_sampled(&self.sampler.ractor, hook, thread, walk, object));
    }

    fn relieve_queue(&self) {
        Profiler::relieve_queue(self);
    }
}

/// Switches each source on or off to suit the users' settings. `first` are those that the profiler was started with.
pub fn configure_sources(ruby: &Ruby, gvl: &Gvl, sampler: &Sampler, first: &Sampling, users: &[User]) {
    let all: Vec<_> = users.iter().map(|user| &user.sampling.for_sources).collect();
    let (against_gc, against_allocations) =
        (environment::against_gc_hooks(ruby), environment::against_allocation_hook(ruby));
    sources::each!(sampler.sources, |PLACE, source| {
        let (parts, part) = (&sampler.parts, Part(PLACE));
        let setup = Setup {
            ractor: &sampler.ractor,
            gvl,
            is_on: parts.on().has(part),
            first: &first.for_sources,
            all: &all,
            overhead_target: first.overhead_target_percentage / 100.0,
            against_gc_hooks: against_gc.as_deref(),
            against_allocation_hook: against_allocations.as_deref(),
            listen: &|events| HOOKS[PLACE].set::<ToSource<PLACE>>(gvl, events),
            prepare_uneven_ticks: &|| sampler.triggers.start_ticker(&sampler.ractor),
        };
        if !parts.has_failed(part) && parts.contain(part, || source.configure(&setup)) == Some(true) {
            parts.switch(part, true);
        } else {
            stop::<PLACE>(gvl, sampler, source);
        }
    });
}

pub fn stop_sources(gvl: &Gvl, sampler: &Sampler) {
    sources::each!(sampler.sources, |PLACE, source| stop::<PLACE>(gvl, sampler, source));
}

fn stop<const PLACE: usize>(gvl: &Gvl, sampler: &Sampler, source: &impl Source) {
    sampler.parts.switch(Part(PLACE), false);
    source.stop();
    HOOKS[PLACE].set::<ToSource<PLACE>>(gvl, 0);
}
