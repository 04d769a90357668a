//! All that is worked out for a summary, whether a page or a terminal shows it.

use std::sync::LazyLock;

use profile::Profile;
use profile::names::labels;

use crate::Result;
use crate::blame::Blame;
use crate::endpoints::{self, Endpoint};
use crate::filter::Selection;
use crate::findings::{self, Evidence, Finding};
use crate::grouping::{By, Grouping};
use crate::input::{Input, Progress};
use crate::merge::{Merged, Selected};
use crate::parallel::side_by_side;
use crate::sites::Sites;
use crate::slowest::{Slow, Slowest};
use crate::translate::Keep;
use crate::warnings::warnings;

pub struct Analysis<'a> {
    pub sites: &'a Sites<'a>,
    /// Another thread is working them out, and this waits for it.
    pub findings: &'a (dyn Fn() -> &'a [Finding] + Sync),
    pub warnings: Vec<String>,
    pub endpoints: Vec<Endpoint>,
    pub slowest: Vec<Slow>,
}

/// `label` takes the place of endpoints. `observe` sees each file, and `show` gets the result and the observer's state.
pub fn analyse<S, T>(
    (input, progress): (&Input, &Progress),
    (selection, label): (&Selection, Option<&str>),
    (mut state, observe): (S, impl Fn(&mut S, &Profile, &[Selected])),
    show: impl FnOnce(Analysis, S) -> T,
) -> Result<T> {
    let endpoint_label = label.unwrap_or(labels::ENDPOINT);
    let keys = [
        endpoint_label,
        labels::STATE,
        labels::EVENT,
        labels::GVL_HOLDER,
        labels::LOCK_HOLDER,
        labels::PEER,
        labels::EXCEPTION_TYPE,
        labels::ALLOCATION_CLASS,
        labels::RETAINER,
        labels::RETAINER_PATH,
    ];
    let (mut evidence, mut slowest) = (Evidence::new(endpoint_label), Slowest::default());
    let mut merged =
        Merged::read_with(input, selection, Keep::WithOperations(&keys), progress, |profile, selected| {
            observe(&mut state, profile, selected);
            evidence.add(profile, selected);
            slowest.add(profile, selected);
            Ok(())
        })?;
    merged.endpoint_label = endpoint_label.into();
    let by_clocks = label.is_none() && selection.keeps_requests_whole();
    let findings = LazyLock::new(|| findings::find(&merged, &evidence, by_clocks));
    let rest = || {
        let blame = Blame::new(&merged, Grouping::new(&merged, &By::Line, true));
        let analysis = Analysis {
            sites: &Sites::new(&blame),
            findings: &|| &findings,
            warnings: warnings(&merged),
            endpoints: endpoints::endpoints(&merged, by_clocks),
            slowest: slowest.finish(&blame, by_clocks),
        };
        show(analysis, state)
    };
    Ok(side_by_side(|| LazyLock::force(&findings), rest).1)
}
