"""Each step keeps its own number, however many there are."""

import pytest

from see.logs import MIB, write_log
from support import findings, new_folder, report_json

STEPS, SPIKE = 140_000, 131_078


def records():
    yield {"e": "code", "id": 1, "function": "main", "file": "train.py"}
    yield {"e": "stack", "id": 1, "frames": [[1, "0x5"]]}
    for step in range(1, STEPS + 1):
        t, size = 1000 * step, (900 if step == SPIKE else 10 + step % 3) * MIB
        yield {"e": "alloc", "t": t, "stack": 1, "ptr": "0x100000000", "size": size}
        yield {"e": "free", "t": t + 100, "ptr": "0x100000000"}
        yield {"e": "scope", "t": t + 200, "op": "mark", "source": "user"}
    yield {"e": "end", "t": t + 300}


@pytest.fixture(scope="module")
def log():
    return write_log(new_folder() / "run.ndjson", records(), pid=1)


def test_the_report_names_the_step_of_the_peak_and_of_the_spike(log):
    report = report_json(log)
    assert (report["summary"]["steps"], report["devices"][0]["peak_step"]) == (STEPS, SPIKE)
    [spike], [churn] = findings(report, "memory_spike"), findings(report, "repeated_allocation")
    assert (spike["metrics"]["steps"], spike["metrics"]["median_bytes"]) == ([SPIKE], 11 * MIB)
    assert churn["metrics"]["steps"] == STEPS


def test_one_step_can_be_chosen(log):
    step = SPIKE + 1
    size = (10 + step % 3) * MIB
    [peak] = report_json("show", "peak", log, "--step", step)["devices"]
    assert (peak["step"], peak["in_use_bytes"]) == (step, size)
    report = report_json(log, "--from", f"step:{step}", "--until", f"step:{step}")
    assert (report["processes"][0]["first_step"], report["summary"]["steps"]) == (step, 1)
    assert report["devices"][0]["peak_in_use_bytes"] == size


def test_rows_stand_for_several_steps_but_a_comparison_is_of_two(log):
    [device] = report_json("show", "steps", log, "--compare", f"{SPIKE + 1},{SPIKE}")["devices"]
    rows = device["steps"]
    assert len(rows) <= 1 << 16 and rows[-1]["last_step"] == STEPS
    assert all(row["allocations"] == row["last_step"] - row["step"] + 1 for row in rows)
    assert device["comparison"]["steps"] == [SPIKE + 1, SPIKE]
    [site] = device["comparison"]["sites"]
    assert site["allocated_bytes"] == [(10 + (SPIKE + 1) % 3) * MIB, 900 * MIB]
