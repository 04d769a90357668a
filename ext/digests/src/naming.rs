//! Finds the application's own files among those that a profile's frames name. It reads no file.

use std::path::{Component, Path, PathBuf};

use foldhash::HashSet;
use profile::Profile;

use crate::start::Start;

/// Each comes as its frames name it, and by its whole path.
pub fn application_files(profile: &Profile, start: &Start) -> Vec<(String, PathBuf)> {
    let Some(process) = profile.metadata.as_ref().map(|metadata| &metadata.process) else { return Vec::new() };
    let root = Path::new(&process.app_root);
    // A library that holds the application is a gem that is being worked on.
    let folders = process.libraries.iter().flat_map(|library| &library.paths);
    let libraries: Vec<_> =
        folders.filter_map(|folder| below(root, Path::new(folder))).filter(|rest| !is_vendored(rest)).collect();
    let own = |name: &str| {
        // Any other relative name may be from any folder that the process has been in.
        let script = (name == start.script).then(|| start.folder.join(name));
        let path = script.as_deref().unwrap_or(Path::new(name));
        let rest = below(root, path).filter(|rest| !is_vendored(rest))?;
        libraries.iter().all(|library| !rest.starts_with(library)).then(|| (name.into(), root.join(rest)))
    };
    let mut seen = HashSet::default();
    let files = profile.functions.iter().map(|function| function.file).filter(|&file| seen.insert(file));
    files.filter_map(|file| own(profile.string(file))).collect()
}

fn below<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    let rest = path.strip_prefix(root).ok().filter(|rest| root.is_absolute() && !rest.as_os_str().is_empty())?;
    rest.components().all(|part| matches!(part, Component::Normal(_))).then_some(rest)
}

/// Bundler and RubyGems install into `gems/NAME-VERSION`, wherever they are told to keep that.
fn is_vendored(rest: &Path) -> bool {
    let is_versioned = |folder: &[u8]| folder.windows(2).any(|pair| pair[0] == b'-' && pair[1].is_ascii_digit());
    let mut pairs = rest.iter().zip(rest.iter().skip(1));
    rest.starts_with("vendor") || pairs.any(|(outer, inner)| outer == "gems" && is_versioned(inner.as_encoded_bytes()))
}
