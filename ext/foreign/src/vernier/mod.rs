//! The profiles of vernier.

mod tables;

use foldhash::{HashMap, HashSet};
use profile::names::{labels, states, types};
use profile::origin::Gap;
use profile::{Profile, StackId, ValueType, Values};
use serde::Deserialize;

use self::tables::{File, Samples, Thread};
use crate::draft::Draft;
use crate::error::{Error, Result, entry};
use crate::scale::Scale;

/// A start before the year 2001 is a reading of a clock that has no date, as in vernier's first releases.
const EARLIEST_DATE_MS: f64 = 1e12;

#[derive(Clone, Copy)]
enum Mode {
    /// With its interval in nanoseconds, if the samples show that.
    Wall(Option<i64>),
    Retained,
    Custom,
}

/// Other programs write this format too, with other meanings.
pub fn check_product(json: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Header {
        meta: Meta,
    }
    #[derive(Deserialize)]
    struct Meta {
        product: String,
    }

    let Header { meta: Meta { product } } = serde_json::from_str(json).map_err(|_| Error::Unknown)?;
    let refusal = || Error::refused(format!("is a Firefox profile of {product:?}, and only vernier's are read"));
    product.contains("Vernier").then_some(()).ok_or_else(refusal)
}

/// The file always claims 1 ms. A sample stands for as many ticks as its weight, so the gaps tell the truth.
fn interval_ns(threads: &[Thread]) -> Option<i64> {
    let gaps = threads.iter().flat_map(|Thread { samples, .. }| {
        samples
            .time
            .windows(2)
            .enumerate()
            .filter_map(|(at, pair)| Some((pair[1] - pair[0]) / samples.weight(at).ok()? as f64))
    });
    let mut gaps: Vec<_> = gaps.filter(|gap| gap.is_finite() && *gap > 0.0).collect();
    gaps.sort_by(f64::total_cmp);
    let median = Scale::MILLISECONDS.whole(*gaps.get(gaps.len() / 2)?).ok()?;
    // Two digits, which is what people set.
    let step = 10_i64.pow(median.checked_ilog10()?.saturating_sub(1));
    Some(median.saturating_add(step / 2) / step * step)
}

impl Mode {
    fn of(threads: &[Thread]) -> Self {
        let is_named = |name| matches!(threads, [only] if only.name.as_deref() == Some(name) && only.tid == 0);
        let in_bytes = threads.iter().any(|thread| thread.samples.weight_type.as_deref() == Some("bytes"));
        match () {
            () if in_bytes || is_named("retained memory") => Self::Retained,
            () if is_named("custom") => Self::Custom,
            () => Self::Wall(interval_ns(threads)),
        }
    }

    /// The first is what vernier prints.
    fn types(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Wall(Some(_)) => &[types::WALL_SAMPLES, types::WALL_TIME],
            Self::Wall(None) => &[types::WALL_SAMPLES],
            Self::Retained => &[types::HEAP_LIVE_SIZE, types::HEAP_LIVE_SAMPLES],
            Self::Custom => &[types::SAMPLES],
        }
    }

    fn values(self, weight: i64) -> Values {
        match self {
            Self::Wall(Some(ns)) => [weight, weight.saturating_mul(ns)][..].into(),
            Self::Retained => [weight, 1][..].into(),
            Self::Wall(None) | Self::Custom => [weight][..].into(),
        }
    }
}

fn text(id: &serde_json::Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), String::from)
}

struct Reader<'a> {
    file: &'a File,
    mode: Mode,
    draft: Draft,
    /// When the profile began, by the clock of the samples.
    origin_ms: f64,
    /// Every thread has a copy of each.
    gc_pauses: HashSet<(i64, i64)>,
}

