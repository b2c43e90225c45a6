//! What torchrun, MPI and Slurm tell a process through its environment.

use std::hash::BuildHasher;

use memtrace_format::run;
use rustc_hash::FxBuildHasher;

pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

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
pub(super) const ATTEMPT: [(&str, &str); 3] = [
    ("SLURM_JOB_ID", "job"),
    ("SLURM_RESTART_COUNT", "requeue"),
    ("TORCHELASTIC_RESTART_COUNT", "restart"),
];

/// Empty outside a job, and otherwise such as `-job1234-requeue1`.
pub(super) fn attempt(lookup: Lookup) -> String {
    let part = |(name, word): &(&str, &str)| {
        Some(format!("-{word}{}", lookup(name).filter(|value| value != "0")?))
    };
    ATTEMPT.iter().filter_map(part).collect()
}

/// The same in every rank of one launch. It may also recur in a later launch: torchrun's id is
/// often the word `none`.
pub(super) fn launch(lookup: Lookup) -> Option<String> {
    run::rank(lookup)?;
    let slurm_job: &[&str] = &["SLURM_JOB_ID"];
    let names = LAUNCHES.into_iter().chain([slurm_job]).find(|names| lookup(names[0]).is_some())?;
    let values: Vec<_> = names.iter().map(|name| lookup(name)).collect();
    Some(format!("{:016x}", FxBuildHasher.hash_one((names, values, attempt(lookup)))))
}
