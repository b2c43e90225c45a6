//! The host's processors and memory, and the command's processes, through `/proc`.

use memtrace_format::HostSample;
use procfs::process::Process;
use procfs::{CpuTime, CurrentSI, KernelStats};

use super::field;

/// Clock ticks of all processors since boot.
#[derive(Clone, Copy)]
struct Ticks {
    idle: u64,
    all: u64,
}

impl Ticks {
    fn of(stats: KernelStats) -> Self {
        // A guest's time is part of `user` and `nice`.
        let CpuTime { user, nice, system, idle, iowait, irq, softirq, steal, .. } = stats.total;
        let idle = idle + iowait.unwrap_or(0);
        let rest: u64 = [irq, softirq, steal].into_iter().flatten().sum();
        Self { idle, all: user + nice + system + idle + rest }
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
        let ticks = KernelStats::current().ok().map(Ticks::of);
        let before = std::mem::replace(&mut self.ticks, ticks);
        // `procfs` wants rows of this file that sandboxes such as gVisor leave out.
        let memory = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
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

/// Resident bytes of a process and all below it. A shared page counts for each that maps it.
fn resident(root: u32) -> Option<u64> {
    let (mut waiting, mut sum) = (vec![root], None);
    while let Some(pid) = waiting.pop() {
        let Ok(process) = Process::new(pid as i32) else { continue };
        let Some(memory) = process.statm().ok().filter(|it| it.size > 0) else { continue };
        *sum.get_or_insert(0) += memory.resident * procfs::page_size();
        let threads = process.tasks().into_iter().flatten().flatten();
        let children = threads.flat_map(|thread| thread.children().unwrap_or_default());
        waiting.extend(children.filter(|&child| child != std::process::id()));
    }
    sum
}

#[cfg(test)]
mod tests {
    use procfs::FromReadSI;

    use super::*;

    #[test]
    fn waiting_for_disk_is_idle_and_guests_count_once() {
        let ticks = |row: &str| {
            let stat = format!("cpu  {row}\nctxt 1\nbtime 1\nprocesses 1\n");
            Ticks::of(
                KernelStats::from_read(stat.as_bytes(), procfs::current_system_info()).unwrap(),
            )
        };
        let before = ticks("100 0 100 700 100 0 0 0 50 0");
        let after = ticks("120 0 110 760 110 0 0 0 70 0");
        assert_eq!(after.busy_percent_since(before), Some(30));
        assert_eq!(after.busy_percent_since(after), None);
    }
}
