//! Leaks, bloat and fragmentation.

mod bloat;
mod fragmentation;
mod leak;
mod trend;

pub use self::bloat::Peaks;
use super::finding::Finding;
use crate::sites::Sites;

pub fn find(sites: &Sites, peaks: &Peaks) -> Vec<Finding> {
    let mut findings = leak::find(sites);
    findings.extend(peaks.bloat(sites));
    findings.extend(fragmentation::find(sites));
    findings
}
