"""MEMTRACE_MAX_SIZE: the log stays within it, and the report stays exact."""

import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import (
    PROGRAMS,
    WORKLOADS,
    compile_c,
    findings,
    new_folder,
    start,
    trace,
    trace_torch,
    until,
    warnings,
)

BUDGET = 1 << 20
STEPS = 7000
LEAKED = 16 << 10


@pytest.fixture(scope="module")
def long_job():
    return compile_c(PROGRAMS / "long_job.c")


def functions(finding):
    return [frame["function"] for frame in finding["stack"]]


@pytest.mark.parametrize("io", ["map", "write"])
def test_a_run_20_times_the_budget_that_is_killed(long_job, io):
    env = {"MEMTRACE_MAX_SIZE": "1M", "MEMTRACE_IO": io}
    done = trace(long_job, STEPS, env=env, status=-signal.SIGKILL)
    assert [log.stat().st_size <= BUDGET for log in done.logs] == [True]
    report = done.report()
    [device], [leak] = report["devices"], findings(report, "leak")

    steps = device["live_bytes"] // LEAKED
    assert steps == STEPS or (io == "write" and steps > STEPS - 5)
    assert device["peak_bytes"] == (1 << 30) + 3 * LEAKED
    assert (leak["count"], leak["bytes"]) == (steps, steps * LEAKED)
    assert "leak" in functions(leak)
    assert leak["metrics"]["bytes_per_step"] == pytest.approx(LEAKED, rel=0.05)
    if io == "map":
        summary = report["summary"]
        assert (summary["allocations"], summary["frees"]) == (11 * STEPS + 2, 10 * STEPS + 2)
        assert (summary["copies"], summary["steps"]) == (10 * STEPS, STEPS)
        assert (summary["complete"], summary["skipped_lines"]) == (False, 0)
        tenth = trace(long_job, STEPS // 10, "exit")
        assert tenth.log.stat().st_size > 2 * BUDGET


def test_a_folded_log_that_ends_is_complete_and_plain_json(long_job):
    done = trace(long_job, 1000, "exit", env={"MEMTRACE_MAX_SIZE": "1M"})
    assert "fold" in {json.loads(line)["e"] for line in done.log.read_bytes().splitlines()}
    summary = done.report()["summary"]
    assert (summary["complete"], summary["allocations"]) == (True, done.ledger["allocations"])


def test_a_kill_at_any_moment_leaves_a_consistent_log(long_job):
    delays = random.Random(1)
    for _ in range(8):
        job = start(long_job, 1 << 30, traced=True, env={"MEMTRACE_MAX_SIZE": "2M"})
        until(lambda job=job: job.logs and b'"commit"' in job.log.read_bytes())
        time.sleep(delays.uniform(0, 0.05))
        job.kill()
        report = job.report()
        summary, [device] = report["summary"], report["devices"]
        steps = device["live_bytes"] // LEAKED
        assert summary["allocations"] - summary["frees"] in (steps, steps + 1)
        assert 10 * (steps - 1) <= summary["copies"] <= 10 * steps
        assert summary["skipped_lines"] == 0


@pytest.mark.parametrize("io", ["map", "write"])
def test_threads_that_free_each_others_blocks_are_folded_in_order(io):
    program = compile_c(PROGRAMS / "hazards/swapped_blocks.c")

    def job(_):
        tally = new_folder() / "tally"
        tally.write_bytes(bytes(32))
        env = {"MEMTRACE_MAX_SIZE": "1M", "MEMTRACE_IO": io, "TALLY": tally}
        return trace(program, 1000, env=env)

    # Jobs that compete for the cores are stopped in mid-hook, and outrun the folding.
    with ThreadPoolExecutor(3) as pool:
        jobs = list(pool.map(job, range(18)))
    for done in jobs:
        report = done.report()
        assert done.log.stat().st_size <= BUDGET
        assert report["summary"]["allocations"] == report["summary"]["frees"] == 64_004
        assert (report["summary"]["complete"], report["devices"][0]["live_bytes"]) == (True, 0)


def test_folding_changes_no_total_of_a_pytorch_run():
    whole, folded = (
        trace_torch(WORKLOADS / "clean_loop.py", env={"MEMTRACE_MAX_SIZE": size})
        for size in ("1G", "1M")
    )
    assert whole.log.stat().st_size > 2 * BUDGET >= 2 * folded.log.stat().st_size

    def totals(report):
        counts = ["allocations", "frees", "launches", "copies", "steps", "complete"]
        [device] = report["devices"]
        memory = [device[name] for name in ("peak_bytes", "live_bytes", "pool")]
        return [report["summary"][name] for name in counts], memory, warnings(report)

    assert totals(folded.report()) == totals(whole.report())


HOARDER = """
#include <cuda_runtime_api.h>
int main(void) {
    void *block;
    for (int size = 1; size <= 15000; size++)
        if (cudaMalloc(&block, size)) return 1;
}
"""


def test_live_blocks_that_outgrow_the_budget_stop_the_recording():
    done = trace(compile_c(HOARDER), env={"MEMTRACE_MAX_SIZE": "1M"})
    assert done.stderr.count("no longer fit in MEMTRACE_MAX_SIZE") == 1
    assert done.log.stat().st_size <= BUDGET
    report = done.report()
    count = report["summary"]["allocations"]
    assert (report["summary"]["complete"], count > 5000) == (False, True)
    assert report["devices"][0]["live_bytes"] == count * (count + 1) // 2


@pytest.fixture(scope="module")
def endless_stacks():
    return compile_c(PROGRAMS / "endless_stacks.c")


def undefined_stacks(done):
    """The stacks that the log's events name and that it does not define."""
    records = done.records()
    generation = max(it["generation"] for it in records if it["e"] == "fold")
    named, chunk = set(), {}
    for record in records:
        chunk = record if record["e"] == "chunk" else chunk
        if chunk.get("role") == "state" and chunk.get("fold") == generation:
            named.add(record.get("stack"))
    return named - {None} - {it["id"] for it in records if it["e"] == "stack"}


@pytest.mark.parametrize(("budget", "steps", "threads"), [(1, 30_000, 1), (4, 20_000, 4)])
def test_stacks_that_are_no_longer_used_are_dropped(endless_stacks, budget, steps, threads):
    done = trace(endless_stacks, steps, threads, env={"MEMTRACE_MAX_SIZE": f"{budget}M"})
    assert "warning" not in done.stderr
    assert done.log.stat().st_size <= budget << 20
    assert undefined_stacks(done) == set()

    report = done.report()
    summary, [device] = report["summary"], report["devices"]
    counts = (summary["allocations"], summary["frees"], device["live_bytes"], summary["complete"])
    assert counts == (*(done.ledger[key] for key in ("allocations", "frees", "live_bytes")), True)
    assert "early_peak" in done.text().partition("Fix first")[0]
    assert "more different stacks than MEMTRACE_MAX_SIZE" in json.dumps(report)
    kept = {
        name: sum(it["bytes"] for it in findings(report, "leak") if name in functions(it))
        for name in ("leak", "seldom")
    }
    each = threads * steps
    assert kept == {"leak": each // 50 << 16, "seldom": each // 1000 << 20}


def test_a_kill_while_stacks_are_dropped_loses_none_that_is_needed(endless_stacks):
    delays = random.Random(2)
    for _ in range(6):
        job = start(endless_stacks, 1 << 30, 2, traced=True, env={"MEMTRACE_MAX_SIZE": "2M"})
        until(lambda job=job: job.logs and b"more different stacks" in job.log.read_bytes())
        time.sleep(delays.uniform(0, 0.1))
        job.kill()
        report = job.report()
        assert report["summary"]["skipped_lines"] == 0
        assert all({"leak", "seldom"} & set(functions(it)) for it in findings(report, "leak"))
        assert "early_peak" in job.text().partition("Fix first")[0]
