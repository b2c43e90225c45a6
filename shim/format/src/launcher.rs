//! What torchrun, MPI and Slurm tell a process through its environment.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::Header;

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The key in a header's `env` of `launch`.
pub(crate) const LAUNCH: &str = "MEMTRACE_LAUNCH";
/// The key in a header's `env` of how many ranks the launch has. It is empty if no launcher said.
const SIZE: &str = "MEMTRACE_LAUNCH_SIZE";

/// Each launcher's variables for a process's rank and for the number of ranks. The innermost
/// launcher comes first: torchrun under `srun` has one Slurm task for each node.
const RANKS: [(&str, Option<&str>); 6] = [
    ("RANK", Some("WORLD_SIZE")),
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    ("PMIX_RANK", None),
    ("PMI_RANK", Some("PMI_SIZE")),
    ("MV2_COMM_WORLD_RANK", Some("MV2_COMM_WORLD_SIZE")),
    // Not `SLURM_NTASKS`, which a batch script's one process has too.
    ("SLURM_PROCID", Some("SLURM_STEP_NUM_TASKS")),
];

/// Each launcher's variables that are the same in all the ranks of one launch. A launcher is
/// recognised by its first.
const LAUNCHES: [&[&str]; 6] = [
    &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE"],
    &["PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE"],
    &["OMPI_COMM_WORLD_SIZE", "OMPI_MCA_ess_base_jobid"],
    &["SLURM_STEP_ID"],
    &["PMI_SIZE", "PMI_KVSNAME", "PMI_JOBID"],
    &["WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"],
];

/// These tell one attempt at a job from the next, with the word that each has in a run's id.
const ATTEMPT: [(&str, &str); 3] = [
    ("SLURM_JOB_ID", "job"),
    ("SLURM_RESTART_COUNT", "requeue"),
    ("TORCHELASTIC_RESTART_COUNT", "restart"),
];

fn number(lookup: Lookup, name: &str) -> Option<u32> {
    lookup(name)?.trim().parse().ok()
}

pub fn rank(lookup: Lookup) -> Option<u32> {
    RANKS.iter().find_map(|(name, _)| number(lookup, name))
}

/// The number of ranks, from a launcher that gave this process its rank.
fn size(lookup: Lookup, rank: u32) -> Option<u32> {
    let agreeing = RANKS.iter().filter(|(name, _)| number(lookup, name) == Some(rank));
    agreeing.filter_map(|(_, size)| number(lookup, (*size)?)).next()
}

/// What a header's `env` says of the launch.
pub fn describe(lookup: Lookup) -> Vec<(String, String)> {
    let size = rank(lookup).map(|rank| size(lookup, rank).map_or(String::new(), |n| n.to_string()));
    let attempt = ATTEMPT.map(|(name, _)| (name, lookup(name)));
    let all = [(LAUNCH, launch(lookup)), (SIZE, size)].into_iter().chain(attempt);
    all.filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// How many ranks the launch of a log's process had.
pub fn world_size(header: &Header) -> Option<u32> {
    // The logs of version 0.1.0 have only the latter.
    let size = header.variable(SIZE).or_else(|| header.variable("WORLD_SIZE"))?;
    size.trim().parse().ok().filter(|&size| header.rank.is_some_and(|rank| rank < size))
}

/// Empty outside a job, and otherwise such as `-job1234-requeue1`.
pub fn attempt(lookup: Lookup) -> String {
    let part = |(name, word): &(&str, &str)| {
        Some(format!("-{word}{}", lookup(name).filter(|value| value != "0")?))
    };
    ATTEMPT.iter().filter_map(part).collect()
}

/// The same in every rank of one launch. It may also recur in a later launch: torchrun's id is
/// often the word `none`.
fn launch(lookup: Lookup) -> Option<String> {
    rank(lookup)?;
    let slurm_job: &[&str] = &["SLURM_JOB_ID"];
    let names = LAUNCHES.into_iter().chain([slurm_job]).find(|names| lookup(names[0]).is_some())?;
    let values: Vec<_> = names.iter().map(|name| lookup(name)).collect();
    Some(format!("{:016x}", FxBuildHasher.hash_one((names, values, attempt(lookup)))))
}
