use std::time::SystemTime;

use super::cap::{FEW, STALE, TALLY};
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

fn crowd(path: &Path, files: usize, bytes: usize) {
    (0..files).for_each(|number| fs::write(path.join(file_name(number as i64)), vec![0; bytes]).unwrap());
}

fn total(path: &Path) -> u64 {
    names(path).iter().filter(|name| *name != TALLY).map(|name| fs::metadata(path.join(name)).unwrap().len()).sum()
}

#[test]
fn processes_that_each_write_once_stay_under_the_cap_and_seldom_list_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let (mut listings, mut before) = (0, 0);
    for second in 0..1500 {
        write(&folder(root.path(), 1 << 20), second, 3000);
        let tally = fs::metadata(root.path().join(TALLY)).map_or(0, |tally| tally.len());
        listings += usize::from(tally < std::mem::replace(&mut before, tally));
        assert!(second % 10 != 0 || total(root.path()) <= 1 << 20);
    }
    assert!(total(root.path()) > 900_000);
    assert!((25..=40).contains(&listings), "{listings}");
}

#[test]
fn a_crowded_folder_that_has_no_tally_is_listed_only_if_it_seems_full() {
    let root = tempfile::tempdir().unwrap();
    crowd(root.path(), 20 * FEW, 1000);
    let before = total(root.path());
    write(&folder(root.path(), 100 << 20), 1, 1000);
    // A listing would have put the true size in the tally.
    assert!(fs::metadata(root.path().join(TALLY)).unwrap().len() > 50 << 10);
    assert_eq!(total(root.path()), before + 1000);

    fs::remove_file(root.path().join(TALLY)).unwrap();
    write(&folder(root.path(), 200_000), 2, 1000);
    assert_eq!(total(root.path()), 180_000);
}

#[test]
fn a_tally_that_is_too_high_deletes_nothing() {
    let root = tempfile::tempdir().unwrap();
    crowd(root.path(), 3, 1000);
    File::create(root.path().join(TALLY)).unwrap().set_len(1 << 20).unwrap();
    write(&folder(root.path(), 100_000), 1, 1000);
    assert_eq!((names(root.path()).len(), total(root.path())), (4, 4000));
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
