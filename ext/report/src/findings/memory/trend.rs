//! How one line's live memory changed over the work of its processes, and whether that is the shape of a leak.

use crate::snapshots::{ENOUGH_FOR_A_TREND, Milestone};
use crate::text::share;

/// Of the growth that an even pace would give. Below it, the line did not grow in that stretch.
const MIN_PACE: f64 = 0.25;
/// The end is held to more, because warm-up slows down without ever quite stopping.
const MIN_LATE_PACE: f64 = 0.5;
/// A buffer that grows by half or more in each step gains at least this share of its growth in the last half.
const MIN_STEP_SHARE: f64 = 0.3;
/// Of the growth. What falls by more was garbage that waited for a major collection, or a request in flight.
const MAX_FALL: f64 = 0.25;
const MIN_LATE_DEVIATIONS: f64 = 2.0;

/// One line in one snapshot.
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub size: f64,
    pub variance: f64,
    pub objects: f64,
}

/// Which milestones of a process divide its work.
pub struct Stages {
    progress: Vec<f64>,
    pub half: usize,
    two_thirds: usize,
}

impl Stages {
    pub fn new(milestones: &[Milestone]) -> Self {
        let progress: Vec<_> = milestones.iter().map(|milestone| milestone.progress).collect();
        let last = progress.len().saturating_sub(1);
        let half = (1..last.saturating_sub(1)).rfind(|&at| progress[at] <= 0.55).unwrap_or(last / 2);
        let distance = |at: &usize| (progress[*at] - 2.0 / 3.0).abs();
        let two_thirds = (half..last).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(half);
        Self { progress, half, two_thirds }
    }

    /// Whether there are enough, and not all at the start, to see growth go on.
    pub fn can_confirm(&self) -> bool {
        self.progress.len() >= ENOUGH_FOR_A_TREND && self.progress[self.progress.len() - 2] >= 0.4
    }
}

/// The growth in one stretch of the work.
#[derive(Clone, Copy, Default)]
struct Stretch {
    growth: f64,
    /// What it would be if the line had grown at an even pace.
    even: f64,
    /// A leak keeps its samples, so only those that were added are a matter of chance.
    variance: f64,
}

impl Stretch {
    fn keeps(&self, pace: f64) -> bool {
        self.growth > 0.0 && self.growth >= pace * self.even
    }

    fn is_beyond_noise(&self) -> bool {
        self.growth > MIN_LATE_DEVIATIONS * self.variance.sqrt()
    }
}

/// The sum over processes.
#[derive(Clone, Copy, Default)]
pub struct Trend {
    pub from: f64,
    pub to: f64,
    /// Of the difference between the two.
    pub variance: f64,
    first_half: Stretch,
    /// From the half to the last snapshot but one, so that one request in flight at the end cannot pass for growth.
    middle: Stretch,
    last_half: Stretch,
    last_third: Stretch,
    fall: f64,
    /// Those that it had both at the half and at the end.
    objects: f64,
}

impl Trend {
    /// Adds a process, with one point for each of its milestones.
    pub fn add(&mut self, stages: &Stages, points: &[Point]) {
        let (last, half) = (points.len() - 1, stages.half);
        self.from += points[0].size;
        self.to += points[last].size;
        self.variance += points[0].variance + points[last].variance;
        self.objects += points[half].objects.min(points[last].objects);
        let stretches = [
            (&mut self.first_half, 0, half),
            (&mut self.middle, half, last.saturating_sub(1)),
            (&mut self.last_half, half, last),
            (&mut self.last_third, stages.two_thirds, last),
        ];
        for (stretch, from, to) in stretches {
            stretch.growth += points[to].size - points[from].size;
            stretch.even += (points[last].size - points[0].size) * (stages.progress[to] - stages.progress[from]);
            stretch.variance += (points[to].variance - points[from].variance).abs();
        }
        let (mut highest, mut fall) = (0.0_f64, 0.0_f64);
        for point in points {
            highest = highest.max(point.size);
            fall = fall.max(highest - point.size);
        }
        self.fall += fall;
    }

    pub fn growth(&self) -> f64 {
        self.to - self.from
    }

    /// Whether it grew early, never gave much back, and is still growing.
    pub fn is_steady(&self) -> bool {
        let late = &self.last_third;
        let goes_on = self.middle.keeps(MIN_PACE) && late.keeps(MIN_LATE_PACE) && late.is_beyond_noise();
        let steps_on = self.objects == 0.0
            && share(self.last_half.growth, self.growth()) >= MIN_STEP_SHARE
            && self.last_half.is_beyond_noise();
        self.first_half.keeps(MIN_PACE) && self.fall <= MAX_FALL * self.growth() && (goes_on || steps_on)
    }

    /// With two snapshots the last half is the whole, so this takes three.
    pub fn has_levelled_off(&self) -> bool {
        !self.last_half.keeps(MIN_PACE)
    }
}
