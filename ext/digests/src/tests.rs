use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, UNIX_EPOCH};

use profile::ProfileBuilder;
use profile::metadata::{Library, Metadata, Process};

use crate::cache::{Allowance, Cache, MAX_BYTES, MAX_FILES};
use crate::naming::application_files;
use crate::start::{Start, identity};

/// Longer than a tick of the clock that stamps files.
const TICK: Duration = Duration::from_millis(15);
/// The CRC-32 of `a` and a newline, by zlib.
const OF_A: &str = "ddeaa107";

struct App {
    _outer: tempfile::TempDir,
    root: PathBuf,
    cache: Cache,
}

impl App {
    fn with(files: &[&str]) -> Self {
        let outer = tempfile::tempdir().unwrap();
        let app =
            Self { root: outer.path().canonicalize().unwrap().join("app"), _outer: outer, cache: Cache::default() };
        for path in files.iter().map(|file| app.root.join(file)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "a\n").unwrap();
        }
        app
    }

    fn start(&self) -> Start {
        sleep(TICK);
        let time_ns = UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
        sleep(TICK);
        let folder_identity = identity(&fs::metadata(&self.root).unwrap());
        Start { time_ns, folder: self.root.clone(), folder_identity, script: String::new() }
    }

    fn digest(&self, file: &str, start: &Start) -> Option<String> {
        self.cache.digest(self.root.join(file), start, &mut Allowance(Duration::MAX))
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.root.join(from), self.root.join(to)).unwrap();
    }
}

#[test]
fn a_file_has_a_digest_until_anything_changes_what_its_path_leads_to() {
    let app =
        App::with(&["lib/same", "edited", "backdated", "replaced", "staged", "old/a", "new/a", "read/a", "next/a"]);
    let start = app.start();
    assert_eq!(["edited", "read/a"].map(|file| app.digest(file, &start).unwrap()), [OF_A; 2]);

    ["edited", "backdated"].iter().for_each(|file| fs::write(app.root.join(file), "b\n").unwrap());
    File::open(app.root.join("backdated")).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(9)).unwrap();
    for (from, to) in [("staged", "replaced"), ("old", "x"), ("new", "old"), ("read", "y"), ("next", "read")] {
        app.rename(from, to);
    }
    for file in ["edited", "backdated", "replaced", "old/a", "read/a", "missing"] {
        assert_eq!(app.digest(file, &start), None, "{file}");
    }
    assert_eq!(app.digest("lib/same", &start).unwrap(), OF_A);
}

#[test]
fn another_release_in_the_place_of_the_application_has_no_digests() {
    let app = App::with(&["a", "../release/a"]);
    let start = app.start();
    let elsewhere = Start { folder: "/".into(), script: String::new(), ..start };
    app.rename("../app", "../before");
    fs::rename(app.root.with_file_name("release"), &app.root).unwrap();
    for start in [start, elsewhere] {
        assert_eq!(Cache::default().digest(app.root.join("a"), &start, &mut Allowance(Duration::MAX)), None);
    }
}

#[test]
fn only_regular_files_within_the_size_are_read_and_no_link_is_followed() {
    let app = App::with(&["lib/a"]);
    symlink("lib/a", app.root.join("link")).unwrap();
    symlink("lib", app.root.join("linked")).unwrap();
    for (file, size) in [("largest", MAX_BYTES), ("huge", MAX_BYTES + 1)] {
        File::create(app.root.join(file)).unwrap().set_len(size).unwrap();
    }
    let start = app.start();
    let has_digest = ["lib/a", "largest", "huge", "lib", "link", "linked/a"].map(|it| app.digest(it, &start).is_some());
    assert_eq!(has_digest, [true, true, false, false, false, false]);
}

#[test]
fn short_profiles_fill_the_cache_bit_by_bit_up_to_its_limit() {
    let app = App::with(&["a"]);
    (0..=MAX_FILES).for_each(|name| fs::hard_link(app.root.join("a"), app.root.join(name.to_string())).unwrap());
    let start = app.start();
    let count = |allowed| {
        let mut allowance = Allowance(allowed);
        let paths = (0..=MAX_FILES).map(|name| app.root.join(name.to_string()));
        paths.filter_map(|path| app.cache.digest(path, &start, &mut allowance)).count()
    };
    assert_eq!([0, 200, 200].map(Duration::from_micros).map(count), [0, 8, 15]);
    assert_eq!(count(Duration::MAX), MAX_FILES);
}

#[test]
fn the_applications_files_are_those_under_its_root_that_no_library_has() {
    let own = ["/srv/app/a.rb", "/srv/app/gems/billing/a.rb", "/srv/app/engines/shop2/a.rb", "./bin/run"];
    let others = [
        "",
        "config.ru",
        "<internal:kernel>",
        "/srv/app",
        "/srv/app2/a.rb",
        "/srv/app/../a.rb",
        "/srv/app/vendor/a.rb",
        "/srv/app/.bundle/gems/rack-3.1.0/a.rb",
        "/srv/app/engines/shop/a.rb",
    ];
    let mut builder = ProfileBuilder::new(Vec::new());
    for file in own.iter().chain(&others) {
        ["one", "two"].iter().for_each(|name| _ = builder.frame(name, file, 1));
    }
    let paths = ["/srv", "/srv/app", "/srv/app/engines/shop"].map(String::from).into();
    let libraries = vec![Library { paths, ..Library::default() }].into();
    let mut profile = builder.finish();
    let start = Start { time_ns: 0, folder: "/srv/app".into(), folder_identity: (0, 0), script: "./bin/run".into() };
    let mut files_under = |root: &str| {
        let process =
            Process { app_root: root.into(), libraries: std::sync::Arc::clone(&libraries), ..Process::default() };
        profile.metadata = Some(Metadata { process, ..Metadata::default() });
        application_files(&profile, &start)
    };
    let (names, paths): (Vec<_>, Vec<_>) = files_under("/srv/app").into_iter().unzip();
    assert_eq!(names, own);
    assert_eq!(paths[3].to_str(), Some("/srv/app/bin/run"));
    assert_eq!(files_under(""), []);
}
