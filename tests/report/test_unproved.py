"""A gate never passes on a run that cannot show what it looks for."""

import json
import sys

import pytest

from support import (
    PROGRAMS,
    ROOT,
    analyze,
    analyzer,
    compile_c,
    new_folder,
    report_json,
    run,
    run_torch,
    trace,
)

GATE = ("--fail-on", "warning")
TORCHRUN = {"MASTER_ADDR": "head", "MASTER_PORT": 29500}
LIFETIMES = {
    "early_allocation",
    "late_deallocation",
    "temporary_idleness",
    "unused_allocation",
    "redundant_allocation",
    "dead_write",
}
# Takes its number of steps, and the MiB that each uses.
LOOP = f"""
#include "{PROGRAMS}/faults/faults.h"
int main(int argc, char **argv) {{
    start_gpu();
    for (int step = 0; step < atoi(argv[1]); step++) WORK(atoi(argv[2]));
}}
"""


@pytest.fixture(scope="module")
def loop():
    return compile_c(LOOP)


def record(folder, *command, output="run.ndjson", **options):
    return run(analyzer(), "record", "-o", output, "--", *command, folder=folder, **options)


def saved(log, *options):
    path = new_folder() / "report.json"
    analyze(log, *options, "--format", "json", "-o", path)
    return path


@pytest.mark.parametrize(("command", "status"), [("true", 0), ("no-such-command", 127)])
@pytest.mark.parametrize("output", ["run.ndjson", "run-%p.ndjson"])
def test_a_record_that_never_reaches_the_gpu_hides_the_earlier_run(loop, command, status, output):
    folder = new_folder()
    earlier = {log.read_bytes() for log in record(folder, loop, 40, 8, output=output).logs}
    analyze(folder, *GATE)

    later = record(folder, command, output=output, status=status)
    assert "no history of GPU events" in analyze(folder, *GATE, status=1).stderr
    assert earlier <= {log.read_bytes() for log in later.logs}
    by_pattern = analyze(*folder.glob("*.ndjson"), *GATE, status=2)
    assert "ran last has not reached the GPU" in by_pattern.stderr
    if output == "run.ndjson":
        assert "the earlier log is now run-old1.ndjson" in later.stderr
        assert "has not reached the GPU" in analyze(later.log, *GATE, status=2).stderr
        analyze(folder / "run-old1.ndjson", *GATE)

    record(folder, loop, 40, 8, output=output)
    analyze(folder, *GATE)


def test_a_record_for_each_rank_keeps_its_launch_and_moves_the_one_before(loop):
    folder = new_folder()

    def launch(*commands):
        for rank, command in enumerate(commands):
            record(folder, *command, env={**TORCHRUN, "RANK": rank, "WORLD_SIZE": 2})

    launch([loop, 40, 8], [loop, 40, 8])
    analyze(folder / "run.ndjson", *GATE)
    launch([loop, 40, 8], ["true"])
    for name in (folder, folder / "run.ndjson"):
        assert "no log of rank 1" in analyze(name, *GATE, status=1).stderr
    analyze(folder / "run-old1.ndjson", *GATE)


def test_a_record_for_each_host_joins_the_ranks_of_the_other_hosts(loop):
    host = compile_c(
        '#include <string.h>\nint gethostname(char *name, size_t) { return !strcpy(name, "far"); }',
        "-shared",
    )
    env = {**TORCHRUN, "WORLD_SIZE": 2}
    folder = trace(loop, 40, 8, env={**env, "RANK": 0}, preload=[host]).folder

    analyze(record(folder, "env", "RANK=1", loop, 40, 8, env=env).log, *GATE)


def test_a_node_does_not_keep_its_share_of_the_launch_before(loop):
    env = {**TORCHRUN, "WORLD_SIZE": 2}
    folder = record(new_folder(), "env", "RANK=0", loop, 40, 8, env=env).folder

    analyze(record(folder, "true", env=env).log, status=2)


