//! How much of the host's memory is left.

use std::fs::read_to_string;
use std::path::Path;

/// The bytes that this process could still take, within its machine and its control groups (version 2).
/// Linux grants an allocation past this, and kills a process when the pages are touched.
pub fn available_memory() -> Option<u64> {
    available_under(Path::new("/"))
}

fn available_under(root: &Path) -> Option<u64> {
    let read = |file: &str| read_to_string(root.join(file)).unwrap_or_default();
    let machine = field(&read("proc/meminfo"), "MemAvailable:").map(|kib| kib << 10);
    let groups = read("proc/self/cgroup");
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/"));
    let left_in = |group: &Path| {
        let read = |file: &str| read_to_string(root.join("sys/fs/cgroup").join(group).join(file)).ok();
        let (limit, used) = (field(&read("memory.max")?, "")?, field(&read("memory.current")?, "")?);
        let statistics = read("memory.stat")?;
        let cached: u64 =
            ["active_file ", "inactive_file "].iter().filter_map(|name| field(&statistics, name)).sum();
        Some(limit.saturating_sub(used.saturating_sub(cached)))
    };
    own.into_iter().flat_map(|own| Path::new(own).ancestors()).filter_map(left_in).chain(machine).min()
}

/// The number on the first line that starts with `name`.
fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_limit_counts_and_the_page_cache_does_not() {
        let root = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| std::fs::write(path, text))
                .unwrap();
            available_under(root.path())
        };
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
