//! The memory that a process's control groups leave it, on Linux.
//!
//! Slurm and systemd put the limit on a group above the process's own, so every group up to the
//! root of the mount counts.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use itertools::Itertools;

/// The names under which one version of cgroups gives its figures.
struct Version {
    limits: &'static [&'static str],
    usage: &'static str,
    /// The keys in `memory.stat` of the kernel's caches, which count as usage until memory is short.
    cached: &'static [&'static str],
}

const V1: Version = Version {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    cached: &["total_active_file", "total_inactive_file"],
};

const V2: Version = Version {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    cached: &["active_file", "inactive_file", "slab_reclaimable"],
};

/// Version 1 writes "no limit" as a number near the largest.
const UNLIMITED: u64 = 1 << 62;

/// A group that encloses the process and has a limit.
pub struct Cgroup {
    folder: PathBuf,
    version: &'static Version,
}

impl Cgroup {
    /// The groups of this process, in the file system that starts at `root`.
    pub fn enclosing(root: &Path) -> Vec<Self> {
        let read = |name| read_to_string(root.join("proc/self").join(name)).unwrap_or_default();
        let (memberships, mounts) = (read("cgroup"), read("mountinfo"));
        let pairs = memberships.lines().cartesian_product(mounts.lines());
        let mut groups = Vec::new();
        for (version, top, path) in pairs.filter_map(|(group, mount)| locate(group, mount)) {
            let top = root.join(top.trim_start_matches('/'));
            let folders = path.ancestors().map(|it| top.join(it));
            groups.extend(folders.map(|folder| Self { folder, version }));
        }
        groups.retain(|group| group.room().is_some());
        groups
    }

    /// The bytes that the group's processes may still take, unless it has no limit.
    pub fn room(&self) -> Option<u64> {
        let read = |name| read_to_string(self.folder.join(name)).unwrap_or_default();
        let (number, statistics) = (|name| read(name).trim().parse().ok(), read("memory.stat"));
        let statistic = |key: &str| {
            let mut lines = statistics.lines().filter_map(|line| line.split_once(' '));
            lines.find(|it| it.0 == key)?.1.parse::<u64>().ok()
        };
        let own = self.version.limits.iter().filter_map(|name| number(name));
        // This one also covers the groups above the mount, which a container cannot see.
        let limits = own.chain(statistic("hierarchical_memory_limit"));
        let limit = limits.filter(|&limit| limit < UNLIMITED).min()?;
        let cached: u64 = self
            .version
            .cached
            .iter()
            .filter_map(|key| statistic(key))
            .sum();
        let usage: u64 = number(self.version.usage).unwrap_or(0);
        Some(limit.saturating_sub(usage.saturating_sub(cached)))
    }
}

/// If a line of `mountinfo` mounts the memory controller that a line of `cgroup` names, gives the
/// mount point and the group's path below it.
fn locate<'a>(membership: &'a str, mount: &str) -> Option<(&'static Version, String, &'a Path)> {
    let (_, controllers, path) = membership.splitn(3, ':').collect_tuple()?;
    let (mount, file_system) = mount.split_once(" - ")?;
    let (subtree, point) = mount.split(' ').skip(3).next_tuple()?;
    let (kind, _, options) = file_system.split(' ').next_tuple()?;
    let has_memory = |list: &str| list.split(',').contains(&"memory");
    let version = match kind {
        "cgroup2" if controllers.is_empty() => &V2,
        "cgroup" if has_memory(controllers) && has_memory(options) => &V1,
        _ => return None,
    };
    let unescaped = |text: &str| text.replace("\\040", " ").replace("\\134", "\\");
    let below = Path::new(path).strip_prefix(unescaped(subtree)).ok()?;
    Some((version, unescaped(point), below))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn least_room(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let file = root.path().join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        let groups = Cgroup::enclosing(root.path());
        groups.iter().filter_map(Cgroup::room).min()
    }

    #[test]
    fn a_limit_above_the_own_group_counts_and_cached_files_do_not() {
        let mut files = vec![
            ("proc/self/cgroup", "0::/slurm/job_1/step_0\n"),
            (
                "proc/self/mountinfo",
                "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n",
            ),
            ("cg/slurm/job_1/step_0/memory.max", "max\n"),
            ("cg/slurm/job_2/memory.max", "10\n"),
        ];
        assert_eq!(least_room(&files), None);
        files.extend([
            ("cg/slurm/job_1/memory.max", "1000\n"),
            ("cg/slurm/job_1/memory.current", "900\n"),
            (
                "cg/slurm/job_1/memory.stat",
                "anon 200\ninactive_file 400\nactive_file 300\n",
            ),
        ]);
        assert_eq!(least_room(&files), Some(800));
        files.push(("cg/slurm/memory.high", "500\n"));
        assert_eq!(least_room(&files), Some(500));
    }

    #[test]
    fn version_1_is_found_where_a_container_mounts_its_own_subtree() {
        let mut files = vec![
            (
                "proc/self/cgroup",
                "5:cpu:/other\n4:memory:/docker/a/job\n0::/\n",
            ),
            (
                "proc/self/mountinfo",
                "1 0 0:1 / /cg/cpu rw - cgroup cgroup rw,cpu\n\
                 2 0 0:2 /docker/a /cg/my\\040memory rw - cgroup cgroup rw,memory\n",
            ),
            (
                "cg/my memory/job/memory.limit_in_bytes",
                "9223372036854771712\n",
            ),
            ("cg/my memory/memory.limit_in_bytes", "1000\n"),
            ("cg/my memory/memory.usage_in_bytes", "300\n"),
        ];
        assert_eq!(least_room(&files), Some(700));
        files.push((
            "cg/my memory/memory.stat",
            "hierarchical_memory_limit 600\ntotal_inactive_file 100\n",
        ));
        assert_eq!(least_room(&files), Some(400));
    }
}
