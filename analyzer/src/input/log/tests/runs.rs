use memtrace_format::run::ID_VARIABLE;

use super::*;

/// The pid is also the order in which the processes started.
fn process(run: &str, pid: u32, rank: Option<u32>) -> Header {
    Header { run: run.into(), pid, rank, start_us: pid.into(), ..header() }
}

fn folder_with(logs: &[(&str, Header)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, header) in logs {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        let text = line(header) + &extent(0, 0, &[1]);
        write(folder.path(), name, if name.ends_with(".gz") { gzip(text) } else { text.into() });
    }
    folder
}

fn pids(folder: &Path, names: &[&str]) -> Vec<u32> {
    let paths: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
    open(&paths, &[]).unwrap().processes.iter().map(|log| log.header.pid).collect()
}

#[test]
fn a_log_brings_its_run_once_and_no_other() {
    let folder = folder_with(&[
        ("run-old1.ndjson", process("old", 1, None)),
        ("run.ndjson", process("new", 3, Some(1))),
        ("run.rank0.ndjson.gz", process("new", 4, Some(0))),
        ("copy of run.ndjson", process("new", 3, Some(1))),
        ("other.ndjson", process("other", 2, None)),
    ]);
    write(folder.path(), "run.txt", "notes");

    for names in [&["run.ndjson"][..], &["run.rank0.ndjson.gz", "run.ndjson", "run.ndjson"], &[""]]
    {
        assert_eq!(pids(folder.path(), names), [4, 3]);
    }
    assert_eq!(pids(folder.path(), &["run-old1.ndjson"]), [1]);
    assert_eq!(
        open(&[folder.path().into()], &[]).unwrap().left_out,
        [folder.path().join("other.ndjson")]
    );
}

#[test]
fn a_folder_joins_ranks_that_were_started_by_hand_but_not_those_of_a_larger_earlier_run() {
    let folder = folder_with(&[
        ("rank0-old1.ndjson", process("old", 1, Some(0))),
        ("rank2.ndjson", process("old", 2, Some(2))),
        ("rank0.ndjson", process("x", 3, Some(0))),
        ("rank1.ndjson", process("y", 4, Some(1))),
    ]);
    assert_eq!(pids(folder.path(), &[""]), [3, 4]);
}

#[test]
fn each_node_may_have_a_folder_of_its_own() {
    let folder = folder_with(&[
        ("a/run.ndjson", process("r", 1, Some(0))),
        ("b/run.ndjson", process("r", 2, Some(1))),
    ]);
    assert_eq!(pids(folder.path(), &[""]), [1, 2]);
}

#[test]
fn a_sampler_belongs_by_the_process_tree_of_any_member() {
    let env = vec![(ID_VARIABLE.into(), "tree".into())];
    let folder = folder_with(&[
        ("run.ndjson", process("r", 1, Some(0))),
        ("run.rank1.ndjson", Header { env, ..process("r", 2, Some(1)) }),
        ("run.samples-3.ndjson", Header { sampler: true, ..process("tree", 3, None) }),
        ("run.samples-0.ndjson", Header { sampler: true, ..process("another", 0, None) }),
    ]);
    for name in ["run.ndjson", ""] {
        let run = open(&[folder.path().join(name)], &[]).unwrap();
        assert_eq!(
            (run.processes.len(), run.samplers.len(), run.samplers[0].header.pid),
            (2, 1, 3)
        );
    }
}

#[test]
fn later_samples_with_no_log_are_the_latest_run_or_one_rank_of_it() {
    for (rank, expected) in [(None, &[][..]), (Some(1), &[1])] {
        let folder = folder_with(&[
            ("run.ndjson", process("r", 1, rank.and(Some(0)))),
            ("run.samples-2.ndjson", Header { sampler: true, ..process("later", 2, rank) }),
        ]);
        assert_eq!(pids(folder.path(), &[""]), expected);
    }
}

#[test]
fn logs_joined_with_cat_stay_apart() {
    let folder = tempfile::tempdir().unwrap();
    let one = |pid| line(&process("r", pid, None)) + &extent(0, 0, &[pid.into()]);
    let run = open(&[write(folder.path(), "all", one(1) + &one(2))], &[]).unwrap();
    let found: Vec<_> = run.processes.iter().map(|log| records(log).0).collect();
    assert_eq!(found, [[(100, launch(1))], [(100, launch(2))]]);
}

#[test]
fn a_folder_with_no_log_is_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = || format!("{:#}", open(&[folder.path().into()], &[]).err().unwrap());
    assert!(refusal().ends_with("the folder holds no memtrace log"));

    write(folder.path(), "run.ndjson", "");
    assert!(refusal().ends_with("run.ndjson: it is empty"));
}
