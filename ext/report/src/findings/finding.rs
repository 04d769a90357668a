//! One thing that is worth fixing.

use serde::Serialize;

use crate::blame::Line;
use crate::text::share;

/// The most that a fix would save, over all the profiles.
#[derive(Clone, Copy)]
pub enum Saving {
    Nanoseconds(f64),
    Bytes(f64),
    /// Memory that is still growing, so that there is no end to what a fix saves.
    GrowingBytes(f64),
    /// Live objects, where their size was not recorded.
    Unknown,
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub title: &'static str,
    pub endpoint: Option<String>,
    /// Where it has no endpoint: a thread, or a part of the process's memory.
    pub subject: Option<String>,
    /// The evidence.
    pub detail: String,
    pub remedy: &'static str,
    pub line: Option<Line>,
    #[serde(skip)]
    pub saving: Saving,
    /// The title of the sample type that shows its line in the flame graph.
    pub shown_by: &'static str,
}

/// A finding gives shares in whole numbers.
pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * share(part, whole).min(1.0))
}
