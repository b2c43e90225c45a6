"""One leak, under each of PyTorch's allocators."""

import pytest

from pytorch.harness import CASES, MIB, lines_of, marked_line
from support import findings, report_json, trace_torch, warnings

SCRIPT = CASES / "leaks/outputs_kept.py"


def assert_only_the_leak(report):
    assert len(warnings(report)) == 1
    [leak] = findings(report, "leak")
    assert marked_line(SCRIPT) in lines_of(leak)
    assert leak["metrics"]["bytes_per_step"] == pytest.approx(4 * MIB, rel=0.05)
    assert "`.detach().cpu()`" in leak["suggestions"][0]


def test_expandable_segments(run_case):
    case = run_case(SCRIPT, settings="expandable_segments:True")
    assert '"kind":"physical"' in case.log.read_text()
    case.assert_totals_match()
    assert case.report["devices"][0]["peak_bytes"] == case.load("ledger.json")["peak_bytes"]
    assert_only_the_leak(case.report)


@pytest.mark.parametrize(
    "env",
    [{"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}, {"PYTORCH_NO_CUDA_MEMORY_CACHING": 1}],
    ids=["cudaMallocAsync", "no caching"],
)
def test_with_no_pool_each_tensor_is_the_drivers(env):
    run = trace_torch(SCRIPT, env=env)
    report = run.report()
    [device] = report["devices"]
    assert device["pool"] is None
    assert (device["allocations"], device["peak_bytes"]) == (
        run.ledger["allocations"],
        run.ledger["peak_bytes"],
    )
    assert_only_the_leak(report)
    assert not any("driver level" in gap["why"] for gap in report["not_measured"])
    [peak] = report_json("show", "peak", run.log)["devices"]
    found = {one["category"]: one["bytes"] for one in peak["categories"]}
    assert found["parameters"] == 4 * (2 * 1024 * 2048 + 2048 + 1024)
    assert found["optimizer_state"] == 2 * found["parameters"]


def test_pinned_memory_is_apart_and_by_line(run_case):
    case = run_case("leaks/pinned.py")
    [pinned] = case.show("peak")["host_memory"]
    line = pinned["lines"][0]
    assert (line["frame"]["file"], line["frame"]["line"]) == marked_line(case.script)
    assert (pinned["memory"], line["blocks"], line["bytes"]) == ("pinned", 16, 16 * 4 * MIB)
    assert pinned["rounded_by_pytorch"]
    assert case.report["devices"][0]["peak_bytes"] == case.load("ledger.json")["peak_bytes"]


def test_two_devices(run_case):
    case = run_case("other/two_devices.py", env={"RIG_DEVICES": 2})
    case.assert_totals_match()
    [leak] = findings(case.report, "leak")
    assert leak["device"] == 1
    assert marked_line(case.script) in lines_of(leak)
    assert [peak["device"] for peak in case.show("peak", "--device", 1)["devices"]] == [1]
