"""Healthy programs stay quiet, and are counted rightly, in each of the simulator's modes."""

import pytest

from support import PROGRAMS, WORKLOADS, compile_cuda, trace, trace_torch, warnings

MODES = {
    "driver 12.2": {"driver": "12.2"},
    "contexts take memory": {"env": {"RIG_CONTEXT_MB": 600}},
    "events lag": {"env": {"RIG_PENDING_QUERIES": 3, "MEMTRACE_GPU_TIME": 1}},
    "devices renumbered": {"env": {"RIG_DEVICES": 4, "CUDA_VISIBLE_DEVICES": "2,0"}},
}
ALL_AT_ONCE = {
    name: value for mode in MODES.values() for name, value in mode.get("env", {}).items()
}


def assert_quiet_and_right(run):
    report = run.report()
    assert warnings(report) == []
    assert report["summary"]["complete"]
    for name in ("allocations", "frees", "launches", "copies"):
        assert report["summary"][name] == run.ledger[name], name


@pytest.mark.parametrize("mode", MODES)
def test_an_nvcc_program(mode):
    assert_quiet_and_right(trace(compile_cuda(PROGRAMS / "planted.cu", "-DHEALTHY"), **MODES[mode]))


@pytest.mark.parametrize("driver", [None, "12.2"])
def test_pytorch_with_every_setting_at_once(driver):
    assert_quiet_and_right(
        trace_torch(WORKLOADS / "clean_loop.py", 8, env=ALL_AT_ONCE, driver=driver)
    )


def test_an_old_driver_still_shows_a_leak_and_blames_no_lifetime():
    report = trace(compile_cuda(PROGRAMS / "planted.cu", "-g"), driver="12.2").report()
    assert [line.split()[1] for line in warnings(report)] == ["leak:"]
