//! The metrics that are read, under each name that a page gives them.

use super::number::Dimension;

macro_rules! metrics {
    ($($name:ident: $dimension:ident = $($label:literal),+;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Metric {
            $($name,)*
        }

        const NAMES: &[(Metric, Dimension, &[&str])] =
            &[$((Metric::$name, Dimension::$dimension, &[$($label),+])),*];
    };
}

metrics! {
    Duration: Nanoseconds = "gpu__time_duration.sum", "Duration";
    ComputeThroughput: Percent = "sm__throughput.avg.pct_of_peak_sustained_elapsed",
        "Compute (SM) Throughput", "Compute (SM) [%]";
    MemoryThroughput: Percent = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
        "Memory Throughput", "Memory [%]";
    DramRate: BytesPerSecond = "dram__bytes.sum.per_second", "Memory Throughput";
    DramRead: Bytes = "dram__bytes_read.sum";
    DramWritten: Bytes = "dram__bytes_write.sum";
    L1HitRate: Percent = "l1tex__t_sector_hit_rate.pct", "L1/TEX Hit Rate";
    L2HitRate: Percent = "lts__t_sector_hit_rate.pct", "L2 Hit Rate";
    TensorActive: Percent = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_active",
        "Tensor (All)";
    AchievedOccupancy: Percent = "sm__warps_active.avg.pct_of_peak_sustained_active",
        "Achieved Occupancy";
    BankConflicts: Count = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum";
    SharedWavefronts: Count = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum";
    Samples: Count = "smsp__pcsamp_sample_count", "# Samples", "Warp Stall Sampling (All Samples)",
        "Warp Stall Sampling (All Cycles)", "Sampling Data (All)";
    Instructions: Count = "smsp__inst_executed.sum", "inst_executed",
        "smsp__sass_inst_executed.sum", "Executed Instructions", "Instructions Executed";
    ThreadInstructions: Count = "thread_inst_executed", "smsp__thread_inst_executed.sum",
        "smsp__sass_thread_inst_executed.sum", "Thread Instructions Executed";
    ThreadsPerWarp: Count = "smsp__thread_inst_executed_per_inst_executed.ratio",
        "Avg. Active Threads Per Warp";
    Sectors: Count = "memory_l2_theoretical_sectors_global", "smsp__sass_sectors_mem_global.sum",
        "L2 Theoretical Sectors Global";
    IdealSectors: Count = "memory_l2_theoretical_sectors_global_ideal",
        "smsp__sass_sectors_mem_global_ideal.sum", "L2 Theoretical Sectors Global Ideal";
}

/// Anything that a cell may hold and that is wanted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Quantity {
    Metric(Metric),
    /// PC samples that found a warp in this state.
    StallSamples(String),
    /// Cycles that a warp spent in this state for each instruction issued.
    StallCycles(String),
}

impl Quantity {
    /// What a column or row called `name` holds, and the factor that takes `unit` to the base unit.
    /// The factor is `None` if the unit is not one that the metric can have.
    pub fn named(name: &str, unit: &str) -> Option<(Self, Option<f64>)> {
        let candidates = NAMES
            .iter()
            .filter(|(_, _, labels)| labels.iter().any(|label| label.eq_ignore_ascii_case(name)))
            .map(|&(metric, dimension, _)| (Self::Metric(metric), dimension.scale(unit)));
        // "Memory Throughput" is both a percentage and a rate: only the unit tells which.
        candidates.max_by_key(|(_, scale)| scale.is_some()).or_else(|| {
            let name = name.to_ascii_lowercase();
            Some((Self::stall(&name)?, Some(1.0)))
        })
    }

    fn stall(name: &str) -> Option<Self> {
        if name.contains("not issued") || name.ends_with("_not_issued") {
            return None;
        }
        let sampled = name.strip_prefix("smsp__pcsamp_warps_issue_stalled_");
        if let Some(state) = sampled.or(name.strip_prefix("stall_")) {
            return Some(Self::StallSamples(reason(state)));
        }
        let counted = name
            .strip_prefix("smsp__average_warps_issue_stalled_")
            .and_then(|rest| rest.strip_suffix("_per_issue_active.ratio"));
        let state =
            counted.or(name.strip_prefix("stall ")).or((name == "selected").then_some(name));
        Some(Self::StallCycles(reason(&state?.replace(' ', "_"))))
    }
}

/// One spelling for each stall reason: the source page shortens them.
fn reason(state: &str) -> String {
    match state {
        "dispatch" => "dispatch_stall",
        "imc" => "imc_miss",
        "lg" => "lg_throttle",
        "long_sb" => "long_scoreboard",
        "math" => "math_pipe_throttle",
        "mio" => "mio_throttle",
        "no_inst" | "no_instruction" => "no_instructions",
        "short_sb" => "short_scoreboard",
        "sleep" => "sleeping",
        "tex" => "tex_throttle",
        other => other,
    }
    .to_owned()
}

/// What warps in this state are waiting for, and what usually helps.
pub(crate) fn explain_stall(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "long_scoreboard" => "waiting for global or local memory: coalesce accesses, reuse more",
        "short_scoreboard" => "waiting for shared memory or special math: look for bank conflicts",
        "mio_throttle" => "the shared-memory queue is full: use fewer, wider, conflict-free loads",
        "lg_throttle" => "the global-memory queue is full: use wider loads, avoid register spills",
        "tex_throttle" => "the texture queue is full: on many cards FP64 goes through it too",
        "math_pipe_throttle" => "one arithmetic pipeline is saturated",
        "barrier" => "waiting for the block's other warps: balance the work before the barrier",
        "membar" => "waiting at a memory fence",
        "drain" => "waiting after exit for its stores to finish",
        "wait" => "waiting on a dependent instruction: unroll, or run more warps",
        "no_instructions" => "waiting for instructions: the grid is tiny or the code is large",
        "imc_miss" => "waiting for the constant cache",
        "branch_resolving" => "waiting for a branch's target",
        "not_selected" | "selected" => "ready to run: not a stall",
        _ => return None,
    })
}
