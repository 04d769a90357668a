//! Tells the application's files from those of gems and of Ruby.

use profile::metadata::Process;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    App,
    Library(String),
    /// A placeholder frame.
    #[default]
    Nobody,
}

#[derive(Clone, Debug, Default)]
pub struct Source {
    pub owner: Owner,
    /// The same in every release and on every machine: `app/models/user.rb`, `rack/lib/rack.rb`.
    pub path: String,
}

pub const STDLIB: &str = "stdlib";
pub const SYSTEM: &str = "(system)";
pub const RAILS: [&str; 12] = [
    "actioncable",
    "actionmailbox",
    "actionmailer",
    "actionpack",
    "actiontext",
    "actionview",
    "activejob",
    "activemodel",
    "activerecord",
    "activestorage",
    "activesupport",
    "railties",
];

fn under<'a>(file: &'a str, folder: &str) -> Option<&'a str> {
    let rest = file.strip_prefix(folder.trim_end_matches('/')).filter(|_| !folder.is_empty())?;
    if rest.is_empty() { file.rsplit('/').next() } else { rest.strip_prefix('/') }
}

impl Source {
    pub fn of(file: &str, process: &Process, app_root: &str) -> Self {
        if file.is_empty() {
            return Self::default();
        }
        let in_app = under(file, app_root);
        // A gem that is being worked on is its own application.
        let holds_app = |folder: &str| in_app.is_some() && under(app_root, folder).is_some();
        let folders =
            process.libraries.iter().flat_map(|library| library.paths.iter().map(move |path| (library, path)));
        let listed = folders
            .filter_map(|(library, folder)| Some((library, folder, under(file, folder)?)))
            .filter(|(_, folder, _)| !holds_app(folder))
            .max_by_key(|(_, folder, _)| folder.len());
        match (listed, Self::by_convention(file, in_app), in_app) {
            (Some((library, ..)), Some(source), _) if library.name == STDLIB => source,
            (Some((library, _, rest)), ..) => Self::library(&library.name, rest),
            (None, Some(source), _) => source,
            (None, None, Some(rest)) => Self::app(rest),
            (None, None, None) if is_system(file) => Self { owner: Owner::Library(SYSTEM.into()), path: file.into() },
            (None, None, None) => Self::app(file.strip_prefix("./").unwrap_or(file)),
        }
    }

    fn app(path: &str) -> Self {
        Self { owner: Owner::App, path: path.into() }
    }

    fn library(name: &str, rest: &str) -> Self {
        Self { owner: Owner::Library(name.into()), path: format!("{name}/{rest}") }
    }

    /// Where package managers put things, for libraries that the profile does not list.
    fn by_convention(file: &str, in_app: Option<&str>) -> Option<Self> {
        if file.starts_with("<internal:") {
            return Some(Self { owner: Owner::Library(STDLIB.into()), path: file.into() });
        }
        // vernier's spellings: `gem:rack-3.1.0:lib/rack.rb` and `rubylib:3.3.6:set.rb`.
        match file.splitn(3, ':').collect::<Vec<_>>()[..] {
            ["gem", "-", ""] => return Some(Self { owner: Owner::Library("(unnamed gem)".into()), path: file.into() }),
            ["gem", folder, rest] => return Some(Self::library(gem_name(folder).unwrap_or(folder), rest)),
            ["rubylib", _, rest] => return Some(Self::library(STDLIB, rest)),
            _ => {}
        }
        // `exec` loads the profiler by its path, so no profile lists it.
        if let Some(at) = file.rfind("/lib/datadog_profiling").or_else(|| file.rfind("/lib/datadog-profiling.rb")) {
            return Some(Self::library("datadog-profiling", &file[at + 1..]));
        }
        let path = format!("/{}", in_app.unwrap_or(file));
        let gem = path.rmatch_indices("/gems/").find_map(|(at, marker)| {
            let (folder, rest) = path[at + marker.len()..].split_once('/')?;
            Some(Self::library(gem_name(folder)?, rest))
        });
        // A checkout of Rails can be on the load path with no gem for it.
        let of_rails = || {
            let folders = path.match_indices("/lib/").filter(|_| in_app.is_none_or(|rest| rest.starts_with("vendor/")));
            let mut named = folders.filter_map(|(at, _)| Some((path[..at].rsplit('/').next()?, &path[at + 1..])));
            named.find(|(name, _)| RAILS.contains(name)).map(|(name, rest)| Self::library(name, rest))
        };
        let go_module = || {
            let (module, rest) = path.split_once("/pkg/mod/")?.1.split_once('@')?;
            Some(Self::library(module, rest.split_once('/')?.1))
        };
        let with_ruby = || {
            let (folder, rest) = path.split_once("/lib/ruby/")?.1.split_once('/')?;
            match folder {
                // A distribution's packages have no folder of their own but the one that they are required by.
                "vendor_ruby" => {
                    Some(Self { owner: Owner::Library(rest.split(['/', '.']).next()?.into()), path: rest.into() })
                }
                _ => folder.starts_with(|first: char| first.is_ascii_digit()).then(|| Self::library(STDLIB, rest)),
            }
        };
        gem.or_else(of_rails).or_else(go_module).or_else(with_ruby)
    }
}

