//! Gives the C functions in a profile their names. It reads files, so it is not for the application's threads.

#![forbid(unsafe_code)]

mod table;

use std::collections::BTreeMap;
use std::path::Path;

use profile::names::UNNAMED_NATIVE;
use profile::{Function, LocationId, Mapping, Profile, StringId};

fn add_string(profile: &mut Profile, text: String) -> StringId {
    profile.strings.push(text);
    StringId(profile.strings.len() as u32 - 1)
}

/// A function that no symbol names is called after its library and its address there. Its file then has the build ID.
pub fn name_native_functions(profile: &mut Profile) {
    let mut libraries = BTreeMap::<_, BTreeMap<u64, usize>>::new();
    for (place, function) in profile.functions.iter().enumerate() {
        if profile.string(function.name).starts_with(UNNAMED_NATIVE) {
            let address = u64::from(function.start_line as u32);
            libraries.entry((function.file, function.name)).or_default().insert(address, place);
        }
    }
    for ((path, marker), functions) in libraries {
        name_library(profile, path, marker, &functions);
    }
}

/// `functions` are the places of its functions in the profile, by their addresses.
fn name_library(profile: &mut Profile, path: StringId, marker: StringId, functions: &BTreeMap<u64, usize>) {
    let (file, build_id) = (profile.string(path).to_owned(), profile.string(marker)[UNNAMED_NATIVE.len()..].to_owned());
    let mut names = table::names(Path::new(&file), &build_id, |address| functions.contains_key(&address));
    let (mut unnamed, mut file_of_unnamed) = (BTreeMap::new(), None);
    for (&address, &place) in functions {
        let (name, file) = names.remove(&address).map(|name| (name, path)).unwrap_or_else(|| {
            unnamed.insert(place, address);
            let described = || if build_id.is_empty() { file.clone() } else { format!("{file} (build ID {build_id})") };
            let name = format!("{}+{address:#x}", file.rsplit('/').next().unwrap_or_default());
            (name, *file_of_unnamed.get_or_insert_with(|| add_string(profile, described())))
        });
        profile.functions[place] = Function { name: add_string(profile, name), file, start_line: 0 };
    }
    if !unnamed.is_empty() {
        let locations = (0..).map(LocationId).zip(&profile.locations);
        let addresses = locations.filter_map(|(id, at)| Some((id, *unnamed.get(&at.function.index())?))).collect();
        let build_id = add_string(profile, build_id);
        profile.mappings.push(Mapping { path, build_id, addresses });
    }
}
