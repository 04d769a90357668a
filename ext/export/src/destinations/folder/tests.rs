use std::time::SystemTime;

use super::*;

fn folder(path: &Path, max_bytes: u64) -> Folder {
    Folder::new(Config { path: path.as_os_str().as_encoded_bytes().into(), max_bytes, compression: Compression::GZIP })
}

fn write(folder: &Folder, second: i64, bytes: usize) -> String {
    let part = Part::new(file_name(second * 1_000_000_000), vec![0; bytes]);
    folder.send(&part).unwrap();
    part.label
}

fn names(path: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(path).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_cap_removes_the_oldest_of_its_own_files_and_no_others() {
    let root = tempfile::tempdir().unwrap();
    let own = file_name(0);
    let foreign = ["cpu.pprof", "datadog-profiling-baseline.pprof", &format!("{own}.bak"), &format!("copy of {own}")];
    foreign.iter().for_each(|name| fs::write(root.path().join(name), [0; 5000]).unwrap());
    std::os::unix::fs::symlink("cpu.pprof", root.path().join(&own)).unwrap();
    let before = names(root.path());

    let folder = folder(root.path(), 1000);
    let written: Vec<_> = (1..=20).map(|second| write(&folder, second, 300)).collect();

    let mut expected = [&before[..], &written[17..]].concat();
    expected.sort();
    assert_eq!(names(root.path()), expected);
}

#[test]
fn the_newest_file_stays_even_if_it_is_over_the_cap() {
    let root = tempfile::tempdir().unwrap();
    let folder = folder(root.path(), 10);
    write(&folder, 1, 300);
    let newest = write(&folder, 2, 300);
    assert_eq!(names(root.path()), [newest]);
}

#[test]
fn several_writers_stay_under_one_cap() {
    let root = tempfile::tempdir().unwrap();
    let writers = [(); 8].map(|()| folder(root.path(), 20_000));
    for (second, writer) in writers.iter().cycle().take(800).enumerate() {
        write(writer, second as i64, 100);
        assert!(names(root.path()).len() <= 208);
    }
    assert!(names(root.path()).len() >= 180);
}

#[test]
fn stale_temporary_files_are_removed_and_fresh_ones_are_not() {
    let root = tempfile::tempdir().unwrap();
    let [stale, fresh] = [1, 2].map(|second| temporary_name(&file_name(second)));
    for name in [&stale, ".other.tmp"] {
        File::create(root.path().join(name)).unwrap().set_modified(SystemTime::now() - STALE * 2).unwrap();
    }
    File::create(root.path().join(&fresh)).unwrap();
    let written = write(&folder(root.path(), 0), 3, 1);
    assert_eq!(names(root.path()), [&fresh, ".other.tmp", &written]);
}

#[test]
fn a_probe_leaves_nothing_behind() {
    let root = tempfile::tempdir().unwrap();
    assert_eq!(folder(&root.path().join("a/b"), 0).probe().unwrap(), "it can be created");
    assert_eq!(folder(root.path(), 0).probe().unwrap(), "it can be written to");
    assert!(names(root.path()).is_empty());
}
