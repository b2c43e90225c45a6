"""Pools whose memory is unmapped under their tensors, or is not the device's own."""

import json
import pickle
import re

import pytest

from pytorch.harness import CASES, MIB, lines_of, marked_line
from see.exports import counter, export, folded, tables, trace_events
from support import (
    analyze,
    compile_c,
    findings,
    pip_target,
    report_json,
    shim,
    trace_torch,
    warnings,
)

FOLDING = {"MEMTRACE_MAX_SIZE": "1M"}
# The cache, and the block of step 3.
SLEEP_PEAK = 5300 * MIB


@pytest.fixture(scope="module")
def allocators():
    return str(compile_c(CASES / "pools/allocators.c", "-shared"))


def assert_no_false_finding(report):
    assert warnings(report) == []
    assert findings(report, "unused_allocation") == []
    assert report["summary"]["complete"]


def peaks_in_use(case):
    """Device 0's peak in use, by each view and export that has the whole run."""
    [device], [peak] = case.report["devices"], case.show("peak")["devices"]
    [frame] = report_json("top", case.log)["devices"]
    return {
        "report": device["peak_in_use_bytes"],
        "holders": sum(holder["bytes"] for holder in device["holders"]),
        "timeline": max(device["timeline"]["in_use_bytes"]),
        "show peak": peak["in_use_bytes"],
        "top": frame["peak_in_use_bytes"],
        "flamegraph": sum(folded(case.log).values()),
    }


def peaks_in_detail(case):
    """The same by those that cover only the part of a log that is not folded."""
    at_peak = "from blocks where memory = 'device' and at_peak and role != 'segment'"
    events = trace_events(export(case.log, "perfetto", "trace.json"))
    page = analyze(case.log, "--format", "html").stdout
    drawn = re.search(r'"in_use":\{"waits":\[[^]]*\],"totals":(\[[^]]*\])', page)
    return {
        "parquet": tables(case.log)(f"select sum(bytes) {at_peak}")[0][0],
        "perfetto": max(counter(events, "device 0 in use")),
        "page": max(json.loads(drawn[1])),
    }


def assert_all_are(peaks, expected):
    assert peaks == dict.fromkeys(peaks, expected)


def test_a_tensor_that_sleeps_is_not_in_use(run_case, allocators):
    case = run_case("pools/sleep_mode.py", allocators, "12")
    case.assert_totals_match()
    assert_all_are(peaks_in_use(case) | peaks_in_detail(case), SLEEP_PEAK)
    assert_no_false_finding(case.report)
    assert case.report["devices"][0]["peak_step"] == 3
    steps = case.show("steps")["devices"][0]["steps"]
    assert [(it["allocations"], it["peak_bytes"]) for it in steps[3:]] == [(1, 5000 * MIB)] * 9
    [pool] = case.show("pools")["pools"]
    assert (pool["peak_on_device_bytes"], pool["hits"] + pool["misses"]) == (SLEEP_PEAK, 19)
    # Only the trainer's `empty_cache()` is needless.
    [churn] = findings(case.report, "repeated_allocation")
    assert "empty_cache" in churn["source"]

    live = peak = 0
    snapshot = pickle.loads(export(case.log, "torch-snapshot", "snapshot.pickle").read_bytes())
    for entry in snapshot["device_traces"][0]:
        live += {"alloc": 1, "free_completed": -1}.get(entry["action"], 0) * entry["size"]
        peak = max(peak, live)
    assert peak == SLEEP_PEAK


def test_nor_is_it_in_a_folded_log(run_case, allocators):
    case = run_case("pools/sleep_mode.py", allocators, "200", env=FOLDING)
    [peak] = case.show("peak")["devices"]
    assert peak["time_ns"] < peak["detail_from_ns"]
    case.assert_totals_match()
    assert_all_are(peaks_in_use(case), SLEEP_PEAK)
    assert_no_false_finding(case.report)


@pytest.mark.parametrize(("steps", "env"), [(12, {}), (120, FOLDING)], ids=["whole", "folded"])
def test_sleep_hides_no_leak(run_case, allocators, steps, env):
    case = run_case("pools/sleep_mode.py", allocators, str(steps), "leak", env=env)
    [leak] = findings(case.report, "leak")
    assert marked_line(case.script) in lines_of(leak)
    assert leak["metrics"]["bytes_per_step"] == pytest.approx(16 * MIB, rel=0.1)


@pytest.mark.parametrize("mode", ["torch", "preload"])
def test_torch_memory_saver(mode):
    package = pip_target("torch-memory-saver==0.0.10")
    hook = package / "torch_memory_saver_hook_mode_preload_cu13.abi3.so"
    preload = f"{hook}:{shim()}" if mode == "preload" else shim()
    env = {"PYTHONPATH": package, "LD_PRELOAD": preload}
    run = trace_torch(CASES / "pools/memory_saver.py", mode, env=env)
    report = run.report()
    [device] = report["devices"]
    assert device["peak_in_use_bytes"] == device["peak_bytes"] == 5 << 30
    assert_no_false_finding(report)


@pytest.mark.parametrize(("steps", "env"), [(8, {}), (3000, FOLDING)], ids=["whole", "folded"])
@pytest.mark.parametrize("kind", ["managed", "pinned", "ordered", "imported"])
def test_a_tensor_counts_once_where_its_memory_is(run_case, allocators, kind, steps, env):
    case = run_case("pools/other_memory.py", allocators, kind, str(steps), env=env)
    case.assert_totals_match()
    assert_no_false_finding(case.report)
    peaks = peaks_in_use(case) | ({} if env else peaks_in_detail(case))
    assert_all_are(peaks, (364 if kind == "ordered" else 64) * MIB)

    view = case.show("peak")
    assert bool(view["devices"][0]["detail_from_ns"]) == bool(env)
    apart = {it["memory"]: it["total_bytes"] for it in view["host_memory"]}
    assert apart == ({kind: 300 * MIB} if kind in ("managed", "pinned") else {})
    [pool] = case.show("pools")["pools"]
    assert pool["has_pool"]
