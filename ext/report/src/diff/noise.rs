//! Decides whether two measurements differ by more than chance.
//!
//! Three things make equal code measure differently. Sampling is random. Costs come in clumps, which scatters rows
//! more than sampling alone would. And the machine runs faster or slower from one run to the next, which moves all
//! rows alike. The first is known from the samples, and the other two are estimated from the rows that did not change.

/// Differences under a few times this share are never told from noise, however many samples there are.
const UNEVENNESS: f64 = 0.025;
/// Not all code slows down equally with the machine. This is the spread, as a part of the drift.
const DRIFT_SPREAD: f64 = 0.25;
/// About how often two runs of the same code may flag anything.
const FALSE_ALARMS: f64 = 0.05;
const MIN_ROWS_FOR_DRIFT: f64 = 5.0;
const MIN_ROWS_FOR_SCATTER: usize = 12;
const MIN_DRAWS_FOR_SCATTER: f64 = 20.0;
/// The median of a squared standard normal variable.
const MEDIAN_SQUARE: f64 = 0.455;

#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    pub value: f64,
    pub variance: f64,
}

/// A cost in both runs, each scaled to the same amount of work.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pair {
    pub before: f64,
    pub after: f64,
    /// The variance of the difference, supposing that nothing changed.
    variance: f64,
}

impl Pair {
    /// From sampled totals, and the number of requests or seconds that each is spread over.
    pub fn sampled([before, after]: [Measure; 2], [work_before, work_after]: [f64; 2]) -> Self {
        // If nothing changed, both runs estimate the same cost and the same weight of a sample.
        let variance = (before.variance + after.variance) / (work_before * work_after);
        // A handful of samples says little about its own variance, so the run with less work must not look surer.
        let own = before.variance / work_before.powi(2) + after.variance / work_after.powi(2);
        Self { before: before.value / work_before, after: after.value / work_after, variance: variance.max(own) }
    }

    /// From two means, each with the variance of that mean.
    pub fn measured([before, after]: [Measure; 2]) -> Self {
        Self { before: before.value, after: after.value, variance: before.variance + after.variance }
    }

    pub fn add(&mut self, other: Self, weight: f64) {
        self.before += other.before * weight;
        self.after += other.after * weight;
        self.variance += other.variance * weight * weight;
    }

    fn squared_score(&self, drift: f64) -> f64 {
        (self.after - self.before * drift).powi(2) / (self.variance * drift)
    }

    fn draws(&self) -> f64 {
        (self.before + self.after).powi(2) / self.variance
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// How much everything changed alike, where enough rows show it.
    pub drift: Option<f64>,
    /// How far the machine's speed is taken to vary where they do not, as a ratio.
    allowance: f64,
    scatter: f64,
    unevenness: f64,
}

impl Noise {
    /// `allowance` is absent for counts, which do not depend on the machine's speed.
    pub fn estimate(rows: &[Pair], allowance: Option<f64>) -> Self {
        let drift = allowance.and_then(|_| drift(rows));
        let sampled = rows.iter().filter(|row| row.variance > 0.0);
        let well_sampled = sampled.clone().filter(|row| row.draws() >= MIN_DRAWS_FOR_SCATTER);
        let mut scores: Vec<_> = well_sampled.map(|row| row.squared_score(drift.unwrap_or(1.0))).collect();
        scores.sort_by(f64::total_cmp);
        let median = scores.get(scores.len() / 2).filter(|_| scores.len() >= MIN_ROWS_FOR_SCATTER);
        Self {
            drift,
            allowance: 1.0 + allowance.unwrap_or(0.0),
            scatter: median.map_or(1.0, |median| (median / MEDIAN_SQUARE).max(1.0)),
            unevenness: if sampled.count() == 0 { 0.0 } else { unevenness(drift) },
        }
    }

    /// For the sum of all rows, which cannot be compared with the drift because it is the drift.
    pub fn of_total(self) -> Self {
        Self { drift: None, ..self }
    }

    /// For a sum that is judged by how other rows have moved.
    pub fn with_drift_of(self, others: &[Pair]) -> Self {
        let drift = self.drift.and_then(|_| drift(others));
        Self { drift, unevenness: self.unevenness.min(unevenness(drift)), ..self }
    }

    /// The lowest and the highest cost after that would still be noise, when `rows` rows are looked at.
    pub fn bounds(&self, pair: &Pair, rows: usize) -> (f64, f64) {
        let (low, high) = match self.drift {
            Some(drift) => (drift.min(1.0), drift.max(1.0)),
            None => (1.0 / self.allowance, self.allowance),
        };
        let deviations = (2.0 * (rows.max(1) as f64 / FALSE_ALARMS).ln()).sqrt();
        let margin = deviations * (pair.variance * self.scatter).sqrt().hypot(self.unevenness * pair.before);
        // Rounding must not make exact counts differ.
        let margin = margin.max(pair.before.abs() * 1e-9);
        (pair.before * low - margin, pair.before * high + margin)
    }
}

fn unevenness(drift: Option<f64>) -> f64 {
    UNEVENNESS.hypot(DRIFT_SPREAD * drift.map_or(0.0, f64::ln))
}

/// The ratio of the sums of the rows that agree with it. Absent if a few rows carry all the weight.
fn drift(rows: &[Pair]) -> Option<f64> {
    let ratio = |rows: &[&Pair]| {
        let (before, after) = rows.iter().fold((0.0, 0.0), |sum, row| (sum.0 + row.before, sum.1 + row.after));
        Some(after / before).filter(|ratio| ratio.is_finite() && *ratio > 0.0)
    };
    let sampled: Vec<_> = rows.iter().filter(|row| row.variance > 0.0).collect();
    let mut agreeing = sampled.clone();
    // The worst outliers go first, so that they cannot drag the ratio away from the rest.
    for limit in [1024.0, 256.0, 64.0, 32.0, 16.0, 12.0, 12.0] {
        let drift = ratio(&agreeing)?;
        let closer: Vec<_> = sampled.iter().copied().filter(|row| row.squared_score(drift) < limit).collect();
        if closer.is_empty() {
            return None;
        }
        agreeing = closer;
    }
    let weights = agreeing.iter().map(|row| row.before + row.after);
    let spread_over = weights.clone().sum::<f64>().powi(2) / weights.map(|weight| weight * weight).sum::<f64>();
    ratio(&agreeing).filter(|_| spread_over >= MIN_ROWS_FOR_DRIFT)
}
