//! For how long the CPU limit of a container has kept this process from running.

use std::fs;
use std::path::{Path, PathBuf};

/// The file of statistics of the nearest control group that has a limit.
pub struct CpuLimit(PathBuf);

impl CpuLimit {
    pub fn find() -> Option<Self> {
        cfg!(linux).then(|| Self::under(Path::new("/")))?
    }

    /// A container often sees its own group as the root, under a path that is the host's. So ancestors are tried too.
    fn under(root: &Path) -> Option<Self> {
        let groups = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
        groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')).find_map(|(controllers, group)| {
            let (mount, quota) = match controllers {
                "" => ("sys/fs/cgroup", "cpu.max"),
                _ if controllers.split(',').any(|name| name == "cpu") => ("sys/fs/cgroup/cpu", "cpu.cfs_quota_us"),
                _ => return None,
            };
            let has_limit = |folder: &PathBuf| {
                fs::read_to_string(folder.join(quota)).is_ok_and(|text| text.starts_with(|c: char| c.is_ascii_digit()))
            };
            let mut folders = Path::new(group.trim_start_matches('/')).ancestors().map(|to| root.join(mount).join(to));
            folders.find(has_limit).map(|folder| Self(folder.join("cpu.stat")))
        })
    }

    /// A running total in nanoseconds, for all the processes of the group.
    pub fn throttled(&self) -> Option<u64> {
        fs::read_to_string(&self.0).ok()?.lines().find_map(|line| match line.split_once(' ')? {
            ("throttled_usec", microseconds) => microseconds.parse::<u64>().ok()?.checked_mul(1_000),
            ("throttled_time", nanoseconds) => nanoseconds.parse().ok(),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn throttled(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files.iter().map(|(path, text)| (root.path().join(path), text)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        CpuLimit::under(root.path())?.throttled()
    }

    #[test]
    fn reads_the_nearest_group_that_has_a_limit() {
        let unlimited = [
            ("proc/self/cgroup", "0::/pod/app\n"),
            ("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/pod/app/cpu.stat", "throttled_usec 0\n"),
            ("sys/fs/cgroup/pod/cpu.stat", "usage_usec 9\nnr_throttled 2\nthrottled_usec 7\n"),
        ];
        assert_eq!(throttled(&unlimited), None);
        assert_eq!(
            throttled(&[&unlimited[..], &[("sys/fs/cgroup/pod/cpu.max", "50000 100000\n")]].concat()),
            Some(7_000)
        );
    }

    #[test]
    fn reads_the_first_version_under_the_path_of_the_host() {
        let files = [
            ("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/3f\n0::/\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"),
            ("sys/fs/cgroup/cpu/cpu.stat", "nr_periods 5\nthrottled_time 123\n"),
        ];
        assert_eq!(throttled(&files), Some(123));
    }
}