@pytest.mark.parametrize(
    ("rank", "size"),
    [
        ("RANK", "WORLD_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ],
)
def test_every_rank_must_leave_a_log(loop, rank, size):
    nodes = [new_folder(), new_folder()]
    for number in range(4):
        env = {rank: number, size: 4, "MEMTRACE_RUN": "job"}
        trace(loop, 40, 8, env=env, folder=nodes[number // 2])
    parts = [saved(node) for node in nodes]

    for half in ([nodes[0]], ["merge", parts[0]]):
        done = analyze(*half, *GATE, status=1)
        assert "no log of ranks 2-3" in done.stderr and "incomplete" in done.stdout
        analyze(*half, *GATE, "--allow-incomplete")
    assert report_json(nodes[0])["summary"]["missing_ranks"] == 2
    assert "other ranks" not in analyze("merge", *parts, *GATE).stdout
    analyze(nodes[0], "--rank", 1, *GATE)
    analyze("merge", *(saved(nodes[0], "--rank", n) for n in (0, 1)), *GATE, status=1)


def test_the_one_process_of_a_batch_script_misses_no_rank(loop):
    env = {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 4, "WORLD_SIZE": 4}
    analyze(trace(loop, 40, 8, env=env).log, *GATE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device", 1], "no device 1; it has 0"),
        (["--rank", 1, "--device", 1], "rank 1 has no device 1"),
        (["--from", "step:900"], "ends before step 900"),
        (["--rank", 1, "--from", "step:30"], "rank 1 ends before step 30"),
        (["--until", "-1h"], "has nothing before"),
    ],
)
def test_a_selection_that_no_process_has_is_refused(loop, options, message):
    folder = new_folder()
    for rank, steps in enumerate((40, 20)):
        trace(loop, steps, 8, env={"RANK": rank, "MEMTRACE_RUN": "job"}, folder=folder)

    for command in (GATE, ["show", "peak"], ["export", "--to", "perfetto", "-o", "-"]):
        assert message in analyze(*command, folder, *options, status=2).stderr
    analyze(folder, "--from", "step:30")


def test_a_device_that_only_one_process_has_is_judged_alone():
    source = """
    #include <cuda_runtime_api.h>
    int main(int argc, char **argv) {
        void *block;
        return cudaSetDevice(argc - 1) || cudaMalloc(&block, argc << 20);
    }"""
    program = compile_c(source)
    log = trace("sh", "-c", f"{program}; {program} second", env={"RIG_DEVICES": 3}).log

    analyze(log, "--device", 0, "--max-peak", "1M")
    analyze(log, "--device", 1, "--max-peak", "1M", status=1)
    analyze(log, "--device", 2, "--max-peak", "1M", status=2)


def test_a_mark_that_the_run_lacks_fails_every_gate(healthy):
    for gate in (GATE, ("--max-peak", "1T", "--allow-incomplete")):
        done = analyze(healthy.log, "--between", "trun", *gate, status=1)
        assert "`trun` occurs 0 times" in done.stderr
    analyze("merge", saved(healthy.log, "--between", "trun"), *GATE, status=1)


@pytest.mark.parametrize(
    ("steps", "setting", "options", "kinds"),
    [
        (3, {}, [], {"leak", "growth_trend", "memory_spike", "repeated_allocation"}),
        (
            40,
            {},
            ["--from", "step:2", "--until", "step:4"],
            {"leak", "growth_trend", "memory_spike", "repeated_allocation", "unfreed_at_exit"},
        ),
        (
            40,
            {"env": {"MEMTRACE_EVENTS": "memory"}},
            [],
            LIFETIMES
            | {
                "collector_delay",
                "use_after_free",
                "stray_context",
                "slow_transfer",
                "stream_race",
            },
        ),
        (40, {"driver": "12.2"}, [], LIFETIMES | {"collector_delay"}),
        (40, {}, ["--set", "lifetimes.inefficient_type=dead_write"], LIFETIMES - {"dead_write"}),
        (40, {}, ["--set", "hotspot.top=0"], {"hotspot"}),
    ],
    ids=["short", "stretch", "memory events", "old driver", "kinds chosen", "none listed"],
)
def test_a_kind_that_was_not_measured_fails(loop, steps, setting, options, kinds):
    usual = report_json(trace(loop, 40, 8).log)["unmeasured_kinds"]
    log = trace(loop, steps, 8, **setting).log

    assert report_json(log, *options)["unmeasured_kinds"].keys() - usual.keys() == kinds
    gate = ("--fail-on", ",".join(kinds), "--allow-incomplete")
    for source in ([log, *options], ["merge", saved(log, *options)]):
        assert analyze(*source, *gate, status=1).stderr.count("was not measured") == len(kinds)
        analyze(*source, "--fail-on", "critical,out_of_memory")


@pytest.mark.parametrize(
    ("kind", "why"),
    [
        ("range_leak", "--between"),
        ("hidden_memory", "record"),
        ("rank_outlier", "several ranks"),
        ("slow_function", "MEMTRACE_GPU_TIME=1"),
        ("time_variance", "MEMTRACE_GPU_TIME=1"),
        ("inefficient_allocation", "no scope"),
        ("memory_intensive", "no scope"),
        ("time_memory_correlation", "no scope"),
    ],
)
def test_the_gate_says_what_a_kind_needs(healthy, kind, why):
    assert why in analyze(healthy.log, "--fail-on", kind, status=1).stderr


def test_a_snapshot_shows_nothing_outside_the_pool():
    script = """if True:
        import torch
        torch.cuda.memory._record_memory_history(stacks="python")
        for _ in range(40):
            torch.ones(1 << 20, device="cuda")
        torch.cuda.memory._dump_snapshot("snapshot.pickle")
    """
    snapshot = run_torch("-c", script).folder / "snapshot.pickle"

    analyze(snapshot, "--fail-on", "leak,fragmentation,out_of_memory")
    for kind in ("invalid_free", "unfreed_at_exit", "hidden_memory", "memory_pressure"):
        assert "not measured" in analyze(snapshot, "--fail-on", kind, status=1).stderr


def test_a_closed_pool_that_holds_the_peak_hides_its_fragmentation(tmp_path):
    allocate = """
import ctypes
def allocate(size):
    block = ctypes.c_void_p()
    runtime = ctypes.CDLL("libcudart.so.12")
    assert runtime.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(size)) == 0
"""
    packages = tmp_path / "site-packages"
    (packages / "jax").mkdir(parents=True)
    (packages / "jax/__init__.py").write_text(allocate)
    for own, status in [(4 << 20, 1), (64 << 20, 0)]:
        script = f"{allocate}\nimport jax\njax.allocate(16 << 20)\nallocate({own})"
        log = trace(sys.executable, "-c", script, env={"PYTHONPATH": packages}).log
        analyze(log, "--fail-on", "fragmentation", status=status)


def test_a_short_helper_is_excused_and_a_short_worker_is_not(loop):
    for mebibytes, status in [(1, 0), (100, 1)]:
        log = trace("sh", "-c", f"{loop} 40 100; {loop} 1 {mebibytes}").log
        analyze(log, "--fail-on", "leak", status=status)

    nodes = [trace(loop, steps, 8, env={"RANK": rank}).log for rank, steps in enumerate((40, 1))]
    done = analyze("merge", *map(saved, nodes), "--fail-on", "leak", status=1)
    assert "leak was not measured: in rank 1" in done.stderr


@pytest.mark.parametrize("option", [("--only", "hotspot"), ("--top", 0)])
def test_a_filtered_report_is_shown_with_its_grade_and_never_judged(leaky, healthy, option):
    part = saved(leaky.log, *option)

    shown = analyze("merge", part).stdout
    assert "grade B" in shown and "No warnings" not in shown
    for more in (GATE, [saved(healthy.log)]):
        assert "--only or --top" in analyze("merge", part, *more, status=2).stderr


def test_a_report_of_the_first_release_is_held_to_the_same(tmp_path):
    old = ROOT / "tests/samples/version-1.json"
    assert "not measured" in analyze("merge", old, "--fail-on", "hidden_memory", status=1).stderr
    analyze("merge", old, "--fail-on", "out_of_memory")

    filtered = tmp_path / "filtered.json"
    filtered.write_text(json.dumps({**json.loads(old.read_text()), "findings": []}))
    assert "--only or --top" in analyze("merge", filtered, *GATE, status=2).stderr
