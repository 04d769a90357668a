//! Keeps one profile type within the limits that a Pyroscope server has by default.
//!
//! They hold for its push API and for OTLP alike. A Collector may stand in between, so a sender of OTLP cannot tell
//! whether they apply, and always keeps to them.

mod labelling;
mod requests;
mod spans;
mod stacks;

use foldhash::HashSet;
use profile::names::labels::OVERFLOW;
use profile::{Profile, ValueType};

use crate::reduce::{self, Column, Encoded, Value};
pub use labelling::{Detail, ENDPOINT, MAX_LABELS, MAX_VALUE_BYTES, Naming, cut, is_same_name, label_name};
pub use requests::{check, paced};
pub use spans::{SPAN_ID, TRACE_ID, is_of_span};
pub use stacks::shorten_stacks;

const MAX_SAMPLES: usize = 16_000;
/// A tenant may send bursts of 2 MiB, counted as uncompressed pprof. A larger profile never gets through.
pub const MAX_BYTES: usize = 1_900_000;
/// For one profile type. Every combination of labels is a series, and a tenant may have 5,000.
const MAX_SERIES: usize = 500;

/// Encodes these columns in as much detail as fits. `None` if they have no samples.
pub fn encode(
    local: &Profile,
    columns: &[Column],
    period: (ValueType, i64),
    naming: &Naming,
    mut encode: impl FnMut(&Profile) -> Encoded,
) -> Result<Option<Encoded>, String> {
    for detail in Detail::ALL.into_iter().filter(|detail| *detail >= naming.most_detail) {
        let Some(mut profile) = project(local, columns, naming, detail) else { continue };
        if profile.samples.is_empty() {
            return Ok(None);
        }
        profile.period = Some(period.clone());
        if spans::are_in(&profile) {
            let (count, whole) = (profile.samples.len(), encode(&profile));
            if count <= MAX_SAMPLES && whole.size <= MAX_BYTES {
                return Ok(Some(whole));
            }
            let room = MAX_SAMPLES.min((count as f64 * MAX_BYTES as f64 / whole.size as f64) as usize);
            profile = spans::keep_heaviest(&profile, room / 2);
        }
        if let Some(fitted) = reduce::fit(profile, MAX_SAMPLES, MAX_BYTES, |profile| Ok(encode(profile)))? {
            return Ok(Some(fitted));
        }
    }
    Err(format!("one stack alone takes more than the {MAX_BYTES} bytes that Pyroscope accepts"))
}

/// `None` if this detail makes too many series.
fn project(local: &Profile, columns: &[Column], naming: &Naming, detail: Detail) -> Option<Profile> {
    let mut series = HashSet::default();
    let profile = reduce::project(local, columns, |set| {
        let mut relabelled = naming.relabel(local, set, columns, detail);
        if detail == Detail::Endpoints && series.len() >= MAX_SERIES - 1 && !series.contains(&relabelled.labels) {
            relabelled.labels = vec![(ENDPOINT.into(), Value::Text(OVERFLOW.into()))];
        } else if !series.contains(&relabelled.labels) {
            series.insert(relabelled.labels.clone());
        }
        if detail < Detail::Nothing {
            relabelled.labels.extend(spans::labels_of(local, set, naming.span_needs_trace));
        }
        relabelled
    });
    (series.len() <= MAX_SERIES).then_some(profile)
}
