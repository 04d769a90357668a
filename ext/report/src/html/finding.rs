//! One thing that deserves a look, as the page shows it.

use serde::Serialize;

use super::blame::Line;
use crate::text::share;

#[derive(Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub title: &'static str,
    /// An endpoint, a thread, or a part of the process's memory.
    pub subject: Option<String>,
    pub detail: String,
    pub line: Option<Line>,
    /// The title of the sample type that shows its line in the flame graph.
    pub shown_by: &'static str,
}

/// A finding gives shares in whole numbers.
pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * share(part, whole))
}
