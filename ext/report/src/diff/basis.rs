//! The grouping that both runs have the data for. It differs from the one asked for only with another profiler's files.

use foldhash::HashSet;
use profile::origin::Gap;

use super::sides::{Side, Sides};
use crate::caveats::{NO_FILES, Shown, caveats, lacks_app};
use crate::grouping::By;
use crate::merge::Merged;
use crate::source::Owner;
use crate::warnings::ESTIMATED;

const BY_METHOD: &str = "The stacks of a run lack lines, so methods are compared.";
const NO_SHARED_FILES: &str = "\
    The runs have no file of the application in common, so their rows do not match. If one has whole paths, give its \
    folder with --app-root.";

pub struct Basis {
    pub by: By,
    pub app: bool,
    pub caveats: Vec<String>,
}

fn lacks_lines(merged: &Merged) -> bool {
    let has_none = || merged.tables.locations.iter().all(|location| location.line == 0);
    merged.run.lacks(Gap::LinesOfStacks) || (merged.run.foreign_files > 0 && has_none())
}

fn app_files(side: &Side) -> HashSet<&str> {
    side.merged.sources.iter().filter(|source| source.owner == Owner::App).map(|source| &*source.path).collect()
}

impl Basis {
    pub fn of(Sides { sides, .. }: &Sides, by: &By, app: bool) -> Self {
        let any = |test: fn(&Merged) -> bool| sides.iter().any(|side| test(&side.merged));
        let by_method = *by == By::Line && any(lacks_lines);
        let is_apart = any(|merged| merged.run.foreign_files > 0)
            && !any(lacks_app)
            && app_files(&sides[0]).is_disjoint(&app_files(&sides[1]));
        let own = [
            (by_method, BY_METHOD),
            (app && any(lacks_app), NO_FILES),
            (is_apart, NO_SHARED_FILES),
            (any(|merged| merged.run.is_estimated), ESTIMATED),
        ];
        let mut all: Vec<String> = own.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into()).collect();
        for Side { merged, column } in sides {
            let shown = Shown { kind: Some(&merged.tables.sample_types[*column].name), has_lines: false };
            let added: Vec<_> = caveats(merged, shown).into_iter().filter(|caveat| !all.contains(caveat)).collect();
            all.extend(added);
        }
        Self {
            by: if by_method { By::Method } else { by.clone() },
            app: app && !any(|merged| merged.run.lacks(Gap::Stacks) || lacks_app(merged)),
            caveats: all,
        }
    }
}
