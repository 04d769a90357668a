//! Which container this process is in. The Datadog agent turns that into tags.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The inode of the cgroup namespace that a host starts with.
const HOST_NAMESPACE: u64 = 0xEFFF_FFFB;

#[derive(Debug, Default, PartialEq)]
pub struct Container {
    pub id: Option<String>,
    /// Where the ID is hidden, as under cgroup v2, the agent can still find the container by its cgroup's inode.
    pub entity: Option<String>,
}

impl Container {
    pub fn detect() -> Self {
        Self::under(Path::new("/"))
    }

    fn under(root: &Path) -> Self {
        let cgroups = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
        let entries = || cgroups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        if let Some(id) = entries().find_map(|(_, path)| id_at_end(path)) {
            return Self { id: Some(id.into()), entity: Some(format!("ci-{id}")) };
        }
        let inode = |path: &Path| fs::metadata(path).ok().map(|file| file.ino());
        let folder_inode = |controller| {
            let (_, path) = entries().find(|(name, _)| *name == controller)?;
            inode(&root.join("sys/fs/cgroup").join(controller).join(path.trim_start_matches('/')))
        };
        let on_host = inode(&root.join("proc/self/ns/cgroup")) == Some(HOST_NAMESPACE);
        let own = if on_host { None } else { ["memory", ""].into_iter().find_map(folder_inode) };
        Self { id: None, entity: own.map(|inode| format!("in-{inode}")) }
    }
}

/// 64 hex digits, a UUID, or an ECS task's 32 hex digits and number.
fn id_at_end(path: &str) -> Option<&str> {
    let path = path.trim_end().trim_end_matches(".scope");
    let tail = |length: usize| path.get(path.len().checked_sub(length)?..);
    let shape = |text: &str| text.replace(|c| matches!(c, '0'..='9' | 'a'..='f'), "0").replace('_', "-");
    let digits = path.bytes().rev().take_while(u8::is_ascii_digit).count();
    let task = (digits > 0).then(|| format!("{}-{}", "0".repeat(32), "0".repeat(digits)));
    let shapes = ["0".repeat(64), "00000000-0000-0000-0000-000000000000".into()];
    shapes.into_iter().chain(task).find_map(|wanted| tail(wanted.len()).filter(|id| shape(id) == wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_shape_of_id() {
        let (long, task) = ("3f".repeat(32), format!("{}-1234567890", "ab".repeat(16)));
        let uuid = "34dc0b5e-626f-2c5c-4c51-70e34b10e765";
        assert_eq!(id_at_end(&format!("/docker/{long}")), Some(&*long));
        assert_eq!(id_at_end(&format!("/kubepods.slice/pod{uuid}.slice/cri-containerd-{long}.scope")), Some(&*long));
        assert_eq!(id_at_end(&format!("/garden/{uuid}")), Some(uuid));
        assert_eq!(id_at_end(&format!("/ecs/{task}")), Some(&*task));
        for path in ["/", "", "/user.slice/session-4.scope", &"é".repeat(40), &format!("/docker/{long}/init")] {
            assert_eq!(id_at_end(path), None, "{path}");
        }
    }

    #[test]
    fn falls_back_on_the_inode_of_the_cgroup() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        assert_eq!(Container::under(root), Container::default());

        fs::create_dir_all(root.join("proc/self")).unwrap();
        fs::create_dir_all(root.join("sys/fs/cgroup")).unwrap();
        fs::write(root.join("proc/self/cgroup"), "0::/\n").unwrap();
        let inode = fs::metadata(root.join("sys/fs/cgroup")).unwrap().ino();
        assert_eq!(Container::under(root), Container { id: None, entity: Some(format!("in-{inode}")) });

        let id = "3f".repeat(32);
        fs::write(root.join("proc/self/cgroup"), format!("5:cpu,cpuacct:/\n4:memory:/docker/{id}\n")).unwrap();
        assert_eq!(Container::under(root), Container { entity: Some(format!("ci-{id}")), id: Some(id) });
    }
}
