//! What the page says about memory: its findings, and the data of its cards.

mod bloat;
mod cards;
mod fragmentation;
mod leak;
mod sites;
mod trend;

pub use self::bloat::Peaks;
pub use self::cards::{resident_card, retainers_card};
pub use self::sites::Sites;
use super::finding::Finding;

pub struct Findings {
    /// These go before every other finding, the largest first.
    pub confirmed_leaks: Vec<Finding>,
    pub others: Vec<Finding>,
}

pub fn find(sites: &Sites, peaks: &Peaks) -> Findings {
    let (confirmed_leaks, mut others) = leak::find(sites);
    others.extend(peaks.bloat(sites));
    others.extend(fragmentation::find(&sites.blame.merged.run));
    Findings { confirmed_leaks, others }
}
