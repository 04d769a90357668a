//! How much a sample's values owe to chance.
//!
//! A value made of `n` random draws of equal weight has a variance of `value² / n`.

use profile::names::types;
use profile::{Profile, Sample};

/// A wait is measured and not drawn, but how often it happens varies. Longer ones count as several of this length.
const WAIT_NS: f64 = 20e6;

#[derive(Clone, Copy)]
enum Draws {
    /// The value in another column, divided by the weight of one draw.
    Counted(usize, f64),
    OnePer(f64),
    One,
    /// Every object was counted.
    Exact,
}

pub struct Variance(Vec<Draws>);

impl Variance {
    pub fn new(profile: &Profile) -> Self {
        let column = |(name, _): (&str, &str)| profile.type_index(name);
        let sum = |column: usize| profile.samples.iter().map(|sample| sample.values[column] as f64).sum::<f64>();
        let unscaled = column(types::ALLOC_SAMPLES_UNSCALED);
        let object_weight = column(types::ALLOC_SAMPLES).zip(unscaled).map(|(all, drawn)| sum(all) / sum(drawn));
        let cpu_draws = column(types::CPU_SAMPLES).or_else(|| profile.type_index("samples"));

        let draws = profile.sample_types.iter().map(|kind| match kind.name.as_str() {
            "cpu-time" | "cpu-samples" | "cpu" | "samples" => cpu_draws.map(|column| Draws::Counted(column, 1.0)),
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
        Self(draws.map(|draws| draws.unwrap_or(Draws::One)).collect())
    }

    pub fn of(&self, sample: &Sample, index: usize) -> f64 {
        let value = (sample.values[index] as f64).abs();
        let draws = match self.0[index] {
            Draws::Counted(column, weight) => sample.values[column] as f64 / weight,
            Draws::OnePer(size) => value / size,
            Draws::One => 1.0,
            Draws::Exact => return 0.0,
        };
        value * value / draws.max(1.0)
    }
}
