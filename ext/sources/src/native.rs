//! The memory that C libraries take from `malloc`: what they have allocated, and what they have yet to free.

use capture::{Birth, LiveBlocks, PendingStack, Runtime, SampledBlocks, Thread, Walk};
use concurrency::Lock;
use profile::StackId;
use profile::dictionary::Marks;
use profile::names::types;
use recording::kind::{Kind, Measure};
use recording::record::Event;
use recording::{Closing, Options};
use vm::malloc::Domain;
use vm::os::clock;

use crate::settings::Settings;
use crate::source::{MallocUse, Setup, Source};

static ALLOCATED: Kind = Kind { measure: Measure::Count(&[types::NATIVE_ALLOC_SIZE]), labels: &[], leaf: None };
static LIVE: Kind = Kind { measure: Measure::Count(&[types::NATIVE_LIVE_SIZE]), labels: &[], leaf: None };

#[derive(Default)]
pub struct Native {
    /// It is absent while the source is off.
    live: Lock<Option<LiveBlocks<()>>>,
}

impl Source for Native {
    const NAME: &'static str = "native memory profiling";
    const KINDS: &'static [&'static Kind] = &[&ALLOCATED, &LIVE];

    fn configure(&self, setup: &Setup) -> bool {
        let watch = || (setup.watch_malloc)(Domain::Native, MallocUse { follows_blocks: true, is_exact: false });
        let is_on = setup.wanting("native_memory_enabled").is_some() && setup.allows::<Self>(watch().err());
        if is_on {
            self.live.lock().get_or_insert_with(|| LiveBlocks::new(clock::monotonic()));
        }
        is_on
    }

    fn stop(&self) {
        *self.live.lock() = None;
    }

    fn plan_recording(&self, settings: &Settings, options: &mut Options) {
        if settings.flag("native_memory_enabled") {
            options.filter.types.extend([types::NATIVE_ALLOC_SIZE, types::NATIVE_LIVE_SIZE]);
        }
    }

    fn blocks_sampled(&self, _: &Runtime, thread: Option<&Thread>, walk: &mut Walk, sampled: SampledBlocks) {
        if sampled.domain == Domain::Native {
            sampled.emit(walk, &ALLOCATED);
            if let Some(Some(live)) = self.live.lock_briefly().as_deref_mut() {
                sampled.all.iter().for_each(|block| live.add(block, || (Birth::new(walk, thread, block.at), ())));
            }
        }
    }

    fn stack_named(&self, pending: PendingStack, stack: StackId) {
        self.live.lock().iter_mut().for_each(|live| live.name_stack(pending, stack));
    }

    fn period_ending(&self, _: &Runtime, closing: &mut Closing) {
        let mut live = self.live.lock();
        let Some(live) = live.as_mut().filter(|_| closing.has(types::NATIVE_LIVE_SIZE)) else { return };
        for (piece, bytes) in live.pieces().iter().map(|piece| (piece, piece.bytes())).filter(|(_, bytes)| *bytes > 0.0)
        {
            if let Some(estimate) = piece.birth.estimate(closing, Event::plain(&LIVE), [bytes, 0.0]) {
                closing.add_estimate(estimate);
            }
        }
    }

    fn mark_ids(&self, _: &Runtime, marks: &mut Marks) {
        self.live.lock().iter().for_each(|live| live.mark_ids(marks));
    }
}
