//! Reads the symbols of one library.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

const MAX_NAME_BYTES: usize = 1024;

/// The names of the wanted functions by their addresses, from the library and from the file of its debug symbols.
pub fn names(path: &Path, build_id: &str, is_wanted: impl Fn(u64) -> bool) -> BTreeMap<u64, String> {
    let of_debug =
        build_id.split_at_checked(2).map(|(head, rest)| format!("/usr/lib/debug/.build-id/{head}/{rest}.debug"));
    let mut names = BTreeMap::new();
    for path in [path.into()].into_iter().chain(of_debug.map(PathBuf::from)) {
        read(&path, build_id, &is_wanted, &mut names);
    }
    names
}

/// A file that has been replaced since it was loaded has another build ID, and would give wrong names.
fn read(path: &Path, build_id: &str, is_wanted: impl Fn(u64) -> bool, names: &mut BTreeMap<u64, String>) -> Option<()> {
    let bytes = ReadCache::new(File::open(path).ok()?);
    let file = object::File::parse(&bytes).ok()?;
    let own_id: String = file.build_id().ok()?.unwrap_or_default().iter().map(|byte| format!("{byte:02x}")).collect();
    (own_id == build_id).then_some(())?;
    // Of several names for one function, the exported ones are those that people know.
    for symbol in file.dynamic_symbols().chain(file.symbols()) {
        if symbol.kind() == SymbolKind::Text
            && symbol.is_definition()
            && is_wanted(symbol.address())
            && let Ok(name @ [_, ..]) = symbol.name_bytes()
        {
            names.entry(symbol.address()).or_insert_with(|| readable(&String::from_utf8_lossy(name)));
        }
    }
    Some(())
}

fn readable(symbol: &str) -> String {
    let of_rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    let of_cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        symbol
            .starts_with("_Z")
            .then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok())?
    };
    // The compiler's pieces and copies of a function, such as `inflate.cold`, are that function.
    let name = of_rust
        .or_else(of_cpp)
        .unwrap_or_else(|| symbol.split(['.', '@']).find(|part| !part.is_empty()).unwrap_or(symbol).into());
    name.char_indices().take_while(|(at, _)| *at < MAX_NAME_BYTES).map(|(_, letter)| letter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_names_as_their_authors_did() {
        assert_eq!(readable("_ZN4sass6Parser5parseEv"), "sass::Parser::parse");
        assert_eq!(readable("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(readable("inflate_fast.part.0"), "inflate_fast");
        assert_eq!(readable("i"), "i");
    }

    #[test]
    fn trusts_only_the_file_that_was_loaded() {
        let path = std::env::current_exe().unwrap();
        let bytes = std::fs::read(&path).unwrap();
        let id = object::File::parse(&*bytes).unwrap().build_id().unwrap().unwrap_or_default();
        let id: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        assert!(names(&path, &id, |_| true).values().any(|name| name == "main"));
        assert!(names(&path, "0123abcd", |_| true).is_empty());
    }
}
