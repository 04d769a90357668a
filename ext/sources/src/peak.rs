//! What raises the peak of resident memory. It takes no samples of its own, but looks at the peak when one of an object
//! or a block is taken.
//!
//! Pages become resident when they are written, which is after the sample. So a rise goes to the heaviest sample since
//! the look before.

use capture::{Runtime, SampledBlocks, Thread, Walk};
use concurrency::Lock;
use profile::StackId;
use profile::dictionary::Marks;
use profile::names::{labels, types};
use recording::Options;
use recording::kind::{Kind, Measure, Value, amount};
use recording::record::{self, Event, Origin};
use vm::os::{clock, resident};
use vm::token::{Gvl, InHook};

use crate::settings::Settings;
use crate::source::{SampledObject, Setup, Source};

/// A look is a system call. Less than a megabyte can become resident in this time.
const BETWEEN_LOOKS_NS: u64 = 200_000;
/// Below the peak of the program that started the process, a look must read a file. So it waits longer, or for a
/// sample this large.
const BETWEEN_SLOW_LOOKS_NS: u64 = 20_000_000;
const LARGE_BYTES: u64 = 4 << 20;
/// A sample can stand for a rise of this many times its own size.
const MAX_RISE_PER_BYTE: u64 = 8;

static RISE: Kind = Kind { measure: Measure::Count(&[types::PEAK_RSS_GROWTH]), labels: &[], leaf: None };
/// Its detail is the request's number, by which a reader can tell one large rise from many small ones.
static RISE_IN_REQUEST: Kind = Kind { labels: &[(labels::REQUEST_ID, Value::Number(0))], ..RISE };

#[derive(Default)]
struct Watch {
    peak: u64,
    /// The peak that the system call gives at least, if that is not this program's own.
    inherited: u64,
    looked_at: u64,
    /// The heaviest sample since then, with its bytes.
    suspect: Option<(Origin, u64)>,
}

impl Watch {
    fn new(quick_peak: u64) -> Self {
        let mut watch = Self { inherited: quick_peak, ..Self::default() };
        watch.peak = watch.read_peak();
        watch
    }

    fn read_peak(&self) -> u64 {
        let quick = resident::peak().unwrap_or(0);
        (quick <= self.inherited && self.peak < self.inherited)
            .then(|| resident::read_totals()?.peak)
            .flatten()
            .unwrap_or(quick)
            .max(self.peak)
    }

    fn is_due(&self, now: u64) -> bool {
        let is_quick = self.peak >= self.inherited || self.suspect.is_some_and(|(_, bytes)| bytes >= LARGE_BYTES);
        now >= self.looked_at + if is_quick { BETWEEN_LOOKS_NS } else { BETWEEN_SLOW_LOOKS_NS }
    }

    /// Without a suspect, as where stacks are named later, a rise goes to this walk.
    fn look(&mut self, walk: &mut Walk, now: u64) {
        let peak = self.read_peak();
        let before = std::mem::replace(&mut self.peak, peak);
        let rise = self.peak.saturating_sub(before);
        // A library can take memory without any sample. If two requests could have done that, neither is blamed.
        let suspect = self.suspect.take().map(|(origin, bytes)| {
            let is_unexplained = rise > LARGE_BYTES.max(bytes.saturating_mul(MAX_RISE_PER_BYTE));
            let has_rival = ![0, origin.request].contains(&walk.origin.request);
            if is_unexplained && has_rival {
                Origin { stack: StackId::UNATTRIBUTED, ..Origin::default() }
            } else {
                origin
            }
        });
        self.looked_at = now;
        if rise > 0 {
            let request = suspect.unwrap_or(walk.origin).request;
            let event = Event { kind: if request == 0 { &RISE } else { &RISE_IN_REQUEST }, details: [request, 0] };
            match suspect {
                Some(origin) => walk.emit_at(origin, event, now, [amount(rise as f64), 0]),
                None => walk.emit(event, now, [amount(rise as f64), 0]),
            }
        }
    }
}

#[derive(Default)]
pub struct Peak {
    watch: Lock<Watch>,
}

impl Peak {
    fn sampled(&self, walk: &mut Walk, bytes: u64, now: u64) {
        // Without the lock of the tables, the suspect's IDs could be reclaimed on their way to the queue.
        let Some(mut watch) = walk.tables().and_then(|_| self.watch.try_lock()) else { return };
        if watch.is_due(now) {
            watch.look(walk, now);
        }
        if watch.suspect.is_none_or(|(_, heaviest)| bytes > heaviest) {
            watch.suspect = walk.lasting_origin().map(|origin| (origin, bytes));
        }
    }
}

impl Source for Peak {
    const NAME: &'static str = "profiling of the peak of memory";
    const KINDS: &'static [&'static Kind] = &[&RISE, &RISE_IN_REQUEST];

    fn configure(&self, setup: &Setup) -> bool {
        let is_wanted = setup.wanting("allocation_enabled").is_some() && setup.against_allocation_hook.is_none();
        let peak = is_wanted.then(resident::peak).flatten();
        if let (Some(peak), false) = (peak, setup.is_on) {
            *self.watch.lock() = Watch::new(peak);
        }
        peak.is_some()
    }

    fn plan_recording(&self, settings: &Settings, options: &mut Options) {
        options.filter.types.extend(settings.flag("allocation_enabled").then_some(types::PEAK_RSS_GROWTH));
    }

    fn object_sampled(&self, _: &Runtime, hook: &InHook, _: &Thread, walk: &mut Walk, sampled: &SampledObject) {
        self.sampled(walk, sampled.bytes(hook) as u64, sampled.at);
    }

    fn blocks_sampled(&self, _: &Runtime, _: Option<&Thread>, walk: &mut Walk, sampled: SampledBlocks) {
        self.sampled(walk, sampled.bytes(), sampled.last_at());
    }

    fn flush(&self, runtime: &Runtime, gvl: &Gvl) {
        let walk = |thread| Walk::without_frames(runtime, thread, StackId::UNATTRIBUTED, false);
        if let Some(mut walk) = runtime.threads.current(gvl).and_then(walk) {
            self.watch.lock().look(&mut walk, clock::monotonic());
        }
    }

    fn mark_ids(&self, _: &Runtime, marks: &mut Marks) {
        self.watch.lock().suspect.inspect(|(origin, _)| record::mark(origin, &Event::plain(&RISE), marks));
    }
}
