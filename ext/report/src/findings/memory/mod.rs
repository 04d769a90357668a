//! Leaks, bloat and fragmentation.

mod bloat;
mod fragmentation;
mod leak;
mod trend;

pub use self::bloat::Peaks;
use super::finding::Finding;
use super::stacks::Traits;
use crate::sites::Sites;

pub fn find(sites: &Sites, peaks: &Peaks, traits: &[Traits]) -> Vec<Finding> {
    let mut findings = leak::find(sites);
    findings.extend(peaks.bloat(sites, traits));
    findings.extend(fragmentation::find(sites));
    findings
}
