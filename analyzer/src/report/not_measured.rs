//! What a process's log cannot tell, and how to get it.

use crate::base::units::{Bytes, counted};
use crate::frameworks;
use crate::replay::{Account, Trace};

pub(super) const NO_EVENTS: &str = "the log holds no GPU event. The program may have stopped before it \
    allocated, or done its work in a process that lost LD_PRELOAD (under sudo, ssh or a container), or \
    reached the driver in a way that cannot be interposed. `memtrace-analyze doctor` checks this machine";

pub(super) fn of(trace: &Trace) -> Vec<(String, String)> {
    let mut missing = holes(trace);
    let mut add = |what: &str, why: &str| missing.push((what.into(), why.into()));
    let Trace { totals, kernels, .. } = trace;
    if trace.coverage.leaves_out_ops() {
        add("launches and copies", "MEMTRACE_EVENTS=memory leaves them out");
    } else if totals.launches > 0
        && kernels.rows().iter().all(|kernel| kernel.gpu_ns.is_none())
        && !trace.coverage.device_times
    {
        add("device time", "record with MEMTRACE_GPU_TIME=1");
    }
    if trace.fold.is_some() {
        let stretch = trace.stretch_in_words();
        let why = format!(
            "the log outgrew MEMTRACE_MAX_SIZE. Totals, the peak and growth cover the whole run; savings and lifetimes cover {stretch}"
        );
        add("early detail", &why);
    }
    if !trace.coverage.stacks {
        add("sites", "MEMTRACE_STACKS=none leaves out the stacks that name them");
    }
    for pool in trace.sites.opaque_pools() {
        let why = "the pool is opaque, so only the memory that it takes from the driver is seen";
        add(&format!("the blocks in {}", pool.label), why);
    }
    let mut rows = trace.usages.rows().iter().filter(|usage| usage.has_blocks());
    if !trace.accounts.have_pools()
        && let Some(usage) = rows.find(|usage| trace.stacks.tags(usage.stack).framework_pool)
    {
        let name = frameworks::of_stack(trace, usage.stack).name();
        let why = format!(
            "this build of {name} does not call the function that memtrace hooks, so the report is down to driver level and shows only the pool's segments"
        );
        add(&format!("{name}'s tensors"), &why);
    }
    missing.extend(trace.health.notes.iter().cloned());
    missing.extend(trace.stacks.notes());
    missing
}

/// Why the log is incomplete.
fn holes(trace: &Trace) -> Vec<(String, String)> {
    let (health, mut holes) = (&trace.health, Vec::new());
    let mut add = |what: &str, why: String| holes.push((what.into(), why));
    let process = match trace.header.rank {
        Some(_) => "a rank".into(),
        None => format!("process {}", trace.header.pid),
    };
    if health.damage.cut_short {
        add("the end of the run", format!("the log of {process} is cut short"));
    } else if health.running {
        add("the end of the run", format!("{process} is still running"));
    } else if health.ending.is_none() && health.lost.is_none() {
        let last = match &health.damage.missing_tail {
            Some(name) => format!(
                "its last events may be only in the hidden file {name}, which must lie beside the log as it was written"
            ),
            None if trace.header.buffered => {
                "its log was buffered (MEMTRACE_IO=write), so the last events may be missing".into()
            }
            None => "every call that had returned is in the log".into(),
        };
        add(
            "the end of the run",
            format!("{process} was killed or crashed, or its log was cut; {last}"),
        );
        if let Some(pinned) = trace.accounts.get(Account::Pinned).map(|pinned| pinned.driver)
            && pinned.live > 0
            && !health.ran_out_of_memory
        {
            let held = Bytes(pinned.live);
            add(
                "the cause of the kill",
                format!(
                    "no allocation failed. It held {held} of pinned host memory, which counts against the host's memory limit: look for the out-of-memory killer in `dmesg` or the scheduler's log"
                ),
            );
        }
    }
    if let Some(why) = &health.lost {
        add("later events", format!("recording stopped: {why}"));
    }
    for why in &health.missed {
        add("some calls", why.clone());
    }
    if let Some((line, cause)) = &health.damage.first {
        let count = counted(health.damage.skipped_lines, "damaged line");
        add(&count, format!("the first is line {} of the log of {process}: {cause}", line));
    }
    if health.unknown_frees > 0 {
        let count = counted(health.unknown_frees, "free");
        add("some allocations", format!("{count} succeeded on blocks that the log does not have"));
    }
    if health.missed_frees > 0 {
        let count = counted(health.missed_frees, "address");
        add("some frees", format!("{count} came back from the allocator with no free in the log"));
    }
    holes
}
