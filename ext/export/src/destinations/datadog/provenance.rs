//! `code-provenance.json`, by which Datadog tells the code of libraries from the application's own.

use std::collections::BTreeSet;
use std::path::Path;

use profile::Profile;
use profile::metadata::Library;
use serde_json::json;

/// Beside its folders, a gem has the wrappers of its executables, and the standard library has Ruby's shared object.
/// Only those that frames show matter, and the frames are enough to tell them.
pub fn of(profile: &Profile, libraries: &[Library]) -> Vec<u8> {
    let files: BTreeSet<_> = profile.functions.iter().map(|function| function.file).collect();
    let files: Vec<_> = files.into_iter().map(|file| profile.string(file)).collect();
    let executables: Vec<_> = files.iter().copied().filter_map(executable).collect();

    let describe = |library: &Library| {
        let mut paths: Vec<_> = library.paths.iter().map(String::as_str).collect();
        if library.kind == "standard library" {
            paths.extend(files.iter().copied().filter(|file| is_shared_ruby(file)));
        }
        for own in executables.iter().filter(|own| library.paths.iter().any(|path| path == own.root)) {
            let is_in_a_library =
                |file| libraries.iter().flat_map(|it| &it.paths).any(|it| Path::new(file).starts_with(it));
            let wrappers = executables.iter().filter(|other| other.name == own.name && !is_in_a_library(other.path));
            paths.extend(wrappers.map(|wrapper| wrapper.path));
        }
        json!({ "kind": library.kind, "name": library.name, "version": library.version, "paths": paths })
    };
    json!({ "v1": libraries.iter().map(describe).collect::<Vec<_>>() }).to_string().into_bytes()
}

/// The file `root/bin/name` or `root/exe/name`.
struct Executable<'a> {
    path: &'a str,
    root: &'a str,
    name: &'a str,
}

fn executable(path: &str) -> Option<Executable<'_>> {
    let (folder, name) = path.rsplit_once('/')?;
    let (root, last) = folder.rsplit_once('/').unwrap_or(("", folder));
    matches!(last, "bin" | "exe").then_some(Executable { path, root, name })
}

fn is_shared_ruby(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with("libruby") && (name.contains(".so") || name.ends_with(".dylib"))
}
