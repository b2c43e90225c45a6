//! The host's processors and memory, and the command's processes, through `/proc`.

use std::fs;

use memtrace_format::HostSample;

use super::field;

/// Clock ticks of all processors since boot.
#[derive(Clone, Copy)]
struct Ticks {
    idle: u64,
    all: u64,
}

impl Ticks {
    fn parse(stat: &str) -> Option<Self> {
        // The two columns after these, for extra_observers, are part of the first two.
        let columns = stat.lines().next()?.split_whitespace().skip(1).take(8);
        let ticks: Vec<u64> = columns.map_while(|column| column.parse().ok()).collect();
        Some(Self { idle: ticks.get(3)? + ticks.get(4)?, all: ticks.iter().sum() })
    }

    fn busy_percent_since(self, before: Self) -> Option<u32> {
        let all = self.all.saturating_sub(before.all);
        let busy = all.saturating_sub(self.idle.saturating_sub(before.idle));
        (100 * busy).checked_div(all).map(|percent| percent as u32)
    }
}

pub(super) struct Host {
    command: u32,
    ticks: Option<Ticks>,
}

impl Host {
    pub fn new(command: u32) -> Self {
        Self { command, ticks: None }
    }

    pub fn sample(&mut self, t: u64) -> HostSample {
        let ticks = Ticks::parse(&read("/proc/stat"));
        let before = std::mem::replace(&mut self.ticks, ticks);
        let memory = read("/proc/meminfo");
        let bytes = |name| field(&memory, name).map(|kibibytes| kibibytes << 10);
        let total = bytes("MemTotal:");
        HostSample {
            t,
            busy_percent: ticks.zip(before).and_then(|(now, then)| now.busy_percent_since(then)),
            used: total.zip(bytes("MemAvailable:")).map(|(all, free)| all.saturating_sub(free)),
            total,
            resident: resident(self.command),
        }
    }
}

/// Empty if it cannot be read, as when the process has just ended.
fn read(path: &str) -> String {
    fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
}

/// Resident bytes of a process and all below it. A shared page counts for each that maps it.
fn resident(root: u32) -> Option<u64> {
    let (mut waiting, mut sum) = (vec![root], None);
    while let Some(pid) = waiting.pop() {
        let Some(kibibytes) = field(&read(&format!("/proc/{pid}/status")), "VmRSS:") else {
            continue;
        };
        *sum.get_or_insert(0) += kibibytes << 10;
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            let children = read(&format!("{}/children", thread.path().display()));
            let pids = children.split_whitespace().filter_map(|child| child.parse::<u32>().ok());
            waiting.extend(pids.filter(|child| *child != std::process::id()));
        }
    }
    sum
}

/// When a running process started, which tells it from a later one with the same pid.
pub(super) fn start_ticks(pid: u32) -> Option<u64> {
    let stat = read(&format!("/proc/{pid}/stat"));
    // The name, in brackets, may hold spaces and brackets of its own.
    let columns: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    // A process whose first thread has left looks like a zombie while the others run.
    let ended = matches!(*columns.first()?, "Z" | "X") && *columns.get(17)? == "1";
    columns.get(19)?.parse().ok().filter(|_| !ended)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_disk_is_idle_and_guests_count_once() {
        let before = Ticks::parse("cpu  100 0 100 700 100 0 0 0 50 0\ncpu0 1").unwrap();
        let after = Ticks::parse("cpu  120 0 110 760 110 0 0 0 70 0\ncpu0 1").unwrap();
        assert_eq!(after.busy_percent_since(before), Some(30));
        assert_eq!(after.busy_percent_since(after), None);
    }
}