impl Reader<'_> {
    fn since_start(&self, ms: f64) -> Result<i64> {
        Scale::MILLISECONDS.whole((ms - self.origin_ms).max(0.0))
    }

    fn state(&self, category: Option<usize>) -> &'static [(&'static str, &'static str)] {
        match category.and_then(|at| self.file.meta.categories.get(at)).map(|category| &*category.name) {
            _ if !matches!(self.mode, Mode::Wall(_)) => &[],
            Some("Idle") => &[(labels::STATE, states::IDLE)],
            Some("Stalled") => &[(labels::STATE, states::WAITING_FOR_GVL)],
            Some("GC") => &[(labels::STATE, states::RUNNING), (labels::EVENT, labels::EVENT_GC)],
            _ => &[(labels::STATE, states::RUNNING)],
        }
    }

    fn add_thread(&mut self, number: usize, thread: &Thread) -> Result<()> {
        let shared = self.file.shared.as_ref().map(|shared| &shared.string_array);
        let strings =
            thread.string_array.as_ref().or(shared).ok_or_else(|| Error::invalid("a thread has no strings"))?;
        let stacks = thread.stacks(strings, &mut self.draft)?;
        let stack = |index: Option<usize>| index.map_or(Ok(&(StackId::EMPTY, None)), |at| entry(&stacks, at, "stack"));
        // A thread that has ended has the ID 0.
        let id = format!("{} ({})", text(&thread.tid), number + 1);
        let names = [(labels::THREAD_ID, &*id), (labels::THREAD_NAME, thread.name.as_deref().unwrap_or(&id))];
        let width = self.draft.builder.profile().sample_types.len();

        let mut label_sets = HashMap::default();
        for (at, &index) in thread.samples.stack.iter().enumerate() {
            let (&(stack, category), mut values) = (stack(index)?, self.mode.values(thread.samples.weight(at)?));
            let state = self.state(category);
            let labels = *label_sets.entry(state).or_insert_with(|| self.draft.labels(&[&names, state].concat()));
            let end_ns = match self.mode {
                Mode::Wall(Some(_)) => self.timestamp(&thread.samples, at, values[1])?,
                Mode::Wall(None) | Mode::Custom => self.timestamp(&thread.samples, at, 0)?,
                Mode::Retained => 0,
            };
            values.resize(width, 0);
            self.draft.add(stack, labels, end_ns, values)?;
        }
        if let Some(allocations) = thread.js_allocations.as_ref().filter(|table| !table.stack.is_empty()) {
            let labels = self.draft.labels(&names);
            for (at, &index) in allocations.stack.iter().enumerate() {
                let (mut values, end_ns) = (Values::from_elem(0, width), self.timestamp(allocations, at, 0)?);
                values[width - 1] = allocations.weight(at)?;
                self.draft.add(stack(index)?.0, labels, end_ns, values)?;
            }
        }
        self.add_gc_pauses(thread, strings)
    }

    /// When a sample ends. The profile is made to last until then.
    fn timestamp(&mut self, samples: &Samples, at: usize, length_ns: i64) -> Result<i64> {
        let elapsed_ns = self.since_start(*entry(&samples.time, at, "the time of sample")?)?.saturating_add(length_ns);
        self.draft.duration_ns = self.draft.duration_ns.max(elapsed_ns);
        Ok(self.draft.start_ns.saturating_add(elapsed_ns).max(1))
    }

    fn add_gc_pauses(&mut self, thread: &Thread, strings: &[String]) -> Result<()> {
        let Some(markers) = &thread.markers else { return Ok(()) };
        for ((&name, start), end) in markers.name.iter().zip(&markers.start_time).zip(&markers.end_time) {
            if let Some((start, end)) = start.zip(*end).filter(|_| strings.get(name).is_some_and(|it| it == "GC pause"))
            {
                self.gc_pauses.insert((self.since_start(start)?, self.since_start(end)?));
            }
        }
        Ok(())
    }
}

pub fn read(mut file: File) -> Result<Profile> {
    for samples in file.threads.iter_mut().map(|thread| &mut thread.samples).filter(|samples| samples.time.is_empty()) {
        let times = samples.time_deltas.iter().scan(0.0, |time, delta| {
            *time += delta;
            Some(*time)
        });
        samples.time = times.collect();
    }
    let (threads, mode) = (&file.threads, Mode::of(&file.threads));
    let has_allocations = threads.iter().flat_map(|thread| &thread.js_allocations).any(|table| !table.stack.is_empty());
    let allocations = has_allocations.then_some(types::ALLOC_SAMPLES_UNSCALED);
    let mut draft = Draft::new(&[mode.types(), allocations.as_slice()].concat());
    draft.origin.gaps.extend(allocations.map(|_| Gap::AllocationInterval));
    if let Mode::Wall(Some(ns)) = mode {
        draft.period = Some((ValueType::new(types::WALL_TIME), ns));
        draft.origin.gaps.insert(Gap::Interval);
    }
    draft.pid = threads.first().and_then(|thread| text(&thread.pid).parse().ok()).unwrap_or(0);
    if file.meta.start_time >= EARLIEST_DATE_MS {
        draft.start_ns = Scale::MILLISECONDS.whole(file.meta.start_time)?;
    }

    let starts = threads
        .iter()
        .filter_map(|thread| thread.register_time.filter(|&time| time > 0.0).or(thread.samples.time.first().copied()));
    let origin_ms = starts.reduce(f64::min).unwrap_or(0.0);
    let mut reader = Reader { file: &file, mode, draft, origin_ms, gc_pauses: HashSet::default() };
    threads.iter().enumerate().try_for_each(|(number, thread)| reader.add_thread(number, thread))?;
    let pauses = reader.gc_pauses.iter().map(|(start, end)| (end - start).max(0) as u64);
    reader.draft.origin.unsampled_gc_ns = pauses.fold(0, u64::saturating_add);
    Ok(reader.draft.finish())
}
