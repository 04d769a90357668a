//! Finds the files of a merge on this machine, and judges whether they are still those that were profiled.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::costs::Costs;
use super::reading::{Text, Unread, read};
use crate::merge::Merged;
use crate::source::Owner;
use crate::text::short;

/// What the profiles say of one path.
#[derive(Default)]
struct Known<'a> {
    is_app: bool,
    /// Each release can have the file in another folder.
    recorded: BTreeSet<&'a str>,
    last_line: i32,
}

pub struct Found {
    /// Absent if the file is missing, or was not read.
    pub lines: Option<Vec<String>>,
    pub warning: Option<String>,
}

pub struct Files<'a> {
    merged: &'a Merged,
    root: Option<&'a str>,
    known: HashMap<&'a str, Known<'a>>,
}

impl<'a> Files<'a> {
    /// `root` is where the user says that the application is now.
    pub fn new(merged: &'a Merged, costs: &Costs<'a>, root: Option<&'a str>) -> Self {
        let mut known = HashMap::<_, Known>::default();
        for (function, source) in merged.tables.functions.iter().zip(&merged.sources) {
            let file = known.entry(source.path.as_str()).or_default();
            file.is_app |= source.owner == Owner::App;
            file.recorded.insert(merged.tables.string(function.file));
        }
        for &(path, line) in costs.lines.keys() {
            known.entry(path).and_modify(|file| file.last_line = file.last_line.max(line));
        }
        Self { merged, root, known }
    }

    pub fn is_app(&self, path: &str) -> bool {
        self.known[path].is_app
    }

    /// Where the file may be, the likeliest first.
    fn places(&self, path: &str) -> Vec<PathBuf> {
        let (file, process) = (&self.known[path], self.merged.run.process.as_ref());
        let app_root = self.merged.app_root.as_deref().or(process.map(|process| &*process.app_root));
        let app_root = Path::new(app_root.unwrap_or_default());
        // Engines and vendored gems move with the application.
        let vendored = || file.recorded.iter().find_map(|recorded| Path::new(recorded).strip_prefix(app_root).ok());
        let in_app = if file.is_app { Some(Path::new(path)) } else { vendored() };
        let moved = in_app.map(|rest| Path::new(self.root.unwrap_or(".")).join(rest));
        let recorded = file.recorded.iter().rev().map(|recorded| app_root.join(recorded));
        match self.root {
            Some(_) => moved.into_iter().chain(recorded).collect(),
            None => recorded.chain(moved).collect(),
        }
    }

    pub fn find(&self, path: &str) -> Found {
        let file = &self.known[path];
        let digests = file.recorded.iter().filter_map(|recorded| self.merged.run.source_digests.get(*recorded));
        let digests: BTreeSet<_> = digests.flatten().map(Option::as_deref).collect();
        let (mut best, mut refusal) = (None, None);
        for place in self.places(path) {
            match read(&place) {
                Ok(text) if digests.contains(&Some(&*text.digest)) => {
                    best = Some(text);
                    break;
                }
                Ok(text) => best = best.or(Some(text)),
                Err(Unread::Because(reason)) => refusal = refusal.or(Some(reason)),
                Err(Unread::Absent) => {}
            }
        }
        let words = match (&best, refusal) {
            (Some(text), _) => self.doubt(path, text, &digests),
            (None, Some(reason)) => Some(format!("{reason}, so its source is not shown.")),
            (None, None) => Some(self.absence(path)),
        };
        Found { lines: best.map(|text| text.lines), warning: words.map(|words| format!("{} {words}", short(path))) }
    }

    fn absence(&self, path: &str) -> String {
        let file = &self.known[path];
        let recorded = short(file.recorded.last().unwrap_or(&path));
        match self.root {
            _ if path.starts_with(['<', '(']) || path == "-e" => "is not a file, so its source is not shown.".into(),
            _ if !file.is_app => format!("was not found at {recorded}."),
            _ if path.starts_with('/') => {
                "was not found. If it has moved, give its old folder with --app-root and its new one with --source-root."
                    .into()
            }
            Some(root) => format!("was not found at {recorded}, nor under {}.", short(root)),
            None => format!(
                "was not found at {recorded}, nor in the current folder. Give the application's folder with --source-root."
            ),
        }
    }

    /// Whether a gem's file was recorded in folders such as `rack-2.2.8` and `rack-3.1.0`.
    fn has_several_versions(&self, path: &str) -> bool {
        let (file, rest) = (&self.known[path], path.find('/').map_or(path, |at| &path[at..]));
        let folders = file.recorded.iter().filter_map(|recorded| recorded.strip_suffix(rest)?.rsplit('/').next());
        !file.is_app && folders.collect::<BTreeSet<_>>().len() > 1
    }

    /// `digests` has `None` if some profile has frames in the file and no digest of it.
    fn doubt(&self, path: &str, text: &Text, digests: &BTreeSet<Option<&str>>) -> Option<String> {
        let (versions, last_line) = (digests.iter().flatten().count(), self.known[path].last_line);
        let is_newer = self.merged.run.date().zip(text.modified_ns).is_some_and(|(start, at)| at > start.into());
        let what = if versions > 1 || self.has_several_versions(path) {
            return Some(
                "differs between the profiles, so the costs of its versions are mixed. Choose the profiles of one \
                 release."
                    .into(),
            );
        } else if versions == 1 && !digests.contains(&Some(&*text.digest)) {
            "has changed since the profile".into()
        } else if versions == 1 && !digests.contains(&None) {
            return None;
        } else if last_line as usize > text.lines.len() {
            format!("may have changed since the profile, which has a cost at line {last_line}, past its end")
        } else if is_newer {
            "may have changed since the profile, as it is newer".into()
        } else {
            return None;
        };
        Some(format!("{what}. Costs can be beside the wrong lines."))
    }
}
