"""Which processes make one run, and what becomes of an earlier one."""

import os
import subprocess

import pytest

from support import (
    PROGRAMS,
    compile_c,
    debian_program,
    findings,
    new_folder,
    report_json,
    shim,
    start,
    trace,
    trace_torch,
    until,
)
from support import run as run_plain

SLURM = {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": 0}
TORCHRUN = {"TORCHELASTIC_RUN_ID": "none", "MASTER_ADDR": "head", "MASTER_PORT": 29500}


@pytest.fixture(scope="module")
def program():
    return compile_c(PROGRAMS / "rank.c")


def peaks(log):
    """Each process's rank and the size that it allocated."""
    report = report_json(log)
    assert report["summary"]["complete"]
    found = [(device["rank"], device["peak_bytes"]) for device in report["devices"]]
    return sorted(found, key=lambda pair: pair[1])


def ranks(count, size):
    return [(rank, size + rank) for rank in range(count)]


def launch(program, folder, count, size, variable, env):
    """Starts ranks apart from each other, as a launcher that is not preloaded does."""
    gate, opener = os.pipe()
    command = ("sh", "-c", 'read _; LD_PRELOAD="$0" exec "$@"', shim(), program, size)
    started = [
        start(*command, folder=folder, env={**env, variable: rank}, stdin=gate)
        for rank in range(count)
    ]
    os.close(gate)
    os.close(opener)
    return [one.wait() for one in started]


def test_an_earlier_run_is_moved_aside_whole(program):
    folder = new_folder()
    (folder / "run.notes.ndjson").write_text("{}\n")
    for size in (100, 200, 300):
        done = trace("sh", "-c", f"{program} {size}; cd ..; {program} {size + 1}", folder=folder)
    assert "the earlier one is now run-old2.ndjson" in done.stderr
    for name, size in [("run-old1", 100), ("run-old2", 200), ("run", 300)]:
        assert peaks(folder / f"{name}.ndjson") == [(None, size), (None, size + 1)]
    assert len(done.logs) == 7
    assert (folder / "run.notes.ndjson").read_text() == "{}\n"


def test_a_file_that_is_no_log_is_kept(program):
    folder = new_folder()
    (folder / "run.ndjson").write_text("precious")
    assert peaks(trace(program, 100, folder=folder).log) == [(None, 100)]
    assert (folder / "run-old1.ndjson").read_text() == "precious"


def test_two_runs_at_once_keep_their_own_workers(program):
    folder, waiting = new_folder(), []
    for size, appears in [(100, "run.ndjson"), (200, "run-old1.ndjson")]:
        waiting.append(
            start(program, size, "wait", traced=True, folder=folder, stdin=subprocess.PIPE)
        )
        until((folder / appears).exists)
    for one in waiting:
        one.process.stdin.close()
        one.wait()
    assert peaks(folder / "run-old1.ndjson") == [(None, 100)] * 2
    assert peaks(folder / "run.ndjson") == [(None, 200)] * 2


def test_commands_typed_in_a_preloaded_shell_are_separate_runs(program):
    shell = start(
        "bash", "--norc", "-i", traced=True, env={"MEMTRACE_RUN": "outer"}, stdin=subprocess.PIPE
    )
    typed = f"unset HISTFILE; {program} 100\n{program} 200\nmkdir sub; cd sub\n{program} 300\n"
    shell.process.communicate(typed.encode())
    shell.wait()
    for name, size in [("run-old1", 100), ("run", 200), ("sub/run", 300)]:
        assert peaks(shell.folder / f"{name}.ndjson") == [(None, size)]


def test_64_ranks_start_at_once_over_an_old_log(program):
    folder = new_folder()
    for size in (1000, 2000):
        done = launch(program, folder, 64, size, "RANK", {**TORCHRUN, "WORLD_SIZE": 64})
    assert peaks(folder / "run-old1.ndjson") == ranks(64, 1000)
    assert peaks(folder / "run.ndjson") == ranks(64, 2000)
    assert len(list(folder.iterdir())) == 128
    assert sum(len(one.stderr.splitlines()) for one in done) == 1


ANOTHER_HOST = """
#include <stdio.h>
#include <stdlib.h>
int gethostname(char *name, size_t size) {
    snprintf(name, size, "node%s", getenv("RANK"));
    return 0;
}
// Above the kernel's limit, so it is no real process.
int getpid(void) { return 5000000; }
"""


def test_hosts_that_share_a_folder_and_a_pid_do_not_collide(program):
    folder, host = new_folder(), compile_c(ANOTHER_HOST, "-shared", "-fPIC")
    started = [
        start(program, 100, traced=True, preload=[host], folder=folder, env={**SLURM, "RANK": rank})
        for rank in range(4)
    ]
    for one in started:
        one.wait()
    devices = report_json(folder / "run.ndjson")["devices"]
    assert sorted((row["host"], row["pid"], row["peak_bytes"]) for row in devices) == [
        (f"node{rank}", 5_000_000, 100 + rank) for rank in range(4)
    ]


@pytest.mark.parametrize(
    "later",
    [{"SLURM_RESTART_COUNT": 1}, {"SLURM_STEP_ID": 1}, {"SLURM_JOB_ID": 78}],
    ids=["requeue", "step", "job"],
)
def test_a_later_slurm_launch_is_a_new_run(program, later):
    folder = new_folder()
    launch(program, folder, 2, 1000, "SLURM_PROCID", SLURM)
    launch(program, folder, 8, 2000, "SLURM_PROCID", {**SLURM, **later})
    assert peaks(folder / "run-old1.ndjson") == ranks(2, 1000)
    assert peaks(folder / "run.ndjson") == ranks(8, 2000)


def test_the_rest_of_a_removed_run_misleads_no_later_launch(program):
    folder = new_folder()
    for size, order in [(100, (0, 1)), (200, (0, 1)), (300, (1, 0))]:
        for rank in order:
            trace(program, size, folder=folder, env={**TORCHRUN, "RANK": rank})
        if size == 100:
            (folder / "run.ndjson").unlink()
    assert peaks(folder / "run.ndjson") == ranks(2, 300)


def test_a_requeued_job_does_not_inherit_its_run_from_sbatch(program):
    folder = new_folder()
    for count in (0, 1):
        env = {"MEMTRACE_RUN": "sbatch", "SLURM_JOB_ID": 77, "SLURM_RESTART_COUNT": count}
        trace(program, 100 + count, folder=folder, env=env)
    assert peaks(folder / "run.ndjson") == [(None, 101)]


def test_rank_wins_over_slurms_task_number(program):
    folder = new_folder()
    launch(program, folder, 3, 100, "RANK", {**SLURM, **TORCHRUN, "SLURM_PROCID": 0})
    assert peaks(folder / "run.ndjson") == ranks(3, 100)


def test_an_abandoned_lock_only_delays_the_start(program):
    folder = new_folder()
    (folder / ".run.ndjson.lock").touch()
    os.utime(folder / ".run.ndjson.lock", (0, 0))
    done = trace(program, 100, folder=folder)
    assert list(folder.iterdir()) == [done.log]


def torchrun(count, *command, **options):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    return trace_torch(*launcher, f"--nproc-per-node={count}", "--no-python", *command, **options)


def mpirun(count):
    launcher = [debian_program("mpirun.openmpi"), "--allow-run-as-root"]
    return [*launcher, "--oversubscribe", "--mca", "plm_rsh_agent", "false", "-n", count]


def test_an_elastic_restart_is_a_new_run(program):
    # Rank 1 may be ended before it has allocated, once rank 0 has failed.
    done = torchrun(2, "--max-restarts=1", program, 100, env={"FAIL_ON_RESTART": 0})
    assert peaks(done.log) == ranks(2, 100)
    first = done.records(done.folder / "run-old1.ndjson")[0]
    assert ["TORCHELASTIC_RESTART_COUNT", "0"] in first["env"]


def test_ranks_that_mpirun_starts_apart_are_one_run(program):
    folder = new_folder()
    for size in (100, 200):
        run_plain(*mpirun(3), "-x", f"LD_PRELOAD={shim()}", program, size, folder=folder)
    assert peaks(folder / "run.ndjson") == ranks(3, 200)


ALL_LEAK_AND_ONE_HOARDS = """
#include <cuda_runtime_api.h>
#include <stdlib.h>
int main(void) {
    void *block;
    int rank = atoi(getenv("RANK") ? getenv("RANK") : getenv("OMPI_COMM_WORLD_RANK"));
    cudaMalloc(&block, rank == 2 ? 2000 << 20 : 100 << 20);
    for (int step = 0; step < 30; step++) cudaMalloc(&block, 4 << 20);
}
"""


@pytest.mark.parametrize("launcher", ["torchrun", "mpirun"])
def test_a_shared_finding_is_shown_once_and_the_odd_rank_named(launcher):
    job = compile_c(ALL_LEAK_AND_ONE_HOARDS)
    done = torchrun(4, job) if launcher == "torchrun" else trace(*mpirun(4), job)
    report = done.report()
    assert [leak["ranks"] for leak in findings(report, "leak")] == [[0, 1, 2, 3]]
    assert [odd["ranks"] for odd in findings(report, "rank_outlier")] == [[2]]
