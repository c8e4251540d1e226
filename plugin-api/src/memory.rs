//! How much of the host's memory is left.

use std::fs::read_to_string;
use std::path::Path;

/// The bytes that this process could still take, within its machine and its control groups.
/// Linux grants an allocation past this, and kills a process when the pages are touched.
pub fn available_memory() -> Option<u64> {
    available_under(Path::new("/"))
}

/// What a version of control groups calls its files and their fields.
struct Version {
    /// The controller on its line of `/proc/self/cgroup`, which is also its folder in `/sys/fs/cgroup`.
    controller: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The page cache, which counts as usage but gives way.
    cached: [&'static str; 2],
}

const VERSIONS: [Version; 2] = [
    Version {
        controller: "memory",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        cached: ["total_active_file ", "total_inactive_file "],
    },
    Version {
        controller: "",
        limit: "memory.max",
        usage: "memory.current",
        cached: ["active_file ", "inactive_file "],
    },
];

fn available_under(root: &Path) -> Option<u64> {
    let read = |file: &str| read_to_string(root.join(file)).unwrap_or_default();
    let machine = field(&read("proc/meminfo"), "MemAvailable:").map(|kib| kib << 10);
    let groups = read("proc/self/cgroup");
    VERSIONS.iter().filter_map(|version| version.available(root, &groups)).chain(machine).min()
}

impl Version {
    /// The least that is left in the process's group and those above it. A container may see its own group at the
    /// top of the tree, and nothing under the name in `groups`.
    fn available(&self, root: &Path, groups: &str) -> Option<u64> {
        let own = groups.lines().find_map(|line| {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == self.controller).then_some(group)
        })?;
        let tree = root.join("sys/fs/cgroup").join(self.controller);
        Path::new(own).ancestors().filter_map(|group| self.left_in(&tree.join(group))).min()
    }

    fn left_in(&self, group: &Path) -> Option<u64> {
        let read = |file: &str| read_to_string(group.join(file)).ok();
        let (limit, used) = (field(&read(self.limit)?, "")?, field(&read(self.usage)?, "")?);
        let statistics = read("memory.stat")?;
        // Version 1 also tells the limit of the groups above, which a container cannot see.
        let limit = field(&statistics, "hierarchical_memory_limit ").unwrap_or(limit).min(limit);
        let cached: u64 = self.cached.iter().filter_map(|name| field(&statistics, name)).sum();
        Some(limit.saturating_sub(used.saturating_sub(cached)))
    }
}

/// The number on the first line that starts with `name`.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Writes a file under `root`, and returns what is then available.
    fn write_under(root: &Path, file: &str, text: &str) -> Option<u64> {
        let path = root.join(file);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
        available_under(root)
    }

    #[test]
    fn a_container_under_version_1_has_its_own_limit_and_not_the_machines() {
        let root = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| write_under(root.path(), file, text);
        write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/0a1b\n0::/\n");
        assert_eq!(write("proc/meminfo", "MemAvailable: 8 kB\n"), Some(8192));
        write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
        write("sys/fs/cgroup/memory/memory.usage_in_bytes", "600\n");
        let statistics = "active_file 1\ntotal_inactive_file 10\ntotal_active_file 20\n";
        assert_eq!(write("sys/fs/cgroup/memory/memory.stat", statistics), Some(8192));
        assert_eq!(write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n"), Some(430));
        let under_a_parent = format!("hierarchical_memory_limit 900\n{statistics}");
        assert_eq!(write("sys/fs/cgroup/memory/memory.stat", &under_a_parent), Some(330));
    }

    #[test]
    fn the_tightest_limit_counts_and_the_page_cache_does_not() {
        let root = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| write_under(root.path(), file, text);
        assert_eq!(write("proc/self/cgroup", "0::/pod/prover\n"), None);
        assert_eq!(write("proc/meminfo", "MemTotal: 90 kB\nMemAvailable:   8 kB\n"), Some(8192));
        for (group, limit, left) in [("pod/prover", "max", 8192), ("pod", "9000", 8192), ("", "1000", 430)] {
            write(&format!("sys/fs/cgroup/{group}/memory.max"), limit);
            write(&format!("sys/fs/cgroup/{group}/memory.current"), "600\n");
            let statistics = "file 99\ninactive_file 10\nactive_file 20\n";
            assert_eq!(write(&format!("sys/fs/cgroup/{group}/memory.stat"), statistics), Some(left));
        }
    }
}
