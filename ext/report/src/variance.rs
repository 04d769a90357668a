//! How much a sample's values owe to chance.
//!
//! A value made of `n` random draws of equal weight has a variance of `value² / n`. Bytes from `malloc` are
//! drawn by size, and large blocks are exact, so their value times the weight of a draw is an upper bound.

use profile::names::types;
use profile::{Profile, Sample};

/// A wait is measured and not drawn, but how often it happens varies. Longer ones count as several of this length.
const WAIT_NS: f64 = 20e6;
/// The largest slot that Ruby gives an object.
const MAX_SLOT_BYTES: f64 = 640.0;
/// That of rbspy, py-spy and this profiler.
const USUAL_INTERVAL_NS: f64 = 10e6;
/// In a profile of counts, some stack has fewer samples than this.
const LEAST_AMOUNT: i64 = 10_000;

#[derive(Clone, Copy)]
enum Draws {
    /// The value in another column, divided by the weight of one draw.
    Counted(usize, f64),
    OnePer(f64),
    One,
    /// Every object was counted.
    Exact,
}

/// Which part of a column is bytes from `malloc`.
#[derive(Clone, Copy)]
enum Malloc {
    None,
    /// What does not fit into the slots of the objects that this other column counts.
    BeyondSlots(usize),
    All,
}

pub struct Variance {
    columns: Vec<(Draws, Malloc)>,
    bytes_per_sample: f64,
}

/// Another profiler's samples all weigh the same, though its file may not say how much.
fn foreign_draws(profile: &Profile, column: usize, object_weight: Option<f64>) -> Option<Draws> {
    let kind = &profile.sample_types[column];
    let least = || profile.samples.iter().map(|sample| sample.values[column]).filter(|&value| value > 0).min();
    let weight = match (&profile.period, &*kind.unit) {
        _ if kind.name.starts_with("alloc-") && object_weight == Some(1.0) => return Some(Draws::Exact),
        (Some((of, period)), _) if of == kind && *period > 0 => *period as f64,
        _ if kind.name == types::ALLOC_SAMPLES.0 => object_weight?,
        (_, "nanoseconds") => {
            let mut times: Vec<_> = profile.samples.iter().map(|it| it.values[column]).filter(|&ns| ns > 0).collect();
            times.sort_unstable();
            (*times.get(times.len() / 2)? as f64).min(USUAL_INTERVAL_NS)
        }
        // Folded stacks can have nanoseconds or bytes in place of counts.
        (_, "count") => least().filter(|&least| least >= LEAST_AMOUNT).unwrap_or(1) as f64,
        _ => least()? as f64,
    };
    Some(Draws::OnePer(weight))
}

impl Variance {
    pub fn new(profile: &Profile) -> Self {
        let column = |(name, _): (&str, &str)| profile.type_index(name);
        let sum = |column: usize| profile.samples.iter().map(|sample| sample.values[column] as f64).sum::<f64>();
        let unscaled = column(types::ALLOC_SAMPLES_UNSCALED);
        let object_weight = column(types::ALLOC_SAMPLES).zip(unscaled).map(|(all, drawn)| sum(all) / sum(drawn));
        let cpu_draws = column(types::CPU_SAMPLES).or_else(|| profile.type_index("samples"));

        let draws = profile.sample_types.iter().enumerate().map(|(at, kind)| match kind.name.as_str() {
            _ if profile.origin().is_some() => foreign_draws(profile, at, object_weight),
            "cpu-time" | "cpu-samples" | "cpu" | "samples" => cpu_draws.map(|column| Draws::Counted(column, 1.0)),
            name if name == types::OPERATION_COUNT.0 => Some(Draws::Exact),
            "wall-time" => Some(Draws::OnePer(WAIT_NS)),
            name if object_weight == Some(1.0) && (name.starts_with("alloc-") || name.starts_with("heap-")) => {
                Some(Draws::Exact)
            }
            name if name.starts_with("alloc-") => unscaled.map(|column| Draws::Counted(column, 1.0)),
            name if name.starts_with("heap-") => {
                column(types::HEAP_LIVE_SAMPLES).zip(object_weight).map(|(live, weight)| Draws::Counted(live, weight))
            }
            _ => None,
        });
        let bytes_per_sample = profile.metadata.as_ref().and_then(|metadata| metadata.audit.bytes_per_sample);
        let beyond_slots = |objects| column(objects).map_or(Malloc::All, Malloc::BeyondSlots);
        let malloc = profile.sample_types.iter().map(|kind| match kind.name.as_str() {
            _ if bytes_per_sample.is_none() => Malloc::None,
            name if name == types::ALLOC_SIZE.0 => beyond_slots(types::ALLOC_SAMPLES),
            name if name == types::HEAP_LIVE_SIZE.0 => beyond_slots(types::HEAP_LIVE_SAMPLES),
            name if name.starts_with("native-") => Malloc::All,
            _ => Malloc::None,
        });
        Self {
            columns: draws.map(|draws| draws.unwrap_or(Draws::One)).zip(malloc).collect(),
            bytes_per_sample: bytes_per_sample.unwrap_or(0) as f64,
        }
    }

    pub fn of(&self, sample: &Sample, index: usize) -> f64 {
        let (whole, (draws, malloc)) = ((sample.values[index] as f64).abs(), self.columns[index]);
        let value = match malloc {
            Malloc::None => whole,
            Malloc::BeyondSlots(objects) => whole.min((sample.values[objects] as f64).abs() * MAX_SLOT_BYTES),
            Malloc::All => 0.0,
        };
        let of_malloc = (whole - value) * self.bytes_per_sample;
        let draws = match draws {
            Draws::Counted(column, weight) => sample.values[column] as f64 / weight,
            Draws::OnePer(size) => value / size,
            Draws::One => 1.0,
            Draws::Exact => return of_malloc,
        };
        value * value / draws.max(1.0) + of_malloc
    }
}
