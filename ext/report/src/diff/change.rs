//! One cost in both runs, with its verdict.

use serde::Serialize;

use crate::grouping::Group;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Grew,
    Shrank,
    Noise,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub group: Group,
    /// Absent where the change is over all the work.
    pub endpoint: Option<String>,
    pub before: f64,
    pub after: f64,
    /// The range of `after` that would be noise.
    pub noise: (f64, f64),
    pub verdict: Verdict,
    /// The change beyond the drift, as a percentage of what its endpoint, or else everything, cost before.
    pub impact_percent: f64,
}

impl Change {
    /// Takes the verdict of its parts that are beyond noise, if those make up its own change. A whole has the noise of all
    /// its parts, so it can hide a change that is certain.
    pub(super) fn follow<'a>(&mut self, parts: impl Iterator<Item = (&'a Self, f64)>) {
        let certain = parts.filter(|(part, _)| part.verdict != Verdict::Noise);
        let (net, own) =
            (certain.map(|(part, weight)| (part.after - part.before) * weight).sum::<f64>(), self.after - self.before);
        if self.verdict == Verdict::Noise && own != 0.0 && (0.5..=3.0).contains(&(net / own)) {
            self.verdict = if own > 0.0 { Verdict::Grew } else { Verdict::Shrank };
            self.impact_percent = 100.0 * if self.before == 0.0 { 1.0 } else { own / self.before };
            self.noise =
                (self.noise.0.max(self.before - own.abs() / 2.0), self.noise.1.min(self.before + own.abs() / 2.0));
        }
    }
}