/// `rack-test` from `rack-test-2.1.0`, or from Bundler's checkout `rack-test-0123456789ab`.
fn gem_name(folder: &str) -> Option<&str> {
    let is_version = |part: &str| {
        let is_commit = part.len() == 12 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_commit || (part.starts_with(|first: char| first.is_ascii_digit()) && part.contains('.'))
    };
    let mut dashes = folder.match_indices('-').map(|(at, _)| at);
    dashes.find(|at| folder[at + 1..].split('-').next().is_some_and(is_version)).map(|at| &folder[..at])
}

fn is_system(file: &str) -> bool {
    let in_system_folder = ["/usr/lib/", "/usr/local/lib/", "/lib/"].iter().any(|folder| file.starts_with(folder));
    let is_command = file.starts_with('/') && file.rsplit('/').nth(1) == Some("bin");
    in_system_folder || is_command || is_binary(file) || file.starts_with("(eval")
}

/// Whether it is the library of a native frame.
pub fn is_binary(file: &str) -> bool {
    file.ends_with(".so") || file.contains(".so.") || file.contains(" (build ID ")
}

#[cfg(test)]
mod tests {
    use profile::metadata::Library;

    use super::*;

    #[test]
    fn finds_the_owner_of_a_file() {
        let library =
            |name: &str, path: &str| Library { name: name.into(), paths: vec![path.into()], ..Library::default() };
        let libraries = vec![library("shop", "/srv/shop"), library("pay", "/srv/shop/engines/pay")];
        let process = Process { libraries: libraries.into(), ..Process::default() };
        for (file, owner, path) in [
            ("/srv/shop/app/user.rb", None, "app/user.rb"),
            ("/srv/shop/gems/tools/x.rb", None, "gems/tools/x.rb"),
            ("./script.rb", None, "script.rb"),
            ("/srv/shopping/x.rb", None, "/srv/shopping/x.rb"),
            ("/srv/shop/engines/pay/lib/pay.rb", Some("pay"), "pay/lib/pay.rb"),
            ("/srv/shop/vendor/ruby/3.4.0/gems/http-2-1.0.2/lib/a.rb", Some("http-2"), "http-2/lib/a.rb"),
            ("/x/lib/ruby/gems/3.4.0/bundler/gems/rails-abcdef012345/a.rb", Some("rails"), "rails/a.rb"),
            ("/opt/lib/ruby/3.4.0/set.rb", Some("stdlib"), "stdlib/set.rb"),
            ("/usr/lib/ruby/vendor_ruby/rack/etag.rb", Some("rack"), "rack/etag.rb"),
            ("/x/lib/datadog_profiling.rb", Some("datadog-profiling"), "datadog-profiling/lib/datadog_profiling.rb"),
            ("/x/rails/activejob/lib/active_job.rb", Some("activejob"), "activejob/lib/active_job.rb"),
            ("<internal:kernel>", Some("stdlib"), "<internal:kernel>"),
            ("gem:rack-test-2.1.0:lib/rack/test.rb", Some("rack-test"), "rack-test/lib/rack/test.rb"),
            ("rubylib:3.3.6:net/http.rb", Some("stdlib"), "stdlib/net/http.rb"),
            ("gems/puma-6.4.0/lib/puma.rb", Some("puma"), "puma/lib/puma.rb"),
            ("/usr/bin/bundle", Some("(system)"), "/usr/bin/bundle"),
            ("/opt/libx.so (build ID 3f)", Some("(system)"), "/opt/libx.so (build ID 3f)"),
            ("/go/pkg/mod/golang.org/x/net@v1.2.3/a.go", Some("golang.org/x/net"), "golang.org/x/net/a.go"),
        ] {
            let source = Source::of(file, &process, "/srv/shop/");
            assert_eq!(source.owner, owner.map_or(Owner::App, |name| Owner::Library(name.into())), "{file}");
            assert_eq!(source.path, path);
        }
    }
}
